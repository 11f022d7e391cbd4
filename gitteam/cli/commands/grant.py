"""Let a teammate write files that are not its own, for this task.

It takes effect at once, and moves another teammate's claim on them.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.deciding import add_teammate_and_key, decide
from gitteam.work.inputs import repository_paths
from gitteam.work.people.decide import grant

GROUP = "decide"


def configure(parser: ArgumentParser) -> None:
    add_teammate_and_key(parser)
    parser.add_argument("paths", metavar="PATH", nargs="+", help="files or folders")


def run(args: Namespace) -> Answer:
    return decide(args, "grant", lambda now, task: grant(now, task, repository_paths(now.repo, args.paths)))
