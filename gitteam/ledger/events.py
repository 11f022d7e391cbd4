"""Read the ledger's history."""

from collections.abc import Collection, Sequence

from gitteam.git import history
from gitteam.git.history import Commit
from gitteam.git.repo import Repo
from gitteam.model.events import EventKind
from gitteam.model.task import Task


def events(repo: Repo, tip: str, since: str | None = None, kinds: Sequence[EventKind] = ()) -> list[Commit]:
    """List the events up to `tip` that are not in the history of `since`, oldest first.

    With `kinds`, git leaves out all other events but the joins.
    """
    wanted = [f"--grep=^{history.trailer('Event', kind)}$" for kind in (*kinds, EventKind.JOIN)] if kinds else []
    found: dict[str, Commit] = {}
    chains = [(tip, since)]
    while chains:
        start, stop = chains.pop()
        chain = history.commits(
            repo,
            "--first-parent",
            "--reverse",
            "--basic-regexp",
            *wanted,
            start,
            *(f"^{end}" for end in (stop, since) if end),
        )
        fresh = [commit for commit in chain if commit.oid not in found]
        found |= {commit.oid: commit for commit in fresh}
        joins = (commit for commit in fresh if commit.value("Event") == EventKind.JOIN and len(commit.parents) > 1)
        chains += [(commit.parents[1], commit.parents[0]) for commit in joins]
    return sorted(found.values(), key=lambda commit: commit.time)


def latest_event(repo: Repo, tip: str | None, task_id: str) -> str:
    """Return the commit of the task's latest event, or an empty string."""
    about = f"--grep={history.trailer('Task', task_id)}"
    found = history.commits(repo, "--fixed-strings", "-1", about, tip) if tip else []
    return found[0].oid if found else ""


def summary_of(repo: Repo, tip: str | None, task: Task) -> str:
    """Return the latest summary of the task's present work, or an empty string.

    It is stored in an event, not in the task or its record, so that every ledger format can hold it.
    """
    return summary_among(repo, events(repo, tip, kinds=[EventKind.WRAP_UP, EventKind.LANDED]) if tip else [], task)


def summary_among(repo: Repo, found: Sequence[Commit], task: Task) -> str:
    """Like `summary_of`, for a caller that has listed the events."""
    for event in reversed(found):
        if event.value("Task") != task.id:
            continue
        if event.value("Event") == EventKind.LANDED and not (task.has_landed or task.was_reopened):
            break
        if event.value("Event") == EventKind.WRAP_UP and (text := history.body_of(repo, event.oid)):
            return text
    return ""


def closing_messages(repo: Repo, tip: str | None, task_ids: Collection[str]) -> dict[str, list[str]]:
    """Return what each task's agent said as it ended each of its launches, oldest first and without repeats.

    A message is the body of the event that ends the launch, so it is still there after the task is removed.
    """
    found: dict[str, list[str]] = {task_id: [] for task_id in task_ids}
    for event in events(repo, tip, kinds=[EventKind.SPEND]) if tip else []:
        if event.value("Event") != EventKind.SPEND or event.value("Task") not in found:
            continue
        if text := history.body_of(repo, event.oid):
            found[event.value("Task")] = [*(one for one in found[event.value("Task")] if one != text), text]
    return found
