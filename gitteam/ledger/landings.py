"""Find a landing and any revert of it in the target's history, and work out trees without it or with it again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gitteam.errors import Finding
from gitteam.git import history, objects
from gitteam.git.cache import Cache
from gitteam.git.history import Commit
from gitteam.git.merges import changed_paths, replayed
from gitteam.git.repo import Repo
from gitteam.ledger.landed import last_landed, recorded_completion
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS
from gitteam.model.rules import LANDING_UNDONE
from gitteam.model.task import Task

# As `git revert` writes it, also with --reference.
_REVERTS = "This reverts commit"


class Landing(NamedTuple):
    """What a landing changed is the difference between two commits. `done` is the commit that had passed `done`."""

    before: str
    after: str
    done: str


def find_landing(repo: Repo, task: Task, target: str) -> Landing | None:
    """Find the task's latest landing: a merge, a squash, or a row of commits that were rebased or fast-forwarded."""
    completion = last_landed(task)
    return landing_of(repo, task, completion.commit, target) if completion else None


def landing_of(repo: Repo, task: Task, done: str, tip: str) -> Landing | None:
    """Find, in the history of `tip`, the landing of the work that passed `done` at a given commit."""
    arrivals = history.changes_to(repo, task.record_path, tip, *_older(task))
    # The oldest counts: a later one only reformats the record, or reverts a revert.
    found = next((one for one in reversed(arrivals) if _done_in(repo, task, one.oid) == done and one.parents), None)
    if found is None:
        return None
    if len(found.parents) > 1 and not _merges_its_branch(repo, task, done, found):
        # As after `git pull`: it landed on another copy of the target, which came here with more.
        inside = (landing_of(repo, task, done, parent) for parent in found.parents[1:])
        return next(filter(None, inside), None)
    if len(found.parents) > 1 or work_paths(repo, found.parents[0], found.oid):
        return Landing(found.parents[0], found.oid, done)
    landed = {"", *(completion.commit for completion in task.completions if completion.landed)}
    earlier = (one.oid for one in arrivals[arrivals.index(found) + 1 :] if _done_in(repo, task, one.oid) in landed)
    return Landing(_start_of_row(repo, task, done, found, next(earlier, None)), found.oid, done)


def work_paths(repo: Repo, old: str, new: str) -> list[str]:
    """List the paths that differ between two trees, records apart."""
    return [path for path in changed_paths(repo, old, new) if not path.startswith(f"{RECORDS}/")]


def without_landing(repo: Repo, task: Task, landing: Landing, onto: str) -> tuple[str, list[str]]:
    """Revert a landing on top of the commit `onto`. Returns the tree and the paths that conflict."""
    tree, conflicts = _replay_work(repo, landing.after, landing.before, onto)
    # The record of an earlier landing comes back, unless someone has cleared the records away.
    has_record = objects.find_blobs(repo, onto, task.record_path)
    return with_record_of(repo, task, tree, landing.before if has_record else onto), conflicts


def with_landing(repo: Repo, landing: Landing, onto: str) -> tuple[str, list[str]]:
    """Apply a landing's work again on top of `onto`, without its record. Returns the tree and the conflicts."""
    return _replay_work(repo, landing.before, landing.after, onto)


def with_record_of(repo: Repo, task: Task, tree: str, source: str) -> str:
    """Write a tree like `tree` in which the task's record is as in `source`, or as absent."""
    blob = objects.find_blobs(repo, source, task.record_path).get(task.record_path)
    if blob is None:
        return objects.without_path(repo, tree, task.record_path)
    return objects.with_file(repo, tree, task.record_path, blob)


def _replay_work(repo: Repo, old: str, new: str, onto: str) -> tuple[str, list[str]]:
    # Records may have been deleted or reformatted since, which must cause no conflict.
    old, new = (objects.without_path(repo, objects.tree_of(repo, commit), RECORDS) for commit in (old, new))
    return replayed(repo, old, new, onto)


def _older(task: Task) -> list[str]:
    """Leave out the history from before the task. An adopted branch's start is part of the work, and stays in."""
    return [f"^{task.base}"] if task.owns_branch else []


def _done_in(repo: Repo, task: Task, commit: str) -> str:
    return recorded_completion(repo, task.record_path, commit)


def _merges_its_branch(repo: Repo, task: Task, done: str, merge: Commit) -> bool:
    """True if a merge brings the task's branch, and nothing else."""
    if task.id in merge.values("Task") or re.search(rf"[ '/]{re.escape(task.branch)}(?:['\s]|$)", merge.subject):
        return True
    if len(merge.parents) > 2:
        return False
    first, second = merge.parents
    brought = history.commits(repo, "--no-merges", second, f"^{first}")
    own = history.commits(repo, "--ignore-missing", done, f"^{first}", *_older(task))
    unnamed = {commit.oid for commit in own if not commit.values("Task")}
    return all(task.id in commit.values("Task") or commit.oid in unnamed for commit in brought)


def _start_of_row(repo: Repo, task: Task, done: str, record: Commit, earlier_landing: str | None) -> str:
    """Find the target as it was before the task's commits were put on it one by one, ending with its record."""
    limits = [f"^{earlier_landing}"] if earlier_landing else _older(task)
    chain = history.commits(repo, "--ignore-missing", "--first-parent", record.oid, *limits)
    originals = history.commits(repo, "--ignore-missing", "--no-merges", done, f"^{record.oid}")
    row = chain[: length_of_row(chain, task.id, done, originals)]
    # A fast-forward brings the merges of `gitteam update`, and the newest of them names the target.
    for commit in row:
        if len(commit.parents) > 1 and not repo.is_ancestor(row[-1].oid, commit.parents[1]):
            return commit.parents[1]
    return row[-1].parents[0]


def length_of_row(chain: Sequence[Commit], task_id: str, done: str, originals: Sequence[Commit]) -> int:
    """Count the commits, newest first, that a task put on the target. `originals` are those that a rebase copied.

    One with no trailers is the task's if it is such a copy, or lies between two of the task's.
    """
    copies = [(commit.email, commit.subject) for commit in originals]
    length = 1
    for position, commit in enumerate(chain, 1):
        named, likeness = commit.values("Task"), (commit.email, commit.subject)
        if not commit.parents or (named and task_id not in named):
            break
        if likeness in copies:
            copies.remove(likeness)
        elif not (named or commit.oid == done):
            if originals and position > 1:
                break
            continue
        length = position
    return length


def reverted_by(snapshot: Snapshot, task: Task) -> str | None:
    """Find the commit that took a landed task's work off the target again. None if the work stands."""
    repo, target, landed = snapshot.repo, snapshot.target, last_landed(task)
    if landed is None or not task.has_landed or landed.landed == target:
        return None
    cache, key = Cache(repo.local_dir), (target, landed.commit)
    known = cache.get(f"reverted-{task.id}")
    if known is None or known[0] != key:
        named = said_to_revert(snapshot, task)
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
    """Find the commit that reverted a landing. `named` are those whose messages say so.

    It compares content, since a record may be cleared away on its own, and a revert may be reverted.
    """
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


def said_to_revert(snapshot: Snapshot, task: Task) -> list[str]:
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
