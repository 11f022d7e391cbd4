"""Take tasks off the queue, and end their workers, their agents and whole runs."""

import os
import shutil
import signal
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gitteam import narration
from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.lock import holder_of
from gitteam.git.repo import Repo
from gitteam.ledger.local import RUN_PREFIX, STOP_ASKED, WORKER, TaskFiles, live_runs
from gitteam.ledger.queue import clear_queue_damage, editing_queue, live_supervisor, read_queue, supervisor_lock
from gitteam.model.task import Task
from gitteam.runner.launch import end_leftovers
from gitteam.workspace.ending import GRACE_SECONDS, end_tree, has_open, wait_for_end
from gitteam.workspace.processes import in_main_thread

# A worker first gives its agent time to end, and then records what that cost.
_WORKER_GRACE_SECONDS = 4 * GRACE_SECONDS


def register_run(repo: Repo) -> TaskFiles:
    """Note that this process follows a run, so that `stop --all` finds it.

    A run that SIGTERM would cleanly interrupt is named after its process alone, and is stopped with that signal.
    Any other lives inside a program that must survive it, and has to watch its folder for `STOP_ASKED`.
    """
    owns_process = in_main_thread() and signal.getsignal(signal.SIGTERM) is signal.default_int_handler
    suffix = "" if owns_process else f"-{os.urandom(4).hex()}"
    files = TaskFiles(repo, f"{RUN_PREFIX}{os.getpid()}{suffix}")
    files.note_process(os.getpid())
    return files


def stop(repo: Repo, tasks: Sequence[Task], *, runs_too: bool) -> list[Task]:
    """End the tasks' workers and agents, and wait for that. Returns the tasks that had something running."""
    were_running = [task for task in tasks if TaskFiles(repo, task.id).live_process()]
    supervisor = live_supervisor(repo)
    # The queue first, or the supervisor would start what is next.
    if runs_too:
        clear_queue_damage(repo)
        task_ids = _take_jobs_off(repo, None)
        _stop_runs(live_runs(repo))
        _end_workers(repo, task_ids)
    elif keys := list(filter(None, map(read_queue(repo).key_of, (task.id for task in tasks)))):
        _take_jobs_off(repo, keys)
    for task in tasks:
        _require_within_reach(TaskFiles(repo, task.id).path(WORKER))
    end_processes([TaskFiles(repo, task.id).live_process() for task in tasks])
    stopped = [task for task in tasks if end_leftovers(TaskFiles(repo, task.id)) or task in were_running]
    if runs_too and (supervisor := live_supervisor(repo) or supervisor):
        _let_supervisor_end(repo, supervisor)
    return stopped


def stop_jobs(repo: Repo, keys: Sequence[str]) -> None:
    """Take jobs off the queue, spawned or not, and end their workers."""
    _end_workers(repo, _take_jobs_off(repo, keys))


def drop_entries(repo: Repo, keys: Sequence[str]) -> list[str]:
    """Give up those of the jobs that are not spawned, and return their names."""
    with editing_queue(repo) as queue:
        jobs = [job for key, job in queue.unspawned().items() if key in keys]
        for job in jobs:
            job.is_off = job.is_dropped = True
    return [job.name for job in jobs]


def _end_workers(repo: Repo, task_ids: Sequence[str]) -> None:
    for task_id in task_ids:
        _require_within_reach(TaskFiles(repo, task_id).path(WORKER))
    running = {task_id: pid for task_id in task_ids if (pid := TaskFiles(repo, task_id).live_worker())}
    end_processes(list(running.values()))
    for task_id in running:
        end_leftovers(TaskFiles(repo, task_id))


def _require_within_reach(lock: str) -> None:
    """Raise if the id in a held lock is not its holder's here, as when a container shares the repository."""
    if (pid := holder_of(lock)) and not has_open(pid, lock) and holder_of(lock) == pid:
        message = f"its process, {pid}, runs in another container or as another user"
        raise CouldNotCheck("stop it", Finding("already-running", message, "run gitteam stop there", unchecked=True))


def _take_jobs_off(repo: Repo, keys: Sequence[str] | None) -> list[str]:
    """Take these jobs off, or all. Returns the ids of their tasks."""
    with editing_queue(repo) as queue:
        jobs = [job for key, job in queue.jobs.items() if keys is None or key in keys]
        now = time.time()
        for job in jobs:
            if not (job.is_off or job.has_landed):
                job.stopped_at = now
            job.is_off = True
    return [job.task_id for job in jobs if job.task_id]


def _let_supervisor_end(repo: Repo, pid: int) -> None:
    """Wait for the supervisor to record the spend and end. One that hangs is killed."""
    deadline = time.monotonic() + GRACE_SECONDS
    # Someone may hand it new work meanwhile.
    while all(job.is_off for job in read_queue(repo).jobs.values()):
        if live_supervisor(repo) != pid:
            wait_for_end(pid)
            return
        if time.monotonic() > deadline:
            _require_within_reach(supervisor_lock(repo))
            end_tree(pid, signal.SIGKILL)
        time.sleep(0.02)


def _stop_runs(runs: list[TaskFiles]) -> None:
    signalled = [run for run in runs if run.folder.endswith(f"/{RUN_PREFIX}{run.live_process()}")]
    asked = [run for run in runs if run not in signalled or run.live_process() == os.getpid()]
    for run in asked:
        run.write(STOP_ASKED, "")
    end_processes([run.live_process() for run in signalled])
    deadline = time.monotonic() + _WORKER_GRACE_SECONDS
    while any(run.live_process() for run in asked) and time.monotonic() < deadline:
        time.sleep(0.05)
    for run in asked:
        if pid := run.live_process():
            narration.warn(f"the run in process {pid} is busy; it will start nothing more, and end after this step")
        else:
            shutil.rmtree(run.folder, ignore_errors=True)


def end_processes(found: Sequence[int | None]) -> None:
    """End the processes side by side, but never this one."""
    pids = set(filter(None, found)) - {os.getpid()}
    with ThreadPoolExecutor(max(1, len(pids))) as pool:
        list(pool.map(lambda pid: end_tree(pid, signal.SIGTERM, _WORKER_GRACE_SECONDS), pids))
