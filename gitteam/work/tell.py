"""Send a teammate a message."""

from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.rules.task import Task
from gitteam.text import one_line
from gitteam.work.inputs import checked_text

MOST_MESSAGE_CHARACTERS = 4000


def tell(repo: Repo, name: str, sender: str, text: str) -> Task:
    text = checked_text(text, "the message", MOST_MESSAGE_CHARACTERS)

    def edit(snapshot: Snapshot) -> Event:
        summary = f"message from {sender}: {one_line(text, 100)}"
        return Event("tell", snapshot.state.named(name), summary, "" if one_line(text, 100) == text else text)

    return transact(repo, edit).state.named(name)
