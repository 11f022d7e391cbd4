"""Merge the target into your branch."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.work.teammate.update import update

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    merged, target = update(snapshot, task), snapshot.repo.target
    return Answer({"merged": merged}, f"merged {target} into {task.branch}" if merged else f"already has {target}")
