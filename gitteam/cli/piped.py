"""Name the next command on stderr, where stdout may go to a file or a program."""

from argparse import Namespace
from collections.abc import Callable

from gitteam.api import Document
from gitteam.cli.command import Answer, Command
from gitteam.cli.next_step import for_caller
from gitteam.narration import say
from gitteam.text import printable


class Piped(Command):
    """A command whose text is all that stdout gets."""

    def is_piped(self, document: Document, args: Namespace) -> bool:
        """False if this call's text is only for a person to read, so that the next command can follow it."""
        return True

    def answer(self, document: Document, args: Namespace) -> Answer:
        if args.json or not self.is_piped(document, args):
            return super().answer(document, args)
        return piped(document, self.text(document, args), self.next_step(document, args))


def piped(document: Document, text: str, step: str, draw: Callable[[], None] | None = None) -> Answer:
    """Return an answer that prints `text`, or calls `draw`, and then names `step` if the caller may run it."""

    def print_both() -> None:
        if draw:
            draw()
        elif text:
            print(printable(text), flush=True)
        if fitted := for_caller(step):
            say(f"next: {fitted}")

    return Answer(document, text, print_both)
