"""Join two ledgers that began or grew apart. Both histories stay, as the parents of one event."""

import json
import os

from gitteam.git import history, objects
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.events import JOIN
from gitteam.ledger.state import State, decode, encode
from gitteam.rules.joining import merged
from gitteam.rules.task import Task


def join(repo: Repo, ours: str, theirs: str) -> str:
    """The commit that joins them. No ref moves."""
    base, own, joined = (store.read(repo, oid) for oid in (_last_common_event(repo, ours, theirs), ours, theirs))
    for task_id in list(joined.tasks | own.tasks):
        versions = [
            state.tasks.get(task_id) or store.read_closed(repo, state, task_id) for state in (base, own, joined)
        ]
        joined.tasks[task_id] = _merged_task(task_id, versions)
    if closed := _closed(repo, own) | _closed(repo, joined):
        joined.root_entries["closed"] = objects.folder_entry(objects.write_tree(repo, closed))
    store.write(repo, joined, history.compose("joined the events of another machine", [("Event", JOIN)]), [ours])
    assert joined.oid is not None
    return joined.oid


def _last_common_event(repo: Repo, ours: str, theirs: str) -> str | None:
    """Ledgers with no event in common can still share the project's commits, which they keep reachable."""
    bases = repo.git("merge-base", "--all", ours, theirs, ok=(0, 1)).text.split()
    common = history.commits(repo, "--no-walk", *bases) if bases else []
    return next((commit.oid for commit in common if commit.value("Event")), None)


def _merged_task(task_id: str, versions: list[Task | None]) -> Task:
    name = f"{task_id}.json"
    fields = merged(*(task and json.loads(encode(task)[name]) | {"claims": task.claims} for task in versions))
    claims = "".join(f"{path}\0" for path in fields.pop("claims"))
    return decode(name, json.dumps(fields).encode(), os.fsencode(claims))


def _closed(repo: Repo, state: State) -> objects.TreeEntries:
    entry = state.root_entries.get("closed")
    return objects.list_tree(repo, objects.entry_oid(entry)) if entry else {}
