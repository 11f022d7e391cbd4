"""The commit that brings a task to the target, with the trailers that tell its story."""

from gitteam.checks.pipeline import Report
from gitteam.git import history, objects
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules import review
from gitteam.rules.task import Task
from gitteam.text import one_line
from gitteam.work.teammate.claim import claim_trailers
from gitteam.work.teammate.doubt import doubt_trailer, resolved_trailer
from gitteam.work.teammate.record_commit import identity_trailers


def landing_commit(snapshot: Snapshot, task: Task, report: Report, onto: str, tree: str) -> str:
    """A merge or a squash of the report's head on top of `onto`, holding `tree`. No ref moves."""
    parents = [onto] if snapshot.team.landing == "squash" else [onto, report.change.head]
    title = one_line((task.text or task.intent).partition("\n")[0], 60)
    subject = f"Land {task.name}: {title}" if title else f"Land {task.name}"
    message = history.compose(subject, _trailers(snapshot, task, report), task.intent)
    return objects.write_commit(snapshot.repo, tree, parents, message, sign=True)


def _trailers(snapshot: Snapshot, task: Task, report: Report) -> list[tuple[str, str]]:
    changed = set(report.change.paths)
    trailers = [*identity_trailers(task), *claim_trailers(sorted(changed.intersection(task.claims)))]
    for doubt in task.uncertainties:
        answer = task.answer_to(doubt.id)
        closing = f"{answer.by}: {answer.text}" if answer else doubt.evidence
        trailers += [doubt_trailer(doubt), *([resolved_trailer(doubt.id, closing)] if closing else [])]
    if verdict := review.standing_verdict(snapshot.role(task.role), task, report.holds):
        trailers.append(("Verdict", f"{verdict.score:g}/10 by {verdict.judge}"))
    if (decision := review.standing_decision(task, report.holds)) and decision.kind == "approve":
        trailers.append(("Approved-By", one_line(decision.by)))
    for override in review.standing_overrides(task, report.holds):
        trailers.append(("Override", one_line(f"{override.rule} by {override.by}: {override.text}", 300)))
    return trailers
