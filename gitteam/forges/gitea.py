"""Gitea and Forgejo: their pages and their workflow."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gitteam.errors import BadInput, Finding
from gitteam.forges.forge import Job, JobFile, span
from gitteam.forges.site import URL_KEY, Site
from gitteam.git.remote import Remote
from gitteam.text import quoted

if TYPE_CHECKING:
    from gitteam.forges.client import Client

# Only the first of these that exists is read, so a new folder could switch off the project's own workflows.
_FOLDERS = (".forgejo/workflows", ".gitea/workflows", ".github/workflows")
_WORKFLOW = """\
# Checks each pull request against the team file on its base branch.
# Require the status "gitteam / gitteam (pull_request)".
# A pull request runs its own copy of this file, so have a code owner review changes to it.
name: gitteam

on:
  pull_request:
    branches: [<TARGET>]
    # "edited" covers a change of the base branch.
    types: [opened, synchronize, reopened, edited]
  # An approval may be all that the check was waiting for.
  pull_request_review:
    types: [submitted]

jobs:
  gitteam:
    if: github.event.pull_request.base.ref == <TARGET_STRING>
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Before the checkout, and with -I, so that no file of the pull request is ever run.
      - name: Install gitteam
        env:
          GITTEAM_SOURCE: <SOURCE>
        run: python -I -m pip install "$GITTEAM_SOURCE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Check
        id: check
        env:
          GITEA_TOKEN: ${{ secrets.GITTEAM_TOKEN || github.token }}
        run: python -I -m gitteam check
      # The run that a review starts does not set the required status by itself.
      - name: Report
        if: always() && github.event_name != 'pull_request'
        env:
          TOKEN: ${{ github.token }}
          URL: ${{ github.api_url }}/repos/${{ github.repository }}/statuses/${{ github.event.pull_request.head.sha }}
          STATE: ${{ steps.check.outcome == 'success' && 'success' || 'failure' }}
          PAGE: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_number }}/jobs/0
        run: |
          printf '{"context": "gitteam / gitteam (pull_request)", "state": "%s", "target_url": "%s"}' "$STATE" "$PAGE" |
            curl -fsS -H "Authorization: token $TOKEN" -H "Content-Type: application/json" --data @- "$URL"
"""


class Gitea:
    template_places = tuple(f"{one}pull_request_template" for one in ("", ".forgejo/", ".gitea/", ".github/", "docs/"))

    def client(self, remote: Remote, site: Site | None) -> Client:
        from gitteam.forges.gitea_client import GiteaClient

        if site is None or "/" not in site.path:
            message = f"the URL of the remote {quoted(remote.name)} does not say where its Gitea is"
            hint = f"run git config {URL_KEY} https://HOST/OWNER/REPO"
            raise BadInput("use the forge", Finding("bad-usage", message, hint))
        return GiteaClient(site)

    def link_to_open(self, page: str, base: str, branch: str) -> str:
        return f"{page}/compare/{span(base, branch)}"

    def job_file(self, root: str) -> JobFile:
        folder = next((folder for folder in _FOLDERS if os.path.isdir(f"{root}/{folder}")), ".gitea/workflows")
        return JobFile(f"{folder}/gitteam.yml", _WORKFLOW, 'require the status "gitteam / gitteam (pull_request)"')

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        """Its jobs have GitHub's variables, and are read as GitHub's."""
        return None
