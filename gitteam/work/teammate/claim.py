"""Take and give back claims, and tell a teammate when another's change to its files conflicts."""

from collections.abc import Sequence

from gitteam.errors import Finding, require_none
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.git.trailers import claim_trailers
from gitteam.git.worktree import Worktree
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact, transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import CLAIMED_PATH
from gitteam.model.task import Task
from gitteam.rules.conflicts import update_first
from gitteam.rules.ownership import PathSet, WriteCheck, check_paths, exclusive_holder
from gitteam.text import listed, one_line, quoted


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
    checked.findings = _noting_merges(snapshot, task_id, checked.findings)
    return checked


def _noting_merges(snapshot: Snapshot, task_id: str, findings: list[Finding]) -> list[Finding]:
    """Reword each refusal whose path is held by work that the forge has merged. A hook must not move the target."""
    repo, holders = snapshot.repo, {}
    for finding in (one for one in findings if one.rule == CLAIMED_PATH and one.path):
        rival = exclusive_holder(snapshot.policy, snapshot.write_context(snapshot.task(task_id)), finding.path or "")
        if rival and (holder := snapshot.task(rival.task_id or "")).pull_request:
            holders[finding.path] = holder
    if not holders:
        return findings
    from gitteam.work.target import fetch_target

    if not (fetched := fetch_target(snapshot)):
        return findings
    merged, reworded = snapshot.moved_to(fetched[1]), []
    for finding in findings:
        if (other := holders.get(finding.path)) and merged.holds_landing(merged.task(other.id)):
            message = f"{finding.message}, whose pull request has been merged into {quoted(repo.target)}"
            hint = f"run gitteam update --as {snapshot.task(task_id).name}, then try again"
            reworded.append(Finding(finding.rule, message, hint, path=finding.path))
        else:
            reworded.append(finding)
    return reworded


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


def behind_target(snapshot: Snapshot, task: Task, claimed: Sequence[str]) -> list[Finding]:
    """Warn of exclusively claimed files that the target has changed since the branch last had it."""
    checkout = snapshot.repo.worktree_of(task.id)
    if checkout is None or snapshot.policy.claims_merge or snapshot.target == task.base:
        return []
    changed = Worktree(checkout).changed_on(snapshot.target, claimed)
    return [update_first(path, snapshot.repo.target, f"gitteam update --as {task.name}") for path in changed]


def tell_of_conflict(repo: Repo, task_id: str, other_id: str, paths: list[str]) -> None:
    """Tell the other teammate. The event asks nothing of it, so it neither stops its landing nor sends it back."""

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        summary = f"{task.name} is changing the same lines of {listed(paths)}"
        intent = one_line(task.intent or task.text, 200)
        body = f"Its intent: {intent}\nGo on as you are. If the two changes conflict, whoever lands second settles it."
        return Event(EventKind.OVERLAP, snapshot.task(other_id), summary, body)

    GuardCache.remember(transact(repo, edit))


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
