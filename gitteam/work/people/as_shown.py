"""Decisions on exactly the plan or the change that a person was shown, and their comments on its lines."""

from collections.abc import Mapping, Sequence
from typing import Any

from gitteam.checks.pipeline import evaluate
from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.reader import is_object_id
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import indented, one_line, quoted, shown
from gitteam.work.people.approval import approve, reject
from gitteam.work.people.decide import ProposedDecision

_MOST_QUOTED_CHARACTERS = 120


def approve_shown(
    snapshot: Snapshot, task: Task, subject: str, overrides: Sequence[str], why: str | None
) -> ProposedDecision:
    """Propose an approval of `subject`: the commit that was shown, or the plan's digest."""
    proposal = approve(snapshot, task, overrides, why, _as_commit(snapshot, subject))
    return _only_on(snapshot, subject, proposal, "approve")


def reject_shown(
    snapshot: Snapshot, task: Task, subject: str, why: str, comments: Sequence[Mapping[str, Any]]
) -> ProposedDecision:
    """Propose a rejection. It is refused if the work has moved on, as the next review would skip unread changes."""
    text = "\n\n".join(filter(None, [why.strip(), *map(_comment, comments)]))
    return _only_on(snapshot, subject, reject(snapshot, task, text), "reject")


def _only_on(snapshot: Snapshot, subject: str, proposal: ProposedDecision, verb: str) -> ProposedDecision:
    task, present = proposal.task, proposal.decisions[0].subject
    both_are_work = _as_commit(snapshot, subject) and _as_commit(snapshot, present)
    if present == subject or (both_are_work and evaluate(snapshot, task, present).still_valid(subject)):
        return proposal
    what = "plan" if present == task.plan_digest or not _as_commit(snapshot, subject) else "work"
    message = f"the {what} of {quoted(task.name)} is no longer as it was shown"
    finding = Finding("changed-since-review", message, f"run gitteam review {task.name}")
    raise Refusal(f"{verb} {quoted(task.name)}", finding)


def _as_commit(snapshot: Snapshot, subject: str) -> str | None:
    return snapshot.repo.commit(subject) if is_object_id(subject) else None


def _comment(comment: Mapping[str, Any]) -> str:
    """Write out a comment. The teammate's quoted line stays on one line, so that it cannot pose as the person's."""
    path, line, text = comment.get("path"), comment.get("line"), comment.get("text")
    if not (isinstance(path, str) and path and isinstance(line, int) and line > 0 and isinstance(text, str)):
        hint = "give each its path, line and text"
        raise BadInput("take the comments", Finding("bad-usage", "a comment is not complete", hint))
    where = f"{shown(path)}:{line}" + (" (a line that you removed)" if comment.get("side") == "old" else "")
    quote = one_line(str(comment.get("quote") or ""), _MOST_QUOTED_CHARACTERS)
    first, _, rest = text.strip().partition("\n")
    lines = [f"{where}: {first}", indented(rest, "  "), f"  (the line reads: {quote})" if quote else ""]
    return "\n".join(filter(None, lines))
