"""Read the ledger's history."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

from gitteam.git import history
from gitteam.git.history import Commit
from gitteam.git.repo import Repo
from gitteam.git.trailers import PREFIX, trailer
from gitteam.model.actor import A_PERSON
from gitteam.model.events import EventKind
from gitteam.model.task import Task

# Git reads the number into an int.
_MOST_SKIPPED = 2**31 - 1
_ANY_EVENT = f"--grep=^{PREFIX}Event: "


def events(repo: Repo, tip: str, since: str | None = None, kinds: Sequence[EventKind] = ()) -> list[Commit]:
    """List the events up to `tip` that are not in the history of `since`, oldest first.

    With `kinds`, all other events but the joins are left out.
    """
    span = ["--reverse", "--basic-regexp", tip, *([f"^{since}"] if since else [])]
    wanted = [having("Event", kind) for kind in (*kinds, EventKind.JOIN)] if kinds else []
    found = history.commits(repo, "--first-parent", *wanted, *span)
    if any(map(_is_join, found)):
        found = _reached_from(tip, history.commits(repo, "--date-order", _ANY_EVENT, *span))
    chosen = {*kinds, EventKind.JOIN}
    found = [one for one in found if (kind := one.value("Event")) and (not kinds or kind in chosen)]
    return sorted(found, key=lambda commit: commit.time)


def count_events(repo: Repo, tip: str | None) -> int:
    return history.count(repo, "--basic-regexp", _ANY_EVENT, tip) if tip else 0


def earlier_events(event: Commit) -> list[str]:
    """List an event's parents within the ledger. Earlier releases gave some events a project's commit as well."""
    return event.parents[: 2 if _is_join(event) else 1]


def last_events(repo: Repo, tip: str, count: int) -> list[Commit]:
    """List at least the newest `count` events, oldest first, without reading all the others."""
    before = history.commits(repo, "--first-parent", f"--skip={min(max(count, 0), _MOST_SKIPPED)}", "-1", tip)
    return events(repo, tip, before[0].oid if before else None)


def task_events(repo: Repo, tip: str | None, task_id: str) -> list[Commit]:
    """List one task's events, oldest first. It reads the ledger back to the task's spawn, and no further."""
    if tip is None:
        return []
    known = _tasks_read(repo, tip)
    if task_id not in known:
        its_spawn = ("--all-match", having("Event", EventKind.SPAWN), having("Task", task_id))
        spawns = history.commits(repo, "--basic-regexp", "-1", *its_spawn, tip)
        found: dict[str, list[Commit]] = {task_id: []}
        for event in events(repo, tip, spawns[0].parents[0] if spawns and spawns[0].parents else None):
            found.setdefault(event.value("Task"), []).append(event)
        # Every event follows its task's spawn, so the tasks that began since then are complete too.
        known |= {
            one: own
            for one, own in found.items()
            if one == task_id or any(event.value("Event") == EventKind.SPAWN for event in own)
        }
    return known[task_id]


@lru_cache(maxsize=1)
def _tasks_read(repo: Repo, tip: str) -> dict[str, list[Commit]]:
    return {}


def having(key: str, value: str) -> str:
    return f"--grep=^{trailer(key, value)}$"


def _is_join(event: Commit) -> bool:
    return len(event.parents) > 1 and event.value("Event") == EventKind.JOIN


def _reached_from(tip: str, commits: list[Commit]) -> list[Commit]:
    """Keep the commits that are part of the ledger. Any commit of the project could carry an event's trailers."""
    unseen, ahead = {commit.oid: commit for commit in commits}, [tip]
    while ahead:
        if event := unseen.pop(ahead.pop(), None):
            ahead += earlier_events(event)
    return [commit for commit in commits if commit.oid not in unseen]


def latest_event(repo: Repo, tip: str | None, task_id: str) -> str:
    """Return the commit of the task's latest event, or an empty string."""
    about = f"--grep={trailer('Task', task_id)}"
    found = history.commits(repo, "--fixed-strings", "-1", about, tip) if tip else []
    return found[0].oid if found else ""


def issue_of(repo: Repo, tip: str | None, task: Task) -> int | None:
    """Return the number of the issue that the task was taken from. Its spawn has that, in every ledger format."""
    numbers = (one.value("Issue") for one in task_events(repo, tip, task.id) if one.value("Event") == EventKind.SPAWN)
    return next((int(number) for number in numbers if number.isdecimal()), None)


def is_by_a_person(repo: Repo, tip: str | None, task: Task) -> bool:
    """True if the task's spawn says that a person gave its text. Those of earlier releases say nothing."""
    spawns = (one for one in task_events(repo, tip, task.id) if one.value("Event") == EventKind.SPAWN)
    return any(one.value("Written-By") == A_PERSON for one in spawns)


def summary_of(repo: Repo, tip: str | None, task: Task) -> str:
    """Return the latest summary of the task's present work, or an empty string.

    It is stored in an event, not in the task or its record, so that every ledger format can hold it.
    """
    return summary_among(repo, task_events(repo, tip, task.id), task)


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
    found: dict[str, list[str]] = {}
    for task_id in task_ids:
        ends = (event for event in task_events(repo, tip, task_id) if event.value("Event") == EventKind.SPEND)
        texts = list(filter(None, (history.body_of(repo, event.oid) for event in ends)))
        found[task_id] = list(dict.fromkeys(reversed(texts)))[::-1]
    return found


def events_by_task(repo: Repo, tip: str | None) -> dict[str, list[Commit]]:
    """Group the ledger's events by the id of their task. One with no events has an empty list."""
    by_task: dict[str, list[Commit]] = defaultdict(list)
    for event in events(repo, tip) if tip else []:
        by_task[event.value("Task")].append(event)
    return by_task
