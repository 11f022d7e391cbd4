"""Close an uncertainty with evidence."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.work.teammate.declare import resolve

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="such as U1")
    parser.add_argument("--evidence", metavar="TEXT", required=True, help="what you checked, and what it showed")
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    resolved = resolve(snapshot.repo, task.id, args.id, args.evidence)
    return Answer({"id": resolved.id}, f"noted the evidence for {resolved.id}")
