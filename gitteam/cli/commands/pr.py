"""Push a teammate's branch with the ledger, and open or update its pull request.

The gates must pass first, though the verdict and the approval may still be to come.
Without gh, it prints the description and the link at which to open it.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.work.landing.deliver import propose

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    result = propose(repo, args.name, may_await_review=True)
    data = {"name": result.task.name, "branch": result.task.branch, "outcome": result.outcome, "url": result.url}
    text = result.describe(repo.target)
    return Answer({**data, "body": result.body}, f"{result.body}\n{text}" if result.outcome == "pushed" else text)
