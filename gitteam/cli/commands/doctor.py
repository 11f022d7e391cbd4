"""Check the set-up, and prove that the guards fire.

It tries a commit, a write and a merge that must be refused, and leaves nothing of them behind.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import failure
from gitteam.git.repo import Repo
from gitteam.text import one_line
from gitteam.work.setup.doctor import examine

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--gates", action="store_true", help="also run the gate commands on the target")


def run(args: Namespace) -> Answer:
    checks = list(examine(Repo.open(), gates=args.gates))
    width, lines = max(len(check.result) for check in checks), []
    for check in checks:
        lines.append(f"{check.result:<{width}}  {check.name:<14} {check.summary}".rstrip())
        warnings = (finding for finding in check.findings if finding not in check.problems)
        lines += [f"{'':<{width}}  {one_line(f'{finding.message}; {finding.hint}')}" for finding in warnings]
    problems = [finding for check in checks for finding in check.problems]
    data = [vars(check) | {"findings": [finding.as_json() for finding in check.findings]} for check in checks]
    return Answer(
        {"checks": data}, "\n".join(lines), errors=[failure("vouch for this clone", problems)] if problems else []
    )
