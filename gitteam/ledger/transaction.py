"""The one way to change the ledger."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import replace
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
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.text import listed, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitteam.git.remote import Remote


Result = TypeVar("Result")
Edit = Callable[[Snapshot], Event | None]
_Holdings = dict[tuple[str, str | int | None], str]

# Claude Code gives a hook 45 seconds, and a claim must answer well within them.
REMOTE_SECONDS = 30
ANSWER_SECONDS = 10
_SILENCE_REMEMBERED_SECONDS = 60
# Each takes a git process, so one push is cheaper for more.
_MOST_FILES_PROBED = 50


class _Draft(NamedTuple):
    """Events written on top of `start`, with no ref moved. `taken` lists what other machines must agree to."""

    start: str | None
    snapshot: Snapshot
    taken: list[str]
    is_urgent: bool


def transact(repo: Repo, edit: Edit = lambda _: None) -> Snapshot:
    """Let `edit` change a fresh snapshot's tasks, and append the event that it returns.

    `edit` runs under the team lock, and again if another writer got in first, so it must start no gate,
    agent or hook and change nothing else. If it raises or returns None, its changes are dropped.
    Landings that the target shows are recorded first.

    A shared ledger is fetched first, and pushed after an urgent event. While the remote is out of reach, an event
    that takes a name or an exclusive claim, or holds a decision, raises `CouldNotCheck`; any other stays here.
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
                    end, can_wait = draft.snapshot.state.oid, not (draft.is_urgent or sync.is_overdue(repo))
                    if end and can_wait and end != draft.start:
                        store.move(repo, end, draft.start, "event")
                if end is None or can_wait or sync.push(remote, theirs, end):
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
    saw_landing = snapshot.state.oid != start
    before = _holdings(snapshot.state) if REMOTE_KEY in repo.config else None
    if not (event := edit(snapshot)):
        return _Draft(start, snapshot, [], saw_landing)
    taken, is_urgent = ([], False) if before is None else _stakes(snapshot, event, before)
    store.append(repo, snapshot.state, _with_fingerprint(snapshot, event) if event.keeps else event)
    return _Draft(start, snapshot, taken, saw_landing or is_urgent)


def _with_fingerprint(snapshot: Snapshot, event: Event) -> Event:
    """Keep the event's reviewed commit in this clone, and return the event with the trailer that stands in for it."""
    from gitteam.ledger.reviewed import fingerprint_of, keep, reviewed_trailer

    assert event.keeps
    if not (fingerprint := fingerprint_of(snapshot.repo, event.task, event.keeps, snapshot.target)):
        return event
    keep(snapshot.repo, event.keeps)
    return replace(event, trailers=[*event.trailers, reviewed_trailer(event.keeps, fingerprint)])


def _stakes(snapshot: Snapshot, event: Event, before: _Holdings) -> tuple[list[str], bool]:
    """List what the event takes that other machines must agree to, and say whether to push it at once."""
    from gitteam.rules.urgency import Circumstances, is_urgent

    task, after = event.task, _holdings(snapshot.state)
    changed = before.keys() ^ after.keys()
    paths = {what for _, what in changed if isinstance(what, str)}
    loose = paths if _may_be_shared(snapshot, task, paths) else set()
    contested = {key for key in changed if key[1] not in loose}
    had_claims = any(task_id == task.id and isinstance(what, str) for task_id, what in before)
    is_here = snapshot.repo.worktree_of(task.id) is not None
    circumstances = Circumstances(bool(contested), bool(task.claims) and not had_claims, is_here)
    role = snapshot.team.role(task.role) if snapshot.has_rules else None
    return [after[key] for key in after if key in contested], is_urgent(event.kind, task, role, circumstances)


def _may_be_shared(snapshot: Snapshot, task: Task, paths: set[str]) -> bool:
    """True if a claim on these paths keeps nobody from them. Under `claims: merge`, one on a binary file does."""
    if snapshot.claims_merge:
        return len(paths) <= _MOST_FILES_PROBED and not any(snapshot.cannot_merge(path, task) for path in paths)
    return snapshot.has_rules and snapshot.policy.claims_only_warn


def _holdings(state: State) -> _Holdings:
    """Map each task's name, claims and decisions to how a message names them."""
    held: _Holdings = {}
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
    from gitteam.ledger import sync

    if draft.is_urgent:
        sync.note_overdue(draft.snapshot.repo)
    warn(f"{cause}, so other machines' changes were not checked; gitteam sync shares this one later")
    return draft.snapshot
