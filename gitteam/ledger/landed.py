"""Find out which tasks have landed. A task has landed once the target has the record that its `done` wrote."""

from collections.abc import Iterator
from dataclasses import replace

from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.git.cache import Cache
from gitteam.git.merges import Change, changed_paths, trial_merge
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger import store
from gitteam.ledger.events import task_events
from gitteam.ledger.state import State
from gitteam.model.events import Event, EventKind
from gitteam.model.names import REMOTE_KEY
from gitteam.model.rules import LANDING_UNDONE
from gitteam.model.task import Completion, Decision, Task
from gitteam.rules.ownership import PathSet
from gitteam.text import quoted

_DELETED_RECORDS = "deleted-records"


def settle(repo: Repo, state: State, target: str) -> Iterator[Event]:
    """Mark the tasks whose records are on the target as landed, and free their paths. Yields an event for each."""
    waiting = {task.record_path: task for task in state.tasks.values() if _unlanded(task)}
    blobs = objects.find_blobs(repo, target, *waiting)
    blobs |= _deleted_records(repo, [task for path, task in waiting.items() if path not in blobs], target)
    if not blobs:
        return
    from gitteam.ledger import record

    for path, data in zip(blobs, objects.read_blobs(repo, list(blobs.values())), strict=True):
        task, done = waiting[path], record.parse(data).get("done")
        if arrived := [completion for completion in _unlanded(task) if completion.commit == done]:
            for completion in arrived:
                completion.landed = target
            if not task.has_landed and _is_all_there(repo, task, target):
                task.completions.append(replace(arrived[-1]))
            _free_paths(repo, task, target)
            yield Event(EventKind.LANDED, task, f"landed on {target[:12]}")


def last_landed(task: Task) -> Completion | None:
    return next((completion for completion in reversed(task.completions) if completion.landed), None)


def is_on(repo: Repo, task: Task, completion: Completion, target: str) -> bool:
    """True if a landing that the ledger records is part of `target`."""
    if completion.landed in ("", target):
        return bool(completion.landed)
    if repo.commit(completion.landed) and repo.is_ancestor(completion.landed, target):
        return True
    if done := recorded_completion(repo, task.record_path, target):
        return completion.commit == done
    from gitteam.ledger import record

    deleted = objects.read_blobs(repo, list(_deleted_records(repo, [task], target).values()))
    return any(record.parse(data).get("done") == completion.commit for data in deleted)


def is_undone(repo: Repo, task: Task, target: str) -> bool:
    """True if the task's latest landing was taken off the target again, as by `git reset`."""
    landing = last_landed(task)
    if landing is None or is_on(repo, task, landing, target):
        return False
    if REMOTE_KEY in repo.config and not repo.commit(landing.landed):
        # It landed on another machine or on the forge, and this clone has not fetched that commit.
        return False
    from gitteam.ledger.remote_refs import as_fetched

    if (theirs := as_fetched(repo, repo.target)) and is_on(repo, task, landing, theirs):
        return False
    # Someone may have committed the work again by hand, without its record.
    missing = trial_merge(repo, target, landing.commit).paths if repo.commit(landing.commit) else None
    return missing not in ([], [task.record_path])


def undone(repo: Repo, task: Task) -> Finding:
    message = f"{quoted(task.name)} landed, but {quoted(repo.target)} no longer holds its work"
    hint = f"to land it again, run gitteam done --as {task.name}; to drop it, gitteam remove {task.name} --force"
    return Finding("landing-undone", message, hint)


def rejection_of_landing(repo: Repo, task: Task) -> Decision | None:
    """Find a rejection that still stood when the task's work was merged. A forge does not check again for one."""
    latest = next((one for one in reversed(task.decisions) if one.counts and one.kind in ("approve", "reject")), None)
    landing = task.completion
    if latest is None or latest.kind != "reject" or landing is None or not landing.landed:
        return None
    if latest.at > landing.at:
        return latest
    are_here = repo.commit(latest.subject) and repo.commit(landing.commit)
    is_same_work = are_here and set(changed_paths(repo, latest.subject, landing.commit)) <= {task.record_path}
    return latest if is_same_work else None


def is_being_undone(task: Task) -> bool:
    """True if `undo` has put the revert of the task's landing up for review, and has yet to reopen the task."""
    return task.has_landed and task.block is not None and task.block.rule == LANDING_UNDONE


def ledger_before_landing(repo: Repo, state: State, task: Task, change: Change) -> str | None:
    """Find the ledger commit just before the task landed on another copy of the target.

    Returns None unless `change` brings that landing here.
    """
    elsewhere = {one.commit: one for one in task.completions if one.landed}
    done = recorded_completion(repo, task.record_path, change.tree) if elsewhere else ""
    if state.oid is None or done not in elsewhere or is_on(repo, task, elsewhere[done], change.target):
        return None
    for event in task_events(repo, state.oid, task.id):
        if event.value("Event") == EventKind.LANDED:
            then = store.read(repo, event.oid).tasks.get(task.id)
            if then and any(one.commit == done and one.landed for one in then.completions):
                return event.parents[0]
    return None


def recorded_completion(repo: Repo, record_path: str, treeish: str) -> str:
    """Return the commit that the record in a tree names as done, or an empty string."""
    from gitteam.ledger import record

    return str(record.parse(objects.read_file(repo, treeish, record_path)).get("done", ""))


def changed_since_landing(repo: Repo, task: Task, target: str) -> list[str]:
    """List the paths that the teammate has changed since it landed, committed or not."""
    landed = last_landed(task)
    assert landed is not None
    paths: set[str] = set()
    if (head := repo.branch_tip(task.branch)) and repo.commit(landed.commit):
        paths = set(changed_paths(repo, landed.commit, head)) - {task.record_path}
        # Merging the target into the branch changes files too, but adds nothing.
        if paths:
            paths &= set(trial_merge(repo, target, head).paths)
    if checkout := repo.worktree_of(task.id):
        status = Worktree(checkout).status()
        paths.update(status.changed, status.untracked)
    return sorted(paths - {task.record_path})


def _deleted_records(repo: Repo, tasks: list[Task], target: str) -> dict[str, str]:
    """Map each record that the target had, and a later commit deleted, to its last blob. `tasks` are oldest first."""
    paths = [task.record_path for task in tasks if task.base != target]
    if not paths:
        return {}
    key = (target, tasks[0].base, *paths)
    return repo.remembered((_DELETED_RECORDS, *key), lambda: _search_deleted(repo, *key))


def _search_deleted(repo: Repo, target: str, base: str, *paths: str) -> dict[str, str]:
    # Every command asks this while finished work waits, so the last answer is kept on disk.
    cache, key = Cache(repo.local_dir), (target, base, paths)
    known = cache.get(_DELETED_RECORDS)
    if known and known[0] == key:
        return dict(known[1])
    from gitteam.git.history import deletions

    blobs: dict[str, str] = {}
    for commit in deletions(repo, paths, target, f"^{base}"):
        blobs = objects.find_blobs(repo, f"{commit}^", *paths) | blobs
    cache.put(_DELETED_RECORDS, (key, blobs))
    return blobs


def _is_all_there(repo: Repo, task: Task, target: str) -> bool:
    """True if the latest pass of `done` adds only its record, as when a suggestion is merged before that is pushed."""
    latest = task.completions[-1].commit
    return bool(repo.commit(latest)) and set(trial_merge(repo, target, latest).paths) <= {task.record_path}


def _unlanded(task: Task) -> list[Completion]:
    return [completion for completion in task.completions if not completion.landed]


def _free_paths(repo: Repo, task: Task, target: str) -> None:
    changed = [repo.spelling.fold(path) for path in changed_since_landing(repo, task, target)]
    still_changed = set(changed)
    task.claims = [path for path in task.claims if repo.spelling.fold(path) in still_changed]
    task.grants = [path for path in task.grants if any(map(PathSet.of([path], repo.spelling).covers, changed))]
