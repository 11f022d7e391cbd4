"""The whole team in one document: the board, the inbox, what each teammate means to do, and the money."""

import json
import os
from collections import Counter
from typing import Any

from gitteam.git import history
from gitteam.git.layout import parsed
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.local import RUN_PROGRESS, TaskFiles
from gitteam.ledger.queue import read_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Queue
from gitteam.model.task import Task
from gitteam.reports.board import board, board_document
from gitteam.reports.documents import inbox_of
from gitteam.rules import allowance
from gitteam.team.model import Role
from gitteam.work.overview import Overview
from gitteam.work.standing import Next, Standing

_LATEST_EVENTS = 300
_PROGRESS_BYTES = 16 * 1024


def overview_document(snapshot: Snapshot) -> dict[str, Any]:
    built, queue = board(snapshot.repo, snapshot), read_queue(snapshot.repo)
    document, team = board_document(built), built.overview or Overview([], None)
    standings = {one.task.id: one for one in team.standings if one.task}
    latest = _latest_events(snapshot)
    for row in document["teammates"]:
        row |= teammate_facts(snapshot, standings[row["task_id"]]) | {"latest": latest.get(row["task_id"])}
    for row, entry in zip(document["queued"], built.queued, strict=True):
        row["task"] = entry.job.entry.task if entry.job and entry.job.entry else ""
    inbox = inbox_of(team)
    launches = [cost for task in snapshot.state.tasks.values() for cost in task.spend.values()]
    tokens = sum(row["tokens"] for row in document["teammates"])
    return document | {
        "needs": inbox["items"],
        "idle": inbox["idle"],
        "roles": writing_roles(snapshot) if snapshot.has_rules else [],
        "totals": {
            "states": dict(Counter(row["state"] for row in [*document["teammates"], *document["queued"]])),
            "spend": allowance.Spend.of(launches, tokens).as_json() if launches else None,
            "budget": _budget(snapshot, queue),
        },
    }


def writing_roles(snapshot: Snapshot) -> list[dict[str, str]]:
    return [{"name": one.name, "description": one.description} for one in snapshot.team.roles if not one.read_only]


def teammate_facts(snapshot: Snapshot, standing: Standing) -> dict[str, Any]:
    """What a row of the board leaves out: the teammate's own words, its limits, and what moves it next."""
    task = standing.task
    assert task is not None
    role = (snapshot.team.role(task.role) if snapshot.has_rules else None) or Role(task.role)
    return {
        "intent": task.intent,
        "confidence": task.confidence,
        "step": next((step.text for step in task.plan if step.state == "open"), ""),
        "uncertainties": record.view(task)["uncertainties"],
        "cost": allowance.spend(task).as_json() if task.spend else None,
        "budget": allowance.budget(role, task),
        "time_limit": allowance.time_limit(role, task),
        "judge_pass": role.judge_pass if role.judge else None,
        "rounds_left": allowance.rounds_left(role, task) if role.judge else None,
        "is_running": is_running(snapshot.repo, standing),
        "handed_over": standing.job is not None and task.live,
        "lands": standing.job is not None and standing.job.land,
    }


def is_running(repo: Repo, standing: Standing) -> bool:
    assert standing.task is not None
    return standing.next is Next.WORKER or TaskFiles(repo, standing.task.id).live_process() is not None


def latest_action(repo: Repo, task_id: str) -> dict[str, Any] | None:
    """Return the last thing that the task's worker reported, if one is running."""
    files = TaskFiles(repo, task_id)
    if not files.live_worker():
        return None
    text, written = end_of(files.path(RUN_PROGRESS), _PROGRESS_BYTES)
    lines = [line for message in text.split("\n") for line in parsed(message, json.loads) or ()]
    return {"text": str(lines[-1]).strip(), "time": written} if lines else None


def end_of(path: str, most_bytes: int) -> tuple[str, float]:
    """Read the last whole lines of a log, and when it was written."""
    try:
        with open(path, "rb") as file:
            found = os.fstat(file.fileno())
            is_cut = file.seek(max(0, found.st_size - most_bytes)) > 0
            text = file.read(most_bytes).decode(errors="replace")
    except FileNotFoundError:
        return "", 0
    return (text.partition("\n")[2] or text) if is_cut else text, found.st_mtime


def _latest_events(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    tip = snapshot.state.oid
    found = history.commits(snapshot.repo, "--first-parent", f"-{_LATEST_EVENTS}", tip) if tip else []
    return {
        one.value("Task"): {"text": one.subject.removeprefix(f"{one.value('Teammate')}: "), "time": one.time}
        for one in reversed(found)
    }


def _budget(snapshot: Snapshot, queue: Queue) -> dict[str, float] | None:
    """Add up the budgets of the jobs that are still shown. A worker's spend is charged only when it ends."""
    tasks = snapshot.state.tasks
    jobs = [job for job in queue.jobs.values() if job.task_id in tasks or not (job.task_id or job.is_dropped)]
    budgets = [queue.budgets[key] for key in {job.budget for job in jobs} if key in queue.budgets]
    if not budgets:
        return None
    shifts = [job.shift for job in jobs if job.shift and job.shift.budget and job.shift.task_id in tasks]
    uncharged = sum(_spent_since(tasks[shift.task_id], shift.earlier) for shift in shifts)
    spent = sum(budget.spent + budget.written_off for budget in budgets) + uncharged
    return {"limit": sum(budget.limit for budget in budgets), "spent": round(spent, 6)}


def _spent_since(task: Task, earlier: list[str]) -> float:
    return sum(cost or 0 for launch, cost in task.spend.items() if launch not in earlier)
