"""Progress and warnings. The library says them, and whoever called it decides where they go."""

from __future__ import annotations

import sys
from contextvars import ContextVar, Token

from gitteam.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Listener = Callable[[str], None]
    _Pair = tuple[Listener | None, Listener | None]

# One listener for progress and one for warnings. Each thread has its own pair, and starts with none.
_listeners: ContextVar[_Pair] = ContextVar("listeners", default=(None, None))


def say(message: str) -> None:
    if listener := _listeners.get()[0]:
        listener(printable(message))


def warn(message: str) -> None:
    if listener := _listeners.get()[1]:
        listener(printable(f"warning: {message}"))


def listen(listener: Listener | None) -> None:
    """Send this thread's progress and warnings to `listener`, in place of any earlier one."""
    _listeners.set((listener, listener))


def listen_for_now(listener: Listener | None) -> Token[_Pair]:
    """Like `listen`, until the result is passed to `restore`."""
    return _listeners.set((listener, listener))


def restore(earlier: Token[_Pair]) -> None:
    _listeners.reset(earlier)


def listen_to_warnings(listener: Listener) -> None:
    """Like `listen`, but progress is dropped."""
    _listeners.set((None, listener))


def to_stderr(message: str) -> None:
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()
