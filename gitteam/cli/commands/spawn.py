"""Give a new teammate a task, a branch and a worktree.

The worktree is ../REPO.team/NAME and the branch is team/NAME.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import read_text
from gitteam.errors import BadInput, Finding, GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.local import Sessions
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.text import command
from gitteam.work.identity import agent_session, current_actor, require_permission
from gitteam.work.spawn import Request, spawn

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("role", metavar="ROLE", help="a role of the team file")
    parser.add_argument("task", metavar="TASK", nargs="?", default="", help="what to do")
    parser.add_argument("--name", help="the teammate's name (default: ROLE, then ROLE-2)")
    parser.add_argument("--task-file", metavar="FILE", help="read the task from a file, or - for stdin")
    parser.add_argument("--after", metavar="NAME", action="append", default=[], help="land only after this teammate")
    parser.add_argument("--from", dest="start", metavar="REV", help="start here instead of at the target")
    parser.add_argument("--branch", help="adopt an existing branch")
    parser.add_argument("--run", action="store_true", help="start its agent in the background")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    require_permission(current_actor(repo), "spawn")
    if args.task and args.task_file:
        raise BadInput("spawn", Finding("bad-usage", "there is both a TASK and a --task-file", "give one"))
    text = read_text(args.task_file) if args.task_file else args.task
    spawned = spawn(repo, Request(args.role, text, args.name, args.after, args.start, args.branch))
    if session := agent_session():
        Sessions(repo).make_lead(session)
    task, worktree = spawned.task, spawned.checkout.root
    data = {"name": task.name, "role": task.role, "task_id": task.id, "branch": task.branch, "worktree": worktree}
    started = _start_agent(repo, task) if args.run else {}
    lines = [
        f"spawned {task.name} on {task.branch}, from {args.start or args.branch or repo.target} at {task.base[:12]}",
        f"its agent runs in the background\nnext: gitteam wait {task.name}"
        if started
        else f"next: gitteam run {task.name}, or by hand: {command('cd', worktree)} && claude",
    ]
    return Answer({**data, "base": task.base, **started}, "\n".join(lines))


def _start_agent(repo: Repo, task: Task) -> dict[str, object]:
    from gitteam.runner.detached import detach
    from gitteam.runner.supervisor import Plan, check_plan

    try:
        check_plan(Snapshot.take(repo), plan := Plan([task.id]))
        pid, log = detach(repo, plan)
    except GitteamError:
        say(f"{task.name} is spawned; once the cause below is mended, run gitteam run {task.name}")
        raise
    return {"pid": pid, "log": log}
