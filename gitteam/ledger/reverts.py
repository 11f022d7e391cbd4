"""Find out whether a landing has been reverted, by `gitteam undo` or by hand."""

import re

from gitteam.errors import Finding
from gitteam.git import history
from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.ledger.landed import recorded_completion
from gitteam.ledger.landings import Landing, find_landing, last_landed, with_landing, without_landing, work_paths
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import LANDING_UNDONE
from gitteam.model.task import Task

# As `git revert` writes it, also with --reference.
_REVERTS = "This reverts commit"


def reverted_by(snapshot: Snapshot, task: Task) -> str | None:
    """Find the commit that took a landed task's work off the target again. None if the work stands."""
    repo, target, landed = snapshot.repo, snapshot.target, last_landed(task)
    if landed is None or not task.has_landed or landed.landed == target:
        return None
    cache, key = Cache(repo.local_dir), (target, landed.commit)
    known = cache.get(f"reverted-{task.id}")
    if known is None or known[0] != key:
        named = _said_to_revert(snapshot, task)
        # Nearly every landing ends here, at no cost of its own.
        if not named and recorded_completion(repo, task.record_path, target) == landed.commit:
            return None
        known = (key, _search(repo, task, target, landed.commit, named))
        cache.put(f"reverted-{task.id}", known)
    return str(known[1]) if known[1] else None


def unaware_of_revert(snapshot: Snapshot, task: Task, head: str) -> list[Finding]:
    """Refuse a branch that still has reverted work. Merged, it would bring only what was added to that work."""
    revert = reverted_by(snapshot, task)
    if revert is None or snapshot.repo.is_ancestor(revert, head):
        return []
    message = f"its landing was reverted by {revert[:12]}, so only its newer commits would land"
    hint = (
        f"to land all of it again, a person runs gitteam undo {task.name};"
        f" to go on without the reverted work, run gitteam update --as {task.name}"
    )
    return [Finding(LANDING_UNDONE, message, hint)]


def _search(repo: Repo, task: Task, target: str, done: str, named: list[str]) -> str | None:
    """Judge by content, since a record may be cleared away on its own, and a revert may be reverted."""
    dropped = None
    if recorded_completion(repo, task.record_path, target) != done:
        dropped = next(iter(history.changes_to(repo, task.record_path, "-1", target)), None)
    if dropped and not (dropped.parents and work_paths(repo, dropped.parents[0], dropped.oid)):
        dropped = None
    landing = find_landing(repo, task, target) if named or dropped else None
    if landing is None or not work_paths(repo, landing.before, landing.after):
        return None
    if _changes_nothing(repo, with_landing(repo, landing, target), target):
        return None
    if dropped and (dropped.oid in named or _is_absent(repo, task, landing, dropped.oid)):
        return dropped.oid
    suspects = [*named, *([dropped.oid] if dropped else [])]
    return suspects[0] if _is_absent(repo, task, landing, target) else None


def _is_absent(repo: Repo, task: Task, landing: Landing, commit: str) -> bool:
    return _changes_nothing(repo, without_landing(repo, task, landing, commit), commit)


def _changes_nothing(repo: Repo, result: tuple[str, list[str]], commit: str) -> bool:
    tree, conflicts = result
    return not conflicts and not work_paths(repo, commit, tree)


def _said_to_revert(snapshot: Snapshot, task: Task) -> list[str]:
    """List the commits whose messages say that they revert the task's landing or a commit of it, newest first."""
    repo, oldest = snapshot.repo, task if task.removed else next(iter(snapshot.state.tasks.values()))

    def search() -> dict[str, list[str]]:
        revisions = ("--ignore-missing", "--fixed-strings", f"--grep={_REVERTS}", snapshot.target, f"^{oldest.base}")
        by_task: dict[str, list[str]] = {}
        for oid, message in history.messages(repo, *revisions).items():
            reverted = filter(None, map(repo.commit, re.findall(rf"{_REVERTS}\s+([0-9a-f]{{7,64}})", message)))
            for one in reverted:
                # A forge's merge has no trailers, but the branch that it merged has.
                commits = history.commits(repo, "--no-walk=unsorted", "--ignore-missing", one, f"{one}^2")
                if task_id := next(filter(None, (commit.value("Task") for commit in commits)), None):
                    by_task.setdefault(task_id, []).append(oid)
        return by_task

    return repo.remembered(("reverts", snapshot.target, oldest.base), search).get(task.id, [])
