"""Put the tasks of a `run` into the supervisor's queue."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.errors import Finding, require_none
from gitteam.git.layout import write_file
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.queue import delete_old_logs, editing_queue, live_supervisor, run_log
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Budget, Job, ListedTask, Queue, Run
from gitteam.model.rules import RETRIED_BY_RUN
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.allowance import in_dollars
from gitteam.runner import launch
from gitteam.runner.launch_teammate import unenforceable_limits
from gitteam.runner.retries import retry_delays
from gitteam.runner.task_list import spawned_earlier
from gitteam.runner.waking import callers_environment, send, start_supervisor, to_store
from gitteam.team.model import Role
from gitteam.text import listed
from gitteam.work.people.attention import unblock
from gitteam.work.progress import progress
from gitteam.work.target import with_awaited_merges
from gitteam.workspace.confinement import require_sandbox


@dataclass(frozen=True)
class Plan:
    """What to hand over. `spent` counts against the budget from the start, as a planner's cost does."""

    task_ids: Sequence[str] = ()
    entries: Sequence[ListedTask] = ()
    land: bool = False
    budget: float | None = None
    budget_action: str = "pause"
    spent: float = 0
    # The keys of entries that are in the queue already, and not spawned yet.
    queued: Sequence[str] = ()
    # With no `budget`, one that is spent is granted once more.
    renews: bool = False


@dataclass(frozen=True)
class HandedOver:
    run_id: str
    supervisor: int
    log: str


def check_plan(snapshot: Snapshot, plan: Plan, *, interactive: bool = False) -> None:
    """Fail before anything starts if a program is missing, and warn of limits that cannot be enforced."""
    retry_delays()
    launched: list[Role] = []
    tasks = [snapshot.task(task_id) for task_id in plan.task_ids]
    for name in dict.fromkeys([*(task.role for task in tasks), *(entry.role for entry in plan.entries)]):
        role = snapshot.role(name)
        judges = [snapshot.role(role.judge).judging(role)] if role.judge else []
        own = [task for task in tasks if task.role == name]
        if not own or any(progress(snapshot, task).state.needs_agent for task in own):
            for needed in (role, *judges):
                require_sandbox(snapshot.repo, needed)
                launch.program(needed)
                launched.append(needed)
        warnings = unenforceable_limits(role, plan.budget, interactive=interactive)
        warnings += [line for one in judges for line in unenforceable_limits(one, plan.budget, interactive=False)]
        for warning in warnings:
            warn(warning)
    if unconfined := list(dict.fromkeys(role.name for role in launched if not role.sandbox)):
        names = listed(unconfined, 20)
        say(f"no sandbox for {names}; to confine a role, give it sandbox: true in {snapshot.team.file}")
    if not plan.land and any(entry.after for entry in plan.entries):
        warn("without --land, a task with `after` starts only once someone lands what it waits for")


def hand_over(repo: Repo, plan: Plan, follower: str = "") -> HandedOver:
    """Queue the plan's tasks as a new run, and see that a supervisor is running. `follower` is as in `Run`.

    A task keeps its `--land` unless it was taken off, and its budget, even a spent one, unless another is given.
    """
    snapshot, env = with_awaited_merges(Snapshot.take(repo)), callers_environment()
    spawned = spawned_earlier(snapshot, plan.entries)
    for task_id in dict.fromkeys([*plan.task_ids, *spawned.values()]):
        if (task := snapshot.state.tasks.get(task_id)) and task.block:
            unblock(repo, task_id, RETRIED_BY_RUN)
    run_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    write_file(run_log(repo, run_id), b"", durable=False)
    with editing_queue(repo) as queue:
        snapshot = Snapshot.take(repo)
        keys = [_key_of_task(snapshot, queue, task_id, run_id) for task_id in plan.task_ids]
        keys += _keys_of_entries(snapshot, queue, plan.entries, spawned, run_id)
        keys += [key for key in plan.queued if key in queue.jobs]
        run = queue.runs[run_id] = Run(list(dict.fromkeys(keys)), follower, spent=plan.spent, variables=to_store(env))
        _set_budgets(snapshot, queue, plan, run_id)
        for job in (queue.jobs[key] for key in run.jobs):
            task = snapshot.state.tasks.get(job.task_id)
            was_undone = job.has_landed and task is not None and task.live
            job.land = plan.land or (job.land and not (job.is_off or was_undone))
            job.run, job.failure, job.stopped_at = run_id, [], 0
            job.is_off = job.is_dropped = False
            job.has_landed &= not was_undone
            job.rests_in = job.ended_at = job.ready_at = ""
        _forget_what_is_over(snapshot, queue)
        delete_old_logs(repo, queue)
        while not (supervisor := start_supervisor(repo, queue, env) or _join(repo, run_id, env)):
            pass
    return HandedOver(run_id, supervisor, run_log(repo, run_id))


def require_unfollowed(repo: Repo, queue: Queue, tasks: Sequence[Task]) -> None:
    """Refuse a task whose agent is running for a `run` in another terminal, as Ctrl-C in either would stop it."""
    followed = {key for run in queue.runs.values() if not run.has_ended and _is_followed(repo, run) for key in run.jobs}
    findings = [
        Finding(
            "already-running", f"{task.name}: another run works on it", f"run gitteam wait {task.name}, or gitteam stop"
        )
        for task in tasks
        if queue.key_of(task.id) in followed and TaskFiles(repo, task.id).live_worker()
    ]
    require_none("run", findings)


def _is_followed(repo: Repo, run: Run) -> bool:
    return bool(run.follower and TaskFiles(repo, run.follower).live_process())


def _join(repo: Repo, run_id: str, env: dict[str, str]) -> int | None:
    """Give the running supervisor the run's environment, and return its id. None if it has just been killed."""
    was_sent = send(repo, run_id, env)
    if (supervisor := live_supervisor(repo)) and not was_sent:
        warn("the supervisor could not be given this environment, so the agents get the one that it was started with")
    return supervisor


def _key_of_task(snapshot: Snapshot, queue: Queue, task_id: str, run_id: str) -> str:
    if key := queue.key_of(task_id):
        return key
    task = snapshot.any_task(task_id) or snapshot.task(task_id)
    # The supervisor may be spawning it right now.
    if task.batch_key in queue.unspawned():
        return task.batch_key
    queue.jobs[task_id] = Job(task.name, task.role, run_id, task_id, is_off=True)
    return task_id


def _keys_of_entries(
    snapshot: Snapshot, queue: Queue, entries: Sequence[ListedTask], spawned: dict[str, str], run_id: str
) -> list[str]:
    keys: dict[str, str] = {}
    for entry in entries:
        job = queue.jobs.get(entry.key)
        if job and job.task_id in snapshot.state.tasks:
            keys[entry.id] = entry.key
        elif entry.id in spawned:
            keys[entry.id] = _key_of_task(snapshot, queue, spawned[entry.id], run_id)
        else:
            keys[entry.id] = entry.key
            if job is None or job.task_id:
                shift, budget = (job.shift, job.budget) if job else (None, "")
                queue.jobs[entry.key] = Job(entry.id, entry.role, run_id, budget=budget, is_off=True, shift=shift)
    # An entry whose text was edited takes the place of the stopped one.
    for key, old in queue.unspawned().items():
        if old.is_off and keys.get(old.name, key) != key:
            old.is_dropped, new = True, queue.jobs[keys[old.name]]
            new.budget = new.budget or old.budget
    for entry in entries:
        if not (job := queue.jobs[keys[entry.id]]).task_id:
            job.entry, job.after, job.wanted = entry, [keys[name] for name in entry.after], []
    return list(keys.values())


def _set_budgets(snapshot: Snapshot, queue: Queue, plan: Plan, run_id: str) -> None:
    """Put the run's jobs under the plan's budget. With none, each stays under the one that it has."""
    jobs = [queue.jobs[key] for key in queue.runs[run_id].jobs]
    unfinished = [job for job in jobs if _is_unfinished(snapshot, job)]
    # To join a run that is under way is no decision to spend more.
    in_force = {job.budget for job in jobs if not queue.runs[job.run].has_ended and job.run != run_id}
    spent = {name for name, budget in queue.budgets.items() if budget.has_stopped_work and name not in in_force}
    if plan.budget is not None:
        same = (job.budget for job in unfinished if job.budget and queue.budgets[job.budget].limit == plan.budget)
        name = next((name for name in same if name not in spent), run_id)
        budget = queue.budgets.setdefault(name, Budget(plan.budget))
        budget.spent, budget.action = budget.spent + plan.spent, plan.budget_action
        for job in jobs:
            job.budget = name
    elif plan.entries:
        # An entry that was added to the list comes under the list's budget.
        of_list = next((job.budget for job in [*unfinished, *jobs] if job.budget), "")
        for job in jobs:
            job.budget = job.budget or of_list
    for name in dict.fromkeys(job.budget for job in unfinished if job.budget not in ("", run_id)):
        budget, names = queue.budgets[name], listed([job.name for job in unfinished if job.budget == name])
        limit = in_dollars(budget.limit)
        if name in spent and plan.renews:
            warn(f"the budget of {limit} for {names} was spent; this run grants the same amount once more")
            queue.budgets[name] = Budget(budget.limit, budget.action)
        elif budget.has_stopped_work:
            warn(f"the budget of {limit} for {names} is spent, so no agent starts; to spend more, add --budget USD")
        else:
            say(f"going on under the earlier budget: {in_dollars(budget.spent)} of {limit} are spent ({names})")


def _is_unfinished(snapshot: Snapshot, job: Job) -> bool:
    task = snapshot.state.tasks.get(job.task_id)
    return not job.task_id or (task is not None and task.live)


def _forget_what_is_over(snapshot: Snapshot, queue: Queue) -> None:
    """Drop what nothing refers to any more. A landed task stays until it is removed, as it may get a follow-up."""
    is_open = {name: not run.has_ended or _is_followed(snapshot.repo, run) for name, run in queue.runs.items()}
    needed = {key for name, run in queue.runs.items() if is_open[name] for key in run.jobs}
    needed |= {key for key, job in queue.jobs.items() if job.shift or job.task_id in snapshot.state.tasks}
    needed |= set(queue.unspawned())
    while earlier := {other for key in needed for other in queue.jobs[key].after} - needed:
        needed |= earlier
    jobs = queue.jobs = {key: job for key, job in queue.jobs.items() if key in needed}
    in_use = {name for job in jobs.values() for name in (job.budget, job.shift and job.shift.budget)}
    queue.budgets = {name: budget for name, budget in queue.budgets.items() if name in in_use}
    latest = {job.run for job in jobs.values()}
    queue.runs = {name: run for name, run in queue.runs.items() if is_open[name] or name in latest}
    for run in queue.runs.values():
        run.jobs = [key for key in run.jobs if key in jobs]
