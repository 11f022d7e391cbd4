"""Find a landing in the target's history, however it was merged, and work out trees without it or with it again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import changed_paths, replayed
from gitteam.git.repo import Repo
from gitteam.ledger.landed import recorded_completion
from gitteam.model.names import RECORDS
from gitteam.model.task import Completion, Task


class Landing(NamedTuple):
    """What a landing changed is the difference between two commits. `done` is the commit that had passed `done`."""

    before: str
    after: str
    done: str


def last_landed(task: Task) -> Completion | None:
    return next((completion for completion in reversed(task.completions) if completion.landed), None)


def find_landing(repo: Repo, task: Task, target: str) -> Landing | None:
    """Find the task's latest landing: a merge, a squash, or a row of commits that were rebased or fast-forwarded."""
    completion = last_landed(task)
    return landing_of(repo, task, completion.commit, target) if completion else None


def landing_of(repo: Repo, task: Task, done: str, tip: str) -> Landing | None:
    """Find, in the history of `tip`, the landing of the work that passed `done` at a given commit."""
    arrivals = history.changes_to(repo, task.record_path, tip, *_older(task))
    # The oldest counts: a later one only reformats the record, or reverts a revert.
    found = next((one for one in reversed(arrivals) if _names(repo, task, one.oid) == done and one.parents), None)
    if found is None:
        return None
    if len(found.parents) > 1 and not _merges_its_branch(repo, task, done, found):
        # As after `git pull`: it landed on another copy of the target, which came here with more.
        inside = (landing_of(repo, task, done, parent) for parent in found.parents[1:])
        return next(filter(None, inside), None)
    if len(found.parents) > 1 or work_paths(repo, found.parents[0], found.oid):
        return Landing(found.parents[0], found.oid, done)
    landed = {"", *(completion.commit for completion in task.completions if completion.landed)}
    earlier = (one.oid for one in arrivals[arrivals.index(found) + 1 :] if _names(repo, task, one.oid) in landed)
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


def _names(repo: Repo, task: Task, commit: str) -> str:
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
