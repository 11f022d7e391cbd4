"""The audit trail: the ledger's events, and the refusals seen on this machine."""

import os
from dataclasses import dataclass

from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.events import events, last_events
from gitteam.ledger.local import TaskFiles


@dataclass(frozen=True)
class LogEntry:
    """One event or refusal. A refusal has no `commit`."""

    time: float
    event: str
    teammate: str
    task_id: str
    summary: str
    commit: str = ""


def audit_trail(repo: Repo, last: int | None = None) -> list[LogEntry]:
    """List the events and refusals, oldest first. With `last`, entries older than that many may be left out."""
    if (tip := store.tip(repo)) is None:
        return []
    entries = [
        LogEntry(
            commit.time,
            commit.value("Event"),
            commit.value("Teammate"),
            commit.value("Task"),
            commit.subject.removeprefix(f"{commit.value('Teammate')}: "),
            commit.oid,
        )
        for commit in (events(repo, tip) if last is None else last_events(repo, tip, last))
    ]
    names = {entry.task_id: entry.teammate for entry in entries}
    if last is not None:
        # A task may have been refused lately, long after its last event.
        names |= {task.id: task.name for task in store.read(repo, tip).tasks.values()}
    for task_id, name in names.items():
        files = TaskFiles(repo, task_id)
        for refusal in files.refusals() if task_id and os.path.isdir(files.folder) else ():
            outcome = "could not check" if refusal.get("unchecked") else "refused"
            summary = f"{outcome} at {refusal['checkpoint']}: {refusal['message']} [{refusal['rule']}]"
            entries.append(LogEntry(refusal["time"], outcome.replace(" ", "-"), name, task_id, summary))
    return sorted(entries, key=lambda entry: entry.time)
