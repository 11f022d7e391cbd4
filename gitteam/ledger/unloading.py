"""Take the project's commits out of events that are not shared yet.

Earlier releases made each reviewed commit a second parent of its event. Pushing that would upload the work past
the project's pre-push hook, and a remote that refuses the commit would refuse the ledger for good.
"""

import hashlib
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path

from gitteam.git import objects
from gitteam.git.history import Commit
from gitteam.git.lock import team_lock
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.trailers import trailer
from gitteam.ledger import store
from gitteam.ledger.events import earlier_events, events
from gitteam.ledger.local import READ_CURSOR, TaskFiles
from gitteam.ledger.reviewed import fingerprint_of, keep, reviewed_trailer
from gitteam.ledger.state import State


def drop_project_commits(repo: Repo, theirs: str | None) -> None:
    """Write the events that the remote's ledger `theirs` lacks again, if any of them carries a commit.

    They keep their files, messages, authors and times. This clone keeps the old events, and so the commits.
    """
    with team_lock(repo):
        while (ours := store.tip(repo)) and ours != theirs:
            unshared = events(repo, ours, theirs)
            if all(earlier_events(event) == event.parents for event in unshared):
                return
            state = store.read(repo, ours)
            new_ids = _rewrite(repo, state, {event.oid: event for event in unshared})
            keep(repo, ours)
            if store.move(repo, new_ids[ours], ours, "dropped the project's commits"):
                for files in (TaskFiles(repo, task_id) for task_id in state.tasks):
                    if cursor := new_ids.get(files.read(READ_CURSOR) or ""):
                        files.write(READ_CURSOR, cursor)
                return


def _rewrite(repo: Repo, state: State, unshared: dict[str, Commit]) -> dict[str, str]:
    """Write each event with only events as its parents, and map the old ids to the new."""
    lineage = TopologicalSorter({oid: earlier_events(event) for oid, event in unshared.items()})
    in_order = [oid for oid in lineage.static_order() if oid in unshared]
    new_ids: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        for oid, raw in zip(in_order, objects.read_blobs(repo, in_order), strict=True):
            header, _, message = raw.partition(b"\n\n")
            tree, *rest = (line for line in header.split(b"\n") if not line.startswith(b"parent "))
            parents = [f"parent {new_ids.get(one, one)}".encode() for one in earlier_events(unshared[oid])]
            data = b"\n".join([tree, *parents, *rest, b"", message + _fingerprint_line(repo, state, unshared[oid])])
            # The next event needs this id, and a git process for each would take minutes in an old ledger.
            stored = b"commit %d\0%s" % (len(data), data)
            new_ids[oid] = hashlib.new("sha1" if len(oid) == 40 else "sha256", stored).hexdigest()
            Path(folder, oid).write_bytes(data)
        objects.write_commits_from(repo, [f"{folder}/{oid}" for oid in in_order])
    return new_ids


def _fingerprint_line(repo: Repo, state: State, event: Commit) -> bytes:
    """Return the trailer that stands in for the commit that an event carried. Only unlanded work needs one."""
    task = state.tasks.get(event.value("Task"))
    target = repo.branch_tip(repo.target) if TARGET_KEY in repo.config else None
    if earlier_events(event) == event.parents or task is None or task.has_landed or not target:
        return b""
    fingerprint = fingerprint_of(repo, task, event.parents[1], target)
    return f"{trailer(*reviewed_trailer(event.parents[1], fingerprint))}\n".encode() if fingerprint else b""
