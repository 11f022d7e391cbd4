"""Keep a worker on every task of a run that can move, and share the run's budget among them."""

import os
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gitteam.agent_clis import cli_of
from gitteam.errors import Finding, GitteamError, Refusal
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.local import STARTING, STOP_ASKED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import RETRIED_BY_RUN
from gitteam.model.state import TaskState
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.allowance import Spend, in_dollars
from gitteam.runner import launch
from gitteam.runner.launch_teammate import unenforceable_limits
from gitteam.runner.loop import Loop, Orders
from gitteam.runner.summary import RunRow, task_row
from gitteam.runner.task_list import ListedTask, TaskQueue
from gitteam.runner.worker import OUT_OF_SHARE, Worker, register_run
from gitteam.text import listed, quoted
from gitteam.work.people.blocks import unblock
from gitteam.work.people.notify import notify
from gitteam.work.progress import progress
from gitteam.work.sync import sync
from gitteam.workspace.processes import in_main_thread, undisturbed

_LOOK_SECONDS = 2
_SYNC_SECONDS = 60


@dataclass(frozen=True)
class Plan:
    task_ids: Sequence[str] = ()
    entries: Sequence[ListedTask] = ()
    land: bool = False
    budget: float | None = None
    budget_action: str = "pause"


def check_plan(snapshot: Snapshot, plan: Plan, *, interactive: bool = False) -> None:
    """Fail before anything starts if a program is missing, and warn of limits that cannot be enforced."""
    launch.retry_delays()
    tasks = [snapshot.task(task_id) for task_id in plan.task_ids]
    for name in dict.fromkeys([*(task.role for task in tasks), *(entry.role for entry in plan.entries)]):
        role = snapshot.role(name)
        judges = [snapshot.role(role.judge)] if role.judge else []
        own = [task for task in tasks if task.role == name]
        if not own or any(progress(snapshot, task).state.needs_agent for task in own):
            for needed in (role, *judges):
                launch.program(needed)
        warnings = unenforceable_limits(role, plan.budget, interactive=interactive)
        warnings += [line for one in judges for line in unenforceable_limits(one, plan.budget, interactive=False)]
        for warning in warnings:
            warn(warning)
    if not plan.land and any(entry.after for entry in plan.entries):
        warn("without --land, a task with `after` starts only once someone lands what it waits for")


def run_interactively(snapshot: Snapshot, plan: Plan) -> list[RunRow]:
    """Run the plan's one task in this process, and give its agent the terminal."""
    repo, task = snapshot.repo, snapshot.task(plan.task_ids[0])
    files = TaskFiles(repo, task.id)
    with waiting_lock(files.path(STARTING), "another gitteam run"):
        if files.live_process():
            message = f"another process already works on {quoted(task.name)}"
            raise Refusal("run", Finding("already-running", message, f"run gitteam stop {task.name} first"))
        files.note_process(os.getpid())
    try:
        unblock(repo, task.id, RETRIED_BY_RUN)
        Loop(repo, Orders(task.id, plan.land, interactive=True)).run()
    finally:
        files.note_process_ended()
    row = task_row(Snapshot.take(repo), task.id, [])
    return [row] if row else []


class Supervisor:
    def __init__(self, repo: Repo, plan: Plan) -> None:
        snapshot = Snapshot.take(repo)
        self.repo, self.plan, self.queue = repo, plan, TaskQueue(snapshot, plan.entries)
        self.failures: dict[str, list[Finding]] = {}
        self.out_of_money = False
        # Whether `stop --all` asked it to end. A run that has its process to itself is interrupted instead.
        self.was_stopped = False
        self._own_files: TaskFiles | None = None
        self._workers: dict[str, Worker] = {}
        self._names: dict[str, str] = {}
        # Tasks that this run does not start again: stopped on request, failed, delivered, or another run's.
        self._finished: set[str] = set()
        self._earlier_launches = {key for task in snapshot.state.tasks.values() for key in task.spend}
        self._spend: dict[str, dict[str, float | None]] = {}
        self._last_ended_at: dict[str, tuple[str | None, str]] = {}
        self._budget = plan.budget
        self._written_off = 0.0
        self._sync_obstacles: list[str] = []

    @property
    def task_ids(self) -> list[str]:
        return list(dict.fromkeys([*self.plan.task_ids, *self.queue.task_ids.values()]))

    @property
    def spend(self) -> Spend:
        """The cost of this run's launches that have ended."""
        costs = [cost for launches in self._spend.values() for cost in launches.values()]
        return Spend.of(costs or [0])

    def run(self, on_started: Callable[[], None] = lambda: None) -> None:
        """Work until no task can move. It may be called from any thread."""
        own = self._own_files = register_run(self.repo)
        # Closing the terminal must end the workers too, unless SIGHUP is ignored, as under nohup.
        catches_hang_up = in_main_thread() and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
        if catches_hang_up:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        try:
            for task_id in self.task_ids:
                TaskFiles(self.repo, task_id).delete(STOP_ASKED)
                unblock(self.repo, task_id, RETRIED_BY_RUN)
            snapshot = self._schedule()
            on_started()
            while not self._must_stop() and (self._workers or self._awaits_merge(snapshot)):
                self._wait_for_change(snapshot)
                snapshot = self._schedule()
        finally:
            with undisturbed():
                self._stop_workers()
                shutil.rmtree(own.folder, ignore_errors=True)
            if catches_hang_up:
                signal.signal(signal.SIGHUP, signal.SIG_DFL)
        if self._workers:
            self._collect(Snapshot.take(self.repo))

    def _must_stop(self) -> bool:
        self.was_stopped |= self._own_files is not None and self._own_files.read(STOP_ASKED) is not None
        return self.was_stopped

    def _schedule(self) -> Snapshot:
        """Spawn what can be spawned, and start a worker for each task that can move."""
        snapshot = Snapshot.take(self.repo)
        self._collect(snapshot)
        while self._money_left() != 0 and not self._must_stop() and self.queue.spawn_next(snapshot):
            snapshot = Snapshot.take(self.repo)
        snapshot = Snapshot.take(self.repo)
        if self._must_stop():
            return snapshot
        self._finished |= {one for one in self.task_ids if TaskFiles(self.repo, one).read(STOP_ASKED) is not None}
        idle = (snapshot.state.tasks.get(one) for one in self.task_ids if one not in {*self._workers, *self._finished})
        movable = [task for task in idle if task and self._can_move(snapshot, task)]
        if (most := snapshot.team.limits.teammates) is not None:
            movable = movable[: max(0, most - len(self._workers))]
        is_starved = self._money_left() == 0 and not self._workers and (movable or self.queue.pending())
        if is_starved and self._announce_budget_spent(snapshot):
            return self._schedule()
        money = self._money_left()
        for task in movable:
            # Landing costs nothing, so what is ready still lands when the money is gone.
            if money != 0 or (self.plan.land and progress(snapshot, task).state == TaskState.READY):
                self._start(task, None if money is None else money / len(movable))
        return snapshot

    def _can_move(self, snapshot: Snapshot, task: Task) -> bool:
        now = progress(snapshot, task)
        if now.state == TaskState.READY:
            return self.plan.land or now.must_read_first
        return now.state != TaskState.LANDED and not now.state.is_parked

    def _start(self, task: Task, share: float | None) -> None:
        self._names[task.id] = task.name
        if worker := Worker.start(self.repo, Orders(task.id, self.plan.land, share)):
            self._workers[task.id] = worker
        else:
            self._finished.add(task.id)
            message, hint = "another process already works on it", f"run gitteam wait {task.name}, or gitteam stop"
            self.failures[task.id] = [Finding("already-running", message, hint)]

    def _collect(self, snapshot: Snapshot) -> None:
        """Record the spend and outcome of the workers that were seen to end before the snapshot was taken."""
        for task_id, worker in list(self._workers.items()):
            if worker.process.returncode is None:
                continue
            del self._workers[task_id]
            launch.end_leftovers(TaskFiles(self.repo, task_id))
            task = snapshot.any_task(task_id)
            costs = task.spend.items() if task else ()
            before = self._spend.get(task_id, {})
            self._spend[task_id] = {key: cost for key, cost in costs if key not in self._earlier_launches}
            if task and (new := [cost for key, cost in self._spend[task_id].items() if key not in before]):
                self._write_off_unknown(snapshot, task, Spend.of(new), worker.orders.share)
            if findings := worker.findings():
                self.failures[task_id] = findings
            if task is None or task.removed:
                continue
            now = progress(snapshot, task)
            say(f"{task.name}: {now.state}" + (f", {now.detail}" if now.detail else ""))
            delivered = (
                now.state == TaskState.READY and worker.orders.land and worker.process.returncode != OUT_OF_SHARE
            )
            changed_nothing = self._last_ended_at.get(task_id) == (snapshot.state.oid, snapshot.target)
            self._last_ended_at[task_id] = (snapshot.state.oid, snapshot.target)
            if findings or worker.was_stopped or delivered or changed_nothing:
                self._finished.add(task_id)

    def _write_off_unknown(self, snapshot: Snapshot, task: Task, spent: Spend, share: float | None) -> None:
        """Count the whole share as spent if an agent died without reporting its cost."""
        if spent.complete or share is None or (role := snapshot.team.role(task.role)) is None:
            return
        # The run warned at its start of the CLIs that never report one.
        if cli_of(role).reports_cost and (not role.judge or cli_of(snapshot.role(role.judge)).reports_cost):
            self._written_off += max(0, share - spent.known)
            warn(f"the cost of {task.name} is unknown, so its {in_dollars(share)} of the budget count as spent")

    def _money_left(self) -> float | None:
        """Return what is neither spent nor promised to a worker."""
        if self._budget is None:
            return None
        promised = sum(worker.orders.share or 0 for worker in self._workers.values())
        left = self._budget - self.spend.known - self._written_off - promised
        return left if left > 1e-4 else 0

    def _announce_budget_spent(self, snapshot: Snapshot) -> bool:
        """Say that the run's budget is spent. Returns whether the run goes on without one."""
        goes_on = self.plan.budget_action == "notify"
        if not self.out_of_money:
            ending = "and goes on" if goes_on else "and stops"
            say(line := f"the run has spent {self.spend} of {in_dollars(self.plan.budget or 0)}, {ending}")
            notify(snapshot, line)
        self.out_of_money, self._budget = not goes_on, None if goes_on else self._budget
        return goes_on

    def _awaits_merge(self, snapshot: Snapshot) -> bool:
        """Whether some task of the run waits for a pull request that this run delivered."""
        if not self.plan.land or snapshot.team.landing != "pr" or self.out_of_money:
            return False
        tasks = [task for task in snapshot.state.live() if task.id in self.task_ids]
        states = {task.id: progress(snapshot, task) for task in tasks}
        in_review = [
            one.name for one in tasks if states[one.id].state == TaskState.READY and one.id not in self.failures
        ]
        # The ledger may record a merge before the target here has it.
        landed = (task for task in snapshot.state.tasks.values() if task.id in self.task_ids and task.has_landed)
        proposed = {*in_review, *(task.name for task in landed if progress(snapshot, task).state == TaskState.LANDED)}
        queued = [self.queue.waits_for.get(entry.id) or in_review for entry in self.queue.pending()]
        awaited = proposed & {
            name for names in [*queued, *(now.waits_for for now in states.values())] for name in names
        }
        if awaited:
            say(f"waiting for the pull request of {listed(sorted(awaited))} to be merged")
        return bool(awaited)

    def _wait_for_change(self, seen: Snapshot) -> None:
        """Pass the workers' progress on until one ends, or until the ledger or target moves for a parked task."""
        looked = synced = time.monotonic()
        parked = self.queue.pending() or set(self.task_ids) - {*self._workers, *self._finished}
        while True:
            ended = [worker.process.poll() is not None for worker in self._workers.values()]
            self._relay()
            if any(ended) or self._must_stop():
                return
            if parked and seen.team.landing == "pr" and time.monotonic() - synced > _SYNC_SECONDS:
                self._sync(seen)
                synced = time.monotonic()
            if parked and time.monotonic() - looked > _LOOK_SECONDS:
                if (store.tip(self.repo), self.repo.target_tip()) != (seen.state.oid, seen.target):
                    return
                looked = time.monotonic()
            time.sleep(0.05)

    def _sync(self, seen: Snapshot) -> None:
        try:
            obstacles = sync(self.repo).notes
        except GitteamError as error:
            obstacles = [f"merges could not be checked: {error.findings[0].message}"]
        for obstacle in (one for one in obstacles if one not in self._sync_obstacles):
            warn(obstacle)
            notify(seen, obstacle)
        self._sync_obstacles = obstacles

    def _relay(self) -> None:
        for task_id, worker in self._workers.items():
            for line in worker.new_progress():
                say(f"{self._names[task_id]}: {line}")

    def _stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.process.terminate()
        for task_id, worker in self._workers.items():
            worker.process.wait()
            launch.end_leftovers(TaskFiles(self.repo, task_id))
        self._relay()
