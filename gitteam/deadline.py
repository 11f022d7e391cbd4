"""The time by which this process must answer. Git calls and waits for a lock fail once it has passed.

Claude Code runs the tool anyway when a hook is late, so a guard has to give up first.
"""

from __future__ import annotations

import time

from gitteam.errors import CouldNotCheck, Finding

_limit: list[tuple[float, float]] = []


def answer_within(seconds: float | None) -> None:
    """Set the deadline, or clear it with None."""
    _limit[:] = [] if seconds is None else [(seconds, time.monotonic() + seconds)]


def seconds_left() -> float | None:
    """Return the time left, or None without a deadline. Raises `CouldNotCheck` once it has passed."""
    if not _limit:
        return None
    seconds, end = _limit[0]
    if (left := end - time.monotonic()) > 0:
        return left
    hint = "try again; if it keeps happening, a person should run gitteam doctor"
    finding = Finding("out-of-time", f"the guard got no answer within {seconds:g} seconds", hint, unchecked=True)
    raise CouldNotCheck("go on", finding)
