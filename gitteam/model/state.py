"""The states of a task, and what each one means for those who act on it."""

from enum import StrEnum


class TaskState(StrEnum):
    ASSIGNED = "assigned"
    WORKING = "working"
    STOPPED = "stopped"
    WAITING = "waiting"
    NEEDS_HUMAN = "needs-human"
    DONE = "done"
    READY = "ready"
    LANDED = "landed"

    @property
    def needs_agent(self) -> bool:
        """The next step is the teammate's own."""
        return self in (TaskState.ASSIGNED, TaskState.WORKING, TaskState.STOPPED)

    @property
    def is_parked(self) -> bool:
        """It waits for another teammate or for a person."""
        return self in (TaskState.WAITING, TaskState.NEEDS_HUMAN)

    @property
    def is_finished(self) -> bool:
        """The teammate has done its part. The judge and the landing may be still to come."""
        return self in (TaskState.DONE, TaskState.READY, TaskState.LANDED)

    @property
    def has_stalled(self) -> bool:
        """Nothing happens until a person acts."""
        return self in (TaskState.STOPPED, TaskState.NEEDS_HUMAN)
