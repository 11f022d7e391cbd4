"""The rounds of review that a task has had on its pull request, as the ledger's events record them.

The events say what has been passed on and what has been answered, so each happens once whatever is lost locally.
"""

from dataclasses import dataclass, field

from gitteam.git import history
from gitteam.git.repo import Repo
from gitteam.ledger.events import task_events
from gitteam.model.events import FROM_THE_FORGE, EventKind

# Its value is a label such as R1, and the key of a comment or a failed check.
ITEM = "Review-Item"


@dataclass
class Rounds:
    """A round begins with what comes from the forge after the last reply, and ends with the next reply."""

    # The label of everything that has been passed on, by its key.
    labels: dict[str, str] = field(default_factory=dict)
    # The keys of the round that is under way, and the event that began it.
    unanswered: list[str] = field(default_factory=list)
    began: str = ""
    # The events that ended its launches, whose bodies are the agent's closing messages.
    endings: list[str] = field(default_factory=list)
    # How many rounds have begun since a person last let the task go on.
    count: int = 0


def rounds_of(repo: Repo, tip: str | None, task_id: str) -> Rounds:
    rounds = Rounds()
    for event in task_events(repo, tip, task_id):
        kind = event.value("Event")
        if kind in FROM_THE_FORGE:
            if not rounds.began:
                rounds.began, rounds.count = event.oid, rounds.count + 1
            for label, _, key in (item.partition(" ") for item in event.values(ITEM)):
                rounds.labels[key] = label
                rounds.unanswered.append(key)
        elif kind == EventKind.SPEND and rounds.began:
            rounds.endings.append(event.oid)
        elif kind == EventKind.REPLY:
            rounds.unanswered, rounds.began, rounds.endings = [], "", []
        elif kind == EventKind.EXTEND:
            rounds.count = int(bool(rounds.began))
    return rounds


def reviewers_comments(repo: Repo, tip: str | None, task_id: str) -> list[str]:
    """Return the comments that the task has been given, oldest first, as the teammate read them."""
    own = (event for event in task_events(repo, tip, task_id) if event.value("Event") == EventKind.REVIEW)
    # The first paragraph tells the teammate what to do.
    return [history.body_of(repo, event.oid).partition("\n\n")[2] for event in own]
