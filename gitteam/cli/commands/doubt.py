"""Note an uncertainty, which blocks completion while open."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.work.teammate.declare import doubt

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="what you are unsure of")
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    raised = doubt(snapshot.repo, task.id, args.text)
    return Answer({"id": raised.id}, f"opened {raised.id}; close it with gitteam resolve {raised.id} --evidence TEXT")
