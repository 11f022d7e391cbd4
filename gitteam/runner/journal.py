"""Keep the log of each run while it goes on, and close it with the summary."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from gitteam.errors import describe
from gitteam.git.repo import Repo
from gitteam.ledger.queue import run_log
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Queue
from gitteam.runner.summary import NotRun, as_table, run_rows, run_spend
from gitteam.text import listed, printable

# Past this size a log takes no more of what agents print, which is in their own logs.
_MOST_BYTES = 8 << 20


class Journal:
    def __init__(self, repo: Repo) -> None:
        self._repo, self._key = repo, ""
        self.queue = Queue()

    @contextmanager
    def about(self, key: str) -> Iterator[None]:
        """Send what is said in the block only to the runs of this job."""
        self._key = key
        try:
            yield
        finally:
            self._key = ""

    def write(self, text: str) -> None:
        for run_id in self._runs_of(self._key):
            self._append(run_id, text)

    def relay(self, key: str, lines: list[str]) -> None:
        """Pass on a worker's progress. The lines that its agent printed are indented."""
        for run_id in self._runs_of(key) if lines else ():
            path = run_log(self._repo, run_id)
            is_full = os.path.exists(path) and os.path.getsize(path) > _MOST_BYTES
            if shown := [line for line in lines if not (is_full and line.startswith(" "))]:
                self._append(run_id, "\n".join(f"{self.queue.jobs[key].name}: {line}" for line in shown))

    def end_runs(self, snapshot: Snapshot, queue: Queue, busy: Collection[str]) -> list[str]:
        """End each run that has no busy job. One in the background gets its summary; returns what to notify of."""
        notices = []
        for run_id, run in queue.runs.items():
            run.has_started = True
            if run.has_ended or any(key in busy for key in run.jobs):
                continue
            run.has_ended = True
            if run.follower:
                continue
            rows = run_rows(snapshot, queue, run)
            findings = describe([finding for row in rows for finding in row.findings])
            self._append(run_id, f"{as_table(rows, run_spend(run))}\n{findings}".rstrip())
            # A task that waits for a person has sent its own notification.
            unstarted = [row.name for row in rows if row.state in (NotRun.QUEUED, NotRun.PARKED, NotRun.FAILED)]
            if unstarted and not all(queue.jobs[key].is_off for key in run.jobs):
                log = run_log(self._repo, run_id)
                notices.append(f"a detached run ended without starting {listed(unstarted)}; its log is {log}")
        return notices

    def _runs_of(self, key: str) -> list[str]:
        """Name the runs under way that have the job, or else its latest. With no job, name all that are under way."""
        runs = self.queue.runs.items()
        under_way = [run_id for run_id, run in runs if not run.has_ended and (not key or key in run.jobs)]
        return under_way or ([self.queue.jobs[key].run] if key in self.queue.jobs else list(self.queue.runs)[-1:])

    def _append(self, run_id: str, text: str) -> None:
        # A log that was deleted, or a full disk, must not end the night.
        with suppress(OSError), open(run_log(self._repo, run_id), "a", errors="backslashreplace") as log:
            log.write(f"{printable(text)}\n")
