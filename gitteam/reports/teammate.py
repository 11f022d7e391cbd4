"""All that is known of one teammate: `show`, with its messages, its gates' output and its history."""

from typing import Any

from gitteam.checks.gate_runs import gate_runs
from gitteam.ledger.events import task_events
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.reports.board import pull_request_document
from gitteam.reports.documents import idle_documents, need_document, task_document
from gitteam.reports.overview import teammate_facts
from gitteam.work.overview import task_standing


def teammate_document(snapshot: Snapshot, task: Task) -> dict[str, Any]:
    repo, tip = snapshot.repo, snapshot.state.oid
    return {
        **task_document(snapshot, task),
        **standing_document(snapshot, task),
        "plan_digest": task.plan_digest,
        "gate_runs": gate_runs(repo, task.id),
        "history": [
            {"time": one.time, "event": one.value("Event"), "summary": one.subject.removeprefix(f"{task.name}: ")}
            for one in task_events(repo, tip, task.id)
        ],
    }


def standing_document(snapshot: Snapshot, task: Task) -> dict[str, Any]:
    standing = task_standing(snapshot, task)
    return {
        **standing.as_json(),
        **teammate_facts(snapshot, standing),
        "pull_request": standing.now and pull_request_document(snapshot, task, standing.now),
        "needs": [need_document(need) for need in standing.needs] or idle_documents(standing),
    }
