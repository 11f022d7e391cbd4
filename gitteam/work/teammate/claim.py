"""Take and give back claims."""

from collections.abc import Sequence

from gitteam.errors import Finding, require_none
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.names import MOST_CLAIM_TRAILERS
from gitteam.model.task import Task
from gitteam.rules.ownership import PathSet, WriteCheck, check_paths
from gitteam.text import listed, quoted


def claim_trailers(paths: Sequence[str]) -> list[tuple[str, str]]:
    return [("Claim", path) for path in paths[:MOST_CLAIM_TRAILERS]]


def claim(repo: Repo, task_id: str, paths: Sequence[str], *, even_if_some_refused: bool = False) -> WriteCheck:
    """Rule on `paths` under the lock and claim them in one event, so that of two rivals exactly one wins."""
    checks = []

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.task(task_id)
        checked = check_paths(snapshot.policy, snapshot.write_context(task), dict.fromkeys(paths))
        checks.append(checked)
        if not checked.to_claim or (checked.findings and not even_if_some_refused):
            return None
        task.claims += checked.to_claim
        return Event(
            EventKind.CLAIM, task, f"claimed {listed(checked.to_claim)}", trailers=claim_trailers(checked.to_claim)
        )

    GuardCache.remember(transact(repo, edit))
    return checks[-1]


def release(repo: Repo, task_id: str, paths: Sequence[str]) -> list[str]:
    """Give back claims and grants on `paths`, which may be folders."""
    released: list[str] = []
    fold, wanted = repo.spelling.fold, PathSet.of(paths, repo.spelling)

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.task(task_id)
        released[:] = [path for path in [*task.claims, *task.grants] if wanted.covers(fold(path))]
        giving_up = PathSet.of(released, repo.spelling)
        changed = [path for path in _changed_by(snapshot, task) if giving_up.covers(fold(path))] if released else []
        require_none("release them", [_still_changed(snapshot, task, path) for path in changed])
        task.claims = [path for path in task.claims if fold(path) not in giving_up]
        task.grants = [path for path in task.grants if fold(path) not in giving_up]
        return Event(EventKind.RELEASE, task, f"released {listed(released)}") if released else None

    transact(repo, edit)
    return released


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
