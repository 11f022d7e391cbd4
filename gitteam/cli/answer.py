"""What a command hands back, and the one place that prints it."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from gitteam.errors import GitteamError
from gitteam.text import printable


@dataclass(frozen=True)
class Answer:
    """`data` is printed under --json. Otherwise `text` is, or `draw` prints for itself."""

    data: dict[str, object] = field(default_factory=dict)
    text: str = ""
    draw: Callable[[], None] | None = None


def print_answer(answer: Answer, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"ok": True, **answer.data}, indent=2))
    elif answer.draw:
        answer.draw()
    elif answer.text:
        print(printable(answer.text))


def print_error(error: GitteamError, as_json: bool) -> None:
    if as_json:
        findings = [finding.as_json() for finding in error.findings]
        print(json.dumps({"ok": False, "outcome": error.outcome, "findings": findings, **error.data}, indent=2))
    else:
        print(error, file=sys.stderr)
