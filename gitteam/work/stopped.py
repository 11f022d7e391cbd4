"""Describe the jobs that `stop` or Ctrl-C took off the queue, and the commands that bring them back or drop them."""

import time
from collections.abc import Iterable, Mapping, Sequence

from gitteam.model.queue import Job, Queue
from gitteam.model.rules import STALLED
from gitteam.model.state import Need
from gitteam.model.task import Task
from gitteam.rules.allowance import at_time
from gitteam.text import command, listed


def stopped_when(job: Job) -> str:
    return f"it was stopped at {at_time(job.stopped_at, time.time())}"


def run_again(jobs: Sequence[Job]) -> str:
    """Return the command that hands the jobs over again. It has `--land` only if each of them had it."""
    land = ["--land"] if all(job.land for job in jobs) else []
    return command("gitteam", "run", *(job.name for job in jobs), *land)


def drop_command(jobs: Sequence[Job]) -> str:
    return command("gitteam", "stop", *(job.name for job in jobs), "--drop")


def stopped_entry(tasks: Mapping[str, Task], queue: Queue, job: Job) -> Need:
    """Describe an entry that was stopped before it was spawned. The commands cover all that was stopped with it."""
    together = [one for one in _stopped(tasks, queue.jobs.values()) if one.stopped_at == job.stopped_at]
    drop = f"or drop what never started: {drop_command([one for one in together if not one.task_id])}"
    again = run_again([one for one in together if one.land == job.land])
    return Need(STALLED, f"{stopped_when(job)}, and never started", again, details=[drop])


def left_by_stop(tasks: Mapping[str, Task], queue: Queue, keys: Sequence[str]) -> list[str]:
    """Say, line by line, which of these jobs are left unfinished, and what a person can do about it."""
    jobs = _stopped(tasks, (job for key, job in queue.jobs.items() if key in keys))
    alike = ([job for job in jobs if job.land == lands] for lands in (True, False))
    lines = [f"to go on: {run_again(group)}" for group in alike if group]
    if entries := [job for job in jobs if not job.task_id]:
        names = listed([job.name for job in entries])
        lines = [f"never started, and now in the inbox: {names}", *lines, f"to drop them: {drop_command(entries)}"]
    return lines


def _stopped(tasks: Mapping[str, Task], jobs: Iterable[Job]) -> list[Job]:
    off = (job for job in jobs if job.is_off and not job.is_dropped)
    return [job for job in off if not job.task_id or (job.task_id in tasks and tasks[job.task_id].live)]
