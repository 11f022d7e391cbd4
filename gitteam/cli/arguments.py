"""Arguments that several commands share."""

import sys
from argparse import ArgumentParser, Namespace

from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work.identity import current_actor
from gitteam.work.teammate.join import acting_task

_MOST_FILE_BYTES = 4 * 1024 * 1024


def add_acting_teammate(parser: ArgumentParser) -> None:
    parser.add_argument("--as", dest="acting", metavar="NAME", help="the teammate, if not run in its worktree")


def acting_teammate(args: Namespace) -> tuple[Snapshot, Task]:
    snapshot = Snapshot.take(Repo.open())
    return snapshot, acting_task(snapshot, current_actor(snapshot.repo), args.acting)


def read_input(name: str) -> bytes:
    """The bytes of a file that the user named, or of standard input for "-"."""
    action = f"read {quoted(name)}"
    if name == "-" and sys.stdin.isatty():
        raise BadInput(
            action, Finding("bad-usage", "nothing is piped to standard input", "pipe it in, or use a heredoc")
        )
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file:
            data = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(action, Finding("bad-usage", str(error.strerror).lower(), "check the path", path=name)) from None
    if len(data) > _MOST_FILE_BYTES:
        raise BadInput(action, Finding("too-large", "it is larger than 4 MiB", "shorten it", path=name))
    return data


def read_text(name: str) -> str:
    try:
        return read_input(name).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        finding = Finding("bad-usage", f"byte {error.start} is not UTF-8", "save the file as UTF-8", path=name)
        raise BadInput(f"read {quoted(name)}", finding) from None
