"""GitHub: its pages, its workflow, and the variables of a GitHub Actions job."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gitteam.errors import BadInput, Finding
from gitteam.forges.forge import Job, JobFile, push_job, span
from gitteam.forges.site import Site
from gitteam.git.remote import Remote
from gitteam.text import quoted

if TYPE_CHECKING:
    from gitteam.forges.client import Client

WORKFLOW = JobFile(
    ".github/workflows/gitteam.yml",
    """\
# Checks each pull request against the team file on its base branch. Make "gitteam" a required check.
# A pull request runs its own copy of this file, so have a code owner review changes to it.
name: gitteam

on:
  pull_request:
    branches: [<TARGET>]
    # "edited" covers a change of the base branch.
    types: [opened, synchronize, reopened, edited]
  # An approval may be all that the check was waiting for.
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:
    branches: [<TARGET>]
    types: [checks_requested]

permissions:
  contents: read
  pull-requests: read

jobs:
  gitteam:
    if: github.event_name != 'pull_request_review' || github.event.pull_request.base.ref == <TARGET_STRING>
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Before the checkout, and with -I, so that no file of the pull request is ever run.
      - name: Install gitteam
        env:
          GITTEAM_SOURCE: <SOURCE>
        run: python -I -m pip install "$GITTEAM_SOURCE"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: Check
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
        run: python -I -m gitteam check --format github

  # GitHub keeps each event's result apart, so the run from before the approval would stay red.
  again:
    needs: gitteam
    if: >-
      github.event_name == 'pull_request_review' &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - name: Repeat the failed run
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          ACTIONS: ${{ github.api_url }}/repos/${{ github.repository }}/actions
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          run=$(gh api "$ACTIONS/workflows/gitteam.yml/runs?event=pull_request&head_sha=$HEAD&per_page=1" \\
            --jq '.workflow_runs[] | select(.conclusion == "failure") | .id')
          [ -z "$run" ] || gh api --method POST "$ACTIONS/runs/$run/rerun"
""",
    'make "gitteam" a required check',
)


class GitHub:
    template_places = tuple(f"{folder}pull_request_template" for folder in (".github/", "", "docs/"))

    def client(self, remote: Remote, site: Site | None) -> Client:
        from gitteam.forges.github_client import GitHubClient

        return GitHubClient(remote, site)

    def link_to_open(self, page: str, base: str, branch: str) -> str:
        return f"{page}/compare/{span(base, branch)}?expand=1"

    def job_file(self, root: str) -> JobFile:
        return WORKFLOW

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        if not any(env.get(name) for name in ("GITHUB_ACTIONS", "GITHUB_BASE_REF", "GITHUB_EVENT_NAME")):
            return None
        event, ref = _event(env.get("GITHUB_EVENT_PATH")), env.get("GITHUB_REF", "")
        # For a review, only the event names the branches.
        if base := env.get("GITHUB_BASE_REF") or _field(event, "pull_request", "base", "ref"):
            head = _field(event, "pull_request", "head", "sha")
            # That event checks out the base, so checking HEAD would pass any pull request.
            if env.get("GITHUB_EVENT_NAME") == "pull_request_target" and not head:
                raise _unreadable("the event of pull_request_target names no head")
            source, home = (_field(event, "pull_request", side, "repo", "full_name") for side in ("head", "base"))
            branch = env.get("GITHUB_HEAD_REF") or _field(event, "pull_request", "head", "ref")
            # A fork names its branches as it likes, so the name says nothing of this team's tasks or roles.
            # One that was deleted has no `source`.
            return Job(base, head, None if home and source != home else branch)
        queue = re.fullmatch(r"refs/heads/gh-readonly-queue/(.+)/[^/]+", ref)
        if base := _field(event, "merge_group", "base_ref") or (queue and queue[1]):
            return Job(base.removeprefix("refs/heads/"), _field(event, "merge_group", "head_sha"), queued=True)
        branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
        return push_job(branch, _field(event, "repository", "default_branch"), _field(event, "before"))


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
