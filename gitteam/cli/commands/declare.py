"""Say what you will do, before your first write.

Repeat it to add steps and files. A pattern that spells out one file claims it.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate, read_input
from gitteam.errors import BadInput, Finding
from gitteam.text import counted, listed
from gitteam.work.teammate import declaration
from gitteam.work.teammate.declare import declare

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "yaml", metavar="-", nargs="?", help="read intent, confidence, reason, steps and files as YAML from stdin"
    )
    parser.add_argument("--intent", metavar="TEXT", default="", help="what you will do")
    parser.add_argument("--confidence", type=str.lower, choices=declaration.CONFIDENCES, help="how sure you are")
    parser.add_argument("--reason", metavar="TEXT", default="", help="why you are that sure")
    parser.add_argument("--step", metavar="TEXT", action="extend", nargs="+", default=[], help="a step of the plan")
    parser.add_argument(
        "--file",
        metavar="PATTERN:WHY",
        action="extend",
        nargs="+",
        default=[],
        help="files that will change, from the top of the repository",
    )
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    flags = (args.intent, args.confidence or "", args.reason, args.step, args.file)
    if args.yaml and any(flags):
        raise BadInput(
            "declare", Finding("bad-usage", "there are both flags and YAML to read", "give one or the other")
        )
    given = declaration.from_yaml(read_input(args.yaml)) if args.yaml else declaration.from_flags(*flags)
    declared = declare(snapshot.repo, task.id, given)
    text = f"declared {counted(len(declared.task.plan), 'step')}"
    text += f"; claimed {listed(declared.claimed)}" if declared.claimed else ""
    return Answer({"name": task.name, "steps": len(declared.task.plan), "claimed": declared.claimed}, text)
