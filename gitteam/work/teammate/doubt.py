"""Open and resolve uncertainties."""

from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.narration import say
from gitteam.rules.task import Task, Uncertainty
from gitteam.text import one_line, quoted
from gitteam.work.inputs import checked_text
from gitteam.work.people.attention import notify_of_declarations
from gitteam.work.teammate.record_commit import commit_record


def doubt(repo: Repo, task_id: str, text: str) -> Uncertainty:
    text = checked_text(text, "the doubt")

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        raised = Uncertainty(f"U{len(task.uncertainties) + 1}", text)
        task.uncertainties.append(raised)
        return Event("doubt", task, f"doubts {raised.id} {one_line(text, 100)}", trailers=[doubt_trailer(raised)])

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    raised = task.uncertainties[-1]
    commit_record(repo, task, f"Note uncertainty {raised.id} of {task.name}", [doubt_trailer(raised)])
    notify_of_declarations(snapshot, task)
    return raised


def resolve(repo: Repo, task_id: str, doubt_id: str, evidence: str) -> Uncertainty:
    evidence = checked_text(evidence, "the evidence")

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        found = _find(task, doubt_id)
        found.evidence = evidence
        summary = f"resolved {found.id} {one_line(evidence, 100)}"
        return Event("resolve", task, summary, trailers=[resolved_trailer(found.id, evidence)])

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    found = _find(task, doubt_id)
    commit_record(repo, task, f"Resolve uncertainty {found.id} of {task.name}", [resolved_trailer(found.id, evidence)])
    if (resolver := snapshot.role(task.role).resolve_by) != "self":
        say(f"the evidence is noted; in role {quoted(task.role)} it takes a {resolver} to close {found.id}")
    return found


def doubt_trailer(raised: Uncertainty) -> tuple[str, str]:
    return "Uncertainty", f"{raised.id} {one_line(raised.text, 200)}"


def resolved_trailer(doubt_id: str, evidence: str) -> tuple[str, str]:
    return "Resolved", f"{doubt_id} {one_line(evidence, 200)}"


def _find(task: Task, doubt_id: str) -> Uncertainty:
    for candidate in task.uncertainties:
        if candidate.id == doubt_id.upper():
            return candidate
    message = f"{quoted(task.name)} has no uncertainty {quoted(doubt_id)}"
    raise BadInput("resolve it", Finding("unknown-uncertainty", message, f"see gitteam show {task.name}"))
