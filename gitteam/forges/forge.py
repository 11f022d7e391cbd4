"""What gitteam asks of a forge, and the parts that every forge shares."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol
from urllib.parse import quote

from gitteam.git.remote import Remote


class Job(NamedTuple):
    """What a CI job is to check.

    `base` is a branch of the remote or a commit. No `head` means the commit that is checked out.
    """

    base: str | None = None
    head: str | None = None
    branch: str | None = None
    queued: bool = False


@dataclass(frozen=True)
class Workflow:
    """The CI file that runs `check`, and the URL from which it installs gitteam."""

    file: str
    source: str
    changed: bool


class Forge(Protocol):
    has_workflow: bool

    def open_or_update(self, remote: Remote, base: str, branch: str, title: str, body: str) -> tuple[str, str] | None:
        """Open or update a pushed branch's pull request.

        Returns "opened" or "updated" with its URL, or None if a person has to open it.
        """

    def link_to_open(self, remote: Remote, base: str, branch: str) -> str | None:
        """The page on which a person opens the pull request, if the remote's URL names a host."""

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        """Read a CI job's variables. None if they are not this forge's."""

    def prepare_workflow(self, root: str, source: str | None) -> str:
        """Check that the workflow can be written, and return the URL to pin. It changes nothing."""

    def write_workflow(self, root: str, target: str, source: str) -> Workflow:
        """Write the workflow, with the `source` that `prepare_workflow` returned."""


def push_job(branch: str | None, default: str | None, before: str | None) -> Job:
    """The job for a push. A push to the default branch is checked against that branch's previous tip."""
    if branch and branch == default and before and before.strip("0"):
        return Job(before, queued=True)
    return Job(default, branch=branch)


def web_address(remote_url: str) -> str | None:
    """The repository's page, if its URL names a host."""
    if match := re.fullmatch(r"(https?://[^/]+)/(.+)", remote_url):
        site, path = match.groups()
    elif match := re.fullmatch(r"(?:ssh|git)://([^/:]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^/:]+):(?!//)/?(.+)", remote_url):
        site, path = f"https://{match[1] or match[3]}", match[2] or match[4]
    else:
        return None
    return f"{site}/{path.rstrip('/').removesuffix('.git')}"


def compare_link(remote_url: str, base: str, branch: str) -> str | None:
    """The page that compares a branch with its base, in GitLab's form or else in GitHub's."""
    if (page := web_address(remote_url)) is None:
        return None
    span = f"{quote(base)}...{quote(branch)}"
    return f"{page}/-/compare/{span}" if "gitlab" in page.split("/")[2] else f"{page}/compare/{span}?expand=1"
