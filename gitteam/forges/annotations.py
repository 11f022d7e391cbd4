"""The answer of `check` as GitHub Actions shows it: annotations on files, and a summary of the step."""

from collections.abc import Sequence

from gitteam.errors import Finding
from gitteam.forges.markdown import code, document, prose, section
from gitteam.text import printable

# GitHub shows ten annotations of each level for a step, and drops a summary of over 1 MiB.
MOST_ANNOTATIONS = 10
_SECTION_CHARACTERS = 60_000


def annotations(level: str, findings: Sequence[Finding]) -> list[str]:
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


def defuse(findings: Sequence[Finding]) -> None:
    """The runner also obeys ##[command] anywhere in a line of the log, where these findings go."""
    for finding in findings:
        finding.message, finding.hint, finding.output = map(defused, (finding.message, finding.hint, finding.output))


def defused(text: str) -> str:
    return text.replace("##[", "## [")


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
