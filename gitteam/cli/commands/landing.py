"""Commands that bring finished work to the target and the remote, and remove its teammates."""

from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.cli.command import Command, add_teammate
from gitteam.cli.deciding import at_terminal, confirmed
from gitteam.cli.piped import Piped
from gitteam.text import counted

_AFTER_PUSHING = "gitteam sync, which brings in reviews and the merge"


class _Landing(Command):
    GROUP = "run a team"


class Land(_Landing):
    """Run every gate, then merge a teammate's work into your main branch.

    Several branches, also from several commands at once, share one run of the gates. If it fails, the branch
    that breaks it goes back to its teammate and the others land. Under `landing: pr` it opens pull requests.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates whose work to land")
        parser.add_argument("--ready", action="store_true", help="every teammate that is ready")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.land(*args.names, ready=args.ready)

    def text(self, document: Document, args: Namespace) -> str:
        lines = document["summary"]
        return "\n".join(lines) if lines or document["refused"] else "nobody is ready"

    def next_step(self, document: Document, args: Namespace) -> str:
        if document["pull_requests"]:
            return _AFTER_PUSHING
        return _clear_away([one["name"] for one in document["landed"]]) if document["landed"] else "gitteam status"


class Pr(_Landing, Piped):
    """Push a teammate's branch with the ledger, and open or update its pull request.

    The gates must pass first, though the verdict and the approval may still be to come.
    With no sign-in to the forge, it prints the title, the description and the link at which to open it.
    """

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.pr(args.name)

    def text(self, document: Document, args: Namespace) -> str:
        line = str(document["summary"])
        return f"{document['title']}\n\n{document['body']}\n{line}" if document["outcome"] == "pushed" else line

    def next_step(self, document: Document, args: Namespace) -> str:
        return f"open it, then {_AFTER_PUSHING}" if document["outcome"] == "pushed" else _AFTER_PUSHING

    def is_piped(self, document: Document, args: Namespace) -> bool:
        return bool(document["outcome"] == "pushed")


class Remove(_Landing):
    """Remove a teammate's worktree and branch, losing no work.

    It keeps whatever exists nowhere else, and says why. --force saves that first and prints how to get it back.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to remove")
        parser.add_argument("--landed", action="store_true", help="every teammate whose work has landed")
        parser.add_argument("--force", action="store_true", help="save what exists nowhere else, then remove")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.remove(*args.names, landed=args.landed, force=args.force)

    def text(self, document: Document, args: Namespace) -> str:
        lines = []
        for one in document["removed"]:
            branch = document["kept_branches"].get(one["name"])
            stays = f"; the branch {branch} stays" if branch else ""
            lines.append(f"removed {one['name']}{stays}")
            for saved in one["saved"]:
                lines += [f"  saved {saved['what']}; to get them back:", f"    {saved['command']}"]
        expected = [one for one in document["kept"] if one["expected"]]
        for one in expected:
            lines += [f"kept {one['name']}:", *(f"  {finding['message']}" for finding in one["findings"])]
        if expected:
            lines.append("leave those still at work; to give one up, gitteam remove NAME --force saves its work first")
        return "\n".join(lines) if lines or document["kept"] else "there are no teammates"

    def next_step(self, document: Document, args: Namespace) -> str:
        return "gitteam status"


class Sync(_Landing):
    """Share the ledger through the remote, and bring in what was merged there.

    After the first sync, claims, names and decisions go through the remote by themselves.
    The branch that work lands on is fast-forwarded if it can be, and never pushed.
    """

    def configure(self, parser: ArgumentParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--remote", metavar="NAME", help="the remote (default: the last one, else that branch's)")
        choice.add_argument("--off", action="store_true", help="keep this clone's ledger to itself until the next sync")
        parser.add_argument("--upgrade", action="store_true", help="raise the shared ledger to the newest format")
        parser.add_argument("--yes", action="store_true", help="upgrade without asking")

    def call(self, team: Team, args: Namespace) -> Document:
        yes = confirmed if at_terminal() and not args.yes else args.yes
        return team.sync(remote=args.remote, off=args.off, upgrade=args.upgrade, yes=yes)

    def text(self, document: Document, args: Namespace) -> str:
        if args.off:
            return "this clone keeps its ledger to itself until the next gitteam sync"
        received = counted(document["received"], "event")
        lines = [f"received {received} from {document['remote']}, and sent {document['sent']}"]
        if args.upgrade:
            lines.append(f"the shared ledger has format {document['format']}")
        if document["target_moved"]:
            lines.append(f"fast-forwarded {document['target']}")
        lines += [f"landed: {name}" for name in document["landed"]]
        return "\n".join([*lines, *(f"reverted and reopened: {name}" for name in document["reopened"])])

    def next_step(self, document: Document, args: Namespace) -> str:
        return _clear_away(document["landed"]) if document.get("landed") else "gitteam status"


def _clear_away(landed: list[str]) -> str:
    return f"gitteam remove {landed[0] if len(landed) == 1 else '--landed'}"
