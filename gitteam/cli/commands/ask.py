"""Park a question, or a request for files, for a person."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.work.inputs import repository_paths
from gitteam.work.people.questions import ask

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the question, or why you need the files")
    parser.add_argument("--path", action="extend", nargs="+", default=[], help="a file or folder that you need")
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    question = ask(snapshot.repo, task.id, args.text, repository_paths(snapshot.repo, args.path))
    return Answer({"id": question.id}, f"parked {question.id} for a person; go on with other work, or stop")
