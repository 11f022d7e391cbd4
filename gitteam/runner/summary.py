"""How a run ended, task by task."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gitteam.errors import Finding
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import RETRIED_BY_RUN
from gitteam.rules import allowance
from gitteam.rules.allowance import Spend
from gitteam.text import listed
from gitteam.work.progress import progress

if TYPE_CHECKING:
    from gitteam.runner.supervisor import Supervisor

_RULE_OF_NEED = {"approval": "unapproved", "plan": "unapproved-plan", "uncertainty": "open-uncertainty"}


@dataclass(frozen=True)
class RunRow:
    """`state` is a teammate's, or queued, parked, failed or removed. `findings` is empty if all went well."""

    name: str
    role: str
    state: str
    detail: str = ""
    spend: Spend | None = None
    findings: list[Finding] = field(default_factory=list)


def task_row(snapshot: Snapshot, task_id: str, failures: list[Finding], *, out_of_money: bool = False) -> RunRow | None:
    task = snapshot.any_task(task_id)
    if task is None:
        return None
    if task.removed:
        return RunRow(task.name, task.role, "landed" if task.has_landed else "removed", "", allowance.spend(task))
    now = progress(snapshot, task)
    findings = [
        Finding(one.rule, f"{task.name}: {one.message}", one.hint, output=one.output, unchecked=one.unchecked)
        for one in failures
    ]
    if not findings and (now.stopped_at_failure or now.state not in ("ready", "landed")):
        need = next((need for need in now.needs if need.message == now.detail), None)
        rule = _RULE_OF_NEED.get(need.kind, need.kind) if need else "run-budget" if out_of_money else now.state
        message = "the run's budget is spent" if rule == "run-budget" else now.detail or now.state
        output, unchecked = "\n".join(need.details if need else ()), rule in RETRIED_BY_RUN
        hint = f"run gitteam run {task.name} --budget USD" if rule == "run-budget" else f"run {now.next_command}"
        findings = [Finding(rule, f"{task.name}: {message}", hint, output=output, unchecked=unchecked)]
    detail = now.detail or (task.pull_request if now.state == "ready" else "")
    return RunRow(task.name, task.role, now.state, detail, allowance.spend(task), findings)


def summarise(run: "Supervisor") -> list[RunRow]:
    snapshot, queue = Snapshot.take(run.repo), run.queue
    found = (task_row(snapshot, one, run.failures.get(one, []), out_of_money=run.out_of_money) for one in run.task_ids)
    rows = {row.name: row for row in found if row}
    for entry in queue.entries:
        if failures := queue.failures.get(entry.id):
            rows[entry.id] = RunRow(entry.id, entry.role, "failed", failures[0].message, findings=failures)
    failed = {name for name, row in rows.items() if row.state in ("needs-human", "stopped", "failed", "removed")}
    while behind := {name for name, others in queue.waits_for.items() if failed.intersection(others)} - failed:
        failed |= behind
    for entry in queue.pending():
        awaited = queue.waits_for.get(entry.id)
        state = "parked" if entry.id in failed else "queued"
        detail = f"waits for {listed(awaited)} to land" if awaited else "waits for room in the team"
        detail = "the run's budget is spent" if run.out_of_money and not awaited else detail
        finding = Finding(state, f"{entry.id}: {detail}", "run the same task list again once that is settled")
        rows[entry.id] = RunRow(entry.id, entry.role, state, detail, findings=[finding])
    order = {entry.id: number for number, entry in enumerate(queue.entries)}
    return sorted(rows.values(), key=lambda row: order.get(row.name, -1))


def as_table(rows: list[RunRow], spent: Spend | None) -> str:
    cells = [(row.name, row.state, f"spend {row.spend}" if row.spend else "", row.detail) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return "\n".join([*lines, *([f"spend of this run: {spent}"] if spent else [])])
