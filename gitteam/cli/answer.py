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
    """Print the answer, and return the exit code."""
    error = GitteamError.of_parts(answer.errors, answer.data) if answer.errors else None
    if as_json:
        print(json.dumps(error.as_json() if error else {"ok": True, **answer.data}, indent=2))
    elif answer.draw:
        answer.draw()
    elif answer.text:
        print(printable(answer.text))
    sys.stdout.flush()
    if error and not as_json:
        print(error, file=sys.stderr)
    return error.exit_code if error else 0


def print_error(error: GitteamError, as_json: bool) -> None:
    if as_json:
        print(json.dumps(error.as_json(), indent=2))
    else:
        print(error, file=sys.stderr)
