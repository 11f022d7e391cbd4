"""The events that a teammate has not read yet. Each is delivered once."""

from gitteam.git import history
from gitteam.git.history import Commit
from gitteam.git.lock import lock_if_free
from gitteam.git.repo import Repo
from gitteam.ledger.events import events, having, task_events
from gitteam.ledger.local import READ_CURSOR, READING_LOCK, TaskFiles
from gitteam.model.events import CALLS_FOR_WORK, MESSAGES, TOLD_TO_EVERYONE, TOLD_TO_THE_TASK, EventKind
from gitteam.text import indented

_MOST_OF_OTHERS = 30


def latest_message(repo: Repo, ledger: str | None) -> str | None:
    """The newest event that some teammate may have to read. A spawn counts too, which keeps the search short."""
    kinds = [having("Event", kind) for kind in (*TOLD_TO_THE_TASK, EventKind.JOIN, EventKind.SPAWN)]
    found = history.commits(repo, "--first-parent", "--basic-regexp", "-1", *kinds, ledger) if ledger else []
    return found[0].oid if found else None


def has_unread_message(repo: Repo, task_id: str, ledger: str | None) -> bool:
    cursor = TaskFiles(repo, task_id).read(READ_CURSOR)
    unread = events(repo, ledger, cursor) if ledger and cursor and repo.commit(cursor) else []
    return any(event.value("Task") == task_id and event.value("Event") in MESSAGES for event in unread)


def take_messages(
    repo: Repo, task_id: str, ledger: str, room: int, *, only_if_urgent: bool = False, repeating: bool = False
) -> str:
    """Return the unread events up to `ledger` as text of at most `room` characters, and mark them read.

    With `repeating`, the messages that the task has read before come first.
    """
    files = TaskFiles(repo, task_id)
    # Claude Code runs the hooks of parallel tool calls at once.
    with lock_if_free(files.path(READING_LOCK)) as ours:
        cursor = files.read(READ_CURSOR)
        if not ours or (cursor == ledger and not repeating):
            return ""
        unread = events(repo, ledger, cursor if cursor and repo.commit(cursor) else None)
        own = [event for event in unread if event.value("Task") == task_id]
        if only_if_urgent and not any(event.value("Event") in CALLS_FOR_WORK for event in own):
            return ""
        others = [event for event in unread if event.value("Event") in TOLD_TO_EVERYONE and event not in own]
        pieces = others[-_MOST_OF_OTHERS:]
        pieces += [event for event in own if event.value("Event") in TOLD_TO_THE_TASK]
        if repeating:
            messages = (event for event in task_events(repo, ledger, task_id) if event.value("Event") in MESSAGES)
            pieces[:0] = [event for event in messages if event not in own]
        text = _render(repo, pieces, room)
        files.write(READ_CURSOR, ledger)
        return text


def _render(repo: Repo, pieces: list[Commit], room: int) -> str:
    texts = [f"- {event.subject}\n{indented(history.body_of(repo, event.oid))}".rstrip() for event in pieces]
    if sum(len(text) + 1 for text in texts) > room - 20:
        share = max(0, (room - 20) // len(texts) - 40)
        texts = [
            text if len(text) <= share else f"{text[:share]} [the rest: git show -s {event.oid[:12]}]"
            for text, event in zip(texts, pieces, strict=True)
        ]
    return "\n".join(["gitteam news:", *texts]) if texts else ""
