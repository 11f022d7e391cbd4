"""What became of `gitteam.forge`."""

import copy
from typing import Any

from gitteam.compat.old_modules import Names, old_keywords
from gitteam.forges import annotations, ci, description, github, markdown, workflow
from gitteam.work import check
from gitteam.work.landing import deliver, pull_request


def body(snapshot: Any, task: Any, report: Any) -> str:
    """Of the report, 0.1.0 read only attributes, so any object with those will do."""
    renamed = copy.copy(report)
    renamed.still_valid = report.holds
    return description.body(snapshot, task, renamed)


MODULES = {
    "gitteam.forge.annotations": Names(annotations),
    "gitteam.forge.body": Names(description, body=body),
    "gitteam.forge.check": Names(check, describe_unit=old_keywords(check.describe_segment, judged="part")),
    "gitteam.forge.ci": Names(ci),
    "gitteam.forge.deliver": Names(deliver),
    "gitteam.forge.gather": Names(check),
    "gitteam.forge.github": Names(github),
    "gitteam.forge.markdown": Names(markdown),
    "gitteam.forge.pull_request": Names(pull_request),
    "gitteam.forge.workflow": Names(workflow),
}
