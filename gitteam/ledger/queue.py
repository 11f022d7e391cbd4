"""The supervisor's queue: one file on this machine, which is replaced whole under its lock."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gitteam.errors import Finding
from gitteam.git.layout import DAMAGED_SUFFIX, read_local, write_file
from gitteam.git.lock import holder_of, waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import QUEUE
from gitteam.model.queue import Budget, Job, ListedTask, Queue, Run, Shift
from gitteam.model.rules import LANDING_UNDONE
from gitteam.model.task import Task
from gitteam.team.model import Pattern

_KEPT_LOGS = 20
# The stored keys of each class, and their types. Lists of findings and the nested classes are converted below.
_TEXT, _FLAG, _LIST, _AMOUNT = (str,), (bool,), (list,), (int, float)
_KEYS: dict[type, dict[str, tuple[type, ...]]] = {
    Budget: {"limit": _AMOUNT, "action": _TEXT, "spent": _AMOUNT, "written_off": _AMOUNT, "announced": _FLAG},
    Shift: {"task_id": _TEXT, "budget": _TEXT, "share": (*_AMOUNT, type(None)), "lands": _FLAG, "earlier": _LIST},
    ListedTask: {"id": _TEXT, "role": _TEXT, "task": _TEXT, "line": (int,)},
    Job: {"name": _TEXT, "role": _TEXT, "run": _TEXT, "task_id": _TEXT, "land": _FLAG, "budget": _TEXT}
    | {"is_off": _FLAG, "has_landed": _FLAG, "rests_in": _TEXT, "ended_at": _TEXT, "ready_at": _TEXT}
    | {"after": _LIST, "wanted": _LIST, "stopped_at": _AMOUNT, "is_dropped": _FLAG},
    Run: {"jobs": _LIST, "follower": _TEXT, "has_started": _FLAG, "has_ended": _FLAG}
    | {"spent": _AMOUNT, "spend_is_complete": _FLAG, "variables": (dict,), "tokens": (int,)},
    Queue: {"is_supervised": _FLAG},
}


def read_queue(repo: Repo) -> Queue:
    """Read the queue. A damaged one is set aside and reads as empty, so that nothing starts or lands."""
    return read_local(_path(repo), _parse) or Queue()


@contextmanager
def editing_queue(repo: Repo) -> Iterator[Queue]:
    """Lock the queue, and store what the block changes in it. If the block raises, nothing is stored."""
    with waiting_lock(f"{repo.local_dir}/locks/queue", "another gitteam run"):
        queue = read_queue(repo)
        before = _as_text(queue)
        yield queue
        if (after := _as_text(queue)) != before:
            write_file(_path(repo), after.encode())


def queue_stamp(repo: Repo) -> tuple[int, ...]:
    """Return a value that changes whenever the queue does."""
    try:
        file = os.stat(_path(repo))
    except FileNotFoundError:
        return ()
    return (file.st_ino, file.st_mtime_ns, file.st_size)


def queue_was_damaged(repo: Repo) -> bool:
    """True if the queue has been set aside, and none has been written since."""
    return not queue_stamp(repo) and os.path.exists(_path(repo) + DAMAGED_SUFFIX)


def clear_queue_damage(repo: Repo) -> None:
    with editing_queue(repo) as queue:
        if queue_was_damaged(repo):
            write_file(_path(repo), _as_text(queue).encode())


def take_off(repo: Repo, task_ids: Iterable[str]) -> None:
    """Let the supervisor start nothing more for these tasks. A worker that is running goes on."""
    if queue_stamp(repo):
        with editing_queue(repo) as queue:
            for key in filter(None, map(queue.key_of, task_ids)):
                queue.jobs[key].is_off = True


def note_landings(queue: Queue, tasks: Mapping[str, Task]) -> None:
    """End the jobs whose tasks have landed, so that none is landed again after `undo`, a revert or a reset."""
    for job in queue.jobs.values():
        if task := tasks.get(job.task_id):
            is_undone = task.block is not None and task.block.rule == LANDING_UNDONE
            job.has_landed |= is_undone or not task.live


def pass_on(repo: Repo, earlier_id: str, task_id: str) -> None:
    """Queue a follow-up under the run, budget and `--land` of the earlier task. It is off if that one is."""
    if not queue_stamp(repo):
        return
    with editing_queue(repo) as queue:
        if job := queue.jobs.get(queue.key_of(earlier_id) or ""):
            queue.jobs[task_id] = Job(job.name, job.role, job.run, task_id, job.land, job.budget, job.is_off)
            queue.runs[job.run].jobs.append(task_id)


def supervisor_lock(repo: Repo) -> str:
    """Name the file that the supervisor keeps locked for as long as it runs."""
    return f"{repo.local_dir}/supervisor/running"


def live_supervisor(repo: Repo) -> int | None:
    return holder_of(supervisor_lock(repo))


def run_log(repo: Repo, run_id: str) -> str:
    return f"{repo.local_dir}/runs/{run_id}.log"


def delete_old_logs(repo: Repo, queue: Queue) -> None:
    """Keep the logs of the runs that are in the queue, and of the latest others. A run's id starts with its time."""
    names = sorted(name for name in os.listdir(f"{repo.local_dir}/runs") if name.endswith(".log"))
    for run_id in {name.removesuffix(".log") for name in names[:-_KEPT_LOGS]} - queue.runs.keys():
        os.remove(run_log(repo, run_id))


def _path(repo: Repo) -> str:
    return f"{repo.local_dir}/{QUEUE}"


def _as_text(queue: Queue) -> str:
    jobs = {key: _job_fields(job) for key, job in queue.jobs.items()}
    runs, budgets = ({key: _fields(one) for key, one in table.items()} for table in (queue.runs, queue.budgets))
    failure = [finding.as_json() for finding in queue.failure]
    return json.dumps(_fields(queue) | {"jobs": jobs, "runs": runs, "budgets": budgets, "failure": failure})


def _job_fields(job: Job) -> dict[str, Any]:
    entry = job.entry and _fields(job.entry) | {key: getattr(job.entry, key) for key in ("files", "after", "by_person")}
    failure = [finding.as_json() for finding in job.failure]
    return _fields(job) | {"entry": entry, "shift": job.shift and _fields(job.shift), "failure": failure}


def _fields(value: object) -> dict[str, Any]:
    return {key: getattr(value, key) for key in _KEYS[type(value)]}


def _parse(text: str) -> Queue:
    stored = json.loads(text)
    queue = Queue(**_checked(Queue, stored), failure=[Finding(**fields) for fields in stored["failure"]])
    queue.jobs = {key: _parse_job(fields) for key, fields in stored["jobs"].items()}
    queue.runs = {key: Run(**_checked(Run, {"tokens": 0} | fields)) for key, fields in stored["runs"].items()}
    queue.budgets = {key: Budget(**_checked(Budget, fields)) for key, fields in stored["budgets"].items()}
    for job in queue.jobs.values():
        is_whole = job.run in queue.runs and (job.task_id or job.entry) and set(job.after) <= queue.jobs.keys()
        if not is_whole or (job.budget and job.budget not in queue.budgets):
            raise ValueError("a job refers to something that is not there")
    return queue


def _parse_job(stored: dict[str, Any]) -> Job:
    job = Job(**_checked(Job, stored), failure=[Finding(**fields) for fields in stored["failure"]])
    if shift := stored["shift"]:
        job.shift = Shift(**_checked(Shift, shift))
    if entry := stored["entry"]:
        files = tuple(Pattern(*parts) for parts in entry["files"])
        after, by_person = tuple(entry["after"]), entry.get("by_person") is True
        job.entry = ListedTask(**_checked(ListedTask, entry), files=files, after=after, by_person=by_person)
    return job


def _checked(cls: type, stored: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(stored[key], types) for key, types in _KEYS[cls].items()):
        raise TypeError("a value has the wrong type")
    return {key: stored[key] for key in _KEYS[cls]}
