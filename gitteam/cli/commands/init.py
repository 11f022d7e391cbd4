"""Write a starter team file and install the hooks.

Safe to repeat. Run it once in each clone.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.text import command
from gitteam.work.init import init

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--target", metavar="BRANCH", help="the branch that work lands on")


def run(args: Namespace) -> Answer:
    result = init(Repo.open(), args.target)
    lines = [
        f"{'wrote' if result.created else 'found'} {result.team_file}",
        f"installed the git and Claude Code hooks; work lands on {result.target}",
        "next:",
    ]
    if not result.committed:
        commit = f"{command('git', 'add', result.team_file)} && git commit -m 'Add the team'"
        lines += [f"  read {result.team_file}, then commit it on {result.target}:", f"  {commit}"]
    lines.append("  gitteam spawn ROLE 'TASK'")
    return Answer(asdict(result), "\n".join(lines))
