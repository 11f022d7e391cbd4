"""What this clone knows of a task's pull request. `ledger/pull_requests.py` stores it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class RequestState(StrEnum):
    NOT_PUSHED = "not-pushed"
    # The branch is on the remote, and no forge has said more.
    PUSHED = "pushed"
    OPEN = "open"
    CHECKS_FAILING = "checks-failing"
    CHANGES_REQUESTED = "changes-requested"
    APPROVED = "approved"
    MERGED = "merged"
    CLOSED = "closed"


class Reply(StrEnum):
    """How far the answer to a round of review has got."""

    NONE = ""
    # The teammate has been told of comments or failed checks.
    OWED = "owed"
    # Its work on them is pushed, and the reply has yet to be posted.
    DUE = "due"


class Approval(NamedTuple):
    """A person with write access, who is not the author, approved `commit` on the forge."""

    by: str
    commit: str


@dataclass
class Known:
    """`link` is the task's `pull_request` that this is about. `head` is the commit that the pull request has."""

    link: str
    state: RequestState = RequestState.PUSHED
    url: str | None = None
    number: int | None = None
    head: str = ""
    failing: list[str] = field(default_factory=list)
    # The output of each failed check on `head`, by the commit and the check's id.
    checks_read: dict[str, str] = field(default_factory=dict)
    approvals: list[Approval] = field(default_factory=list)
    reply: Reply = Reply.NONE
    # The head that the reviewers saw in the round that is not answered yet.
    reviewed: str = ""
    # It was pushed before its verdict or its approval, for the lack of which `check` fails.
    awaited_review: bool = False
    # When the forge last answered, in seconds since the epoch, and why it has not since.
    read_at: float | None = None
    problem: str = ""
    # The forge has asked to be left alone until then.
    quiet_until: float = 0

    @property
    def is_unopened(self) -> bool:
        """True if only the branch was pushed, and `link` is the page on which a person opens the pull request."""
        return self.number is None and "/compare/" in self.link

    @property
    def is_open(self) -> bool:
        """True if a forge has it open, so that asking there can bring news."""
        return self.number is not None and self.state not in (RequestState.MERGED, RequestState.CLOSED)
