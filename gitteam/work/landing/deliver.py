"""Take finished work to the target in the way that the team file names."""

from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.landing.deliver_all import Delivered, catch_up
from gitteam.work.landing.land import land
from gitteam.work.landing.pull_request import pull_request


def deliver(repo: Repo, name: str) -> Delivered:
    """Land a task, or open its pull request under `landing: pr`. Either way, it must pass every gate of `land`."""
    if Snapshot.take(repo).team.landing == "pr":
        return propose(repo, name, may_await_review=False)
    catch_up(repo)
    return Delivered.of(land(repo, name))


def propose(repo: Repo, name: str, *, may_await_review: bool) -> Delivered:
    """Open or update a task's pull request."""
    request = pull_request(repo, name, may_await_review=may_await_review)
    if request.outcome == "merged" and request.task.completion:
        return Delivered(request.task, "already-landed", request.task.completion.landed, request.url)
    return Delivered(request.task, request.outcome, None, request.url, request.body)
