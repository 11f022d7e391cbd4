"""Write the commit that lands a task: its title, its body and its trailers."""

from gitteam.checks.pipeline import GateReport
from gitteam.git import history, objects
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.rules import review
from gitteam.text import one_line
from gitteam.work.teammate.claim import claim_trailers
from gitteam.work.teammate.declare import doubt_trailers
from gitteam.work.teammate.record_commit import identity_trailers


def landing_commit(snapshot: Snapshot, task: Task, report: GateReport, onto: str, tree: str) -> str:
    """Write the merge or squash commit that lands a task on top of `onto`. No ref moves."""
    parents = [onto] if snapshot.team.landing == "squash" else [onto, report.change.head]
    title = one_line((task.text or task.intent).partition("\n")[0], 60)
    subject = f"Land {task.name}: {title}" if title else f"Land {task.name}"
    message = history.compose(subject, _trailers(snapshot, task, report), task.intent)
    return objects.write_commit(snapshot.repo, tree, parents, message, sign=True)


def _trailers(snapshot: Snapshot, task: Task, report: GateReport) -> list[tuple[str, str]]:
    changed = set(report.change.paths)
    trailers = [*identity_trailers(task), *claim_trailers(sorted(changed.intersection(task.claims)))]
    trailers += doubt_trailers(task)
    if verdict := review.current_verdict(snapshot.role(task.role), task, report.still_valid):
        trailers.append(("Verdict", f"{verdict.score:g}/10 by {verdict.judge}"))
    if (decision := review.current_decision(task, report.still_valid)) and decision.kind == "approve":
        trailers.append(("Approved-By", one_line(decision.by)))
    for override in review.current_overrides(task, report.still_valid):
        trailers.append(("Override", one_line(f"{override.rule} by {override.by}: {override.text}", 300)))
    return trailers
