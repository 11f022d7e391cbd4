"""Show where each teammate stands."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.progress import progress

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    rows = [(task, progress(snapshot, task)) for task in snapshot.state.tasks.values()]
    teammates = [
        {"name": task.name, "role": task.role, "state": now.state, "detail": now.detail, "next": now.next_command}
        for task, now in rows
    ]
    lines = [f"{task.name:<16} {now.state:<12} {now.next_command}" for task, now in rows]
    return Answer({"teammates": teammates}, "\n".join(lines) or "no teammates yet; start one with gitteam spawn")
