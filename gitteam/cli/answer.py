"""What a command hands back, and the one place that prints it."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from gitteam.errors import GitteamError
from gitteam.text import printable


@dataclass(frozen=True)
class Answer:
    """`data` is printed under --json. Otherwise `text` is, or `draw` prints for itself.

    `errors` are the parts that did not pass, for a command that goes on after one.
    """

    data: dict[str, object] = field(default_factory=dict)
    text: str = ""
    draw: Callable[[], None] | None = None
    errors: Sequence[GitteamError] = ()


def print_answer(answer: Answer, as_json: bool) -> int:
    """Returns the exit code. As with findings, a definite refusal counts before "could not check"."""
    worst = min(answer.errors, key=lambda error: error.exit_code, default=None)
    if as_json:
        findings = [finding.as_json() for error in answer.errors for finding in error.findings]
        verdict = {"ok": False, "outcome": worst.outcome, "findings": findings} if worst else {"ok": True}
        print(json.dumps({**verdict, **answer.data}, indent=2))
    elif answer.draw:
        answer.draw()
    elif answer.text:
        print(printable(answer.text))
    sys.stdout.flush()
    for error in () if as_json else answer.errors:
        print(error, file=sys.stderr)
    return worst.exit_code if worst else 0


def print_error(error: GitteamError, as_json: bool) -> None:
    if as_json:
        findings = [finding.as_json() for finding in error.findings]
        print(json.dumps({"ok": False, "outcome": error.outcome, "findings": findings, **error.data}, indent=2))
    else:
        print(error, file=sys.stderr)
