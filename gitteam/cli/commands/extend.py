"""Let a teammate that stopped at a limit go on.

With no option it gives one more judge round, or the role's budget or timeout once more,
whichever has run out.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.deciding import add_teammate_and_key, decide, option_value
from gitteam.team import values
from gitteam.work.people.decide import extend

GROUP = "decide"


def configure(parser: ArgumentParser) -> None:
    add_teammate_and_key(parser)
    parser.add_argument("--rounds", metavar="N", type=option_value(values.whole_number(1)), help="more judge rounds")
    parser.add_argument("--budget", metavar="USD", type=option_value(values.dollars), help="more money")
    parser.add_argument("--time", metavar="DURATION", type=option_value(values.duration), help="more time, as in 30m")


def run(args: Namespace) -> Answer:
    given = {"rounds": args.rounds, "dollars": args.budget, "seconds": args.time}
    amounts = {unit: number for unit, number in given.items() if number}
    return decide(args, "extend", lambda snapshot, task: extend(snapshot, task, amounts))
