"""Split a range of commits into the changes that are checked one by one."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from gitteam.checks.attribution import Attribution, role_of_branch, task_of_record
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import changed_paths, merged_tree
from gitteam.ledger.landed import recorded_completion
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS, record_path

_MERGED_BRANCH = r"Merge (?:branch '(.+?)'|remote-tracking branch '[^/]+/(.+?)'|pull request #\d+ from [^/]+/(\S+))"


class Segment(NamedTuple):
    """What merging `head` adds to `onto`, which is the target with every earlier segment merged.

    `commits` is its first-parent chain, newest first. `is_merge_edit` marks what a merge commit itself changed.
    """

    onto: str
    head: str
    commits: Sequence[Commit]
    branch: str | None = None
    is_merge_edit: bool = False


class Finish(NamedTuple):
    """The facts about a commit that records its task as done."""

    has_landed: bool
    # Otherwise the task adopted a branch, and with it the commits that were there.
    made_its_branch: bool
    next_task_finished: bool


class Piece(NamedTuple):
    """A slice of a chain of commits."""

    start: int
    end: int
    is_attributed: bool


def cut_chain(
    owners: Sequence[str | None], finish_at: Callable[[int, str | None], Finish | None], queued: bool
) -> Iterator[Piece]:
    """Cut a chain where a finished task is followed by other work. Pieces may be empty.

    `owners` has each commit's task, oldest first. `finish_at(position, next_task)` says whether that commit
    records its task as done. `queued` says that a merge queue put the branches end to end.
    """
    owned = [position for position, owner in enumerate(owners) if owner]
    start, first_owned = 0, None
    for position, later in zip_longest(owned, owned[1:]):
        next_task = None if later is None else owners[later]
        if first_owned is None:
            first_owned = position
        finish = finish_at(position, next_task)
        if finish is None:
            continue
        stands_alone = finish.has_landed or (queued and next_task != owners[position])
        if not (stands_alone or finish.next_task_finished):
            continue
        if stands_alone and finish.made_its_branch:
            yield Piece(start, first_owned, is_attributed=False)
            start = first_owned
        yield Piece(start, position + 1, is_attributed=True)
        start, first_owned = position + 1, None
    yield Piece(start, len(owners), is_attributed=first_owned is not None)


def first_parents(commits: dict[str, Commit], head: str) -> list[Commit]:
    chain = []
    while commit := commits.get(head):
        chain.append(commit)
        head = commit.parents[0] if commit.parents else ""
    return chain


def merged_branch(commit: Commit) -> str | None:
    """Read the branch's name from the subject that git or a forge gave a merge."""
    match = re.match(_MERGED_BRANCH, commit.subject) if len(commit.parents) == 2 else None
    return next(filter(None, match.groups())) if match else None


class Splitter:
    """Splits a range into segments, oldest first.

    `queued` says that a merge queue made the range, and put squashed or rebased branches end to end.
    """

    def __init__(
        self, snapshot: Snapshot, attribution: Attribution, commits: dict[str, Commit], head: str, queued: bool
    ) -> None:
        self._snapshot = snapshot
        self._repo = snapshot.repo
        self._attribution = attribution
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
            yield from self._whole(piece[::-1]) if is_attributed else self._split_at_merges(piece)

    def _whole(self, chain: Sequence[Commit], branch: str | None = None) -> Iterator[Segment]:
        if chain:
            yield Segment(self._target(), chain[0].oid, chain, branch)
            self._passed(chain[0].oid)

    def _split_at_merges(self, piece: Sequence[Commit]) -> Iterator[Segment]:
        """Split commits that are not attributed, so that each merged branch is checked on its own."""
        run: list[Commit] = []
        for commit in piece:
            if not self._brings_a_branch(commit):
                run.append(commit)
                continue
            yield from self._whole(run[::-1])
            run, before, name = [], self._target(), merged_branch(commit)
            # An old subject may name a branch that a later task has now, so it can only tell a role.
            is_roles = role_of_branch(self._snapshot.team, name) and not self._attribution.tasks_on(name)
            for parent in commit.parents[1:]:
                yield from self.segments(parent, name if is_roles else None)
            # Both parents are merged by now, so all that the commit still adds is its own edit.
            yield Segment(self._target(), commit.oid, [commit], name if is_roles else None, is_merge_edit=True)
            self._onto = before
            self._passed(commit.oid)
        yield from self._whole(run[::-1])

    def _brings_a_branch(self, commit: Commit) -> bool:
        return any(parent in self._unseen for parent in commit.parents[1:])

    def _pieces(self, chain: list[Commit]) -> Iterator[tuple[list[Commit], bool]]:
        """Cut a chain, oldest first, and say of each piece whether it is a teammate's."""
        owners = [None if self._brings_a_branch(commit) else self._owner(commit) for commit in chain]

        def finish_at(position: int, next_task: str | None) -> Finish | None:
            return self._finish(chain[position], owners[position] or "", next_task)

        for start, end, is_attributed in cut_chain(owners, finish_at, self._queued):
            piece = chain[start:end]
            # The last piece may be the work of a role that has no task.
            has_role = end == len(chain) and any(one.values("Role") and not self._brings_a_branch(one) for one in piece)
            yield piece, is_attributed or has_role

    def _owner(self, commit: Commit) -> str | None:
        written = self._records_written.get(commit.oid, [])
        task_id = self._attribution.task_of(commit) if self._attribution.is_attributed(commit) else None
        return task_id or next(iter(written), None)

    def _finish(self, commit: Commit, task_id: str, next_task: str | None) -> Finish | None:
        """Look up whether a commit records its task as done. That takes git calls, so only where a cut is possible."""
        if task_id not in self._records_written.get(commit.oid, ()):
            return None
        done = recorded_completion(self._repo, record_path(task_id), commit.oid)
        if not done or (next_task == task_id and not self._is_squash(commit, task_id)):
            return None
        task = self._snapshot.any_task(task_id)
        successor = self._snapshot.any_task(next_task) if next_task and next_task != task_id else None
        return Finish(
            has_landed=task is not None and any(one.commit == done and one.landed for one in task.completions),
            made_its_branch=task is not None and task.owns_branch,
            next_task_finished=bool(successor and successor.completions),
        )

    def _is_squash(self, commit: Commit, task_id: str) -> bool:
        """True if a commit that writes the task's record brings its work too. That of `done` has the record alone."""
        return any(changed_paths(self._repo, parent, commit.oid) != [record_path(task_id)] for parent in commit.parents)

    @cached_property
    def _records_written(self) -> dict[str, list[str]]:
        written = history.files_written(self._repo, RECORDS, self._head, f"^{self._snapshot.target}")
        return {oid: list(filter(None, map(task_of_record, paths))) for oid, paths in written.items()}

    def _passed(self, tip: str) -> None:
        """Mark a commit and its ancestors as dealt with."""
        self._not_merged_yet.append(tip)
        reached = [tip]
        while reached:
            if commit := self._unseen.pop(reached.pop(), None):
                reached += commit.parents

    def _target(self) -> str:
        """Merge the segments so far into the target. A conflict stays in the tree: its segment reports it."""
        for tip in self._not_merged_yet:
            if self._repo.is_ancestor(self._onto, tip):
                self._onto = tip
            else:
                tree, _ = merged_tree(self._repo, self._onto, tip)
                self._onto = objects.write_commit(self._repo, tree, [self._onto, tip], "Trial merge\n")
        self._not_merged_yet.clear()
        return self._onto
