"""The state of a task, and what it needs from a person. `rules/progress.py` works both out."""

from dataclasses import dataclass, field
from enum import StrEnum

from gitteam.model.pull_request import Known, RequestState
from gitteam.model.rules import (
    CLAIMED_PATH,
    LANDING_UNDONE,
    NO_SUPERVISOR,
    OPEN_UNCERTAINTY,
    REJECTED_LANDING,
    REQUEST_CLOSED,
    RETRIED_BY_RUN,
    RUN_BUDGET,
    SILENT_AGENT,
    STALLED,
    UNAPPROVED,
    UNAPPROVED_PLAN,
    UNKNOWN_ROLE,
)

# No decision settles a need with one of these rules. Its details say what to do.
FIXED_BY_HAND = (
    REJECTED_LANDING,
    *(SILENT_AGENT, LANDING_UNDONE, UNKNOWN_ROLE, STALLED, NO_SUPERVISOR, RUN_BUDGET),
    *(CLAIMED_PATH, "name-taken", REQUEST_CLOSED),
)


class TaskState(StrEnum):
    ASSIGNED = "assigned"
    WORKING = "working"
    STOPPED = "stopped"
    WAITING = "waiting"
    NEEDS_HUMAN = "needs-human"
    DONE = "done"
    READY = "ready"
    LANDED = "landed"
    # Its teammate was removed, and its work is not on the target. Only `show` and `report` look at such a task.
    REMOVED = "removed"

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


class Prompt(StrEnum):
    """What a working agent can wait for in its own session. A person gives it there, not through gitteam."""

    REPLY = "reply"
    PERMISSION = "permission"


class DelayKind(StrEnum):
    """Why an agent, a judge or a push that `run` looks after is not getting on."""

    USAGE_LIMIT = "usage-limit"
    API_ERROR = "api-error"
    FORGE = "forge"
    SILENCE = "silence"


@dataclass(frozen=True)
class Delay:
    """`at` is when a silence began, or else when the agent is launched again, in seconds since the epoch."""

    kind: DelayKind
    at: float


class NeedKind(StrEnum):
    """What a teammate can ask of a person."""

    QUESTION = "question"
    GRANT = "grant"
    UNCERTAINTY = "uncertainty"
    PLAN = "plan"
    APPROVAL = "approval"


_DECISION_OF_KIND: dict[str, str] = {
    NeedKind.QUESTION: "answer",
    NeedKind.GRANT: "grant",
    NeedKind.UNCERTAINTY: "answer",
    NeedKind.PLAN: "approve",
    NeedKind.APPROVAL: "approve",
}
_RULE_OF_KIND: dict[str, str] = {
    NeedKind.UNCERTAINTY: OPEN_UNCERTAINTY,
    NeedKind.PLAN: UNAPPROVED_PLAN,
    NeedKind.APPROVAL: UNAPPROVED,
}


@dataclass(frozen=True)
class Need:
    """Something that only a person can settle."""

    # What was asked, or else the id of the rule that blocks the task.
    kind: NeedKind | str
    message: str
    command: str
    # The id of a question or an uncertainty.
    subject: str = ""
    paths: list[str] = field(default_factory=list)
    # Further lines, such as a judge's findings.
    details: list[str] = field(default_factory=list)

    @property
    def rule(self) -> str:
        """The rule id of a finding that reports this need."""
        return _RULE_OF_KIND.get(self.kind, str(self.kind))

    @property
    def is_failure(self) -> bool:
        """An agent or a check failed, and `run` tries it again."""
        return self.kind in RETRIED_BY_RUN

    @property
    def decision(self) -> str | None:
        """The decision that settles it: answer, approve, grant or extend. None if no decision does."""
        if self.is_failure or self.kind in FIXED_BY_HAND:
            return None
        return _DECISION_OF_KIND.get(self.kind, "extend")


@dataclass(frozen=True)
class Progress:
    """A task's state, the reason for it, and the command to run next."""

    state: TaskState
    detail: str
    next_command: str
    waits_for: list[str] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    # It is ready, except that its agent has an unread message.
    must_read_first: bool = False
    # The need that `detail` describes, if it describes one.
    cause: Need | None = None
    prompt: Prompt | None = None
    # From a `Delay`.
    resumes_at: float | None = None
    silent_since: float | None = None
    pull_request: Known | None = None

    @property
    def awaits_only_approval(self) -> bool:
        return self.state is TaskState.NEEDS_HUMAN and [need.kind for need in self.needs] == [NeedKind.APPROVAL]

    @property
    def is_complete(self) -> bool:
        """Neither its agent nor its judge has more to do."""
        return (self.state is TaskState.READY and not self.must_read_first) or self.awaits_only_approval

    @property
    def is_in_review(self) -> bool:
        """A merged one counts until the task has landed, as the forge can tell of a merge before a fetch brings it."""
        request = self.pull_request
        return request is not None and request.number is not None and request.state is not RequestState.CLOSED

    @property
    def stopped_at_failure(self) -> bool:
        """A run stopped at a failure here. That can also happen to work that is ready."""
        return any(need.is_failure for need in self.needs)
