"""What gitteam writes for GitHub Actions: the annotations and the summary of `check`."""

import copy
from collections.abc import Sequence

from gitteam.errors import Finding
from gitteam.forges.markdown import code, document, prose, section
from gitteam.text import printable

# GitHub shows ten annotations of each level for a step, and drops a summary of over 1 MiB.
MOST_ANNOTATIONS = 10
_SECTION_CHARACTERS = 60_000


def annotations(level: str, findings: Sequence[Finding]) -> list[str]:
    """The workflow commands that show findings on the files of a pull request."""
    if len(findings) > MOST_ANNOTATIONS:
        rest = Finding("more", f"and {len(findings) - MOST_ANNOTATIONS + 1} more; see the summary of this job")
        findings = [*findings[: MOST_ANNOTATIONS - 1], rest]
    lines = []
    for finding in findings:
        given = {"file": finding.path, "line": finding.line, "title": f"gitteam: {finding.rule}"}
        properties = ",".join(f"{key}={_property(str(value))}" for key, value in given.items() if value)
        message = "\n".join(filter(None, [finding.message, finding.hint and f"hint: {finding.hint}"]))
        lines.append(f"::{level} {properties}::{_data(message)}")
    return lines


def summary(
    outcome: str,
    units: Sequence[str],
    findings: Sequence[Finding],
    warnings: Sequence[Finding],
    notices: Sequence[Finding],
) -> str:
    """The Markdown for the summary of the job's step."""

    def items(some: Sequence[Finding]) -> list[str]:
        hints = (f"\n  - {prose(one.hint)}" if one.hint else "" for one in some)
        return [f"{prose(one.message)} {code(one.rule)}{hint}" for one, hint in zip(some, hints, strict=True)]

    return document(
        f"## gitteam: {outcome}",
        section("Findings", items(findings), _SECTION_CHARACTERS),
        section("Warnings", items(warnings), _SECTION_CHARACTERS),
        section("Notices", items(notices), _SECTION_CHARACTERS),
        section("Changes", [prose(unit) for unit in units], _SECTION_CHARACTERS),
    )


def defused_copies(findings: Sequence[Finding]) -> list[Finding]:
    """Copies of the findings that are safe to print in a job's log."""
    copies = [copy.copy(finding) for finding in findings]
    for one in copies:
        one.message, one.hint, one.output = map(defused, (one.message, one.hint, one.output))
    return copies


def defused(text: str) -> str:
    """Break up ##[command], which the runner obeys anywhere in a line of the log."""
    return text.replace("##[", "## [")


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
