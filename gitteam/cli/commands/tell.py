"""Send a teammate a message, which arrives with its next tool call."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.work.actor import claude_session, session_teammate
from gitteam.work.tell import tell

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")
    parser.add_argument("text", metavar="TEXT", help="up to 4,000 characters")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    sender = session_teammate(repo) or ("an agent of the team" if claude_session() else "a person")
    tell(repo, args.name, sender, args.text)
    return Answer({"name": args.name}, f"{args.name} will hear it with its next tool call, or when it is resumed")
