"""The command that turns a goal into tasks."""

import sys
from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.cli.command import option_value
from gitteam.cli.commands import running
from gitteam.cli.deciding import at_terminal, confirmed
from gitteam.cli.piped import Piped
from gitteam.narration import say
from gitteam.team import values
from gitteam.text import counted, indented, one_line
from gitteam.work.inputs import read_text_file


class Plan(Piped):
    """Have an agent study the repository and cut a goal into tasks.

    It prints a list for gitteam run --tasks. With --run it shows the list, asks, and runs it.
    The agent only reads. It is the role that `planner:` names, or else Claude Code.
    """

    GROUP = "run a team"

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("goal", metavar="GOAL", help="what you want, in quotes, or - to read it from stdin")
        parser.add_argument("--output", metavar="FILE", help="write the list to this file")
        parser.add_argument("--run", action="store_true", help="run the list once you have said yes")
        parser.add_argument("--yes", action="store_true", help="with --run: do not ask")
        parser.add_argument("--land", action="store_true", help="with --run: land what is ready")
        parser.add_argument("--detach", action="store_true", help="with --run: go on in the background")
        parser.add_argument(
            "--budget", metavar="USD", type=option_value(values.dollars), help="for the planner and the run together"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        return team.plan(
            read_text_file("-") if args.goal == "-" else args.goal,
            output=_output(args),
            run=args.run,
            land=args.land,
            budget=args.budget,
            detach=args.detach,
            yes=args.yes or _ask,
        )

    def text(self, document: Document, args: Namespace) -> str:
        if args.run:
            return running.Run().text(document, args)
        if not _output(args):
            return str(document["yaml"]).rstrip("\n")
        rows = "\n".join(map(_row, document["tasks"]))
        notes = [f"notes: {document['notes']}"] if document["notes"] else []
        head = f"wrote {counted(len(document['tasks']), 'task')} to {args.output}"
        return "\n".join([head, indented(rows, "  "), *notes])

    def next_step(self, document: Document, args: Namespace) -> str:
        if args.run:
            return running.Run().next_step(document, args)
        return str(document["next"])

    def is_piped(self, document: Document, args: Namespace) -> bool:
        return not (args.run or _output(args))


def _output(args: Namespace) -> str | None:
    return None if args.output == "-" else args.output


def _ask(question: str) -> bool:
    """Starting a run is no decision that needs a person, so the answer may come from a pipe."""
    is_yes = sys.stdin is not None and confirmed(question)
    if not at_terminal():
        say("yes" if is_yes else "no (with no terminal, --yes answers this)")
    return is_yes


def _row(task: Document) -> str:
    after = f", after {', '.join(task['after'])}" if task["after"] else ""
    return one_line(f"{task['id']} ({task['role']}{after}): {task['task']}", 110)
