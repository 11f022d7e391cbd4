"""The ledger as git objects.

version            the format's number
tasks/ID.json      a task that has not been removed
tasks/ID.claims    its claimed paths, each ended by a NUL
closed/ID.json     a removed task
"""

from collections.abc import Sequence
from functools import lru_cache

from gitteam.git import history, objects
from gitteam.git.objects import entry_oid
from gitteam.git.repo import Repo
from gitteam.ledger.state import VERSION, State, decode, encode, require_known_version
from gitteam.model.events import Event
from gitteam.model.names import LEDGER_REF
from gitteam.model.task import Task


def tip(repo: Repo) -> str | None:
    return repo.commit(LEDGER_REF)


def read(repo: Repo, oid: str | None) -> State:
    if oid is None:
        return State()
    root = objects.list_tree(repo, oid)
    entries = objects.list_tree(repo, entry_oid(root["tasks"])) if "tasks" in root else {}
    wanted = entries | ({"version": root["version"]} if "version" in root else {})
    files = dict(zip(wanted, _contents(repo, tuple(map(entry_oid, wanted.values()))), strict=True))
    require_known_version(files.pop("version", None))
    tasks = [
        decode(name, data, files.get(f"{name.removesuffix('.json')}.claims", b""))
        for name, data in files.items()
        if name.endswith(".json")
    ]
    in_order = sorted(tasks, key=lambda task: (task.created, task.name))
    if len({task.name for task in tasks}) < len(tasks):
        # Joined ledgers can hold one name twice. It finds the last, which must be the one that works here.
        in_order.sort(key=lambda task: repo.worktree_of(task.id) is not None)
    return State(oid, {task.id: task for task in in_order}, root, entries, files)


@lru_cache(maxsize=1)
def _contents(repo: Repo, blobs: tuple[str, ...]) -> list[bytes]:
    """A command reads the ledger to decide, and again under the lock to write."""
    return objects.read_blobs(repo, blobs)


def read_closed(repo: Repo, state: State, task_id: str) -> Task | None:
    data = (
        objects.read_file(repo, state.oid, f"closed/{task_id}.json")
        if "closed" in state.root_entries and state.oid
        else None
    )
    return decode(f"{task_id}.json", data) if data else None


def append(repo: Repo, state: State, event: Event) -> None:
    """Commit the state as it now is on top of `state.oid`, and update that. No ref moves."""
    identity = [("Event", event.kind), ("Teammate", event.task.name), ("Task", event.task.id)]
    message = history.compose(f"{event.task.name}: {event.summary}", [*identity, *event.trailers], event.body)
    write(repo, state, message, [event.keeps] if event.keeps else [])


def write(repo: Repo, state: State, message: str, more_parents: Sequence[str] = ()) -> None:
    root = state.root_entries
    if "version" not in root:
        root["version"] = objects.file_entry(objects.write_blob(repo, f"{VERSION}\n".encode()))
    _close_removed(repo, state)
    files = {name: data for task in state.tasks.values() for name, data in encode(task).items()}
    if files != state.task_files:
        state.task_entries = {
            name: state.task_entries[name] if state.task_files.get(name) == data else _stored(repo, data)
            for name, data in files.items()
        }
        state.task_files = files
        root.pop("tasks", None)
        if files:
            root["tasks"] = objects.folder_entry(objects.write_tree(repo, state.task_entries))
    parents = [*filter(None, [state.oid]), *more_parents]
    state.oid = objects.write_commit(repo, objects.write_tree(repo, root), parents, message)


def _close_removed(repo: Repo, state: State) -> None:
    removed = [task for task in state.tasks.values() if task.removed]
    if not removed:
        return
    root = state.root_entries
    closed = objects.list_tree(repo, entry_oid(root["closed"])) if "closed" in root else {}
    for task in removed:
        closed[f"{task.id}.json"] = _stored(repo, encode(task)[f"{task.id}.json"])
        del state.tasks[task.id]
    root["closed"] = objects.folder_entry(objects.write_tree(repo, closed))


def _stored(repo: Repo, data: bytes) -> str:
    return objects.file_entry(objects.write_blob(repo, data))
