"""Share the ledger through the remote, and bring in what was merged there.

After the first sync, claims, names and decisions go through the remote by themselves.
The target is fast-forwarded if it can be, and never pushed.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import Refusal
from gitteam.git.repo import Repo
from gitteam.model.names import REMOTE_KEY
from gitteam.narration import say, warn
from gitteam.text import counted
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.sync import stop_sharing, sync

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--remote", metavar="NAME", help="the remote (default: the last one, else the target's)")
    choice.add_argument("--off", action="store_true", help="keep this clone's ledger to itself until the next sync")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    if args.off or args.remote or REMOTE_KEY not in repo.config:
        require_permission(current_actor(repo), "sync --remote")
    if args.off:
        stop_sharing(repo)
        return Answer({"remote": None}, "this clone keeps its ledger to itself until the next gitteam sync")
    synced = sync(repo, args.remote)
    for note in synced.notes:
        warn(f"{note}")
    lines = [f"received {counted(synced.received, 'event')} from {synced.remote}, and sent {synced.sent}"]
    lines += [f"fast-forwarded {repo.target}"] if synced.target_moved else []
    lines += [f"landed: {name}" for name in synced.landed]
    data = vars(synced) | {"conflicts": [conflict.as_json() for conflict in synced.conflicts]}
    if synced.conflicts:
        say("\n".join(lines))
        raise Refusal("tell who holds what in the joined ledger", *synced.conflicts, data=data)
    return Answer(data, "\n".join(lines))
