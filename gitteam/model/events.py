"""The kinds of event in the ledger, and which teammates are told of each."""

from dataclasses import dataclass, field
from enum import StrEnum

from gitteam.model.task import Task


class EventKind(StrEnum):
    """The value is stored in the event's `Gitteam-Event` trailer."""

    SPAWN = "spawn"
    DECLARE = "declare"
    CLAIM = "claim"
    RELEASE = "release"
    STEP = "step"
    DOUBT = "doubt"
    RESOLVE = "resolve"
    ASK = "ask"
    TELL = "tell"
    OVERLAP = "overlap"
    # The steps, files and summary that were given to `done`. The summary is its body.
    WRAP_UP = "wrap-up"
    DONE = "done"
    VERDICT = "verdict"
    APPROVE = "approve"
    REJECT = "reject"
    OVERRIDE = "override"
    ANSWER = "answer"
    GRANT = "grant"
    EXTEND = "extend"
    BLOCK = "hold"
    RETRY = "retry"
    LAUNCH = "launch"
    # The end of a launch. The closing message of a teammate's agent is its body.
    SPEND = "spend"
    RETURNED = "returned"
    PULL_REQUEST = "pr"
    # Reviewers' comments, or the output of failed checks, quoted in the body. A reply on the forge ends their round.
    REVIEW = "review"
    CHECK_FAILED = "check-failed"
    REPLY = "reply"
    LANDED = "landed"
    # A landing's revert is up for review, or is on the target and the task is open again. The reason is its body.
    UNDO = "undo"
    REMOVE = "remove"
    UPGRADE = "upgrade"
    # A reviewed change has a new fingerprint, since the target has moved.
    REBASED = "rebased"
    # A join's second parent is another ledger. Earlier releases gave other events a reviewed commit as theirs.
    JOIN = "join"


# These are sets, so that an unknown kind from a later release can be looked up without an error.
TOLD_TO_EVERYONE = frozenset({EventKind.LANDED, EventKind.GRANT})
FROM_THE_FORGE = frozenset({EventKind.REVIEW, EventKind.CHECK_FAILED})
# What a person or an agent wrote for the teammate. Work does not land by itself while one is unread.
MESSAGES = FROM_THE_FORGE | {EventKind.TELL, EventKind.ANSWER}
# A teammate that has not read one of these is sent back when it stops.
CALLS_FOR_WORK = MESSAGES | {EventKind.GRANT, EventKind.REJECT, EventKind.RETURNED}
TOLD_TO_THE_TASK = (
    TOLD_TO_EVERYONE
    | CALLS_FOR_WORK
    | {EventKind.APPROVE, EventKind.OVERRIDE, EventKind.EXTEND, EventKind.VERDICT, EventKind.UNDO, EventKind.OVERLAP}
)


@dataclass
class Event:
    """One commit of the ledger. `keeps` is a reviewed commit: this clone keeps it, and the event names it."""

    kind: EventKind
    task: Task
    summary: str
    body: str = ""
    trailers: list[tuple[str, str]] = field(default_factory=list)
    keeps: str | None = None
