"""Send a plan or a change back to its teammate."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.deciding import add_teammate_and_key, decide
from gitteam.work.people.approval import reject

GROUP = "decide"


def configure(parser: ArgumentParser) -> None:
    add_teammate_and_key(parser)
    parser.add_argument("reason", metavar="TEXT", nargs="?", default="", help="what should change")
    parser.add_argument("--why", metavar="TEXT", default="", help="the same as TEXT")


def run(args: Namespace) -> Answer:
    return decide(args, "reject", lambda snapshot, task: reject(snapshot, task, f"{args.reason}\n{args.why}"))
