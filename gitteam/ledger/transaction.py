"""The one way to change the ledger."""

from collections.abc import Callable

from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import REF, Event

Edit = Callable[[Snapshot], Event | None]


def transact(repo: Repo, edit: Edit = lambda _: None) -> Snapshot:
    """Let `edit` change a fresh snapshot's tasks, and append the event that it returns.

    `edit` runs under the team lock, and again if another writer got in first, so it must start no gate,
    agent or hook and change nothing else. If it raises or returns None, its changes are dropped.
    Landings that the target shows are written down first.
    """
    with team_lock(repo):
        while True:
            start = store.tip(repo)
            snapshot = _apply(repo, start, edit)
            end = snapshot.state.oid
            if end == start or repo.swap_ref(REF, end, start, "event"):
                return snapshot


def _apply(repo: Repo, start: str | None, edit: Edit) -> Snapshot:
    snapshot = Snapshot(repo, repo.target_tip(), store.read(repo, start))
    for landing in snapshot.settle():
        store.append(repo, snapshot.state, landing)
    if event := edit(snapshot):
        store.append(repo, snapshot.state, event)
    return snapshot
