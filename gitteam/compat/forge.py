"""What became of `gitteam.forge`."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

from gitteam.compat.old_modules import Names, old_keywords
from gitteam.errors import Finding
from gitteam.forges import FORGES, current_job, description, forge, github_actions, markdown, publishing, site, workflow
from gitteam.forges.client import Proposal
from gitteam.forges.github import WORKFLOW
from gitteam.git.remote import Remote
from gitteam.team.model import PullRequestOptions
from gitteam.work import check
from gitteam.work.landing import deliver, pull_request


def body(snapshot: Any, task: Any, report: Any) -> str:
    """Of the report, 0.1.0 read only attributes, so any object with those will do."""
    renamed = copy.copy(report)
    renamed.still_valid = report.holds
    return description.body(snapshot, task, renamed)


def defuse(findings: Sequence[Finding]) -> None:
    for finding in findings:
        [safe] = github_actions.defused_copies([finding])
        finding.message, finding.hint, finding.output = safe.message, safe.hint, safe.output


def open_or_update(remote: Remote, base: str, branch: str, title: str, body: str) -> tuple[str, str] | None:
    done = publishing.try_gh(remote, site.site_of(remote), Proposal(base, branch, title, body), PullRequestOptions())
    return (done.outcome, done.url or "") if done else None


def compare_link(remote_url: str, base: str, branch: str) -> str | None:
    if (page := site.web_address(remote_url)) is None:
        return None
    return FORGES["gitlab" if "gitlab" in page.split("/")[2] else "github"].link_to_open(page, base, branch)


MODULES = {
    "gitteam.forge.annotations": Names(github_actions, defuse=defuse),
    "gitteam.forge.body": Names(description, body=body),
    "gitteam.forge.check": Names(check, describe_unit=old_keywords(check.describe_segment, judged="part")),
    "gitteam.forge.ci": Names(forge, current_job=current_job),
    "gitteam.forge.deliver": Names(deliver),
    "gitteam.forge.gather": Names(check),
    "gitteam.forge.github": Names(site, compare_link=compare_link, open_or_update=open_or_update),
    "gitteam.forge.markdown": Names(markdown),
    "gitteam.forge.pull_request": Names(pull_request),
    "gitteam.forge.workflow": Names(
        workflow,
        FILE=WORKFLOW.path,
        pinned_source=partial(workflow.pinned_source, WORKFLOW),
        require_writable=partial(workflow.require_writable, WORKFLOW),
        write_workflow=partial(workflow.write_workflow, WORKFLOW),
    ),
}
