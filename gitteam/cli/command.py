"""What a command is: the arguments that several share, and its answer, with the one place that prints it."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gitteam import narration
from gitteam.api import Document, GitteamError, Team
from gitteam.cli.next_step import for_caller
from gitteam.text import printable

if TYPE_CHECKING:
    from gitteam.rules.allowance import Spend


@dataclass(frozen=True)
class Answer:
    """`data` is printed under --json. Otherwise `text` is, or `draw` prints for itself.

    `errors` are the parts that did not pass, for a command that goes on after one.
    """

    data: dict[str, object] = field(default_factory=dict)
    text: str = ""
    draw: Callable[[], None] | None = None
    errors: Sequence[GitteamError] = ()


def print_answer(answer: Answer, as_json: bool) -> int:
    """Print the answer, and return the exit code."""
    error = GitteamError.of_parts(answer.errors, answer.data) if answer.errors else None
    if as_json:
        print(json.dumps(error.as_json() if error else {"ok": True, **answer.data}, indent=2))
    elif answer.draw:
        answer.draw()
    elif answer.text:
        print(printable(answer.text))
    sys.stdout.flush()
    if error and not as_json:
        print(error, file=sys.stderr)
    return error.exit_code if error else 0


def print_error(error: GitteamError, as_json: bool) -> None:
    if as_json:
        print(json.dumps(error.as_json(), indent=2))
    else:
        print(error, file=sys.stderr)


class Command:
    """A subclass is named after its command, and its docstring is the help."""

    GROUP: str

    def configure(self, parser: ArgumentParser) -> None:
        """Add the command's arguments, if it has any."""

    def call(self, team: Team, args: Namespace) -> Document:
        """Call the API. By default, that is the method of the command's name, with no arguments."""
        document: Document = getattr(team, type(self).__name__.lower())()
        return document

    def text(self, document: Document, args: Namespace) -> str:
        """What is printed without --json."""
        return ""

    def next_step(self, document: Document, args: Namespace) -> str:
        """The command that comes next. There is none after output that is meant for a file or a pipe."""
        return ""

    def answer(self, document: Document, args: Namespace) -> Answer:
        """The answer of a call that passed. After one that did not, the hints say what comes next."""
        if args.json:
            return Answer(document)
        text, step = self.text(document, args), for_caller(self.next_step(document, args))
        return Answer(document, f"{text}\nnext: {step}".lstrip("\n") if step else text)

    def run(self, args: Namespace) -> Answer:
        try:
            document = self.call(team_here(), args)
        except GitteamError as error:
            if not error.parts:
                raise
            return Answer(error.data, self.text(error.data, args), errors=error.parts)
        return self.answer(document, args)


def team_here() -> Team:
    return Team(".", on_message=narration.to_stderr)


def spend_of(document: Document) -> Spend:
    from gitteam.rules.allowance import Spend

    return Spend(document["at_least_usd"], document["usd"] is not None, document.get("tokens", 0))


def add_teammate(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")


def add_acting_teammate(parser: ArgumentParser) -> None:
    parser.add_argument("--as", dest="acting", metavar="NAME", help="the teammate, if not run in its worktree")


def option_value(parse: Callable[[str], float]) -> Callable[[str], float]:
    """Adapt one of the team file's parsers for argparse."""

    def convert(value: str) -> float:
        try:
            return parse(value)
        except ValueError as error:
            raise ArgumentTypeError("; ".join(error.args)) from None

    return convert
