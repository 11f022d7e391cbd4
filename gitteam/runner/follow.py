"""A run in the foreground: hand the tasks over, and show what happens until none of them can move."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Callable

from gitteam.errors import CouldNotCheck, Finding, Refusal, failure
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import STARTING, STOP_ASKED, TaskFiles
from gitteam.ledger.queue import editing_queue, live_supervisor, queue_stamp, read_queue, take_off
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Queue, Run
from gitteam.model.rules import RETRIED_BY_RUN, RUN_BUDGET
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.runner.handover import HandedOver, Plan, hand_over
from gitteam.runner.loop import Loop, Orders
from gitteam.runner.stopping import register_run, stop_jobs
from gitteam.runner.summary import RunRow, task_row
from gitteam.runner.waking import callers_environment, crash_log, start_supervisor
from gitteam.text import quoted
from gitteam.work.people.attention import unblock
from gitteam.work.standing import BUDGET_SPENT
from gitteam.work.stopped import left_by_stop
from gitteam.workspace.processes import Tail, in_main_thread, undisturbed

_PAUSE_SECONDS = 0.03
# With no change to the queue between them.
_MOST_RESTARTS = 3


def run_in_foreground(repo: Repo, plan: Plan, on_started: Callable[[], None] = lambda: None) -> tuple[Queue, Run]:
    """Return the queue and the run as they were when it ended. It may be called from any thread.

    Ctrl-C takes the run's tasks off the queue, and ends their agents.
    """
    own = register_run(repo)
    # Closing the terminal must end the agents too, unless SIGHUP is ignored, as under nohup.
    catches_hang_up = in_main_thread() and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
    if catches_hang_up:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    name = os.path.basename(own.folder)
    try:
        follower = _Follower(repo, hand_over(repo, plan, name))
        follower.until(lambda run: run.has_started)
        on_started()
        ended = follower.until(lambda run: run.has_ended, lambda: own.read(STOP_ASKED) is not None)
        if not ended[1].has_ended:
            _stop_run(repo, name)
            ended = follower.until(lambda run: run.has_ended)
        return ended
    except (KeyboardInterrupt, BrokenPipeError):
        with undisturbed():
            keys = _stop_run(repo, name)
            # The terminal may be gone.
            with contextlib.suppress(OSError):
                for line in left_by_stop(Snapshot.take(repo).state.tasks, read_queue(repo), keys):
                    say(line)
        raise
    finally:
        shutil.rmtree(own.folder, ignore_errors=True)
        if catches_hang_up:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)


def run_in_background(repo: Repo, plan: Plan) -> HandedOver:
    """Return once the first workers run, so that a `wait` or `stop` right after it finds them."""
    handed = hand_over(repo, plan)
    _Follower(repo, handed, shows_log=False).until(lambda run: run.has_started)
    return handed


def run_interactively(snapshot: Snapshot, plan: Plan) -> list[RunRow]:
    """Run the plan's one task in this process, and give its agent the terminal. The supervisor lets go of it."""
    repo, task = snapshot.repo, snapshot.task(plan.task_ids[0])
    if plan.budget is None:
        _require_money(read_queue(repo), task)
    files = TaskFiles(repo, task.id)
    with waiting_lock(files.path(STARTING), "another gitteam run"):
        if files.live_process():
            message = f"another process already works on {quoted(task.name)}"
            raise Refusal("run", Finding("already-running", message, f"run gitteam stop {task.name} first"))
        files.note_process(os.getpid())
    try:
        take_off(repo, [task.id])
        unblock(repo, task.id, RETRIED_BY_RUN)
        Loop(repo, Orders(task.id, plan.land, interactive=True)).run()
    finally:
        files.note_process_ended()
    row = task_row(Snapshot.take(repo), task.id, [])
    return [row] if row else []


def _require_money(queue: Queue, task: Task) -> None:
    """Refuse a session on the terminal once the task's budget is spent. Until then, warn that it is not counted."""
    job = queue.jobs.get(queue.key_of(task.id) or "")
    if job is None or not job.budget:
        return
    if queue.budgets[job.budget].has_stopped_work:
        hint = f"run gitteam run {task.name} --budget USD, or start the agent yourself in its worktree"
        raise Refusal("run", Finding(RUN_BUDGET, f"{task.name}: {BUDGET_SPENT}", hint))
    warn(f"an interactive session reports no cost, so the run's budget does not limit {task.name} in it")


def _stop_run(repo: Repo, follower: str) -> list[str]:
    runs = read_queue(repo).runs.values()
    keys = [key for run in runs if run.follower == follower and not run.has_ended for key in run.jobs]
    stop_jobs(repo, keys)
    return keys


class _Follower:
    def __init__(self, repo: Repo, handed: HandedOver, *, shows_log: bool = True) -> None:
        self._repo, self._run_id = repo, handed.run_id
        self._log = Tail(handed.log, from_start=True) if shows_log else None

    def until(self, reached: Callable[[Run], bool], gives_up: Callable[[], bool] = lambda: False) -> tuple[Queue, Run]:
        """Show the run's log until the run has reached a state. A supervisor that is killed is started again."""
        seen, restarts = None, 0
        while True:
            is_running, stamp = live_supervisor(self._repo), queue_stamp(self._repo)
            if (must_end := gives_up()) or stamp != seen or not is_running:
                restarts = restarts if stamp == seen else 0
                # The supervisor writes the log, ends the run and signs off under this lock.
                with editing_queue(self._repo) as queue:
                    run = queue.runs.get(self._run_id)
                    is_over = run is None or reached(run) or must_end
                    may_restart = not (is_over or queue.failure) and restarts < _MOST_RESTARTS
                    was_restarted = may_restart and start_supervisor(self._repo, queue, callers_environment())
                    is_gone = not live_supervisor(self._repo)
                self._show_log()
                if run and is_over:
                    return queue, run
                if run is None or (is_gone and not was_restarted):
                    raise failure("finish the run", queue.failure) if queue.failure else self._lost(run)
                if was_restarted:
                    warn("the supervisor was gone, and has been started again")
                    restarts += 1
                seen = stamp
            self._show_log()
            time.sleep(_PAUSE_SECONDS)

    def _show_log(self) -> None:
        for line in self._log.lines() if self._log else ():
            if line.startswith("warning: "):
                warn(line.removeprefix("warning: "))
            else:
                say(line)

    def _lost(self, run: Run | None) -> CouldNotCheck:
        cause = "the supervisor keeps ending at once" if run else "the queue was deleted or damaged"
        hint = f"see {crash_log(self._repo)}" if run else "run the same command again"
        return CouldNotCheck("finish the run", Finding("run-failed", cause, hint, unchecked=True))
