"""The ledger as git objects.

version            the format's number
tasks/ID.json      a task that has not been removed
tasks/ID.claims    its claimed paths, each ended by a NUL
closed/ID.json     a removed task

Any other file is from a later gitteam, and is kept as it is.
"""

import os
from collections.abc import Sequence
from functools import lru_cache

from gitteam.errors import CouldNotCheck, Finding, Refusal
from gitteam.git import history, objects
from gitteam.git.objects import entry_oid
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed
from gitteam.git.trailers import event_message, trailer
from gitteam.ledger.state import VERSION, State, damaged, decode, encode, fields_newer_than, require_known_version
from gitteam.model.events import Event
from gitteam.model.names import LEDGER_BACKUP_REF, LEDGER_BRANCH, LEDGER_REF, REMOTE_KEY
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.text import command

_MOST_TRIED = 50


def tip(repo: Repo) -> str | None:
    """Find the ledger's newest commit. None if there is no ledger yet; a broken or deleted ref is an error."""
    try:
        if found := repo.commit(LEDGER_REF):
            return found
        # Read first: git writes the backup after the branch, so one without the other is no first event under way.
        backup = repo.commit(LEDGER_BACKUP_REF)
        if not repo.has_ref(LEDGER_REF):
            if backup:
                raise _deleted()
            return None
    except GitFailed:
        if not repo.has_ref(LEDGER_REF) or repo.is_intact(LEDGER_REF):
            raise
    else:
        # Another command may have written the first event just now.
        if found := repo.commit(LEDGER_REF):
            return found
    raise _lost(repo, "its ref names no commit that can be read")


def move(repo: Repo, new: str, old: str | None, reason: str) -> bool:
    """Move the ledger's branch and its backup, only if the branch is still at `old`. Returns whether it was."""
    if repo.swap_ref_and_copy(LEDGER_REF, new, old, LEDGER_BACKUP_REF, reason):
        return True
    # A backup that a crash left empty or locked must not stop the team.
    if not repo.swap_ref(LEDGER_REF, new, old, reason):
        return False
    file = f"{repo.common_dir}/{LEDGER_BACKUP_REF}"
    warn(f"git cannot update the ledger's backup; to fix that, run {command('rm', '-f', file, f'{file}.lock')}")
    return True


def read(repo: Repo, oid: str | None) -> State:
    if oid is None:
        return State()
    try:
        return _read(repo, oid)
    except GitFailed:
        if oid != tip(repo) or repo.is_intact(oid):
            raise
    raise _lost(repo, f"a file of its commit {oid[:12]} is missing or cannot be read")


def missing(repo: Repo) -> Finding:
    """Report that the ledger's branch is gone, for a clone whose teammates' worktrees show that it had one."""
    return _lost(repo, "its ref is gone, although teammates have worktrees here").findings[0]


def _deleted() -> CouldNotCheck:
    restore = command("git", "update-ref", LEDGER_REF, LEDGER_BACKUP_REF)
    forget = command("git", "update-ref", "-d", LEDGER_BACKUP_REF)
    hint = f"a person gets it back with: {restore}; or, to give up every task and decision and start afresh: {forget}"
    message = f"the branch {LEDGER_BRANCH}, which holds the team's tasks and decisions, has been deleted"
    return CouldNotCheck("read the ledger", Finding("bad-ledger", message, hint, unchecked=True))


def _lost(repo: Repo, problem: str) -> CouldNotCheck:
    """Make the error for a ledger that git cannot read, with the commands that bring back the newest intact one."""
    fetched = f"refs/remotes/{repo.config.get(REMOTE_KEY, 'origin')}/{LEDGER_BRANCH}"
    candidates = [*repo.earlier_values(LEDGER_REF)[:_MOST_TRIED], LEDGER_BACKUP_REF, fetched]
    good = next(filter(repo.is_intact, candidates), None)
    steps = [command("git", "update-ref", LEDGER_REF, good or "COMMIT")]
    if os.path.isfile(file := f"{repo.common_dir}/{LEDGER_REF}"):
        # Git refuses to update a ref whose file it cannot parse.
        steps.insert(0, command("rm", file))
    hint = f"a person gets back its newest intact state with: {' && '.join(steps)}"
    if good is None:
        hint += "; fetch COMMIT from another clone, or find it among those that git fsck --lost-found lists"
    return damaged(problem, f"{hint}; then run git fsck, and delete the object files that it calls empty or corrupt")


def _read(repo: Repo, oid: str) -> State:
    root = objects.list_tree(repo, oid)
    entries = folder(repo, root, "tasks")
    wanted = _task_files_among(entries) | ({"version": root["version"]} if "version" in root else {})
    files = dict(zip(wanted, _contents(repo, list(map(entry_oid, wanted.values()))), strict=True))
    version = files.pop("version", b"")
    require_known_version(version)
    tasks = [
        decode(name, data, files.get(f"{name.removesuffix('.json')}.claims", b""))
        for name, data in files.items()
        if name.endswith(".json")
    ]
    in_order = sorted(tasks, key=lambda task: (task.created, task.name))
    if len({task.name for task in tasks}) < len(tasks):
        # Joined ledgers can hold one name twice. A lookup finds the last, so the task with a worktree here goes last.
        in_order.sort(key=lambda task: repo.worktree_of(task.id) is not None)
    return State(oid, {task.id: task for task in in_order}, root, entries, files, int(version))


def folder(repo: Repo, entries: objects.TreeEntries, name: str) -> objects.TreeEntries:
    """List the folder `name` among a tree's entries. A missing one is empty."""
    return objects.list_tree(repo, entry_oid(entries[name])) if name in entries else {}


def can_hold(repo: Repo, state: State, version: int) -> bool:
    """True if a write may use fields of this format: the ledger has it, or is not shared and can be migrated."""
    return version <= state.version or (version <= VERSION and REMOTE_KEY not in repo.config)


def _task_files_among(entries: objects.TreeEntries) -> objects.TreeEntries:
    files = {name: entry for name, entry in entries.items() if " blob " in entry}
    return {
        name: entry
        for name, entry in files.items()
        if name.endswith(".json") or (name.endswith(".claims") and f"{name.removesuffix('.claims')}.json" in files)
    }


def _contents(repo: Repo, blobs: list[str]) -> list[bytes]:
    """Read the blobs that the last read did not have. The ledger is read often, and an event changes few of them."""
    last = _last_read(repo)
    known = last.copy()
    missing = [oid for oid in blobs if oid not in known]
    known.update(zip(missing, objects.read_blobs(repo, missing), strict=True))
    last.clear()
    last.update({oid: known[oid] for oid in blobs})
    return [known[oid] for oid in blobs]


@lru_cache(maxsize=1)
def _last_read(repo: Repo) -> dict[str, bytes]:
    return {}


def read_closed(repo: Repo, state: State, task_id: str) -> Task | None:
    if state.oid is None or "closed" not in state.root_entries:
        return None
    data = objects.read_file(repo, state.oid, f"closed/{task_id}.json")
    return decode(f"{task_id}.json", data) if data else None


def closed_ids(repo: Repo, state: State) -> list[str]:
    return [name.removesuffix(".json") for name in folder(repo, state.root_entries, "closed") if name.endswith(".json")]


def closed_named(repo: Repo, state: State, name: str) -> list[Task]:
    """List the removed tasks that had this name or have this id, in the order of their removal."""
    ids = [task_id for task_id in closed_ids(repo, state) if name in (task_id, task_id.rpartition("-")[0])]
    if len(ids) > 1 and state.oid:
        # By their last events, as two removals can bear the same time.
        about = (f"--grep={trailer('Task', task_id)}" for task_id in ids)
        found = history.commits(repo, "--fixed-strings", "--date-order", "--reverse", *about, state.oid)
        last = {event.value("Task"): position for position, event in enumerate(found)}
        ids.sort(key=lambda task_id: last.get(task_id, -1))
    return list(filter(None, (read_closed(repo, state, task_id) for task_id in ids)))


def reopen_closed(repo: Repo, state: State, task_id: str) -> Task:
    """Move a removed task back among the others. The next write stores that."""
    task, closed = read_closed(repo, state, task_id), folder(repo, state.root_entries, "closed")
    assert task is not None
    del closed[f"{task_id}.json"], state.root_entries["closed"]
    if closed:
        state.root_entries["closed"] = objects.folder_entry(objects.write_tree(repo, closed))
    task.removed, state.tasks[task_id] = "", task
    return task


def append(repo: Repo, state: State, event: Event) -> None:
    """Commit the state as one event on top of `state.oid`, and set that to the new commit. No ref moves."""
    message = event_message(event.kind, event.task.name, event.task.id, event.summary, event.trailers, event.body)
    write(repo, state, message)


def write(repo: Repo, state: State, message: str, more_parents: Sequence[str] = ()) -> None:
    _migrate_if_needed(repo, state)
    root = state.root_entries
    if "version" not in root:
        root["version"] = objects.file_entry(objects.write_blob(repo, f"{state.version}\n".encode()))
    _close_removed(repo, state)
    files = {name: data for task in state.tasks.values() for name, data in encode(task).items()}
    state.task_entries = state.unknown_task_entries() | {
        name: state.task_entries[name] if state.task_files.get(name) == data else _stored(repo, data)
        for name, data in files.items()
    }
    state.task_files = files
    if not state.task_entries:
        root.pop("tasks", None)
    elif state.task_entries != folder(repo, root, "tasks"):
        root["tasks"] = objects.folder_entry(objects.write_tree(repo, state.task_entries))
    parents = [*filter(None, [state.oid]), *more_parents]
    state.oid = objects.write_commit(repo, objects.write_tree(repo, root), parents, message)


def _migrate_if_needed(repo: Repo, state: State) -> None:
    """Raise the format to what the tasks need. A shared ledger is refused, since others must go on reading it."""
    newer = [row for task in state.tasks.values() for row in fields_newer_than(state.version, task)]
    if not newer:
        return
    row = max(newer, key=lambda row: row.since)
    if not can_hold(repo, state, row.since):
        message = f"{row.feature or row.key} needs ledger format {row.since}, and the shared ledger has {state.version}"
        hint = "a person can upgrade it, in a terminal of their own: gitteam sync --upgrade"
        raise Refusal("write to the shared ledger", Finding("older-format", message, hint))
    state.raise_version(row.since)


def _close_removed(repo: Repo, state: State) -> None:
    removed = [task for task in state.tasks.values() if task.removed]
    if not removed:
        return
    root = state.root_entries
    closed = folder(repo, root, "closed")
    for task in removed:
        closed[f"{task.id}.json"] = _stored(repo, encode(task)[f"{task.id}.json"])
        del state.tasks[task.id]
    root["closed"] = objects.folder_entry(objects.write_tree(repo, closed))


def _stored(repo: Repo, data: bytes) -> str:
    return objects.file_entry(objects.write_blob(repo, data))
