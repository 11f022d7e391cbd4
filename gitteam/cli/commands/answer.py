"""Answer a teammate's question, or settle its uncertainty."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.deciding import add_teammate_and_key, decide
from gitteam.work.people.decide import answer

GROUP = "decide"


def configure(parser: ArgumentParser) -> None:
    add_teammate_and_key(parser)
    parser.add_argument("id", metavar="ID", help="a question such as Q1, or an uncertainty such as U1")
    parser.add_argument("text", metavar="TEXT", help="the answer")


def run(args: Namespace) -> Answer:
    return decide(args, "answer", lambda _, task: answer(task, args.id, args.text))
