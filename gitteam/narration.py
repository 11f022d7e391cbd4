"""Progress and notices. The library says them; an entry point decides where they go."""

from __future__ import annotations

import sys

from gitteam.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_listeners: list[Callable[[str], None]] = []


def say(message: str) -> None:
    for listener in _listeners:
        listener(printable(message))


def listen(listener: Callable[[str], None]) -> None:
    """Send narration to `listener` from now on, in place of any earlier one."""
    _listeners[:] = [listener]


def to_stderr(message: str) -> None:
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()
