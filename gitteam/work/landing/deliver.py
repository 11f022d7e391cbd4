"""Take finished work to the target in the way that the team file names: land it, or open its pull request."""

from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.checks.commands import lack_of_gates
from gitteam.errors import Finding, GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.events import task_events
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import MESSAGES
from gitteam.model.names import REMOTE_KEY
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.text import one_line
from gitteam.work.landing.land import land, land_all, ready_names
from gitteam.work.landing.requests import Landed
from gitteam.work.people.attention import open_questions


@dataclass(frozen=True)
class Delivered:
    """Where a task's work went.

    `outcome` is landed or already-landed, with a `commit`; or opened, updated or pushed, for a pull request.
    After pushed, a person must open the pull request, at `url` if that is known, with `title` and `body`.
    """

    task: Task
    outcome: str
    commit: str | None = None
    url: str | None = None
    body: str = ""
    warnings: Sequence[Finding] = ()
    title: str = ""

    @classmethod
    def of(cls, landed: Landed) -> "Delivered":
        if landed.report is None:
            return cls(landed.task, "already-landed", landed.commit)
        return cls(landed.task, "landed", landed.commit, warnings=tuple(landed.report.warnings))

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


def deliver_all(repo: Repo, names: Sequence[str] | None) -> dict[str, Delivered | GitteamError]:
    """Deliver the named tasks, and return each one's outcome. None stands for every teammate that is ready."""
    catch_up(repo)
    names = ready_names(repo) if names is None else list(dict.fromkeys(names))
    if not names:
        return {}
    snapshot = Snapshot.take(repo)
    for task in map(snapshot.state.named, names):
        _warn_of_loose_ends(snapshot, task)
    if snapshot.team.landing != "pr":
        _ask_about_approvals(snapshot, names)
        landed = land_all(repo, names).items()
        return {name: one if isinstance(one, GitteamError) else Delivered.of(one) for name, one in landed}

    for finding in lack_of_gates(snapshot.team):
        warn(f"{finding.message}, unless your CI tests it")
    outcomes: dict[str, Delivered | GitteamError] = {}
    for name in names:
        try:
            outcomes[name] = deliver(repo, name)
        except GitteamError as error:
            outcomes[name] = error
    return outcomes


def _ask_about_approvals(snapshot: Snapshot, names: Sequence[str]) -> None:
    if snapshot.team.pull_request.approvals:
        from gitteam.work.review.reading import before_landing

        for task in map(snapshot.state.named, names):
            before_landing(snapshot, task)


def _warn_of_loose_ends(snapshot: Snapshot, task: Task) -> None:
    if task.completion is None and TaskFiles(snapshot.repo, task.id).live_process():
        warn(f"the agent of {task.name} is still at work; gitteam wait {task.name} returns when it has finished")
    elif task.live and (asked := [one for one in open_questions(snapshot, task) if not one.paths]):
        warn(f"nobody has answered {asked[0].id} of {task.name}: {one_line(asked[0].text, 200)}")
    elif task.live and _has_unread_message(snapshot, task):
        warn(f"{task.name} has not read a message that was sent to it; gitteam log {task.name} shows it")


def _has_unread_message(snapshot: Snapshot, task: Task) -> bool:
    # The landing commit needs the task's events anyway, and most tasks never get a message.
    repo, ledger = snapshot.repo, snapshot.state.oid
    has_any = any(event.value("Event") in MESSAGES for event in task_events(repo, ledger, task.id))
    return has_any and has_unread_message(repo, task.id, ledger)


def deliver(repo: Repo, name: str) -> Delivered:
    """Land a task, or open its pull request under `landing: pr`. Either way, it must pass every gate of `land`."""
    if Snapshot.take(repo).team.landing == "pr":
        return propose(repo, name, may_await_review=False)
    catch_up(repo)
    _ask_about_approvals(Snapshot.take(repo), [name])
    return Delivered.of(land(repo, name))


def propose(repo: Repo, name: str, *, may_await_review: bool) -> Delivered:
    """Open or update a task's pull request."""
    # Imported here, so that a local landing loads no forge.
    from gitteam.work.landing.pull_request import pull_request

    request = pull_request(repo, name, may_await_review=may_await_review)
    if request.outcome == "merged" and request.task.completion:
        return Delivered(request.task, "already-landed", request.task.completion.landed, request.url)
    return Delivered(request.task, request.outcome, None, request.url, request.body, title=request.title)
