"""What a local landing and a pull request have in common. It imports no forge."""

from dataclasses import dataclass

from gitteam.git.repo import Repo
from gitteam.ledger.transaction import transact
from gitteam.model.names import REMOTE_KEY
from gitteam.model.task import Task
from gitteam.work.landing.land import Landed


@dataclass(frozen=True)
class Delivered:
    """Where a task's work went.

    `outcome` is landed or already-landed, with a `commit`; or opened, updated or pushed, for a pull request.
    After pushed, a person must open the pull request, at `url` if that is known, with `body`.
    """

    task: Task
    outcome: str
    commit: str | None = None
    url: str | None = None
    body: str = ""

    @classmethod
    def of(cls, landed: Landed) -> "Delivered":
        return cls(landed.task, "landed" if landed.report else "already-landed", landed.commit)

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


def catch_up(repo: Repo) -> None:
    """Pull the shared ledger before a landing, as a rejection or a doubt may have come from another machine."""
    if REMOTE_KEY in repo.config:
        transact(repo)
