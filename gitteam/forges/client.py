"""What gitteam reads from and writes to one repository on a forge, in terms that fit every forge.

All text in these records was written by whoever can reach the forge. Times are in seconds since the epoch.
"""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from gitteam.errors import CouldNotCheck, Finding
from gitteam.team.model import PullRequestOptions

# A reply is told by this and not by its author, since gitteam signs in as a person who may also review.
REPLY_MARK = "<!-- gitteam:reply -->"
TRY_LATER = "run the command again in a while"

State = Literal["open", "merged", "closed"]
Verdict = Literal["approved", "changes-requested", "commented"]
CheckState = Literal["passed", "failed", "pending"]


class User(NamedTuple):
    """Compare users by `id`. `is_bot` covers apps too. A deleted account has no login."""

    login: str
    id: int = 0
    is_bot: bool = False


class Request(NamedTuple):
    """A pull request. `head` is a commit; `branch` and `base` are names of branches."""

    number: int
    url: str
    state: State
    head: str
    branch: str
    base: str
    author: User
    body: str = ""
    from_fork: bool = False


class Review(NamedTuple):
    """A submitted review. `commit` is the head that was reviewed, or None if the forge cannot tell."""

    id: str
    author: User
    verdict: Verdict
    commit: str | None
    body: str = ""
    dismissed: bool = False
    at: float = 0
    url: str = ""


class Comment(NamedTuple):
    """A comment on a line if it has a `path`, and otherwise on the whole pull request.

    `id` is unique among the comments and reviews of a pull request. `thread` is for `Client.reply`.
    """

    id: str
    author: User
    body: str
    path: str | None = None
    line: int | None = None
    thread: str | None = None
    resolved: bool = False
    at: float = 0
    url: str = ""

    @property
    def from_gitteam(self) -> bool:
        return self.body.lstrip().startswith(REPLY_MARK)


class Check(NamedTuple):
    """The latest run of a check on a commit. Running it again gives a new `id`."""

    id: str
    name: str
    state: CheckState
    summary: str = ""
    url: str = ""
    # The forge's own CI job, whose log `Client.output_of` reads.
    job: int | None = None
    # Only GitLab's client tells, for `Client.check_again`.
    started: float = 0


class Issue(NamedTuple):
    number: int
    url: str
    title: str
    body: str
    author: User
    is_open: bool = True


@dataclass(frozen=True)
class Proposal:
    """What a pull request is opened with."""

    base: str
    branch: str
    title: str
    body: str


class ForgeFailed(CouldNotCheck):
    """The forge did not do what was asked. Catch this for every failure of a `Client`."""

    rule = "forge-failed"

    def __init__(self, message: str, hint: str, output: str = "", *, status: int | None = None) -> None:
        super().__init__("use the forge", Finding(self.rule, message, hint, output=output, unchecked=True))
        self.status = status


class ForgeDown(ForgeFailed):
    """No answer, or one that makes no sense. Asking again later may work."""

    rule = "forge-down"


class RateLimited(ForgeDown):
    rule = "forge-rate-limit"

    def __init__(self, message: str, hint: str, wait_seconds: float) -> None:
        super().__init__(message, hint)
        self.wait_seconds = wait_seconds


class NotSignedIn(ForgeFailed):
    """There is no token or client program, or the forge refuses the token. Only a person can fix that."""

    rule = "forge-sign-in"

    @property
    def is_refused(self) -> bool:
        return self.status == 401


class NotFound(ForgeFailed):
    """There is no such thing, or this user may not see it."""


def marked_reply(markdown: str, to: Comment | None = None) -> str:
    """Mark a reply as gitteam's. With `to`, it links to that comment, for a reply outside its thread."""
    if to and re.fullmatch(r"https?://[^\s<>]+", to.url):
        markdown = f"On [this comment](<{to.url}>):\n\n{markdown}"
    return f"{REPLY_MARK}\n\n{markdown}"


def not_an_issue(number: int) -> NotFound:
    return NotFound(f"#{number} is a pull request, not an issue", "give the number of an issue")


class Client(Protocol):
    """One repository on a forge. Every method asks the forge, and lists come whole and oldest first."""

    def me(self) -> User:
        """Who gitteam is signed in as. A CI job's token is nobody, and raises."""

    def can_write(self, user: User) -> bool:
        """Whether the user may push to the repository. The answer is kept for as long as this client is."""

    def find(self, branch: str) -> Request | None:
        """The open pull request of a branch, or else its newest. Never one from a fork.

        Gitea forgets the branch of a merged one once that is deleted, so keep the number.
        """

    def request(self, number: int) -> Request: ...

    def open(self, proposal: Proposal, options: PullRequestOptions) -> Request:
        """Open a pull request. A label or a reviewer that the forge refuses is only a warning."""

    def edit(self, number: int, *, body: str | None = None, base: str | None = None) -> None: ...

    def reviews(self, number: int) -> list[Review]: ...

    def comments(self, number: int) -> list[Comment]:
        """Line comments and general ones, gitteam's replies among them. A review's own text is in `reviews`."""

    def reply(self, number: int, markdown: str, to: Comment | None = None) -> None:
        """Answer in the thread of `to` where the forge can, and otherwise in a general comment. Adds `REPLY_MARK`."""

    def checks(self, commit: str) -> list[Check]: ...

    def output_of(self, check: Check) -> str:
        """A check's summary, and the end of its log if the forge has one."""

    def check_again(self, commit: str, approved_at: float) -> None:
        """Repeat gitteam's CI job if it failed before that approval. Only for a forge whose CI ignores reviews."""

    def issue(self, number: int) -> Issue:
        """Read an issue. Raises `NotFound` for the number of a pull request too."""
