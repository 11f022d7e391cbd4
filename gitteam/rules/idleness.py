"""Decide when an agent that still runs has lingered long enough after its result, or has gone silent."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

# A program that ends by itself needs far less.
_AFTER_A_RESULT_SECONDS = 10
# Nothing marks the result of a plain command, which may still be composing its last words.
_QUIET_WHEN_FINISHED_SECONDS = 30


class Activity(Enum):
    """What an agent's output shows it to be doing."""

    WORKING = auto()
    # It has given its result, and nothing will wake it.
    ANSWERED = auto()
    # It has given a result, but a command that it left running may wake it.
    AWAITS_BACKGROUND = auto()
    UNKNOWN = auto()


@dataclass
class Idleness:
    """Follows one launch. All times are seconds since its start. `is_finished` is costly, and is seldom asked."""

    silence: float
    is_finished: Callable[[], bool]
    _activity: Activity = Activity.WORKING
    _changed: float = 0
    _alive: float = 0
    _first_result: float | None = None
    _asked: float = 0

    def note(self, now: float, activity: Activity, *, shows_life: bool) -> None:
        if activity is not self._activity:
            self._activity, self._changed = activity, now
        if shows_life:
            self._alive = now
        if self._first_result is None and activity is Activity.AWAITS_BACKGROUND:
            self._first_result = now

    def is_silent(self, now: float) -> bool:
        return self._activity in (Activity.WORKING, Activity.UNKNOWN) and now - self._alive >= self.silence

    def lingers(self, now: float) -> bool:
        """True if the agent should be ended. One that is unfinished may wait for its background work much longer."""
        patience = min(_AFTER_A_RESULT_SECONDS, self.silence)
        if self._activity is Activity.ANSWERED:
            return now - self._changed >= patience
        if self._activity is Activity.AWAITS_BACKGROUND:
            if now - max(self._changed, self._alive) >= self.silence:
                return True
            # From the first result, as a server's log could wake it again and again.
            return self._has_finished(now, self._first_result or 0, patience)
        if self._activity is Activity.UNKNOWN:
            return self._has_finished(now, self._alive, min(_QUIET_WHEN_FINISHED_SECONDS, self.silence))
        return False

    def _has_finished(self, now: float, since: float, patience: float) -> bool:
        if now - max(since, self._asked) < patience:
            return False
        self._asked = now
        return self.is_finished()
