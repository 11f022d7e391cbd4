"""Print your task, your paths and what the others are doing."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.reports.brief import teammate_brief

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    brief = teammate_brief(snapshot, task)
    return Answer({"name": task.name, "brief": brief}, brief)
