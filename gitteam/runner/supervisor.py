"""The one process of a clone that keeps a worker on every queued task that can move.

All that it knows is in the queue, the ledger and the workers' locks, so the next one can go on wherever it is killed.
"""

import os
import time

from gitteam.agent_clis import cli_of
from gitteam.errors import Finding
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.queue import editing_queue, note_landings, queue_stamp, read_queue, supervisor_lock
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Job, Queue, Shift
from gitteam.model.rules import STUCK
from gitteam.model.state import Progress, TaskState
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.allowance import Spend, in_dollars
from gitteam.runner.journal import Journal
from gitteam.runner.launch import end_leftovers
from gitteam.runner.loop import Orders
from gitteam.runner.polling import Poller, needs_remote
from gitteam.runner.stopping import end_processes
from gitteam.runner.task_list import spawn_queued
from gitteam.runner.waking import Environments, remove_pipe
from gitteam.runner.worker import OUT_OF_SHARE, SETTLED, Worker
from gitteam.text import listed
from gitteam.work.people.attention import notify
from gitteam.work.progress import progress
from gitteam.work.standing import Next, Standing, job_standings, situation, under_way, watched_for

_PAUSE_SECONDS = 0.05
_LOOK_SECONDS = 0.25
# How long it watches for work that is done by hand, and for news from the remote, while nothing at all happens.
_IDLE_SECONDS, _IDLE_SECONDS_OF_REMOTE = 12 * 3600, 14 * 24 * 3600
# A stamp that no queue has, so that the wait for a change ends at once.
_OUTDATED = (0,)


class RepositoryGone(Exception):
    """The repository was deleted or moved, or gitteam's folder in it was."""


class Supervisor:
    def __init__(self, repo: Repo, lock: int, environments: Environments, journal: Journal) -> None:
        self._repo, self._lock, self._environments, self._journal = repo, lock, environments, journal
        self._workers: dict[str, Worker] = {}
        self._awaited_merges: list[str] = []
        self._poller = Poller(repo, environments.renew_sign_in)

    def run(self) -> None:
        """Work until only a person's command can move anything. That command starts the next supervisor."""
        # Whoever started this process has the lock until its run is in the queue.
        with editing_queue(self._repo):
            pass
        while True:
            stamp, queue = queue_stamp(self._repo), read_queue(self._repo)
            self._journal.queue = queue
            has_ended = self._collect(queue)
            snapshot = Snapshot.take(self._repo)
            self._poller.note(snapshot)
            standings = job_standings(snapshot, queue)
            if has_ended or self._move(snapshot, queue, standings):
                continue
            watched = watched_for(snapshot, list(standings.values()))
            if not (stamp := self._settle(snapshot, stamp, standings, watched)):
                return
            if not self._wait_for_change(snapshot, stamp, polls_remote=needs_remote(snapshot, watched)):
                with editing_queue(self._repo) as fresh:
                    if not self._has_changed(snapshot, stamp):
                        self._journal.end_runs(snapshot, fresh, set())
                        self._sign_off(fresh)
                        return

    def shut_down(self) -> None:
        """End the workers and record their spend. Their tasks stay in the queue, for the next supervisor."""
        queue = read_queue(self._repo)
        self._journal.queue = queue
        self._collect(queue)
        self.end_workers()
        for worker in self._workers.values():
            worker.was_seen_running = False
        self._collect(read_queue(self._repo))

    def end_workers(self) -> None:
        end_processes([worker.pid for worker in self._workers.values() if worker.is_running()])

    def _collect(self, queue: Queue) -> bool:
        """Take up the workers of an earlier supervisor, and close the shifts of those that have ended."""
        ended = []
        for key, job in queue.jobs.items():
            if shift := job.shift:
                if key not in self._workers:
                    self._workers[key] = Worker.take_up(self._repo, Orders(shift.task_id, shift.lands, shift.share))
                if not self._workers[key].is_running():
                    ended.append(key)
        self._relay()
        for key in ended:
            with self._journal.about(key):
                close_shift(self._repo, key, self._workers.pop(key))
        # With the queue gone, its workers finish by themselves.
        self._workers = {key: one for key, one in self._workers.items() if key in queue.jobs and queue.jobs[key].shift}
        return bool(ended)

    def _move(self, snapshot: Snapshot, queue: Queue, standings: dict[str, Standing]) -> bool:
        """Take one kind of step for the jobs that can move. Returns whether there was any."""
        due = [key for key, one in standings.items() if one.next is Next.SUPERVISOR]
        if self._announce_spent_budgets(snapshot, queue, standings):
            return True
        # All are spawned before any is started, so that they share the money evenly.
        if entries := [key for key in due if not queue.jobs[key].task_id]:
            for key in entries:
                self._require_repository()
                with self._journal.about(key):
                    spawn_queued(self._repo, key)
            return True
        if tasks := [key for key in due if not queue.jobs[key].shift]:
            most = snapshot.team.limits.teammates
            self._start(snapshot, tasks if most is None else tasks[: max(1, most - len(self._workers))])
        return bool(due)

    def _start(self, snapshot: Snapshot, keys: list[str]) -> None:
        """Start a worker for each job. Its share is stored first, so that the queue knows of all that is spent."""
        with editing_queue(self._repo) as queue:
            jobs = {key: job for key in keys if (job := queue.jobs.get(key)) and job.task_id in snapshot.state.tasks}
            money = {job.budget: queue.money_left(job.budget) for job in jobs.values()}
            for job in jobs.values():
                left, sharers = money[job.budget], sum(other.budget == job.budget for other in jobs.values())
                Worker.forget_last(TaskFiles(self._repo, job.task_id))
                launches = list(snapshot.task(job.task_id).spend)
                job.shift = Shift(job.task_id, job.budget, left and left / sharers, job.land, launches)
        # Under the lock, `stop` has either taken a job off, or will find its worker.
        with editing_queue(self._repo) as queue:
            for key in keys:
                job = queue.jobs.get(key)
                if job is None or job.shift is None:
                    continue
                shift = job.shift
                orders, env = Orders(shift.task_id, shift.lands, shift.share), self._environments.of(job.run, queue)
                worker = None if job.is_off else Worker.start(self._repo, orders, env)
                if worker:
                    self._workers[key] = worker
                    continue
                if not job.is_off:
                    hint = f"run gitteam wait {job.name}, or gitteam stop"
                    job.failure = [Finding("already-running", "another process already works on it", hint)]
                job.shift, job.is_off = None, True

    def _announce_spent_budgets(self, snapshot: Snapshot, queue: Queue, standings: dict[str, Standing]) -> bool:
        """Tell a person, once, of each budget that holds a job up. Under `notify` the job then goes on."""
        starved = {queue.jobs[key].budget: key for key, one in standings.items() if one.is_out_of_money}
        new = {name: key for name, key in starved.items() if not queue.budgets[name].announced}
        for name, key in new.items():
            budget = queue.budgets[name]
            spent = in_dollars(budget.spent) if not budget.written_off else f"at least {in_dollars(budget.spent)}"
            ending = "and goes on" if budget.action == "notify" else "and stops"
            with self._journal.about(key):
                say(line := f"the run has spent {spent} of {in_dollars(budget.limit)}, {ending}")
                notify(snapshot, line)
            with editing_queue(self._repo) as fresh:
                fresh.budgets.get(name, budget).announced = True
        return bool(new)

    def _settle(
        self, snapshot: Snapshot, stamp: tuple[int, ...], standings: dict[str, Standing], watched: list[str]
    ) -> tuple[int, ...]:
        """End the runs that can go no further, and sign off if nothing is left to watch.

        Returns the queue's stamp to wait on, which is empty once it has signed off.
        """
        jobs = self._journal.queue.jobs
        merges = sorted({job.name for job in jobs.values() if job.land and not job.is_off}.intersection(watched))
        if merges and merges != self._awaited_merges:
            say(f"waiting for the pull request of {listed(merges)} to be merged")
        self._awaited_merges = merges
        moving = under_way(list(standings.values()), [Next.WORKER])
        busy = {key for key, one in standings.items() if one.name in moving or set(merges) & set(one.waits_for)}
        with editing_queue(self._repo) as queue:
            if queue_stamp(self._repo) != stamp or (not self._workers and self._has_changed(snapshot, stamp)):
                return _OUTDATED
            notices = self._journal.end_runs(snapshot, queue, busy)
            signs_off = not (self._workers or watched or notices)
            if signs_off:
                self._sign_off(queue)
        for notice in notices:
            notify(snapshot, notice)
        if signs_off:
            return ()
        return _OUTDATED if notices else stamp

    def _sign_off(self, queue: Queue) -> None:
        """Stop being the supervisor. Under the queue's lock, so that no run is handed to a process that is ending."""
        queue.is_supervised = False
        remove_pipe(self._repo)
        os.close(self._lock)

    def _wait_for_change(self, seen: Snapshot, stamp: tuple[int, ...], *, polls_remote: bool) -> bool:
        """Pass the workers' progress on until one ends or something changes. False if it was idle for too long."""
        looked = since = time.monotonic()
        while self._workers or time.monotonic() - since < (_IDLE_SECONDS_OF_REMOTE if polls_remote else _IDLE_SECONDS):
            self._require_repository()
            all_running = all(worker.is_running() for worker in self._workers.values())
            self._relay()
            if not all_running or queue_stamp(self._repo) != stamp:
                return True
            if polls_remote and self._poller.poll(seen, time.monotonic() - since):
                return True
            if time.monotonic() - looked > _LOOK_SECONDS:
                if self._has_changed(seen, stamp):
                    return True
                looked = time.monotonic()
            time.sleep(_PAUSE_SECONDS if self._workers else _LOOK_SECONDS)
        return False

    def _has_changed(self, seen: Snapshot, stamp: tuple[int, ...]) -> bool:
        now = (queue_stamp(self._repo), store.tip(self._repo), self._repo.target_tip())
        return now != (stamp, seen.state.oid, seen.target)

    def _require_repository(self) -> None:
        if not self.has_repository():
            raise RepositoryGone

    def has_repository(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._lock), os.stat(supervisor_lock(self._repo)))
        except OSError:
            return False

    def _relay(self) -> None:
        for key, worker in self._workers.items():
            self._journal.relay(key, worker.new_progress())


def close_shift(repo: Repo, key: str, worker: Worker) -> None:
    """Charge the job's shift and end it in one write, so that nothing is charged twice or not at all."""
    end_leftovers(worker.files)
    snapshot = Snapshot.take(repo)
    task = snapshot.any_task(worker.orders.task_id)
    now = progress(snapshot, task) if task and not task.removed else None
    with editing_queue(repo) as queue:
        job = queue.jobs.get(key)
        if job is None or job.shift is None:
            return
        shift, job.shift = job.shift, None
        note_landings(queue, snapshot.state.tasks)
        if task:
            _charge(snapshot, queue, key, shift, task)
        if not (task and now and job.task_id == task.id):
            return
        say(f"{task.name}: {now.state}" + (f", {now.detail}" if now.detail else ""))
        _note_outcome(snapshot, job, task, now, worker)
    # A task that is blocked has sent its own notification.
    if job.failure and not (job.is_off or task.block):
        notify(snapshot, f"{task.name} needs a human: {job.failure[0].message}")


def _note_outcome(snapshot: Snapshot, job: Job, task: Task, now: Progress, worker: Worker) -> None:
    job.failure, job.rests_in = [] if job.is_off else worker.findings(), ""
    # One that ended unseen, as when the machine shut down, was not stopped on purpose.
    job.is_off |= worker.was_stopped and worker.was_seen_running
    if not (job.failure or worker.exit_code in (SETTLED, OUT_OF_SHARE)):
        return
    is_ready = now.is_complete and (now.state is TaskState.READY or now.is_in_review)
    job.ready_at = (snapshot.repo.branch_tip(task.branch) or "") if is_ready else ""
    ended_at, job.ended_at = job.ended_at, f"{snapshot.state.oid} {snapshot.target} {worker.orders.share}"
    was_delivered = now.is_complete and (worker.orders.land or now.is_in_review) and worker.exit_code == SETTLED
    if ended_at == job.ended_at and not (job.failure or was_delivered or now.state.is_parked):
        job.failure = [Finding(STUCK, "two workers in a row changed nothing", f"see gitteam show {task.name} --output")]
    if job.failure or was_delivered:
        job.rests_in = situation(snapshot, task, now)


def _charge(snapshot: Snapshot, queue: Queue, key: str, shift: Shift, task: Task) -> None:
    costs = [cost for launch, cost in task.spend.items() if launch not in shift.earlier]
    spend = Spend.of(costs or [0])
    for run in (run for run in queue.runs.values() if key in run.jobs and not run.has_ended):
        run.spent, run.spend_is_complete = round(run.spent + spend.known, 6), run.spend_is_complete and spend.complete
        run.tokens += sum(count for launch, count in task.tokens.items() if launch not in shift.earlier)
    if (budget := queue.budgets.get(shift.budget)) is None:
        return
    budget.spent = round(budget.spent + spend.known, 6)
    if shift.share is not None and not spend.complete and _should_have_reported(snapshot, task):
        budget.written_off += max(0, shift.share - spend.known)
        warn(f"the cost of {task.name} is unknown, so its {in_dollars(shift.share)} of the budget count as spent")


def _should_have_reported(snapshot: Snapshot, task: Task) -> bool:
    """False for a CLI that never reports a cost, of which the run warned at its start."""
    if not snapshot.has_rules:
        return True
    role = snapshot.team.role(task.role)
    judges = [snapshot.role(role.judge)] if role and role.judge else []
    return role is not None and all(cli_of(one).reports_cost for one in (role, *judges))
