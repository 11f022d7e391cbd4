"""Read the list of `run --tasks`, and spawn a teammate for each entry when its turn comes."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from gitteam.errors import Finding, GitteamError
from gitteam.git import objects
from gitteam.git.repo import Repo
from gitteam.ledger.local import STOP_ASKED, UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import CLAIMED_PATH, NAME_TAKEN, RETRIED_BY_RUN, TEAM_FULL
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.ownership import ClaimSet, PathSet, WriteContext, check_paths
from gitteam.rules.path_matching import literal_path, matching
from gitteam.team import values
from gitteam.team.document import Invalid, Node
from gitteam.team.model import Pattern, Team
from gitteam.team.patterns import parse_pattern
from gitteam.team.reader import Reader, child, from_text, list_of, suggestion, text
from gitteam.text import listed, quoted
from gitteam.work.inputs import MOST_TASK_CHARACTERS
from gitteam.work.people.blocks import block_unchecked, unblock
from gitteam.work.spawn import Request, spawn
from gitteam.work.teammate.claim import claim

MOST_TASKS = 1000
# As in "task: Fix issue #12", where nobody means a comment.
_CUT_BY_COMMENT = r"(?m)^[ -]*+task: ++([^#\n]*[^#\s])[ \t]+(#\d+)"
_KEYS = {
    "id": from_text(values.name),
    "role": text,
    "task": text,
    "files": list_of(from_text(parse_pattern)),
    "after": list_of(text),
}


@dataclass(frozen=True)
class ListedTask:
    """One entry of the list. `id` becomes the teammate's name."""

    id: str
    role: str
    task: str
    line: int
    files: tuple[Pattern, ...] = ()
    after: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """Identifies the task when the list is run again. Another list's task with the same id has another key."""
        return f"{self.id}:{hashlib.sha256(ascii((self.role, self.task.strip())).encode()).hexdigest()[:16]}"


class TaskQueue:
    """Tracks which entries have a teammate, and what the others wait for."""

    def __init__(self, snapshot: Snapshot, entries: Sequence[ListedTask]) -> None:
        self.entries = list(entries)
        self.task_ids = _spawned_earlier(snapshot, entries)
        # By entry id: the teammates that it waits for (none: it waits for room), or why it could not be spawned.
        self.waits_for: dict[str, list[str]] = {}
        self.failures: dict[str, list[Finding]] = {}

    def pending(self) -> list[ListedTask]:
        return [entry for entry in self.entries if entry.id not in self.task_ids and entry.id not in self.failures]

    def spawn_next(self, snapshot: Snapshot) -> bool:
        """Spawn the first entry that can start, if any."""
        is_full = False
        for entry in self.pending():
            unlanded = [name for name in entry.after if not self._has_landed(snapshot, name)]
            paths = [] if unlanded or is_full else _paths(snapshot, entry)
            self.waits_for[entry.id] = unlanded or _claimants(snapshot, entry, paths)
            if self.waits_for[entry.id] or is_full:
                continue
            try:
                self._spawn(snapshot, entry, paths)
                return True
            except GitteamError as error:
                is_full = error.findings[0].rule == TEAM_FULL
                if not is_full:
                    self._note_failure(snapshot.repo, entry, error)
        return False

    def _note_failure(self, repo: Repo, entry: ListedTask, error: GitteamError) -> None:
        cause = error.findings[0]
        if cause.rule == NAME_TAKEN:
            hint = f"give the task another id, or drop the earlier one: gitteam remove {entry.id}"
            cause = Finding(cause.rule, cause.message, hint)
            error = type(error)(error.action, cause, *error.findings[1:])
        say(f"{entry.id}: {error}")
        self.failures[entry.id] = error.findings
        half_spawned = Snapshot.take(repo).state.find(entry.id)
        if half_spawned and half_spawned.batch_key == entry.key:
            with contextlib.suppress(GitteamError):
                block_unchecked(repo, half_spawned.id, cause)

    def _spawn(self, snapshot: Snapshot, entry: ListedTask, paths: list[str]) -> None:
        files = f"\n\nFiles: {listed([pattern.text for pattern in entry.files], 200)}" if entry.files else ""
        task = spawn(snapshot.repo, Request(entry.role, entry.task.strip() + files, entry.id, batch_key=entry.key)).task
        self.task_ids[entry.id] = task.id
        # An earlier run may have got half-way with this spawn.
        TaskFiles(snapshot.repo, task.id).delete(STOP_ASKED)
        if task.block:
            unblock(snapshot.repo, task.id, RETRIED_BY_RUN)
        say(f"{entry.id}: spawned as {entry.role}")
        if paths:
            for finding in claim(snapshot.repo, task.id, paths, even_if_some_refused=True).findings[:5]:
                warn(f"{entry.id}: {finding.message}")

    def _has_landed(self, snapshot: Snapshot, entry_id: str) -> bool:
        task = snapshot.any_task(self.task_ids[entry_id]) if entry_id in self.task_ids else None
        return task is not None and snapshot.holds_landing(task)


def parse_tasks(data: bytes, file: str, team: Team) -> list[ListedTask]:
    """Read a task list. Raises `BadInput` with every problem in it."""
    reader, action = Reader(file, "bad-task-list"), f"read the tasks in {quoted(file)}"
    entries: list[ListedTask] = reader.read(_entries, reader.load(data, action)) or []
    reader.finish(action)
    seen: dict[str, ListedTask] = {}
    ids = [entry.id for entry in entries]
    cut_short = dict(re.findall(_CUT_BY_COMMENT, data.decode(errors="replace")))
    for entry in entries:
        if (first := seen.setdefault(entry.id.lower(), entry)) is not entry:
            reader.report(entry.line, f"the id {quoted(entry.id)} is already used on line {first.line}", "rename one")
        if team.role(entry.role) is None:
            hint = suggestion(entry.role, [role.name for role in team.roles], "roles")
            reader.report(entry.line, f"{team.file} has no role {quoted(entry.role)}", hint)
        if not 0 < len(entry.task.strip()) <= MOST_TASK_CHARACTERS:
            reader.report(entry.line, f"a task has 1 to {MOST_TASK_CHARACTERS:,} characters", "say what is to be done")
        if number := cut_short.get(entry.task):
            message = f"YAML reads {number} as the start of a comment, which would cut the task short"
            reader.report(entry.line, message, "put the task in quotes")
        for earlier in (name for name in entry.after if name not in ids):
            reader.report(entry.line, f"after: no task has the id {quoted(earlier)}", suggestion(earlier, ids, "ids"))
    try:
        TopologicalSorter({entry.id: entry.after for entry in entries}).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        message = f"these tasks wait for each other: {' after '.join(circle)}"
        reader.report(seen[circle[0].lower()].line, message, "take one of them out of an after list")
    reader.finish(action)
    return entries


def _entries(reader: Reader, node: Node) -> list[ListedTask]:
    node = child(node, "tasks") if node.pairs and len(node.pairs) == 1 else node
    if not node.items:
        raise Invalid(node.line, "expected a list of tasks", "write each as: - {id: NAME, role: ROLE, task: TEXT}")
    if len(node.items) > MOST_TASKS:
        raise Invalid(node.line, f"there are more than {MOST_TASKS} tasks", "split the file")
    return list(filter(None, (reader.read(_entry, item) for item in node.items)))


def _entry(reader: Reader, node: Node) -> ListedTask | None:
    required = ("id", "role", "task")
    fields = reader.fields(node, _KEYS, required)
    return ListedTask(line=node.line, **fields) if all(key in fields for key in required) else None


def _spawned_earlier(snapshot: Snapshot, entries: Sequence[ListedTask]) -> dict[str, str]:
    """Map each entry that an earlier run spawned to its task's id.

    A landed task counts even after `remove`. One that was removed unlanded, or is only half spawned, does not.
    """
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


def _paths(snapshot: Snapshot, entry: ListedTask) -> list[str]:
    """List the target's files that match the entry's patterns, and its literal paths that do not exist yet."""
    if not entry.files:
        return []
    existing = matching(entry.files, objects.list_files(snapshot.repo, snapshot.target), snapshot.repo.spelling)
    anchored = (parse_pattern("/" + pattern.text.lstrip("/")) for pattern in entry.files if not pattern.negated)
    named = (path for path in map(literal_path, anchored) if path)
    return list(dict.fromkeys([*existing, *(p for p in named if not any(e.startswith(f"{p}/") for e in existing))]))


def _claimants(snapshot: Snapshot, entry: ListedTask, paths: list[str]) -> list[str]:
    """Name the other teammates that have claimed any of the paths."""
    others = [snapshot.holder(task) for task in snapshot.state.live() if task.batch_key != entry.key]
    write_context = WriteContext(ClaimSet(entry.id, None, entry.role, PathSet(), PathSet()), others)
    claimed = (
        one.path or ""
        for one in check_paths(snapshot.policy, write_context, paths).findings
        if one.rule == CLAIMED_PATH
    )
    rivals = (write_context.rival_for(snapshot.repo.spelling.fold(path)) for path in claimed)
    return list(dict.fromkeys(rival.name for rival in rivals if rival))
