"""Give back claims on files that you have not changed."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.text import listed
from gitteam.work.inputs import repository_paths
from gitteam.work.teammate.claim import release

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="files or folders")
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    released = release(snapshot.repo, task.id, repository_paths(snapshot.repo, args.paths))
    return Answer({"released": released}, f"released {listed(released)}" if released else "held none of them")
