"""The reports on tasks and events as JSON. Every key is spelt out here, since programs depend on it."""

from collections.abc import Iterable
from typing import Any

from gitteam.checks.pipeline import GateReport, evaluate
from gitteam.checks.review_input import ReviewInput
from gitteam.git.layout import Checkout
from gitteam.git.merges import Change, changed_paths
from gitteam.git.objects import tree_of
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.amendments import amendments_of
from gitteam.ledger.events import closing_messages, summary_of
from gitteam.ledger.landings import find_landing, reverted_by
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import ListedTask
from gitteam.model.state import Need
from gitteam.model.task import Decision, Task, Verdict
from gitteam.reports.audit import LogEntry
from gitteam.rules.allowance import spend
from gitteam.work.overview import Overview, overview
from gitteam.work.people.approval import review_text
from gitteam.work.progress import progress
from gitteam.work.standing import Standing
from gitteam.work.worktrees import head_of
from gitteam.workspace.preparation import PORTS_EACH, first_port


def task_document(snapshot: Snapshot, task: Task) -> dict[str, Any]:
    now, checkout = progress(snapshot, task), snapshot.repo.worktree_of(task.id)
    return {
        **record.view(task),
        "name": task.name,
        "amendments": [amendment.as_json() for amendment in amendments_of(snapshot, task)],
        "summary": summary_of(snapshot.repo, snapshot.state.oid, task),
        "closing_messages": closing_messages(snapshot.repo, snapshot.state.oid, [task.id])[task.id],
        "state": str(now.state),
        "detail": now.detail,
        "next": now.next_command,
        "resumes_at": now.resumes_at,
        "silent_since": now.silent_since,
        "branch": task.branch,
        "worktree": checkout and checkout.root,
        "questions": [
            {"id": question.id, "text": question.text, "paths": question.paths} for question in task.questions
        ],
        "verdicts": [verdict_document(verdict) for verdict in task.verdicts],
        "decisions": [decision_document(decision) for decision in task.decisions],
        "needs": [need_document(need) for need in now.needs],
        "task_id": task.id,
        "removed": task.removed or None,
        "reverted_by": reverted_by(snapshot, task),
        "ports": checkout and ports_document(snapshot.repo, checkout),
        "model": task.model or None,
        "spend": spend(task).as_json(),
        "seconds": task.seconds,
        "launches": len(task.spend),
    }


def ports_document(repo: Repo, checkout: Checkout) -> dict[str, int]:
    first = first_port(repo, checkout)
    return {"first": first, "last": first + PORTS_EACH - 1}


def inbox_document(snapshot: Snapshot) -> dict[str, Any]:
    return inbox_of(overview(snapshot, most_landed=0))


def inbox_of(team: Overview) -> dict[str, Any]:
    items = [{"name": name, "task_id": task_id, **need_document(need)} for name, task_id, need in team.inbox()]
    idle = [
        {"name": one.name, "task_id": one.task.id, **need}
        for one in team.standings
        if one.task
        for need in idle_documents(one)
    ]
    return {"items": items, "idle": idle}


def idle_documents(one: Standing) -> list[dict[str, Any]]:
    return [need_document(one.idle) | {"decision": None}] if one.idle else []


def review_document(snapshot: Snapshot, task: Task) -> dict[str, Any]:
    report = _landed_change(snapshot, task) or evaluate(snapshot, task, head_of(snapshot.repo, task))
    material = ReviewInput.gather(snapshot, task, report)
    return {
        "name": task.name,
        "commit": report.change.head,
        "task": task.text,
        "amendments": [amendment.as_json() for amendment in material.amendments],
        "summary": material.summary,
        "closing_messages": list(material.closing_messages),
        "record": record.view(task),
        "files": report.work_paths,
        "diff": material.diff(),
        "verdicts": [verdict_document(verdict) for verdict in task.verdicts],
        "findings": [finding.as_json() for finding in report.findings],
        "warnings": [warning.as_json() for warning in report.warnings],
        "text": review_text(material),
        "next": progress(snapshot, task).next_command,
    }


def _landed_change(snapshot: Snapshot, task: Task) -> GateReport | None:
    """Describe what the task's landing changed, since merging its branch once more would change nothing."""
    repo = snapshot.repo
    if task.live or (landing := find_landing(repo, task, snapshot.target)) is None:
        return None
    before, after = landing.before, landing.after
    change = Change(before, after, tree_of(repo, after), changed_paths(repo, before, after), [])
    return GateReport(change, task.role, task, still_valid=lambda commit: commit == landing.done)


def log_document(entries: Iterable[LogEntry]) -> dict[str, Any]:
    events = [
        {
            "time": entry.time,
            "event": entry.event,
            "teammate": entry.teammate,
            "task_id": entry.task_id,
            "summary": entry.summary,
            "commit": entry.commit,
        }
        for entry in entries
    ]
    return {"events": events}


def entry_document(entry: ListedTask) -> dict[str, Any]:
    files = [pattern.text for pattern in entry.files]
    return {"id": entry.id, "role": entry.role, "task": entry.task, "files": files, "after": list(entry.after)}


def verdict_document(verdict: Verdict) -> dict[str, Any]:
    return {
        "commit": verdict.commit,
        "at": verdict.at,
        "judge": verdict.judge,
        "score": verdict.score,
        "findings": verdict.findings,
        "covers": verdict.doubts_covered,
        "outdated": verdict.is_outdated,
    }


def decision_document(decision: Decision) -> dict[str, Any]:
    return {
        "kind": decision.kind,
        "by": decision.by,
        "at": decision.at,
        "subject": decision.subject,
        "text": decision.text,
        "rule": decision.rule,
        "paths": decision.paths,
        "amounts": decision.amounts,
        "signature": decision.signature,
        "counts": decision.counts,
    }


def need_document(need: Need) -> dict[str, Any]:
    return {
        "kind": str(need.kind),
        "message": need.message,
        "command": need.command,
        "subject": need.subject,
        "paths": need.paths,
        "details": need.details,
        "decision": need.decision,
    }
