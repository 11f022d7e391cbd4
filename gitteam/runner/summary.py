"""How a run ended, task by task."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from gitteam.errors import Finding
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import RUN_BUDGET
from gitteam.model.state import Progress, TaskState
from gitteam.rules import allowance
from gitteam.rules.allowance import Spend
from gitteam.text import listed
from gitteam.work.progress import progress

if TYPE_CHECKING:
    from gitteam.runner.supervisor import Supervisor

_BUDGET_SPENT = "the run's budget is spent"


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
    now = progress(snapshot, task)
    state = now.state
    findings = [
        Finding(one.rule, f"{task.name}: {one.message}", one.hint, output=one.output, unchecked=one.unchecked)
        for one in failures
    ]
    if not findings and (now.stopped_at_failure or state not in (TaskState.READY, TaskState.LANDED)):
        findings = [_why_unfinished(task.name, now, out_of_money)]
    detail = now.detail or (task.pull_request if state is TaskState.READY else "")
    return RunRow(task.name, task.role, state, detail, allowance.spend(task), findings)


def summarise(run: "Supervisor") -> list[RunRow]:
    snapshot, queue = Snapshot.take(run.repo), run.queue
    found = (task_row(snapshot, one, run.failures.get(one, []), out_of_money=run.out_of_money) for one in run.task_ids)
    rows = {row.name: row for row in found if row}
    for entry in queue.entries:
        if failures := queue.failures.get(entry.id):
            rows[entry.id] = RunRow(entry.id, entry.role, NotRun.FAILED, failures[0].message, findings=failures)
    failed = {name for name, row in rows.items() if isinstance(row.state, NotRun) or row.state.has_stalled}
    while behind := {name for name, others in queue.waits_for.items() if failed.intersection(others)} - failed:
        failed |= behind
    for entry in queue.pending():
        awaited = queue.waits_for.get(entry.id)
        state = NotRun.PARKED if entry.id in failed else NotRun.QUEUED
        detail = f"waits for {listed(awaited)} to land" if awaited else "waits for room in the team"
        if run.out_of_money and not awaited:
            detail = _BUDGET_SPENT
        elif run.was_stopped and not awaited:
            detail = "the run was stopped"
        finding = Finding(state.value, f"{entry.id}: {detail}", "run the same task list again once that is settled")
        rows[entry.id] = RunRow(entry.id, entry.role, state, detail, findings=[finding])
    order = {entry.id: number for number, entry in enumerate(queue.entries)}
    return sorted(rows.values(), key=lambda row: order.get(row.name, -1))


def as_table(rows: list[RunRow], spent: Spend | None) -> str:
    cells = [(row.name, row.state, f"spend {row.spend}" if row.spend else "", row.detail) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return "\n".join([*lines, *([f"spend of this run: {spent}"] if spent else [])])


def _why_unfinished(name: str, now: Progress, out_of_money: bool) -> Finding:
    need = now.cause
    if need is None and out_of_money:
        return Finding(RUN_BUDGET, f"{name}: {_BUDGET_SPENT}", f"run gitteam run {name} --budget USD")
    rule = need.rule if need else str(now.state)
    message, output = f"{name}: {now.detail or now.state}", "\n".join(need.details if need else ())
    return Finding(rule, message, f"run {now.next_command}", output=output, unchecked=bool(need and need.is_failure))
