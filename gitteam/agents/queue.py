"""Give each entry of a task list its teammate, once what it needs has landed and there is room."""

import contextlib
from collections.abc import Sequence

from gitteam.agents.task_list import Entry
from gitteam.errors import Finding, GitteamError
from gitteam.git import objects
from gitteam.git.repo import Repo
from gitteam.ledger.local import STOP_ASKED, UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.narration import say
from gitteam.rules.allowance import RETRIED_BY_RUN
from gitteam.rules.matching import literal_path, matching
from gitteam.rules.ownership import Holder, PathSet, Seat, rule_on
from gitteam.rules.task import Task
from gitteam.team.patterns import parse_pattern
from gitteam.text import listed
from gitteam.work.people.attention import hold_unchecked, lift_hold
from gitteam.work.spawning.spawn import Request, spawn
from gitteam.work.teammate.claim import claim


class Queue:
    def __init__(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        self.entries = list(entries)
        self.task_ids = _spawned_earlier(snapshot, entries)
        # By entry id: the teammates that it waits for (none: it waits for room), or why it could not be spawned.
        self.waits_for: dict[str, list[str]] = {}
        self.failures: dict[str, list[Finding]] = {}

    def pending(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.id not in self.task_ids and entry.id not in self.failures]

    def spawn_next(self, snapshot: Snapshot) -> bool:
        """Spawn the first entry that can start, if any."""
        is_full = False
        for entry in self.pending():
            unlanded = [name for name in entry.after if not self._has_landed(snapshot, name)]
            paths = [] if unlanded or is_full else _paths(snapshot, entry)
            self.waits_for[entry.id] = unlanded or _holders(snapshot, entry, paths)
            if self.waits_for[entry.id] or is_full:
                continue
            try:
                self._spawn(snapshot, entry, paths)
                return True
            except GitteamError as error:
                is_full = error.findings[0].rule == "team-full"
                if not is_full:
                    self._note_failure(snapshot.repo, entry, error)
        return False

    def _note_failure(self, repo: Repo, entry: Entry, error: GitteamError) -> None:
        cause = error.findings[0]
        if cause.rule == "name-taken":
            cause.hint = f"give the task another id, or drop the earlier one: gitteam remove {entry.id}"
        say(f"{entry.id}: {error}")
        self.failures[entry.id] = error.findings
        half_spawned = Snapshot.take(repo).state.find(entry.id)
        if half_spawned and half_spawned.batch_key == entry.key:
            with contextlib.suppress(GitteamError):
                hold_unchecked(repo, half_spawned.id, cause)

    def _spawn(self, snapshot: Snapshot, entry: Entry, paths: list[str]) -> None:
        files = f"\n\nFiles: {listed([pattern.text for pattern in entry.files], 200)}" if entry.files else ""
        task = spawn(snapshot.repo, Request(entry.role, entry.task.strip() + files, entry.id, batch_key=entry.key)).task
        self.task_ids[entry.id] = task.id
        # An earlier run may have got half-way with this spawn.
        TaskFiles(snapshot.repo, task.id).delete(STOP_ASKED)
        if task.hold:
            lift_hold(snapshot.repo, task.id, RETRIED_BY_RUN)
        say(f"{entry.id}: spawned as {entry.role}")
        for finding in claim(snapshot.repo, task.id, paths, even_if_some_refused=True).findings[:5] if paths else ():
            say(f"{entry.id}: warning: {finding.message}")

    def _has_landed(self, snapshot: Snapshot, entry_id: str) -> bool:
        task = snapshot.any_task(self.task_ids[entry_id]) if entry_id in self.task_ids else None
        return task is not None and snapshot.holds_landing(task)


def _spawned_earlier(snapshot: Snapshot, entries: Sequence[Entry]) -> dict[str, str]:
    """What landed counts even after `remove`. What was removed unlanded, or only half spawned, is spawned again."""
    if not entries or snapshot.state.oid is None:
        return {}
    ids = {entry.key: entry.id for entry in entries}
    names = set(ids.values())
    closed = (
        name[len("closed/") : -len(".json")] for name in objects.list_tree(snapshot.repo, snapshot.state.oid, "closed/")
    )
    removed = (snapshot.any_task(task_id) for task_id in closed if task_id.rpartition("-")[0] in names)
    tasks: list[Task] = [task for task in removed if task and task.has_landed]
    for task in snapshot.state.tasks.values():
        if task.has_landed or TaskFiles(snapshot.repo, task.id).read(UNFINISHED) is None:
            tasks.append(task)
    return {ids[task.batch_key]: task.id for task in tasks if task.batch_key in ids}


def _paths(snapshot: Snapshot, entry: Entry) -> list[str]:
    """The target's files that the entry names, and those that it names outright before they exist."""
    if not entry.files:
        return []
    existing = matching(entry.files, objects.list_files(snapshot.repo, snapshot.target), snapshot.repo.spelling)
    anchored = (parse_pattern("/" + pattern.text.lstrip("/")) for pattern in entry.files if not pattern.negated)
    named = (path for path in map(literal_path, anchored) if path)
    return list(dict.fromkeys([*existing, *(p for p in named if not any(e.startswith(f"{p}/") for e in existing))]))


def _holders(snapshot: Snapshot, entry: Entry, paths: list[str]) -> list[str]:
    others = [snapshot.holder(task) for task in snapshot.state.live() if task.batch_key != entry.key]
    seat = Seat(Holder(entry.id, None, entry.role, PathSet(), PathSet()), others)
    claimed = (one.path or "" for one in rule_on(snapshot.policy, seat, paths).findings if one.rule == "claimed-path")
    rivals = (seat.rival_for(snapshot.repo.spelling.fold(path)) for path in claimed)
    return list(dict.fromkeys(rival.name for rival in rivals if rival))
