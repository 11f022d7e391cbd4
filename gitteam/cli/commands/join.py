"""Take up a spawned teammate's task in this Claude Code session."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.teammate.join import join
from gitteam.work.views.brief import teammate_brief

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate to become")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    task = join(snapshot, args.name)
    brief = teammate_brief(snapshot, task)
    return Answer({"name": task.name, "brief": brief}, brief)
