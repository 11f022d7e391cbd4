"""Run every gate, then merge into the target."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.work.land import land

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="+", help="the teammates whose work to land")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    landings = [land(repo, name) for name in args.names]
    lines = [
        f"{'landed' if one.report else 'already landed:'} {one.task.name} on {repo.target} at {one.commit[:12]}"
        for one in landings
    ]
    return Answer({"landed": [{"name": one.task.name, "commit": one.commit} for one in landings]}, "\n".join(lines))
