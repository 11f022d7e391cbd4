"""Mark steps of your plan finished, or drop them."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.text import counted
from gitteam.work.teammate.declare import close_steps

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("numbers", metavar="N", nargs="+", type=int, help="steps count from 1")
    parser.add_argument("--drop", metavar="WHY", help="the steps are not needed, for this reason")
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    task = close_steps(snapshot.repo, task.id, args.numbers, args.drop)
    left = [number for number, step in enumerate(task.plan, 1) if step.state == "open"]
    return Answer({"open_steps": left}, f"{counted(len(left), 'step')} left")
