"""Remove a teammate's worktree and branch, losing no work.

It keeps whatever exists nowhere else, and says why. --force saves that first and prints how to get it back.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding, GitteamError, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.remove import Removed, remove

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to remove")
    parser.add_argument("--landed", action="store_true", help="every teammate whose work has landed")
    parser.add_argument("--force", action="store_true", help="save what exists nowhere else, then remove")


def run(args: Namespace) -> Answer:
    if bool(args.names) == args.landed:
        raise BadInput("remove", Finding("bad-usage", "give either names or --landed", "see gitteam status"))
    repo = Repo.open()
    require_permission(current_actor(repo), "remove")
    state = Snapshot.take(repo).state
    names = [state.named(name).name for name in args.names] or [task.name for task in state.tasks.values()]
    removed: list[Removed] = []
    kept: dict[str, GitteamError] = {}
    for name in dict.fromkeys(names):
        try:
            removed.append(remove(repo, name, force=args.force, only_if_landed=args.landed))
        except GitteamError as error:
            kept[name] = error
    # Keeping what has not landed is what --landed is for.
    expected = {name: error for name, error in kept.items() if args.landed and isinstance(error, Refusal)}
    lines = [line for one in removed for line in _removed_lines(one)]
    for name, refusal in expected.items():
        lines += [f"kept {name}:", *(f"  {finding.message}" for finding in refusal.findings)]
    if expected:
        lines.append("gitteam remove NAME --force saves such work, then removes the teammate")
    data: dict[str, object] = {
        "removed": [{"name": one.task.name, "saved": [asdict(item) for item in one.saved]} for one in removed],
        "kept": [{"name": name, "findings": [one.as_json() for one in kept[name].findings]} for name in kept],
    }
    errors = [error for name, error in kept.items() if name not in expected]
    return Answer(data, "\n".join(lines) or ("" if errors else "there are no teammates"), errors=errors)


def _removed_lines(removed: Removed) -> list[str]:
    task = removed.task
    lines = [f"removed {task.name}" + (f"; the branch {task.branch} stays" if removed.kept_branch else "")]
    for one in removed.saved:
        lines += [f"  saved {one.what}; to get them back:", f"    {one.command}"]
    return lines
