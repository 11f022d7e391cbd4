"""Decide which events are pushed at once. The others wait in this clone, and go out with its next push."""

from typing import NamedTuple

from gitteam.model.events import EventKind
from gitteam.model.task import Task
from gitteam.team.model import Role

# A teammate's progress. `pr` pushes these along with its branch.
_PROGRESS = frozenset(
    {EventKind.LAUNCH, EventKind.SPEND, EventKind.STEP, EventKind.WRAP_UP, EventKind.OVERLAP, EventKind.REBASED}
    | {EventKind.DECLARE, EventKind.CLAIM, EventKind.RELEASE}
    | {EventKind.REVIEW, EventKind.CHECK_FAILED, EventKind.REPLY}
)
# These change what `check` says of finished work, which matters to others only once that is up for review.
_ABOUT_THE_WORK = frozenset(
    {EventKind.DOUBT, EventKind.RESOLVE, EventKind.DONE, EventKind.VERDICT, EventKind.TELL, EventKind.RETURNED}
)


class Circumstances(NamedTuple):
    """What an event did, and where."""

    # It takes or frees something that only one task can have, such as a name or an exclusive claim.
    is_contested: bool
    # It gives the task its first claims, which tell the other machines where it is at work.
    is_first_claim: bool
    task_is_here: bool


def is_urgent(kind: EventKind, task: Task, role: Role | None, circumstances: Circumstances) -> bool:
    """True if other machines must learn of an event now. `task` is as the event leaves it."""
    if role is None or circumstances.is_contested or circumstances.is_first_claim or not circumstances.task_is_here:
        return True
    if kind in _PROGRESS:
        return kind == EventKind.DECLARE and role.approve_plan
    if kind in _ABOUT_THE_WORK:
        return _is_up_for_review(task, role) or (kind == EventKind.DOUBT and role.resolve_by == "human")
    return True


def _is_up_for_review(task: Task, role: Role) -> bool:
    is_judged = role.judge is None or any(verdict.score >= role.judge_pass for verdict in task.verdicts)
    return bool(task.pull_request or (task.completions and (is_judged or task.decided("override"))))
