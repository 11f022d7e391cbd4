"""Kept for the command line, until it imports from `github_actions`."""

from collections.abc import Sequence

from gitteam.errors import Finding
from gitteam.forges.github_actions import annotations, defused, summary

__all__ = ["annotations", "defuse", "defused", "summary"]


def defuse(findings: Sequence[Finding]) -> None:
    for finding in findings:
        finding.message, finding.hint, finding.output = map(defused, (finding.message, finding.hint, finding.output))
