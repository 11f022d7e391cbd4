"""When the supervisor asks the remote and its forge for news: often after a change, and ever more seldom without."""

import os
import time
from collections.abc import Callable, Sequence

from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.local import CUT_OFF, TaskFiles
from gitteam.ledger.pull_requests import known
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import COULD_NOT_CHECK
from gitteam.narration import warn
from gitteam.work.people.attention import notify, unblock
from gitteam.work.standing import is_cut_off, is_elsewhere
from gitteam.work.sync import sync

POLL_VARIABLE = "GITTEAM_POLL_SECONDS"
_LEAST_SECONDS, _MOST_SECONDS = 20, 300
# A look costs about seven requests for each pull request. This keeps them within half of GitHub's hourly limit.
_SECONDS_PER_REQUEST = 10


def pause_after(idle_seconds: float, open_requests: int) -> float:
    """Return how long to wait between two looks, when nothing has happened for so long."""
    return max(_LEAST_SECONDS, min(idle_seconds / 5, _MOST_SECONDS), _SECONDS_PER_REQUEST * open_requests)


def needs_remote(snapshot: Snapshot, watched: Sequence[str]) -> bool:
    """True if news of a watched task can only come from the remote."""
    if not (watched and snapshot.has_rules):
        return False
    tasks = filter(None, map(snapshot.state.find, watched))
    return snapshot.team.landing == "pr" or any(one.pull_request or is_elsewhere(snapshot, one) for one in tasks)


class Poller:
    def __init__(self, repo: Repo, renew_sign_in: Callable[[], bool]) -> None:
        self._renew_sign_in, self._has_failed = renew_sign_in, False
        self._repo, self._polled = repo, time.monotonic()
        self._obstacles: list[str] = []
        self._seen: list[tuple[object, ...]] = []
        self._open = 0
        self._fixed_pause = _fixed_pause()

    def note(self, snapshot: Snapshot) -> bool:
        """Remember what is known of the pull requests. Returns whether that has changed, which no event would show."""
        requests = [facts for task in snapshot.state.live() if (facts := known(self._repo, task))]
        before, self._seen = self._seen, [(one.number, one.state, one.approvals, one.reply) for one in requests]
        self._open = sum(one.is_open for one in requests)
        return before != self._seen

    def poll(self, seen: Snapshot, idle_seconds: float) -> bool:
        """Run `sync` if it is time, and return whether a pull request has changed. An obstacle is told once."""
        is_due = time.monotonic() - self._polled >= (self._fixed_pause or pause_after(idle_seconds, self._open))
        if not ((self._has_failed and self._renew_sign_in()) or is_due):
            return False
        try:
            obstacles = sync(self._repo).notes
            self._resume_after_outage()
        except GitteamError as error:
            obstacles = [f"merges could not be checked: {error.findings[0].message}"]
        for obstacle in (one for one in obstacles if one not in self._obstacles):
            warn(obstacle)
            notify(seen, obstacle)
        self._obstacles, self._polled = obstacles, time.monotonic()
        # Only its own look counts: a person's `sync` may succeed with another token. Git may use the token too.
        requests = filter(None, (known(self._repo, task) for task in seen.state.live()))
        self._has_failed = any(one.problem for one in requests)
        return self.note(seen)

    def _resume_after_outage(self) -> None:
        for task in Snapshot.take(self._repo).state.live():
            if not is_cut_off(self._repo, task):
                continue
            facts = known(self._repo, task)
            if facts is None or not facts.problem:
                TaskFiles(self._repo, task.id).delete(CUT_OFF)
                unblock(self._repo, task.id, [COULD_NOT_CHECK])


def _fixed_pause() -> float | None:
    if not (given := os.environ.get(POLL_VARIABLE)):
        return None
    try:
        return float(given)
    except ValueError:
        warn(f"{POLL_VARIABLE} is ignored, as it is not a number")
        return None
