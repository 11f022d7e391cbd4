"""Take and give back claims."""

from collections.abc import Sequence

from gitteam.errors import Finding, require_none
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.standing import Standing
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.rules.ownership import PathSet, Ruling, rule_on
from gitteam.rules.task import Task
from gitteam.text import listed, quoted

MOST_CLAIM_TRAILERS = 20


def claim_trailers(paths: Sequence[str]) -> list[tuple[str, str]]:
    return [("Claim", path) for path in paths[:MOST_CLAIM_TRAILERS]]


def claim(repo: Repo, task_id: str, paths: Sequence[str], *, even_if_some_refused: bool = False) -> Ruling:
    """Rule on `paths` under the lock and claim them in one event, so that of two rivals exactly one wins."""
    rulings = []

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.task(task_id)
        ruling = rule_on(snapshot.policy, snapshot.seat(task), dict.fromkeys(paths))
        rulings.append(ruling)
        if not ruling.to_claim or (ruling.findings and not even_if_some_refused):
            return None
        task.claims += ruling.to_claim
        return Event("claim", task, f"claimed {listed(ruling.to_claim)}", trailers=claim_trailers(ruling.to_claim))

    Standing.remember(transact(repo, edit))
    return rulings[-1]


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
        return Event("release", task, f"released {listed(released)}") if released else None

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
