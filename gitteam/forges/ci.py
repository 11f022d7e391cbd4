"""What a CI job is about, from the variables of GitHub Actions and GitLab CI."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from gitteam.errors import BadInput, Finding
from gitteam.text import quoted


class Job(NamedTuple):
    """`base` is a branch of the remote or a commit. No `head` means the commit that is checked out."""

    base: str | None = None
    head: str | None = None
    branch: str | None = None
    queued: bool = False


def current_job(env: Mapping[str, str]) -> Job | None:
    if any(env.get(name) for name in ("GITHUB_ACTIONS", "GITHUB_BASE_REF", "GITHUB_EVENT_NAME")):
        return _github(env)
    if env.get("GITLAB_CI") or env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        return _gitlab(env)
    return Job() if env.get("CI", "").lower() not in ("", "0", "false") else None


def _github(env: Mapping[str, str]) -> Job:
    event, ref = _event(env.get("GITHUB_EVENT_PATH")), env.get("GITHUB_REF", "")
    if base := env.get("GITHUB_BASE_REF"):
        head = _field(event, "pull_request", "head", "sha")
        # That event checks out the base, which would pass whatever the pull request holds.
        if env.get("GITHUB_EVENT_NAME") == "pull_request_target" and not head:
            raise _unreadable("the event of pull_request_target names no head")
        return Job(base, head, env.get("GITHUB_HEAD_REF"))
    queue = re.fullmatch(r"refs/heads/gh-readonly-queue/(.+)/[^/]+", ref)
    if base := _field(event, "merge_group", "base_ref") or (queue and queue[1]):
        return Job(base.removeprefix("refs/heads/"), _field(event, "merge_group", "head_sha"), queued=True)
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    return _push(branch, _field(event, "repository", "default_branch"), _field(event, "before"))


def _gitlab(env: Mapping[str, str]) -> Job:
    if base := env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        # Set only where a merge is checked out, which in a merge train holds other people's work too.
        head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or None
        return Job(base, head, env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"))
    return _push(env.get("CI_COMMIT_BRANCH"), env.get("CI_DEFAULT_BRANCH"), env.get("CI_COMMIT_BEFORE_SHA"))


def _push(branch: str | None, default: str | None, before: str | None) -> Job:
    """A push to the default branch is judged by where that branch stood before."""
    if branch and branch == default and before and before.strip("0"):
        return Job(before, queued=True)
    return Job(default, branch=branch)


def _event(path: str | None) -> Any:
    if not path:
        return {}
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (OSError, ValueError) as error:
        raise _unreadable(f"GITHUB_EVENT_PATH, {quoted(path)}, cannot be read: {error}") from None


def _field(event: Any, *keys: str) -> str | None:
    for key in keys:
        event = event.get(key) if isinstance(event, dict) else None
    return event if isinstance(event, str) else None


def _unreadable(message: str) -> BadInput:
    return BadInput("tell what this job is about", Finding("bad-usage", message, "give both --base and --head"))
