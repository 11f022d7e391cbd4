"""Read the list of `run --tasks`, and spawn a teammate for each entry when its turn comes."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from gitteam.errors import Finding, GitteamError
from gitteam.git import objects
from gitteam.git.repo import Repo
from gitteam.ledger.queue import editing_queue, read_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import ListedTask
from gitteam.model.rules import CLAIMED_PATH, NAME_TAKEN, TEAM_FULL
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.ownership import ClaimSet, PathSet, WriteContext, check_paths
from gitteam.rules.path_matching import literal_path, matching
from gitteam.team import values
from gitteam.team.document import Invalid, Node, Reader, child, from_text, list_of, suggestion, text
from gitteam.team.model import Team
from gitteam.team.patterns import parse_pattern
from gitteam.text import listed, quoted
from gitteam.work.inputs import MOST_TASK_CHARACTERS
from gitteam.work.spawn import Request, record_spawn
from gitteam.work.standing import Next, entry_standing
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


def spawn_queued(repo: Repo, key: str) -> None:
    """Give a queued entry its task if its turn has come, or note in the queue what stands in the way."""
    snapshot, queue = Snapshot.take(repo), read_queue(repo)
    job = queue.unspawned().get(key)
    if job is None or job.entry is None or entry_standing(snapshot, queue, job).next is not Next.SUPERVISOR:
        return
    task_id, wanted, failure = "", [], []
    try:
        paths = listed_paths(snapshot, job.entry)
        if not (wanted := list(claimed_by_others(snapshot, job.entry, paths))):
            task_id = record_entry(snapshot, job.entry, paths).id
    except GitteamError as error:
        if error.findings[0].rule == TEAM_FULL:
            return
        failure = spawn_failure(job.entry, error)
    with editing_queue(repo) as queue:
        if (job := queue.jobs.get(key)) and not job.task_id:
            job.wanted, job.failure = wanted, failure
            if task_id:
                job.task_id, job.entry, job.after = task_id, None, []


def record_entry(snapshot: Snapshot, entry: ListedTask, paths: list[str]) -> Task:
    """Add the entry's task to the ledger, unless a killed supervisor already has, and claim its files.

    Its worker makes the worktree, so that a slow setup holds nobody else up.
    """
    files = f"\n\nFiles: {listed([pattern.text for pattern in entry.files], 200)}" if entry.files else ""
    task = next((one for one in snapshot.state.tasks.values() if one.batch_key == entry.key), None)
    task = task or record_spawn(
        snapshot,
        Request(entry.role, entry.task.strip() + files, entry.id, batch_key=entry.key, by_person=entry.by_person),
    )
    say(f"{entry.id}: spawned as {entry.role}")
    if paths and task.live:
        for finding in claim(snapshot.repo, task.id, paths, even_if_some_refused=True).findings[:5]:
            warn(f"{entry.id}: {finding.message}")
    return task


def spawn_failure(entry: ListedTask, error: GitteamError) -> list[Finding]:
    """Say why an entry could not be spawned, with a way forward that fits a list."""
    if (cause := error.findings[0]).rule == NAME_TAKEN:
        hint = f"give the task another id, or drop the earlier one: gitteam remove {entry.id}"
        error = type(error)(error.action, Finding(cause.rule, cause.message, hint), *error.findings[1:])
    say(f"{entry.id}: {error}")
    return error.findings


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


def spawned_earlier(snapshot: Snapshot, entries: Sequence[ListedTask]) -> dict[str, str]:
    """Map each entry that an earlier run spawned to its task's id.

    A landed task counts even after `remove`. One that was removed unlanded does not.
    """
    if not entries or snapshot.state.oid is None:
        return {}
    ids = {entry.key: entry.id for entry in entries}
    names = set(ids.values())
    closed = (
        name[len("closed/") : -len(".json")] for name in objects.list_tree(snapshot.repo, snapshot.state.oid, "closed/")
    )
    removed = (snapshot.any_task(task_id) for task_id in closed if task_id.rpartition("-")[0] in names)
    tasks = [*(task for task in removed if task and task.has_landed), *snapshot.state.tasks.values()]
    return {ids[task.batch_key]: task.id for task in tasks if task.batch_key in ids}


def listed_paths(snapshot: Snapshot, entry: ListedTask) -> list[str]:
    """List the target's files that match the entry's patterns, and its literal paths that do not exist yet."""
    if not entry.files:
        return []
    existing = matching(entry.files, objects.list_files(snapshot.repo, snapshot.target), snapshot.repo.spelling)
    anchored = (parse_pattern("/" + pattern.text.lstrip("/")) for pattern in entry.files if not pattern.negated)
    named = (path for path in map(literal_path, anchored) if path)
    return list(dict.fromkeys([*existing, *(p for p in named if not any(e.startswith(f"{p}/") for e in existing))]))


def claimed_by_others(snapshot: Snapshot, entry: ListedTask, paths: list[str]) -> dict[str, str]:
    """Map those of the paths that another teammate has claimed to its name."""
    others = [snapshot.holder(task) for task in snapshot.state.live() if task.batch_key != entry.key]
    write_context = WriteContext(ClaimSet(entry.id, None, entry.role, PathSet(), PathSet()), others)
    claimed = (
        one.path or ""
        for one in check_paths(snapshot.policy, write_context, paths).findings
        if one.rule == CLAIMED_PATH
    )
    rivals = {path: write_context.rival_for(snapshot.repo.spelling.fold(path)) for path in claimed}
    return {path: rival.name for path, rival in rivals.items() if rival}
