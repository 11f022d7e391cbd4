"""Wait before another try, when an agent's API, a usage limit or a forge that is down has stopped the work."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from gitteam.agent_clis.base import AgentResult
from gitteam.errors import BadInput, Finding
from gitteam.forges.client import ForgeDown, NotSignedIn, RateLimited
from gitteam.git.remote import RemoteFailed
from gitteam.ledger.delays import delayed
from gitteam.ledger.local import CUT_OFF, TaskFiles
from gitteam.model.state import Delay, DelayKind
from gitteam.narration import say
from gitteam.rules.allowance import at_time, in_time
from gitteam.team import values

Result = TypeVar("Result")

_RETRY_VARIABLE, _RETRY_DELAYS = "GITTEAM_RETRY_DELAYS", "15s,1m,5m,15m"
# For the difference between this machine's clock and the API's. If it is too little, the usual retries follow.
_MARGIN_SECONDS = 2
# No limit lasts longer than a month, so a later time is a mistake.
_LONGEST_WAIT_SECONDS = 32 * 24 * 60 * 60


def retry_delays() -> list[float]:
    """Return the seconds to wait before each retry after an error that may pass by itself."""
    try:
        return [values.duration(part) for part in os.environ.get(_RETRY_VARIABLE, _RETRY_DELAYS).split(",") if part]
    except ValueError as error:
        raise BadInput(f"read {_RETRY_VARIABLE}", Finding("bad-usage", *error.args)) from None


def through_outages(files: TaskFiles, push: Callable[[], Result]) -> Result:
    """Repeat a push while the forge is down. A long outage or a refused token is left to the supervisor."""
    delays = retry_delays()
    files.delete(CUT_OFF)
    while True:
        try:
            return push()
        except (ForgeDown, NotSignedIn, RemoteFailed) as error:
            if isinstance(error, RemoteFailed) and not error.is_outage:
                raise
            if isinstance(error, NotSignedIn) or not delays:
                files.write(CUT_OFF, "yes")
                when = "you run gitteam sync with it" if isinstance(error, NotSignedIn) else "the forge answers"
                error.findings[0].hint += f"; the supervisor tries again once {when}"
                raise
            pause = max(delays.pop(0), error.wait_seconds if isinstance(error, RateLimited) else 0)
            say(f"{error.findings[0].message}; trying again in {in_time(pause)}")
            _wait(files, Delay(DelayKind.FORGE, time.time() + pause))


def _wait(files: TaskFiles, delay: Delay) -> None:
    end = delay.at + (_MARGIN_SECONDS if delay.kind is DelayKind.USAGE_LIMIT else 0)
    with delayed(files, delay):
        # In short steps by the clock, since a sleep does not count the time for which a laptop is shut.
        while (left := end - time.time()) > 0:
            time.sleep(min(left, 1))


class Retries:
    """Counts one agent's failures in a row. While it waits, `status` shows until when."""

    def __init__(self, files: TaskFiles) -> None:
        self._files, self._delays, self._failures = files, retry_delays(), 0

    def reset(self) -> None:
        self._failures = 0

    def wait_after(self, result: AgentResult) -> bool:
        """Wait until it is worth launching again. Returns False at once if it is not."""
        if (delay := self.delay_after(result, time.time())) is None:
            return False
        if delay.kind is DelayKind.USAGE_LIMIT:
            say(f"{result.error}; waiting until the usage limit resets at {at_time(delay.at, time.time())}")
        else:
            say(f"{result.error}; trying again in {in_time(self._delays[self._failures - 1])}")
        _wait(self._files, delay)
        return True

    def delay_after(self, result: AgentResult, now: float) -> Delay | None:
        """Count a failure, and say how long to wait. A usage limit uses up no retry."""
        if result.limit_resets_at and 0 < result.limit_resets_at - now < _LONGEST_WAIT_SECONDS:
            self._failures = 0
            return Delay(DelayKind.USAGE_LIMIT, result.limit_resets_at)
        if not result.may_be_retried:
            return None
        self._failures = 1 if result.made_progress else self._failures + 1
        if self._failures > len(self._delays):
            return None
        return Delay(DelayKind.API_ERROR, now + self._delays[self._failures - 1])
