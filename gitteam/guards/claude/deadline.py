"""Answer before Claude Code gives up on the hook, since it then lets the tool run."""

import os
import signal

from gitteam.errors import CouldNotCheck, Finding

# hooks/hooks.json allows 60 seconds, and 7,200 where gates or a worktree's setup may run.
QUICK_SECONDS = 45
SLOW_SECONDS = 7100
OPTIONAL_SECONDS = 5


class OutOfTime(BaseException):
    """Not an `Exception`, so that no handler on the way up takes it for a failure to retry."""

    def __init__(self, seconds: float) -> None:
        hint = "try again; if it keeps happening, a person should run gitteam doctor"
        finding = Finding("out-of-time", f"the guard got no answer within {seconds:g} seconds", hint, unchecked=True)
        self.error = CouldNotCheck("go on", finding)


def set_deadline(seconds: float) -> None:
    """Zero clears it. GITTEAM_HOOK_DEADLINE can only shorten it."""
    seconds = min(seconds, float(os.environ.get("GITTEAM_HOOK_DEADLINE", seconds)))

    def expire(*_: object) -> None:
        raise OutOfTime(seconds)

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
