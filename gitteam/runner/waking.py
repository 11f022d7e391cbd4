"""Start the supervisor: for a new run, and again when handed-over work can move."""

import os
import subprocess
import threading
from collections.abc import Mapping

from gitteam.git.lock import note_holder, take_for_process
from gitteam.git.repo import Repo
from gitteam.ledger.queue import editing_queue, live_supervisor, note_landings, supervisor_lock
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Queue
from gitteam.narration import say
from gitteam.runner.environments import callers_environment, lacks_variables, make_pipe, restored
from gitteam.runner.worker import python
from gitteam.text import listed
from gitteam.work.standing import Next, job_standings, watched_for


def wake(repo: Repo, *, by_teammate: bool) -> None:
    """Start the supervisor if it is not running and has something to do. Call it after a change, under no lock.

    A teammate starts it only for work that can move now, and only if nothing that the runs had is filtered out of its
    environment. Otherwise the inbox says that the supervisor is not running.
    """
    # Under the lock, a supervisor that is about to end has either ended, or will still see the change.
    with editing_queue(repo) as queue:
        snapshot = Snapshot.take(repo)
        note_landings(queue, snapshot.state.tasks)
        if live_supervisor(repo):
            return
    standings = list(job_standings(snapshot, queue).values())
    due = [one.name for one in standings if one.next is Next.SUPERVISOR]
    has_workers = any(one.next is Next.WORKER for one in standings)
    if not due and (by_teammate or not (has_workers or watched_for(snapshot, standings))):
        return
    with editing_queue(repo) as queue:
        env = callers_environment()
        if by_teammate:
            run_ids = {one.job.run for one in standings if one.job}
            runs = [run for run_id, run in queue.runs.items() if run_id in run_ids]
            if not runs or lacks_variables(runs, env):
                return
            env = restored(runs, env)
        is_new = start_supervisor(repo, queue, env)
    if is_new and due:
        say(f"going on with {listed(due)} in the background")


def start_supervisor(repo: Repo, queue: Queue, env: Mapping[str, str]) -> int | None:
    """Start the supervisor and return its id, or None if one is running. `queue` must be locked."""
    if (lock := take_for_process(supervisor_lock(repo))) is None:
        return None
    pipe = make_pipe(repo)
    descriptors = [lock] if pipe is None else [lock, pipe]
    try:
        with open(crash_log(repo), "wb") as log:
            process = subprocess.Popen(
                [*python("gitteam.runner.detached"), *map(str, descriptors)],
                cwd=repo.git.directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=descriptors,
                start_new_session=True,
            )
        note_holder(lock, process.pid)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    # The caller may be a program that runs for days.
    threading.Thread(target=process.wait, daemon=True).start()
    queue.is_supervised, queue.failure = True, []
    return process.pid


def crash_log(repo: Repo) -> str:
    return f"{repo.local_dir}/supervisor/log"
