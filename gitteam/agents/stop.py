"""End agents on request. Their worktrees, branches and claims stay as they are."""

import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gitteam.agents.launch import end_leftovers
from gitteam.agents.processes import GRACE_SECONDS, end_tree
from gitteam.git.repo import Repo
from gitteam.ledger.local import STOP_ASKED, TaskFiles, live_runs
from gitteam.rules.task import Task

# A worker first gives its agent time to end, and then records what that cost.
_WORKER_GRACE_SECONDS = 4 * GRACE_SECONDS


def stop(repo: Repo, tasks: Sequence[Task], *, runs_too: bool) -> list[Task]:
    """Returns the tasks that had something running, once it has ended."""
    were_running = [task for task in tasks if TaskFiles(repo, task.id).live_process()]
    for task in tasks if live_runs(repo) else ():
        TaskFiles(repo, task.id).write(STOP_ASKED, "")
    # The runs first, or they would start what is queued.
    _end_all(live_runs(repo) if runs_too else [])
    _end_all([TaskFiles(repo, task.id) for task in tasks])
    return [task for task in tasks if end_leftovers(TaskFiles(repo, task.id)) or task in were_running]


def _end_all(noted: list[TaskFiles]) -> None:
    pids = {pid for files in noted if (pid := files.live_process())}
    with ThreadPoolExecutor(max(1, len(pids))) as pool:
        list(pool.map(lambda pid: end_tree(pid, signal.SIGTERM, _WORKER_GRACE_SECONDS), pids))
