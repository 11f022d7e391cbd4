"""Take and give back claims."""

from collections.abc import Sequence

from gitteam.errors import Finding, require_none
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.names import MOST_CLAIM_TRAILERS
from gitteam.model.task import Task
from gitteam.rules.ownership import PathSet, WriteCheck, check_paths
from gitteam.text import listed, quoted


def claim_trailers(paths: Sequence[str]) -> list[tuple[str, str]]:
    return [("Claim", path) for path in paths[:MOST_CLAIM_TRAILERS]]


def claim(repo: Repo, task_id: str, paths: Sequence[str], *, even_if_some_refused: bool = False) -> WriteCheck:
    """Check `paths` under the lock and claim them in one event, so that of two rivals exactly one wins."""

    def edit(snapshot: Snapshot) -> tuple[Event | None, WriteCheck]:
        task = snapshot.task(task_id)
        checked = check_paths(snapshot.policy, snapshot.write_context(task), dict.fromkeys(paths))
        if not checked.to_claim or (checked.findings and not even_if_some_refused):
            return None, checked
        task.claims += checked.to_claim
        summary = f"claimed {listed(checked.to_claim)}"
        return Event(EventKind.CLAIM, task, summary, trailers=claim_trailers(checked.to_claim)), checked

    snapshot, checked = transact_with_result(repo, edit)
    GuardCache.remember(snapshot)
    return checked


def release(repo: Repo, task_id: str, paths: Sequence[str]) -> list[str]:
    """Give back claims and grants on `paths`, which may be folders. Returns those that the task had."""
    fold, wanted = repo.spelling.fold, PathSet.of(paths, repo.spelling)

    def edit(snapshot: Snapshot) -> tuple[Event | None, list[str]]:
        task = snapshot.task(task_id)
        released = [path for path in [*task.claims, *task.grants] if wanted.covers(fold(path))]
        if not released:
            return None, []
        giving_up = PathSet.of(released, repo.spelling)
        changed = [path for path in _changed_by(snapshot, task) if giving_up.covers(fold(path))]
        require_none("release them", [_still_changed(snapshot, task, path) for path in changed])
        task.claims = [path for path in task.claims if fold(path) not in giving_up]
        task.grants = [path for path in task.grants if fold(path) not in giving_up]
        return Event(EventKind.RELEASE, task, f"released {listed(released)}"), released

    return transact_with_result(repo, edit)[1]


def _changed_by(snapshot: Snapshot, task: Task) -> list[str]:
    repo, changed = snapshot.repo, set()
    if head := repo.branch_tip(task.branch):
        changed.update(trial_merge(repo, snapshot.target, head).paths)
    if checkout := repo.worktree_of(task.id):
        status = Worktree(checkout).status()
        changed.update(status.changed, status.untracked)
    return sorted(changed)


def _still_changed(snapshot: Snapshot, task: Task, path: str) -> Finding:
    message = f"the branch or worktree of {quoted(task.name)} still changes {quoted(path)}"
    hint = f"land the change, or make the file as it is on {quoted(snapshot.repo.target)} and commit that"
    return Finding("still-changed", message, hint, path=path)
