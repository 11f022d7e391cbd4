"""Judge a pushed commit whose teammate has worked on since, in a clone of its own."""

from dataclasses import replace

from gitteam.errors import Finding
from gitteam.git.merges import Change
from gitteam.ledger.landed import recorded_completion
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import NOT_DONE
from gitteam.model.task import Task

# A finding of these rules may be about the task as it is now, and not about the commit.
_OUTDATED = (NOT_DONE, "stale-record")


def as_pushed(snapshot: Snapshot, task: Task, change: Change) -> Task:
    """Return the task without the passes of `done` that came after the one which the change records.

    They are of work that is not in the change. Everything else counts as it is now, such as a new doubt.
    """
    repo = snapshot.repo
    if len(task.completions) < 2 or _is_its_own_tip(snapshot, task, change):
        return task
    done = recorded_completion(repo, task.record_path, change.tree)
    position = max((number for number, one in enumerate(task.completions) if one.commit == done), default=None)
    if position is None:
        return task
    if any(one.returned or one.landed for one in task.completions[position:]):
        return task
    if any(rejection.at >= task.completions[position].at for rejection in task.decided("reject")):
        return task
    return replace(task, completions=task.completions[: position + 1])


def with_push_hints(snapshot: Snapshot, task: Task, change: Change, findings: list[Finding]) -> list[Finding]:
    """Add the step that gets a fix from the teammate's clone to the one that checks."""
    if not any(one.rule in _OUTDATED for one in findings) or _is_its_own_tip(snapshot, task, change):
        return findings
    hint = f"where {task.name} works, run gitteam done --as {task.name} if need be, then gitteam pr {task.name}"
    return [Finding(one.rule, one.message, hint, path=one.path) if one.rule in _OUTDATED else one for one in findings]


def _is_its_own_tip(snapshot: Snapshot, task: Task, change: Change) -> bool:
    repo = snapshot.repo
    return repo.worktree_of(task.id) is not None and repo.branch_tip(task.branch) == change.head
