"""Predict which teammates' work will conflict with the target or with each other's, uncommitted edits included."""

import contextlib
import itertools
import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from gitteam.errors import GitteamError
from gitteam.git import history, objects
from gitteam.git.cache import Cache
from gitteam.git.file_merge import Scratch, uncommitted_files
from gitteam.git.layout import Checkout, file_stamp
from gitteam.git.merge_tree import conflicts_of_pairs
from gitteam.git.merges import changed_paths, merged_tree, trial_merge
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.local import UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS
from gitteam.model.task import Task
from gitteam.work.worktrees import known_head

# By the two sides of a trial merge: the paths that it changes, and those that conflict.
_Merges = dict[tuple[str, str], tuple[list[str], list[str]]]
_NUMBERED = re.compile(
    r"""
    ( (?: V | [A-Za-z]+ [-_]? (?=0\d) )?  # V2__x.sql; any other prefix needs a padded number, as in adr-007-x.md
      \d+ (?: [-_.] \d+ )* )
    (?: [-_ ] . | \. \D .* \. )           # a name follows, and not only an extension
    """,
    re.VERBOSE | re.ASCII,
)
# Many files may share a date.
_DATE = re.compile(r"(19|20)\d\d([-_.]\d\d){1,2}")


@dataclass(frozen=True)
class Overlap:
    """Paths that two branches both change, and those of them that conflict."""

    # Two teammates, or one if the other side is the target.
    between: list[str]
    paths: list[str]
    conflicts: list[str]

    def as_json(self) -> dict[str, list[str]]:
        return {"between": self.between, "paths": self.paths, "conflicts": self.conflicts}


@dataclass(frozen=True)
class NumberClash:
    """New files that take one sequence number in a folder. With one teammate, the other side is the target."""

    between: list[str]
    paths: list[str]

    def as_json(self) -> dict[str, list[str]]:
        return {"between": self.between, "paths": self.paths}


@dataclass(frozen=True)
class Forecast:
    overlaps: list[Overlap]
    # By teammate, why a trial merge failed.
    unchecked: dict[str, str]
    number_clashes: list[NumberClash] = field(default_factory=list)
    # By path, the teammates that change it.
    writers: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class _Work:
    """A teammate's commits, and its uncommitted files. `key` changes whenever one of them does."""

    task: Task
    head: str
    key: str
    checkout: Checkout | None = None
    uncommitted: list[str] = field(default_factory=list)


class _Trials:
    """Trial merges, each cached until one of its sides changes."""

    def __init__(self, snapshot: Snapshot, cleanup: contextlib.ExitStack, unchecked: dict[str, str]) -> None:
        self._snapshot = snapshot
        self._cleanup = cleanup
        self._unchecked = unchecked
        self._cache = Cache(snapshot.repo.local_dir)
        self._cached: _Merges = self._cache.get("forecast") or {}
        self._used: _Merges = {}
        self._scratch: Scratch | None = None
        self._commits: dict[str, str] = {}

    def with_target(self, work: _Work) -> tuple[list[str], list[str]]:
        key = (self._snapshot.target, work.key)
        if not self._reuse(key):
            try:
                commit = self._commit(work)
                change = trial_merge(self._repo, self._snapshot.target, commit)
                self._used[key] = (_without_records(change.paths), _without_records(change.conflicts))
            except (GitteamError, OSError) as error:
                self._unchecked[work.task.name] = _cause(error)
        return self._used.get(key, ([], []))

    def conflicts(self, pairs: list[tuple[_Work, _Work]]) -> list[list[str]]:
        uncached = [(one, other) for one, other in pairs if not self._reuse((one.key, other.key))]
        commits = {}
        for one, other in uncached:
            try:
                commits[one.key, other.key] = (self._commit(one), self._commit(other))
            except (GitteamError, OSError) as error:
                self._unchecked[one.task.name] = _cause(error)
        at_once = conflicts_of_pairs(self._repo, list(commits.values())) if commits else {}
        for one, other in uncached:
            if pair := commits.get((one.key, other.key)):
                try:
                    found = at_once[pair] if at_once else merged_tree(self._repo, *pair)[1]
                    self._used[one.key, other.key] = ([], found)
                except GitteamError as error:
                    self._unchecked[one.task.name] = _cause(error)
        return [self._used.get((one.key, other.key), ([], []))[1] for one, other in pairs]

    def save(self) -> None:
        if self._used.keys() != self._cached.keys():
            self._cache.put("forecast", self._used)

    @property
    def _repo(self) -> Repo:
        return self._scratch.repo if self._scratch else self._snapshot.repo

    def _reuse(self, key: tuple[str, str]) -> bool:
        if key in self._cached:
            self._used[key] = self._cached[key]
        return key in self._used

    def _commit(self, work: _Work) -> str:
        if not (work.checkout and work.uncommitted):
            return work.head
        self._scratch = self._scratch or self._cleanup.enter_context(Scratch(self._repo, self._snapshot.target))
        if work.key not in self._commits:
            self._commits[work.key] = self._scratch.commit_of(work.checkout, work.head, work.uncommitted)
        return self._commits[work.key]


def forecast(snapshot: Snapshot) -> Forecast:
    """Find the overlaps of all live teammates' work. Two are merged only if they change a common path."""
    result = Forecast([], {})
    works = live_work(snapshot, result.unchecked)
    writers = result.writers
    with contextlib.ExitStack() as cleanup:
        trials = _Trials(snapshot, cleanup, result.unchecked)
        for name, work in works.items():
            paths, conflicts = trials.with_target(work)
            if conflicts:
                result.overlaps.append(Overlap([name], conflicts, conflicts))
            for path in dict.fromkeys([*paths, *conflicts]):
                writers[path].append(name)
        shared: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path, names in writers.items():
            for pair in itertools.combinations(names, 2):
                shared[pair].append(path)
        found = trials.conflicts([(works[one], works[other]) for one, other in shared])
        stacked = _stacked(snapshot, [works[name].task for name in {name for pair in shared for name in pair}])
        for (pair, paths), clashing in zip(shared.items(), map(set, found), strict=True):
            if stacked.intersection(pair):
                since = _changed_by_both(snapshot.repo, works[pair[0]], works[pair[1]], paths)
                paths[:] = [path for path in paths if path in since or path in clashing]
            if paths:
                result.overlaps.append(Overlap(list(pair), paths, [path for path in paths if path in clashing]))
        trials.save()
    result.number_clashes.extend(_number_clashes(snapshot, works, writers))
    return result


def live_work(snapshot: Snapshot, unchecked: dict[str, str]) -> dict[str, _Work]:
    """Find the work of each live teammate whose branch is in this clone, or has been fetched."""
    repo = snapshot.repo
    heads = [(task, known_head(repo, task)) for task in snapshot.state.live()]
    works = {task.name: _Work(task, head, head) for task, head in heads if head}

    def add_uncommitted(work: _Work) -> None:
        checkout = repo.worktree_of(work.task.id)
        if checkout is None or TaskFiles(repo, work.task.id).read(UNFINISHED) is not None:
            return
        try:
            paths = _without_records(uncommitted_files(checkout))
            # In the middle of a merge, or on another branch, its files are not changes to `head`.
            if paths and not Worktree(checkout).operation() and Worktree(checkout).commit() == work.head:
                work.checkout, work.uncommitted = checkout, paths
                work.key = " ".join(
                    [work.head, *(str(file_stamp(f"{checkout.root}/{path}") or path) for path in paths)]
                )
        except (GitteamError, OSError) as error:
            unchecked[work.task.name] = _cause(error)

    with ThreadPoolExecutor(min(8, (os.cpu_count() or 1) + 1)) as pool:
        list(pool.map(add_uncommitted, works.values()))
    return works


def _stacked(snapshot: Snapshot, tasks: list[Task]) -> set[str]:
    """Name the tasks that began at a commit which the target lacks."""
    if not (bases := {task.base for task in tasks} - {snapshot.target}):
        return set()
    unmerged = {one.oid for one in history.commits(snapshot.repo, "--ignore-missing", *bases, f"^{snapshot.target}")}
    return {task.name for task in tasks if task.base in unmerged}


def _changed_by_both(repo: Repo, one: _Work, other: _Work, paths: list[str]) -> set[str]:
    """Keep the paths that both have changed since their branches parted. The others are only inherited."""
    if not (fork := repo.merge_base(one.head, other.head)):
        return set(paths)
    changes = ([*changed_paths(repo, fork, work.head), *work.uncommitted] for work in (one, other))
    return set(paths).intersection(*changes)


def _number_clashes(snapshot: Snapshot, works: dict[str, _Work], writers: dict[str, list[str]]) -> list[NumberClash]:
    repo = snapshot.repo
    # By folder and number: each teammate's new entries.
    slots: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, names in writers.items():
        if (slot := sequence_slot(path)) and not objects.list_tree(repo, snapshot.target, slot.entry):
            for name in names:
                slots[slot.folder, slot.number][name].add(slot.entry)
    clashes = []
    for (folder, number), takers in slots.items():
        for one, other in itertools.combinations(takers, 2):
            # One that builds on the other's branch has its files too.
            if takers[one] - takers[other] and takers[other] - takers[one]:
                clashes.append(NumberClash([one, other], sorted(takers[one] | takers[other])))
        siblings = objects.list_tree(repo, snapshot.target, folder or "./")
        taken = [path for path in siblings if sequence_slot(path) == (folder, number, path)]
        for name, entries in takers.items():
            base = works[name].task.base
            # A number that was taken before the task began was taken again on purpose, or is no sequence number.
            if taken and repo.commit(base) and not objects.list_tree(repo, base, *taken):
                clashes.append(NumberClash([name], sorted([*entries, *taken])))
    return clashes


def _cause(error: Exception) -> str:
    return error.findings[0].message if isinstance(error, GitteamError) else str(error)


def _without_records(paths: list[str]) -> list[str]:
    return [path for path in paths if not path.startswith(f"{RECORDS}/")]


class Slot(NamedTuple):
    """A place in a folder's sequence. `entry` is the path of the file or folder that takes it."""

    folder: str
    number: str
    entry: str


def sequence_slot(path: str) -> Slot | None:
    """Find the slot of a path such as db/0002_x.sql or db/0002_x/up.sql. None if no part of it is numbered."""
    parts = path.split("/")
    for depth in reversed(range(len(parts))):
        match = _NUMBERED.match(parts[depth])
        if match and not _DATE.fullmatch(match[1]):
            folder = "".join(f"{part}/" for part in parts[:depth])
            return Slot(folder, match[1].lstrip("0"), folder + parts[depth])
    return None
