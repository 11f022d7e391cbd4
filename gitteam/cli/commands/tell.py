"""Send a teammate a message, which arrives with its next tool call."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.work.identity import current_actor
from gitteam.work.people.questions import tell

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")
    parser.add_argument("text", metavar="TEXT", help="up to 4,000 characters")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    sender = current_actor(repo).title
    task = tell(repo, args.name, sender, args.text)
    files = TaskFiles(repo, task.id)
    ended = not files.live_process() and (files.had_process() or task.completion is not None)
    when = f"when it is resumed: gitteam run {task.name}" if ended else "with its next tool call"
    return Answer({"name": task.name}, f"{task.name} will hear it {when}")
