"""End a teammate's agent and all that it started, keeping its work."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.local import live_runs
from gitteam.runner.worker import stop
from gitteam.text import listed
from gitteam.work.identity import current_actor, require_permission

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to stop")
    parser.add_argument("--all", action="store_true", help="every agent and every run of this repository")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    require_permission(current_actor(repo), "stop")
    if bool(args.names) == args.all:
        raise BadInput("stop", Finding("bad-usage", "it is not clear whom to stop", "give either names or --all"))
    # Only the ledger is read, so that stopping works while the team file is broken.
    state = store.read(repo, store.tip(repo))
    tasks = list(state.tasks.values()) if args.all else [state.named(name) for name in args.names]
    names = [task.name for task in stop(repo, tasks, runs_too=args.all)]
    if names:
        text = f"stopped {listed(names, 50)}; the work is kept, and gitteam run resumes it"
    elif live_runs(repo):
        text = "no agent was running; the run that is under way will start none for it"
    else:
        text = "no agent was running"
    return Answer({"stopped": names}, text)
