"""What the supervisor records when a worker has ended: its spend, and whether the task may be started again."""

from gitteam.agent_clis import cli_of
from gitteam.errors import Finding
from gitteam.git.repo import Repo
from gitteam.ledger.queue import editing_queue, note_landings
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Job, Queue, Shift
from gitteam.model.rules import STUCK
from gitteam.model.state import Progress, TaskState
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.allowance import Spend, in_dollars
from gitteam.runner.launch import end_leftovers
from gitteam.runner.worker import OUT_OF_SHARE, SETTLED, Worker
from gitteam.work.people.attention import notify
from gitteam.work.progress import progress
from gitteam.work.standing import situation


def close_shift(repo: Repo, key: str, worker: Worker) -> None:
    """Charge the job's shift and end it in one write, so that nothing is charged twice or not at all."""
    end_leftovers(worker.files)
    snapshot = Snapshot.take(repo)
    task = snapshot.any_task(worker.orders.task_id)
    now = progress(snapshot, task) if task and not task.removed else None
    with editing_queue(repo) as queue:
        if not ((job := queue.jobs.get(key)) and (shift := job.shift)):
            return
        job.shift = None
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
    is_ready = now.state is TaskState.READY and not now.must_read_first
    job.ready_at = (snapshot.repo.branch_tip(task.branch) or "") if is_ready else ""
    ended_at, job.ended_at = job.ended_at, f"{snapshot.state.oid} {snapshot.target} {worker.orders.share}"
    was_delivered = is_ready and worker.orders.land and worker.exit_code == SETTLED
    if ended_at == job.ended_at and not (job.failure or was_delivered or now.state.is_parked):
        job.failure = [Finding(STUCK, "two workers in a row changed nothing", f"see gitteam show {task.name} --output")]
    if job.failure or was_delivered:
        job.rests_in = situation(snapshot, task, now)


def _charge(snapshot: Snapshot, queue: Queue, key: str, shift: Shift, task: Task) -> None:
    costs = [cost for launch, cost in task.spend.items() if launch not in shift.earlier]
    spend = Spend.of(costs or [0])
    for run in (run for run in queue.runs.values() if key in run.jobs and not run.has_ended):
        run.spent, run.spend_is_complete = round(run.spent + spend.known, 6), run.spend_is_complete and spend.complete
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
