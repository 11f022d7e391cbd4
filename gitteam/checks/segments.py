"""Split a range of commits into the changes that are judged one by one."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from gitteam.checks.attribution import Attribution, role_of_branch, task_of_record
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import merged_tree
from gitteam.ledger.landed import recorded_completion
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS, record_path

_MERGED_BRANCH = r"Merge (?:branch '(.+?)'|remote-tracking branch '[^/]+/(.+?)'|pull request #\d+ from [^/]+/(\S+))"


class Segment(NamedTuple):
    """What merging `head` adds to `onto`, which is the target with every earlier unit merged.

    `commits` is its first-parent chain, newest first. `is_merge_edit` marks what a merge commit itself changed.
    """

    onto: str
    head: str
    commits: Sequence[Commit]
    branch: str | None = None
    is_merge_edit: bool = False


def first_parents(commits: dict[str, Commit], head: str) -> list[Commit]:
    chain = []
    while commit := commits.get(head):
        chain.append(commit)
        head = commit.parents[0] if commit.parents else ""
    return chain


def merged_branch(commit: Commit) -> str | None:
    """The name that git or a forge wrote into a merge's subject."""
    match = re.match(_MERGED_BRANCH, commit.subject) if len(commit.parents) == 2 else None
    return next(filter(None, match.groups())) if match else None


class Splitter:
    """`queued` says that a merge queue made the range, and has put squashed or rebased branches end to end."""

    def __init__(
        self, snapshot: Snapshot, attribution: Attribution, commits: dict[str, Commit], head: str, queued: bool
    ) -> None:
        self._snapshot = snapshot
        self._repo = snapshot.repo
        self._signs = attribution
        self._head = head
        self._queued = queued
        self._unseen = dict(commits)
        self._onto = snapshot.target
        self._not_merged_yet: list[str] = []

    def segments(self, head: str, branch: str | None = None) -> Iterator[Segment]:
        chain = first_parents(self._unseen, head)
        if branch:
            yield from self._whole(chain, branch)
            return
        for piece, is_attributed in self._pieces(chain[::-1]):
            yield from self._whole(piece[::-1]) if is_attributed else self._unsigned(piece)

    def _whole(self, chain: Sequence[Commit], branch: str | None = None) -> Iterator[Segment]:
        if chain:
            yield Segment(self._target(), chain[0].oid, chain, branch)
            self._passed(chain[0].oid)

    def _unsigned(self, piece: Sequence[Commit]) -> Iterator[Segment]:
        run: list[Commit] = []
        for commit in piece:
            if not self._brings_a_branch(commit):
                run.append(commit)
                continue
            yield from self._whole(run[::-1])
            run, before, name = [], self._target(), merged_branch(commit)
            # An old subject may name a branch that a later task has now, so it can only tell a role.
            is_roles = role_of_branch(self._snapshot.team, name) and not self._signs.tasks_on(name)
            for parent in commit.parents[1:]:
                yield from self.segments(parent, name if is_roles else None)
            # Both parents are merged by now, so all that the commit still adds is its own doing.
            yield Segment(self._target(), commit.oid, [commit], name if is_roles else None, is_merge_edit=True)
            self._onto = before
            self._passed(commit.oid)
        yield from self._whole(run[::-1])

    def _brings_a_branch(self, commit: Commit) -> bool:
        return any(parent in self._unseen for parent in commit.parents[1:])

    def _pieces(self, chain: list[Commit]) -> Iterator[tuple[list[Commit], bool]]:
        """Oldest first. A teammate's chain is cut only where one finished task gives way to something else."""
        owners = [None if self._brings_a_branch(commit) else self._owner(commit) for commit in chain]
        attributed = [index for index, owner in enumerate(owners) if owner]
        start, first = 0, None
        for index, following in zip(attributed, [*(owners[later] for later in attributed[1:]), None], strict=False):
            first = index if first is None else first
            task_id = owners[index] or ""
            if not (done := self._completion_in(chain[index], task_id, following)):
                continue
            task = self._snapshot.any_task(task_id)
            has_landed = task is not None and any(one.commit == done and one.landed for one in task.completions)
            successor = self._snapshot.any_task(following) if following and following != task_id else None
            if has_landed or (self._queued and following != task_id):
                # What came before is someone else's, unless the task adopted a branch and its commits.
                if task and task.branch.startswith("team/"):
                    yield chain[start:first], False
                    start = first
            elif not (successor and successor.completions):
                continue
            yield chain[start : index + 1], True
            start, first = index + 1, None
        rest = chain[start:]
        has_role = any(commit.values("Role") and not self._brings_a_branch(commit) for commit in rest)
        yield rest, first is not None or has_role

    def _owner(self, commit: Commit) -> str | None:
        written = self._records_written.get(commit.oid, [])
        task_id = self._signs.task_of(commit) if self._signs.is_attributed(commit) else None
        return task_id or next(iter(written), None)

    def _completion_in(self, commit: Commit, task_id: str, following: str | None) -> str | None:
        """Reading a record takes git calls, so it is done only where a cut is possible."""
        if task_id not in self._records_written.get(commit.oid, ()):
            return None
        if following == task_id and not commit.subject.startswith("Land "):
            return None
        return recorded_completion(self._repo, record_path(task_id), commit.oid)

    @cached_property
    def _records_written(self) -> dict[str, list[str]]:
        written = history.files_written(self._repo, RECORDS, self._head, f"^{self._snapshot.target}")
        return {oid: list(filter(None, map(task_of_record, paths))) for oid, paths in written.items()}

    def _passed(self, tip: str) -> None:
        self._not_merged_yet.append(tip)
        reached = [tip]
        while reached:
            if commit := self._unseen.pop(reached.pop(), None):
                reached += commit.parents

    def _target(self) -> str:
        """The target with the units so far merged. A conflict stays in the tree; its unit has reported it."""
        for tip in self._not_merged_yet:
            if self._repo.is_ancestor(self._onto, tip):
                self._onto = tip
            else:
                tree, _ = merged_tree(self._repo, self._onto, tip)
                self._onto = objects.write_commit(self._repo, tree, [self._onto, tip], "Trial merge\n")
        self._not_merged_yet.clear()
        return self._onto
