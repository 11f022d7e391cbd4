"""The command that opens the page."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.command import Answer, Command


class Ui(Command):
    """Open a page on which to watch the team, read its work and decide.

    It is served to this machine only, until Ctrl-C. A click is your decision, so it starts only in a terminal,
    and the address that it prints works once.
    """

    GROUP = "look"

    def configure(self, parser: ArgumentParser) -> None:
        add_page_options(parser)
        parser.add_argument("--sign-key", metavar="FILE", help="sign the decisions with this SSH key")

    def run(self, args: Namespace) -> Answer:
        from gitteam.ui.server import serve

        serve(".", port=args.port, opens_browser=not args.no_open, sign_key=args.sign_key)
        return Answer(text="\nthe page is closed\nnext: gitteam status")


def add_page_options(parser: ArgumentParser) -> None:
    parser.add_argument("--port", metavar="N", type=int, help="the page's port (default: 7417, or any that is free)")
    parser.add_argument("--no-open", action="store_true", help="only print the address, and open no browser")
