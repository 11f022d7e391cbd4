"""What became of `gitteam.forge`."""

import copy
import shutil
from collections.abc import Sequence
from typing import Any

from gitteam.compat.old_modules import Names, old_keywords
from gitteam.errors import Finding
from gitteam.forges import FORGES, current_job, description, forge, github_actions
from gitteam.git.remote import Remote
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
    return FORGES["github"].open_or_update(remote, base, branch, title, body) if shutil.which("gh") else None


MODULES = {
    "gitteam.forge.annotations": Names(github_actions, defuse=defuse),
    "gitteam.forge.body": Names(description, body=body),
    "gitteam.forge.check": Names(check, describe_unit=old_keywords(check.describe_segment, judged="part")),
    "gitteam.forge.ci": Names(forge, current_job=current_job),
    "gitteam.forge.deliver": Names(deliver),
    "gitteam.forge.gather": Names(check),
    "gitteam.forge.github": Names(forge, open_or_update=open_or_update),
    "gitteam.forge.markdown": Names(description),
    "gitteam.forge.pull_request": Names(pull_request),
    "gitteam.forge.workflow": Names(github_actions),
}
