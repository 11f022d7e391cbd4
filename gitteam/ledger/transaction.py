"""The one way to change the ledger."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.layout import write_file
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import State
from gitteam.model.events import Event
from gitteam.model.names import REMOTE_KEY
from gitteam.model.rules import LOCKED
from gitteam.narration import warn
from gitteam.text import listed, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitteam.git.remote import Remote


Result = TypeVar("Result")
Edit = Callable[[Snapshot], Event | None]

# Claude Code gives a hook 45 seconds, and a claim must answer well within them.
REMOTE_SECONDS = 30
ANSWER_SECONDS = 10
_SILENCE_REMEMBERED_SECONDS = 60


class _Draft(NamedTuple):
    """Events written on top of `start`, with no ref moved. `taken` lists what other machines must agree to."""

    start: str | None
    snapshot: Snapshot
    taken: list[str]


def transact(repo: Repo, edit: Edit = lambda _: None) -> Snapshot:
    """Let `edit` change a fresh snapshot's tasks, and append the event that it returns.

    `edit` runs under the team lock, and again if another writer got in first, so it must start no gate,
    agent or hook and change nothing else. If it raises or returns None, its changes are dropped.
    Landings that the target shows are recorded first.

    A shared ledger is fetched first and pushed after. While the remote is out of reach, an event that takes
    a name or a path, or holds a decision, raises `CouldNotCheck`; any other stays here until the next push.
    """
    if REMOTE_KEY not in repo.config:
        return _locally(repo, edit).snapshot
    from gitteam.git.remote import Remote

    silence = f"{repo.local_dir}/remote-silent"
    if os.path.exists(silence) and 0 <= time.time() - os.path.getmtime(silence) < _SILENCE_REMEMBERED_SECONDS:
        draft = _locally(repo, edit, may_take=False)
        if not draft.taken:
            return _unshared(draft, "the remote gave no answer a moment ago")
    return _through(Remote(repo, repo.config[REMOTE_KEY], REMOTE_SECONDS, ANSWER_SECONDS), edit, silence)


def transact_with_result(
    repo: Repo, edit: Callable[[Snapshot], tuple[Event | None, Result]]
) -> tuple[Snapshot, Result]:
    """Like `transact`, for an edit that also returns a result. If it runs again, the last result counts."""
    results: list[Result] = []

    def edit_keeping_result(snapshot: Snapshot) -> Event | None:
        event, result = edit(snapshot)
        results.append(result)
        return event

    return transact(repo, edit_keeping_result), results[-1]


def note_landings(repo: Repo, target: str) -> Snapshot:
    """Record the landings that the commit `target` shows, in this clone only."""
    return _locally(repo, lambda _: None, target=target).snapshot


def _locally(repo: Repo, edit: Edit, *, may_take: bool = True, target: str | None = None) -> _Draft:
    with team_lock(repo):
        while True:
            draft = _draft(repo, edit, target)
            end = draft.snapshot.state.oid
            if end is None or end == draft.start or (draft.taken and not may_take):
                return draft
            if store.move(repo, end, draft.start, "event"):
                return draft


def _through(remote: Remote, edit: Edit, silence: str) -> Snapshot:
    from gitteam.git.remote import RemoteFailed
    from gitteam.ledger import sync

    repo, draft, cause = remote.repo, None, None
    try:
        with sync.remote_lock(remote):
            for _ in sync.attempts(remote):
                theirs = sync.pull(remote)
                with team_lock(repo):
                    draft = _draft(repo, edit)
                end = draft.snapshot.state.oid
                if end is None or sync.push(remote, theirs, end):
                    break
                draft = None
    except CouldNotCheck as error:
        if not isinstance(error, RemoteFailed) and error.findings[0].rule != LOCKED:
            raise
        if isinstance(error, RemoteFailed) and error.timed_out:
            write_file(silence, b"")
        cause = error.findings[0]
    else:
        if os.path.exists(silence):
            os.remove(silence)
    # A push with no answer may have arrived. Keeping that very commit means that its event never counts twice.
    draft = draft or _locally(repo, edit, may_take=False)
    if cause and draft.taken:
        raise _unconfirmed(draft.taken, cause)
    if end := draft.snapshot.state.oid:
        sync.absorb(repo, end)
    return _unshared(draft, cause.message) if cause else draft.snapshot


def _draft(repo: Repo, edit: Edit, target: str | None = None) -> _Draft:
    start = store.tip(repo)
    snapshot = Snapshot(repo, target or repo.target_tip(), store.read(repo, start))
    for landing in snapshot.settle():
        store.append(repo, snapshot.state, landing)
    is_shared = REMOTE_KEY in repo.config
    before = _holdings(snapshot.state) if is_shared else {}
    if not (event := edit(snapshot)):
        return _Draft(start, snapshot, [])
    taken = [what for key, what in _holdings(snapshot.state).items() if key not in before] if is_shared else []
    store.append(repo, snapshot.state, event)
    return _Draft(start, snapshot, taken)


def _holdings(state: State) -> dict[tuple[str, str | int | None], str]:
    """Map each task's name, claims and decisions to how a message names them."""
    held: dict[tuple[str, str | int | None], str] = {}
    for task in state.tasks.values():
        held[task.id, None] = f"the name {quoted(task.name)}"
        held |= {(task.id, path): quoted(path) for path in task.claims}
        held |= {(task.id, number): "this decision" for number in range(len(task.decisions))}
    return held


def _unconfirmed(taken: list[str], cause: Finding) -> CouldNotCheck:
    message = f"{listed(taken)} could not be agreed with the other machines: {cause.message}"
    hint = f"go on with the files that are already held; {cause.hint}"
    finding = Finding(cause.rule, message, hint, output=cause.output, unchecked=True)
    return CouldNotCheck("write to the shared ledger", finding)


def _unshared(draft: _Draft, cause: str) -> Snapshot:
    warn(f"{cause}, so other machines' changes were not checked; gitteam sync shares this one later")
    return draft.snapshot
