"""What gitteam asks of a forge, and the parts that every forge shares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from gitteam.forges.client import Client
    from gitteam.forges.site import Site
    from gitteam.git.remote import Remote


class Job(NamedTuple):
    """What a CI job is to check.

    `base` is a branch of the remote or a commit. No `head` means the commit that is checked out.
    """

    base: str | None = None
    head: str | None = None
    branch: str | None = None
    queued: bool = False


class JobFile(NamedTuple):
    """In `template`, <SOURCE> stands for the pin and <TARGET> for the branch. `next_step` is left to a person."""

    path: str
    template: str
    next_step: str


class Forge(Protocol):
    """One kind of forge."""

    @property
    def template_places(self) -> tuple[str, ...]:
        """Where it looks for a pull request's template, in order: paths in lower case, without an extension."""

    def client(self, remote: Remote, site: Site | None) -> Client:
        """`site` is None if the remote's URL does not tell it."""

    def link_to_open(self, page: str, base: str, branch: str) -> str:
        """Where a person opens the pull request, given the repository's page."""

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        """Read a CI job's variables. None if they are not this forge's."""

    def job_file(self, root: str) -> JobFile:
        """The CI job that runs `check`, for the checkout at `root`."""


def push_job(branch: str | None, default: str | None, before: str | None) -> Job:
    """The job for a push. A push to the default branch is checked against that branch's previous tip."""
    if branch and branch == default and before and before.strip("0"):
        return Job(before, queued=True)
    return Job(default, branch=branch)


def span(base: str, branch: str) -> str:
    from urllib.parse import quote

    return f"{quote(base)}...{quote(branch)}"
