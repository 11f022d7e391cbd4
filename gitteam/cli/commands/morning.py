"""Commands for going over what the team has done."""

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from threading import current_thread, main_thread

from gitteam.api import Document, Team
from gitteam.cli.command import Answer, Command, add_teammate, option_value, print_answer, team_here
from gitteam.cli.next_step import SPAWN
from gitteam.cli.piped import piped
from gitteam.team import values
from gitteam.text import counted


class Report(Command):
    """Show a night on one screen: what landed, what needs you, and what each agent said at the end.

    Every unfinished task is listed, however old. To fit the screen, it says less about each task as there are more.
    """

    GROUP = "look"

    def configure(self, parser: ArgumentParser) -> None:
        since = option_value(values.duration)
        parser.add_argument("--since", metavar="TIME", type=since, default="24h", help="how far back (default: 24h)")
        parser.add_argument("--all", action="store_true", help="leave nothing out, however long it gets")

    def run(self, args: Namespace) -> Answer:
        report = team_here().report(since=args.since)
        if args.json:
            return Answer(report)
        from gitteam.cli.report_view import print_report

        return piped(report, "", self.next_step(report, args), lambda: print_report(report, whole=args.all))

    def next_step(self, document: Document, args: Namespace) -> str:
        outcomes = document["totals"]["outcomes"]
        if outcomes["needs-you"] or document["needs"]:
            return "gitteam inbox"
        if outcomes["under-way"]:
            return "gitteam status"
        if any(task["outcome"] == "landed" and not task["removed"] for task in document["tasks"]):
            return "gitteam remove --landed"
        return SPAWN


class Exec(Command):
    """Run a command in a teammate's worktree, with its ports and variables.

    As in: gitteam exec api -- npm test. The exit code is the command's own.
    """

    GROUP = "look"

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)
        parser.add_argument("command", metavar="COMMAND", nargs="+", help="a program and its arguments, after --")

    def run(self, args: Namespace) -> Answer:
        # Argparse drops a "--" of the command's own too.
        before = list(takewhile(lambda word: word != "--", args.words))
        is_usual = [word for word in before if word != "--json"] == [args.name]
        command = args.words[len(before) + 1 :] if is_usual else args.command
        with _leaving_ctrl_c_to_the_command():
            document = team_here().exec(args.name, command, attached=not args.json)
        print_answer(Answer(document), args.json)
        sys.exit(document["exit_code"])


class Undo(Command):
    """Revert a landing with a new commit, and reopen its task with its work.

    The revert goes through the gates; under `landing: pr` it becomes a pull request. The task then waits in the
    inbox. It works after `remove` too. If you have reverted the landing yourself, it only reopens the task.
    """

    GROUP = "run a team"

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)
        parser.add_argument("--why", metavar="TEXT", default="", help="the reason, for the commit and the teammate")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.undo(args.name, why=args.why)

    def text(self, document: Document, args: Namespace) -> str:
        name, outcome, url = document["name"], document["outcome"], document["url"]
        if document["revert_branch"]:
            if outcome == "pushed":
                return f"pushed {document['revert_branch']}; open its pull request" + (f" at {url}" if url else "")
            return f"{outcome} the pull request that reverts {name}: {url}"
        verb = "reverted" if outcome == "reverted" else "already reverted:"
        files = counted(len(document["files"]), "file")
        lines = [
            f"{verb} {name} on {document['target']} at {document['commit'][:12]} ({files})",
            f"its work is back on {document['branch']}, and the task waits in the inbox",
        ]
        return "\n".join(lines)

    def next_step(self, document: Document, args: Namespace) -> str:
        name = document["name"]
        if document["revert_branch"]:
            return "once it is merged, gitteam sync reopens the task"
        return f"gitteam tell {name} TEXT, then gitteam run {name}, with --land to land it again"


@contextmanager
def _leaving_ctrl_c_to_the_command() -> Iterator[None]:
    """The terminal sends it to the command too, which may be a debugger or a shell that goes on."""
    if current_thread() is not main_thread():
        yield
        return
    # An ignored signal would stay ignored in the command.
    earlier = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
