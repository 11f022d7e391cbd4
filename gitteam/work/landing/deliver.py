"""Take finished work to the target in the way that the team file names."""

from dataclasses import dataclass

from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.names import REMOTE_KEY
from gitteam.model.task import Task
from gitteam.work.landing.land import land


@dataclass(frozen=True)
class Delivered:
    """`outcome` is landed or already-landed, with a `commit`; or opened, updated or pushed, for a pull request.

    After pushed, a person must open the pull request, at `url` if that is known, with `body`.
    """

    task: Task
    outcome: str
    commit: str | None = None
    url: str | None = None
    body: str = ""

    @property
    def has_landed(self) -> bool:
        return self.commit is not None

    def describe(self, target: str) -> str:
        name = self.task.name
        if self.commit:
            verb = "landed" if self.outcome == "landed" else "already landed:"
            return f"{verb} {name} on {target} at {self.commit[:12]}"
        if self.outcome == "pushed":
            return f"pushed {self.task.branch}; open its pull request" + (f" at {self.url}" if self.url else "")
        return f"{self.outcome} the pull request of {name}: {self.url}"


def deliver(repo: Repo, name: str) -> Delivered:
    """Raises with the findings of `land`, whichever way the work goes."""
    if Snapshot.take(repo).team.landing == "pr":
        return propose(repo, name, may_await_review=False)
    catch_up(repo)
    landed = land(repo, name)
    return Delivered(landed.task, "landed" if landed.report else "already-landed", landed.commit)


def catch_up(repo: Repo) -> None:
    """Before a landing: a rejection or a doubt may have come from another machine."""
    if REMOTE_KEY in repo.config:
        transact(repo)


def propose(repo: Repo, name: str, *, may_await_review: bool) -> Delivered:
    from gitteam.work.landing.pull_request import pull_request

    request = pull_request(repo, name, may_await_review=may_await_review)
    if request.outcome == "merged" and request.task.completion:
        return Delivered(request.task, "already-landed", request.task.completion.landed, request.url)
    return Delivered(request.task, request.outcome, None, request.url, request.body)
