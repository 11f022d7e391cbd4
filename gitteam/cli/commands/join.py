"""Take up a spawned teammate's task in this Claude Code session."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.reports.brief import teammate_brief
from gitteam.work.identity import current_actor
from gitteam.work.teammate.join import join_task

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate to become")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    task = join_task(snapshot, current_actor(snapshot.repo), args.name)
    brief = teammate_brief(snapshot, task)
    return Answer({"name": task.name, "brief": brief}, brief)
