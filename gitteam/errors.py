"""Findings, and the three ways in which an operation does not pass.

Plain classes: the tool-call guard imports this module, and `dataclasses` costs an interpreter start.
"""

from __future__ import annotations

from gitteam.text import indented, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


MOST_FINDINGS_SHOWN = 40


class Finding:
    """One cause of a refusal, with the way forward.

    `unchecked` means that a check could not be made. `output` is what a failing command printed.
    """

    __slots__ = ("hint", "line", "message", "output", "path", "rule", "unchecked")

    def __init__(
        self,
        rule: str,
        message: str,
        hint: str = "",
        *,
        path: str | None = None,
        line: int | None = None,
        output: str = "",
        unchecked: bool = False,
    ) -> None:
        self.rule = rule
        self.message = message
        self.hint = hint
        self.path = path
        self.line = line
        self.output = output
        self.unchecked = unchecked

    def __repr__(self) -> str:
        return f"Finding({self.rule!r}, {self.message!r})"

    def as_json(self) -> dict[str, object]:
        extras = {"line": self.line, "output": self.output, "unchecked": self.unchecked}
        return {"rule": self.rule, "path": self.path, "message": self.message, "hint": self.hint} | {
            key: value for key, value in extras.items() if value
        }


class GitteamError(Exception):
    """An expected failure. `action` completes "cannot ...", and `data` joins the JSON answer."""

    exit_code: int
    outcome: str

    def __init__(self, action: str, *findings: Finding, data: dict[str, Any] | None = None) -> None:
        super().__init__(action)
        self.action = action
        self.findings = list(findings)
        self.data = data or {}
        # For a command that goes on after a failure: the errors that this one stands for.
        self.parts: list[GitteamError] = []

    @staticmethod
    def of_parts(parts: Sequence[GitteamError], data: dict[str, Any]) -> GitteamError:
        """One error with all their findings. As with findings, a refusal counts before "could not check"."""
        worst = min(parts, key=lambda part: part.exit_code)
        kind = next(kind for kind in (Refusal, BadInput, CouldNotCheck) if isinstance(worst, kind))
        whole = kind(worst.action, *(finding for part in parts for finding in part.findings), data=data)
        whole.parts = list(parts)
        return whole

    def as_json(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        findings = [finding.as_json() for finding in self.findings]
        return {"ok": False, "outcome": self.outcome, "findings": findings, **self.data}

    def __str__(self) -> str:
        if self.parts:
            return "\n".join(map(str, self.parts))
        return f"error: {self.headline()}\n{describe(self.findings)}"

    def headline(self) -> str:
        return f"cannot {printable(self.action)}"


class Refusal(GitteamError):
    """The rules say no."""

    exit_code = 1
    outcome = "refused"


class BadInput(GitteamError):
    """Bad usage, or a broken team file."""

    exit_code = 2
    outcome = "bad-input"


class CouldNotCheck(GitteamError):
    """Neither passed nor refused: something that the answer depends on failed."""

    exit_code = 3
    outcome = "could-not-check"

    def headline(self) -> str:
        return f"{super().headline()} (could not check)"


def failure(action: str, findings: Sequence[Finding], data: dict[str, Any] | None = None) -> GitteamError:
    """The error for some findings: a refusal if any is definite, and otherwise "could not check"."""
    kind = CouldNotCheck if all(finding.unchecked for finding in findings) else Refusal
    return kind(action, *findings, data=data)


def unexpected(error: Exception) -> CouldNotCheck:
    """Wrap a crash. Python's own exit code for one is 1, which would read as "refused"."""
    if isinstance(error, OSError):
        finding = Finding("system-error", str(error), "fix that, then run the command again", unchecked=True)
    else:
        hint = "this is a bug in gitteam; GITTEAM_TRACEBACK=1 shows where"
        finding = Finding("internal-error", f"{type(error).__name__}: {error}", hint, unchecked=True)
    return CouldNotCheck("finish the command", finding)


def require_none(action: str, findings: Sequence[Finding]) -> None:
    if findings:
        raise failure(action, findings)


def describe(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings[:MOST_FINDINGS_SHOWN]:
        lines.append(f"cause: {printable(finding.message)} [{finding.rule}]")
        if finding.output:
            lines.append(indented(finding.output, "  | "))
        if finding.hint:
            lines.append(f"hint: {printable(finding.hint)}")
    if len(findings) > MOST_FINDINGS_SHOWN:
        lines.append(f"... and {len(findings) - MOST_FINDINGS_SHOWN} more; --json lists them all")
    return "\n".join(lines)
