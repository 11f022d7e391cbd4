"""Find, all at once, the landed tasks about which there is nothing more to say. Hundreds may never be removed."""

from gitteam.git import history, objects
from gitteam.ledger.landed import rejection_of_landing
from gitteam.ledger.landings import said_to_revert
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS


def tasks_at_rest(snapshot: Snapshot) -> set[str]:
    """Name the tasks whose landings and records are on the target, and which nobody has reverted or rejected.

    Any other landed task may be fine too, but takes a closer look.
    """
    repo, target = snapshot.repo, snapshot.target
    tasks = snapshot.state.tasks.values()
    landings = [(task, task.completion) for task in tasks if task.completion and not (task.live or task.block)]
    if not landings:
        return set()
    on_target = history.ancestors_among(repo, [done.landed for _, done in landings], target)
    records = objects.list_tree(repo, target, f"{RECORDS}/")
    landings = [
        (task, done)
        for task, done in landings
        if done.landed in on_target and " blob " in records.get(task.record_path, "")
    ]
    contents = objects.read_blobs(repo, [objects.entry_oid(records[task.record_path]) for task, _ in landings])
    # `done` writes this line last, and parsing each record would take longer than all the rest.
    return {
        task.id
        for (task, done), data in zip(landings, contents, strict=True)
        if data.endswith(f"\ndone: {done.commit}\n".encode())
        and not (said_to_revert(snapshot, task) or rejection_of_landing(repo, task))
    }
