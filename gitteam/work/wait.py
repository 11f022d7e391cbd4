"""Block until teammates are no longer at work."""

import time
from collections.abc import Sequence

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles, live_runs
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.state import Progress, TaskState
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.text import listed
from gitteam.work.progress import progress

_LONGEST_PAUSE_SECONDS = 2
# A teammate that was just spawned gets this long to show that an agent works on it.
_START_SECONDS = 30


def wait(repo: Repo, names: Sequence[str], timeout: float | None, *, for_any: bool) -> list[tuple[Task, Progress]]:
    """Wait for the named teammates, or for all of them, and return the progress of each."""
    state = Snapshot.take(repo).state
    awaited = [state.named(name).id for name in names] or [task.id for task in state.live()]
    started, pause = time.monotonic(), 0.1
    reported: dict[str, TaskState] = {}
    while True:
        snapshot, waited = Snapshot.take(repo), time.monotonic() - started
        everyone = [(task, progress(snapshot, task)) for task in snapshot.state.tasks.values()]
        at_work = {task.name for task, now in everyone if _is_at_work(repo, task, now, waited)}
        # With no names, include teammates spawned since the wait began, as a run of a task list adds them.
        rows = [(task, now) for task, now in everyone if task.id in awaited or not (names or task.id in state.tasks)]
        busy = [task.name for task, now in rows if task.name in at_work or at_work.intersection(now.waits_for)]
        if (for_any and len(busy) < len(rows)) or not (busy or (not names and live_runs(repo))):
            return rows
        if timeout is not None and waited >= timeout:
            finding = Finding("out-of-time", f"still at work: {listed(busy) or 'a run'}", "wait again", unchecked=True)
            raise CouldNotCheck("see the work finished", finding)
        for task, now in rows:
            if reported.get(task.id) != now.state:
                reported[task.id] = now.state
                say(f"{task.name}: {now.state}")
        time.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def _is_at_work(repo: Repo, task: Task, now: Progress, waited: float) -> bool:
    running = TaskFiles(repo, task.id).live_process() is not None
    if now.state is TaskState.ASSIGNED:
        return running or waited < _START_SECONDS
    # Under `run`, the judge and the landing come next. A session started by hand just stays open.
    if now.state in (TaskState.DONE, TaskState.READY):
        return running and bool(live_runs(repo))
    return now.state is TaskState.WORKING
