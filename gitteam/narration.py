"""Progress and notices. The library says them; an entry point decides where they go."""

import sys
from collections.abc import Callable

from gitteam.text import printable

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
