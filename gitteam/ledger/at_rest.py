"""Find, all at once, the landed tasks about which there is nothing more to say. Hundreds may never be removed."""

from gitteam.git import history, objects
from gitteam.git.cache import Cache
from gitteam.ledger.landed import rejection_of_landing
from gitteam.ledger.landings import said_to_revert
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS
from gitteam.model.task import Task

# A task's id, the commit that passed `done`, and the commit of the target at which it was seen to have landed.
_Landing = tuple[str, str, str]


def tasks_at_rest(snapshot: Snapshot) -> set[str]:
    """Name the tasks whose landings and records are on the target, and which nobody has reverted or rejected.

    Any other landed task may be fine too, but takes a closer look.
    """
    landed = {
        (task.id, task.completion.commit, task.completion.landed): task
        for task in snapshot.state.tasks.values()
        if task.completion and not (task.live or task.block)
    }
    if not landed:
        return set()
    cache = Cache(snapshot.repo.local_dir)
    target, cached = cache.get("standing-landings") or ("", {})
    stands: dict[_Landing, bool] = cached if target == snapshot.target else {}
    if new := {landing: task for landing, task in landed.items() if landing not in stands}:
        stands |= dict.fromkeys(new, False) | dict.fromkeys(_standing(snapshot, new), True)
        cache.put("standing-landings", (snapshot.target, stands))
    return {task.id for key, task in landed.items() if stands[key] and not rejection_of_landing(snapshot.repo, task)}


def _standing(snapshot: Snapshot, landed: dict[_Landing, Task]) -> list[_Landing]:
    """Pick the landings that the target has, with their records, and that none of its commits says it reverts."""
    repo, target = snapshot.repo, snapshot.target
    on_target = history.ancestors_among(repo, [at for _, _, at in landed], target)
    records = objects.list_tree(repo, target, f"{RECORDS}/")
    blobs = {
        (task_id, done, at): objects.entry_oid(records[task.record_path])
        for (task_id, done, at), task in landed.items()
        if at in on_target and " blob " in records.get(task.record_path, "")
    }
    # `done` writes this line last, and parsing each record would take longer than all the rest.
    return [
        (task_id, done, at)
        for (task_id, done, at), data in zip(blobs, objects.read_blobs(repo, list(blobs.values())), strict=True)
        if data.endswith(f"\ndone: {done}\n".encode()) and not said_to_revert(snapshot, snapshot.task(task_id))
    ]
