"""GitLab: its pages, its CI job, and that job's variables."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import yaml

from gitteam.forges.forge import Job, JobFile, push_job, span
from gitteam.forges.site import Site
from gitteam.git.layout import read_text
from gitteam.git.remote import Remote

if TYPE_CHECKING:
    from gitteam.forges.client import Client

_MAIN_FILE = ".gitlab-ci.yml"
_OWN_FILE = ".gitlab/gitteam.yml"
_JOB = """\
# Checks each merge request against the team file on its target branch. Turn on "Pipelines must succeed".
# A merge request runs its own copy of this file, so have a code owner review changes to it.
# Only the merge request's pipeline decides whether it may merge, so your other jobs must run in that one too.
# To count approvals, give the project a masked variable GITLAB_TOKEN with the scope read_api.
gitteam:
  image: python:3.12
  stage: <STAGE>
  needs: []
  inherit:
    default: [tags]
    variables: false
  timeout: 15m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    GITTEAM_SOURCE: <SOURCE>
  script:
    # Only approvals are read with glab.
    - if [ -n "$GITLAB_TOKEN" ]; then apt-get update -qq && apt-get install -y -qq glab; fi
    # With -I, so that no file of the merge request is ever run.
    - python -I -m pip install "$GITTEAM_SOURCE"
    - python -I -m gitteam check
"""


class GitLab:
    template_places = (".gitlab/merge_request_templates/default",)

    def client(self, remote: Remote, site: Site | None) -> Client:
        from gitteam.forges.gitlab_client import GitLabClient

        return GitLabClient(remote, site)

    def link_to_open(self, page: str, base: str, branch: str) -> str:
        return f"{page}/-/compare/{span(base, branch)}"

    def job_file(self, root: str) -> JobFile:
        """A project's own pipeline is never edited: the job then gets a file for that one to include."""
        main, require = read_text(f"{root}/{_MAIN_FILE}"), 'turn on "Pipelines must succeed"'
        job = _JOB.replace("<STAGE>", json.dumps(_stage_in(main or "")))
        if main is None or "GITTEAM_SOURCE: " in main:
            return JobFile(_MAIN_FILE, job, require)
        include = "" if _OWN_FILE in main else f"add {_OWN_FILE} under include: in {_MAIN_FILE}, and "
        return JobFile(_OWN_FILE, job, include + require)

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        if base := env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
            # GitLab sets this only when it checks out a merge, which in a merge train has other people's work too.
            head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or None
            is_fork = env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") != env.get("CI_MERGE_REQUEST_PROJECT_ID")
            return Job(base, head, None if is_fork else env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"))
        if env.get("GITLAB_CI"):
            return push_job(env.get("CI_COMMIT_BRANCH"), env.get("CI_DEFAULT_BRANCH"), env.get("CI_COMMIT_BEFORE_SHA"))
        return None


def _stage_in(pipeline: str) -> str:
    """A stage that the project's pipeline has. GitLab rejects the whole pipeline if a job names any other."""
    try:
        # This loader passes over GitLab's own tags, such as !reference.
        *_, document = yaml.load_all(pipeline, yaml.BaseLoader)
        stages = [stage for stage in document["stages"] if isinstance(stage, str) and not stage.startswith(".")]
    except (yaml.YAMLError, ValueError, LookupError, TypeError):
        return "test"
    return stages[0] if stages and "test" not in stages else "test"
