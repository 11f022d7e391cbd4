"""Write the commit that lands a task: its title, its body and its trailers."""

from dataclasses import replace

from gitteam.checks.pipeline import GateReport
from gitteam.git import objects
from gitteam.git.trailers import claim_trailers
from gitteam.ledger.events import summary_of
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import claims_to_name
from gitteam.model.task import Task
from gitteam.rules import review
from gitteam.rules.commit_style import conventional_title, footers, shortened
from gitteam.text import one_line
from gitteam.work.commit_message import Message, Wording
from gitteam.work.teammate.declare import doubt_trailers
from gitteam.work.teammate.record_commit import identity_trailers

# The usual limits of commit linters.
_TITLE_LIMITS = (100, 72, 50)

# The messages that the commit-msg hook has accepted, so that it is asked only once for each.
Messages = dict[tuple[object, ...], str]


def landing_commit(
    snapshot: Snapshot, task: Task, report: GateReport, onto: str, tree: str, messages: Messages | None = None
) -> str:
    """Write the merge or squash commit that lands a task on top of `onto`. No ref moves."""
    parents = [onto] if snapshot.team.landing == "squash" else [onto, report.change.head]
    message = landing_message(snapshot, task, report, {} if messages is None else messages)
    return objects.write_commit(snapshot.repo, tree, parents, message, sign=True)


def landing_message(snapshot: Snapshot, task: Task, report: GateReport, messages: Messages) -> str:
    """Word the landing commit, or raise if the project's commit-msg hook accepts no wording."""
    trailers = _trailers(snapshot, task, report)
    body = summary_of(snapshot.repo, snapshot.state.oid, task) or task.intent
    key = (report.change.head, snapshot.team.landing, body, tuple(trailers))
    if key not in messages:
        messages[key] = _worded(snapshot, task, report, Message("", trailers, body))
    return messages[key]


def _worded(snapshot: Snapshot, task: Task, report: GateReport, message: Message) -> str:
    wording = Wording(snapshot, task, report.change.head)
    plain = f"Land {task.name}: {one_line(wording.title, 60)}" if wording.title else f"Land {task.name}"
    # A merge keeps the branch's commits, so release tools must not count it as a change of its own.
    subjects = wording.subjects(plain, f"land {task.name}")
    if snapshot.team.landing == "squash":
        title = wording.conventional_title
        if title:
            # If the hook refuses the task's title, a chore would hide the change from release tools.
            titles = [title, conventional_title("", wording.work) or title]
            subjects[:0] = [shortened(one, limit) for one in titles for limit in _TITLE_LIMITS]
        elif wording.title:
            subjects.insert(1, shortened(wording.title, _TITLE_LIMITS[1]))
        if title and title != subjects[0]:
            message = replace(message, body=f"{title}\n\n{message.body}".strip())
        lander = objects.committer(snapshot.repo).rpartition("<")[2]
        co_authors = [f"Co-authored-by: {one_line(one)}" for one in wording.authors if not one.endswith(f"<{lander}")]
        message = replace(message, footers=list(dict.fromkeys([*footers(wording.work), *co_authors])))
    return wording.accepted(subjects, message).text


def _trailers(snapshot: Snapshot, task: Task, report: GateReport) -> list[tuple[str, str]]:
    changed = set(report.change.paths)
    trailers = [*identity_trailers(task), *claim_trailers(claims_to_name(sorted(changed.intersection(task.claims))))]
    trailers += doubt_trailers(task)
    if verdict := review.current_verdict(snapshot.role(task.role), task, report.still_valid):
        trailers.append(("Verdict", f"{verdict.score:g}/10 by {verdict.judge}"))
    if (decision := review.current_decision(task, report.still_valid)) and decision.kind == "approve":
        trailers.append(("Approved-By", one_line(decision.by)))
    for override in review.current_overrides(task, report.still_valid):
        trailers.append(("Override", one_line(f"{override.rule} by {override.by}: {override.text}", 300)))
    return trailers
