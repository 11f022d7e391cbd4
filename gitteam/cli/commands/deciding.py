"""Commands with which a person decides."""

import sys
from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.cli.command import Answer, Command, add_teammate, option_value, team_here
from gitteam.cli.deciding import at_terminal, settle, team_for_decision
from gitteam.team import values
from gitteam.text import indented, printable


class Inbox(Command):
    """List what needs a person, with the command for each.

    On a terminal it then walks through the items.
    """

    GROUP = "decide"

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--list", action="store_true", help="only list, even on a terminal")
        parser.add_argument("--sign-key", metavar="FILE", help="sign the decisions with this SSH key")

    def run(self, args: Namespace) -> Answer:
        team = team_here()
        inbox = team.inbox()
        listing = "\n".join(map(_listed_item, [*inbox["items"], *inbox["idle"]]))
        can_ask = at_terminal() and sys.stdout.isatty() and inbox["may_decide"]
        if not (inbox["items"] and can_ask) or args.list or args.json:
            return Answer(inbox, listing or "nothing needs you\nnext: gitteam status")
        print(printable(listing), flush=True)
        for item in inbox["items"]:
            # An earlier decision may have settled it.
            if item["decision"] and item in team.inbox()["items"]:
                settle(item, args.sign_key)
        inbox = team.inbox()
        left = len(inbox["items"]) + len(inbox["idle"])
        said = f"\n{left or 'nothing'} left in the inbox; work that was handed to a run goes on by itself"
        return Answer(text=f"{said}\nnext: gitteam status")


class _Deciding(Command):
    GROUP = "decide"

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate_and_key(parser)

    def run(self, args: Namespace) -> Answer:
        return self.answer(self.call(team_for_decision(args.sign_key), args), args)

    def text(self, document: Document, args: Namespace) -> str:
        return str(document["summary"])

    def next_step(self, document: Document, args: Namespace) -> str:
        return str(document["next"])


class Approve(_Deciding):
    """Approve a teammate's plan or finished work.

    It shows the change and asks y/N. The approval covers that change and no other.
    """

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument(
            "--override",
            metavar="RULE",
            action="append",
            default=[],
            help="let it land despite this rule; gate-failed:NAME names one gate",
        )
        parser.add_argument("--why", metavar="TEXT", help="the reason, which an override must have")
        parser.add_argument("--commit", metavar="REV", help="refuse unless the change is still the one at this commit")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.approve(args.name, override=args.override, why=args.why, commit=args.commit, sign_key=args.sign_key)


class Reject(_Deciding):
    """Send a plan or a change back to its teammate."""

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("reason", metavar="TEXT", nargs="?", default="", help="what should change")
        parser.add_argument("--why", metavar="TEXT", default="", help="the same as TEXT")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.reject(args.name, f"{args.reason}\n{args.why}", sign_key=args.sign_key)


class AnswerCommand(_Deciding):
    """Answer a teammate's question, or settle its uncertainty."""

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("id", metavar="ID", help="a question such as Q1, or an uncertainty such as U1")
        parser.add_argument("text", metavar="TEXT", help="the answer")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.answer(args.name, args.id, args.text, sign_key=args.sign_key)


class Grant(_Deciding):
    """Let a teammate write files that are not its own, for this task.

    It takes effect at once, and moves another teammate's claim on them.
    """

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("paths", metavar="PATH", nargs="+", help="files or folders")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.grant(args.name, *args.paths, sign_key=args.sign_key)


class Extend(_Deciding):
    """Let a teammate that stopped at a limit go on.

    With no option it gives one more judge round, or the role's budget or timeout once more,
    whichever has run out.
    """

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument(
            "--rounds", metavar="N", type=option_value(values.whole_number(1)), help="more judge rounds"
        )
        parser.add_argument("--budget", metavar="USD", type=option_value(values.dollars), help="more money")
        parser.add_argument(
            "--time", metavar="DURATION", type=option_value(values.duration), help="more time, as in 30m"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        return team.extend(args.name, rounds=args.rounds, budget=args.budget, seconds=args.time, sign_key=args.sign_key)


def add_teammate_and_key(parser: ArgumentParser) -> None:
    add_teammate(parser)
    parser.add_argument("--sign-key", metavar="FILE", help="sign with this SSH key, in place of answering y/N")


def _listed_item(item: Document) -> str:
    below = indented("\n".join([*item["details"], f"run: {item['command']}"]))
    return f"{item['name']}: {item['message']} [{item['kind']}]\n{below}"
