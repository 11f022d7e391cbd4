"""Progress and warnings. The library says them, and whoever called it decides where they go."""

from __future__ import annotations

import sys
import time
from _contextvars import ContextVar, Token

from gitteam.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    Listener = Callable[[str], None]
    _Pair = tuple[Listener | None, Listener | None]

_QUIET_SECONDS = 3
# One listener for progress and one for warnings. Each thread has its own pair, and starts with none.
_listeners: ContextVar[_Pair] = ContextVar("listeners", default=(None, None))


def say(message: str) -> None:
    if listener := _listeners.get()[0]:
        listener(printable(message))


def warn(message: str) -> None:
    if listener := _listeners.get()[1]:
        listener(printable(f"warning: {message}"))


def counting(items: Sequence[str], noun: str) -> Iterator[str]:
    """Yield the items, and say every few seconds how far the work on them has come."""
    said_at = time.monotonic()
    for number, item in enumerate(items):
        if time.monotonic() - said_at >= _QUIET_SECONDS:
            say(f"been through {number} of {len(items)} {noun}")
            said_at = time.monotonic()
        yield item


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
