"""Say how a run ended, task by task."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from gitteam.errors import Finding
from gitteam.ledger.local import UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Job, Queue, Run
from gitteam.model.rules import RUN_BUDGET
from gitteam.model.state import Progress, TaskState
from gitteam.rules import allowance
from gitteam.rules.allowance import Spend
from gitteam.work.progress import progress, with_empty_landing
from gitteam.work.standing import BUDGET_SPENT, Next, Standing, entry_standing, under_way
from gitteam.work.stopped import run_again, stopped_when


class NotRun(StrEnum):
    """The states of a row that has no teammate."""

    QUEUED = "queued"
    # It waits for a task that failed or stalled.
    PARKED = "parked"
    # It could not be spawned.
    FAILED = "failed"
    REMOVED = "removed"


@dataclass(frozen=True)
class RunRow:
    """One task of a run. `findings` is empty if all went well."""

    name: str
    role: str
    state: TaskState | NotRun
    detail: str = ""
    spend: Spend | None = None
    findings: list[Finding] = field(default_factory=list)


def task_row(snapshot: Snapshot, task_id: str, failures: list[Finding], *, out_of_money: bool = False) -> RunRow | None:
    task = snapshot.any_task(task_id)
    if task is None:
        return None
    if task.removed:
        return RunRow(
            task.name, task.role, TaskState.LANDED if task.has_landed else NotRun.REMOVED, "", allowance.spend(task)
        )
    now = with_empty_landing(snapshot, task, progress(snapshot, task))
    state = now.state
    findings = [
        Finding(one.rule, f"{task.name}: {one.message}", one.hint, output=one.output, unchecked=one.unchecked)
        for one in failures
    ]
    if not findings and (now.stopped_at_failure or state not in (TaskState.READY, TaskState.LANDED)):
        findings = [_why_unfinished(task.name, now, out_of_money)]
    detail = now.detail or (task.pull_request if state is TaskState.READY else "")
    if [finding.rule for finding in findings] == [RUN_BUDGET]:
        detail = BUDGET_SPENT
    return RunRow(task.name, task.role, state, detail, allowance.spend(task), findings)


def run_rows(snapshot: Snapshot, queue: Queue, run: Run) -> list[RunRow]:
    """Describe each job of the run, in the order in which they were given."""
    jobs = {key: queue.jobs[key] for key in run.jobs}
    rows = {key: row for key, job in jobs.items() if job.task_id and (row := _spawned_row(snapshot, queue, job))}
    entries = {key: entry_standing(snapshot, queue, job) for key, job in jobs.items() if not job.task_id}
    failed = [row.name for row in rows.values() if isinstance(row.state, NotRun) or row.state.has_stalled]
    on = [one for key, one in entries.items() if not jobs[key].is_off]
    failed += [one.name for one in on if one.next is Next.PERSON and not one.is_out_of_money]
    parked = under_way([one for one in entries.values() if one.job and (one.job.after or one.job.wanted)], [], failed)
    rows |= {key: _entry_row(jobs[key], one, is_parked=one.name in parked) for key, one in entries.items()}
    return [rows[key] for key in jobs if key in rows]


def run_spend(run: Run) -> Spend:
    return Spend(run.spent, run.spend_is_complete, run.tokens)


def as_table(rows: list[RunRow], spent: Spend | None) -> str:
    cells = [(row.name, row.state, f"spend {row.spend}" if row.spend else "", row.detail) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return "\n".join([*lines, *([f"spend of this run: {spent}"] if spent else [])])


def _spawned_row(snapshot: Snapshot, queue: Queue, job: Job) -> RunRow | None:
    budget = queue.budgets.get(job.budget)
    out_of_money = budget is not None and budget.has_stopped_work
    row = task_row(snapshot, job.task_id, job.failure, out_of_money=out_of_money)
    if row and job.failure and TaskFiles(snapshot.repo, job.task_id).read(UNFINISHED) is not None:
        return RunRow(job.name, job.role, NotRun.FAILED, job.failure[0].message, findings=job.failure)
    if row and job.stopped_at and row.state is TaskState.STOPPED:
        stopped = Finding(row.state.value, f"{job.name}: {stopped_when(job)}", f"run {run_again([job])}")
        return replace(row, detail=stopped_when(job), findings=[stopped])
    return row


def _entry_row(job: Job, standing: Standing, *, is_parked: bool) -> RunRow:
    if job.failure:
        return RunRow(job.name, job.role, NotRun.FAILED, job.failure[0].message, findings=job.failure)
    state = NotRun.PARKED if is_parked else NotRun.QUEUED
    detail, hint = standing.detail, "it starts by itself once that is settled; see gitteam inbox"
    if job.is_dropped:
        hint = "to have it after all, run its task list again"
    elif standing.stall:
        hint = f"run {standing.stall.command}"
    return RunRow(job.name, job.role, state, detail, findings=[Finding(state.value, f"{job.name}: {detail}", hint)])


def _why_unfinished(name: str, now: Progress, out_of_money: bool) -> Finding:
    need = now.cause
    if need is None and out_of_money:
        return Finding(RUN_BUDGET, f"{name}: {BUDGET_SPENT}", f"run gitteam run {name} --budget USD")
    rule = need.rule if need else str(now.state)
    message, output = f"{name}: {now.detail or now.state}", "\n".join(need.details if need else ())
    return Finding(rule, message, f"run {now.next_command}", output=output, unchecked=bool(need and need.is_failure))
