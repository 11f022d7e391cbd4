"""Check that a change has passed `done`, the judge and a person's approval.

`still_valid(commit)` says whether a review of that commit also covers the change being checked.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from gitteam.errors import Finding
from gitteam.model import rules
from gitteam.model.task import Completion, Decision, Task, Verdict
from gitteam.team.model import Role, Team
from gitteam.text import one_line, quoted

if TYPE_CHECKING:
    from gitteam.model.pull_request import Approval

StillValid = Callable[[str], bool]


class Waiver(NamedTuple):
    """A rule that is overridden. With a `gate`, only for the gate command of that name."""

    rule: str
    gate: str | None = None


def current_completion(task: Task, still_valid: StillValid) -> Completion | None:
    last = task.completion
    return last if last and not last.returned and not last.landed and still_valid(last.commit) else None


def current_verdict(role: Role, task: Task, still_valid: StillValid) -> Verdict | None:
    """Find the verdict on this change. One from before a person amended the task does not count."""
    by_evidence = {doubt.id for doubt in task.uncertainties if doubt.evidence and not task.answer_to(doubt.id)}
    must_cover = by_evidence if role.resolve_by == "judge" else set()
    since_amended = takewhile(lambda given: not given.is_outdated, reversed(task.verdicts))
    fitting = (given for given in since_amended if given.judge == role.judge)
    return next((given for given in fitting if must_cover <= set(given.covers) and still_valid(given.commit)), None)


def current_decision(task: Task, still_valid: StillValid) -> Decision | None:
    """Find the latest approval or rejection of this change."""
    given = (one for one in reversed(task.decisions) if one.counts and one.kind in ("approve", "reject"))
    return next((decision for decision in given if still_valid(decision.subject)), None)


def current_overrides(task: Task, still_valid: StillValid) -> list[Decision]:
    given = (one for one in task.decided("override") if rules.rule(one.rule).overridable)
    return [one for one in given if one.amounts == override_scope(task, one.rule) and still_valid(one.subject)]


def waivers(task: Task, still_valid: StillValid) -> frozenset[Waiver]:
    """Collect what is overridden for this change. Release 0.1.0 named no gates, and meant all of them."""
    overrides = current_overrides(task, still_valid)
    by_gate = frozenset(Waiver(one.rule, gate) for one in overrides for gate in one.paths)
    return by_gate | {Waiver(one.rule) for one in overrides if not one.paths}


def is_waived(given: Collection[Waiver], rule: str, gate: str | None = None) -> bool:
    return Waiver(rule) in given or Waiver(rule, gate) in given


def override_scope(task: Task, rule: str) -> dict[str, float]:
    """Return what an override is tied to, beside the commit.

    An override of open uncertainties ends when another is added, because the person has not seen that one.
    """
    return {"uncertainties": len(task.uncertainties)} if rule == rules.OPEN_UNCERTAINTY else {}


def verdict_lines(verdict: Verdict) -> list[str]:
    """Format a verdict: the score, then a line for each finding."""
    lines = [f"{verdict.score:g}/10 by {verdict.judge} on {verdict.commit[:12]}"]
    if verdict.is_outdated:
        lines[0] += ", before a person amended the task"
    for finding in verdict.findings:
        place = ":".join(str(finding[key]) for key in ("path", "line") if finding.get(key))
        lines.append(one_line(f"- {place}{': ' if place else ''}{finding.get('message', '')}"))
    return lines


def counts_forge_approvals(team: Team) -> bool:
    """With `approvers`, only signed decisions count."""
    return team.pull_request.approvals and not team.approvers


def review_findings(
    team: Team, role: Role, task: Task, still_valid: StillValid, on_forge: Callable[[], Sequence[Approval]] = list
) -> list[Finding]:
    """`on_forge` lists the approvals of the task's pull request. It is called only if one is needed."""
    return [
        *_not_done(task, still_valid),
        *_not_judged(team, role, task, still_valid),
        *_unapproved(team, role, task, still_valid, on_forge),
    ]


def unreviewable(team: Team, role: Role, branch: str) -> list[Finding]:
    """Report the reviews that a branch with no task lacks. Only a task can have a verdict or an approval."""
    hint = f"give the branch a task: gitteam spawn {role.name} TASK --branch {branch}"
    needs = [("no-verdict", "a judge's verdict")] if role.judge else []
    needs += [("unapproved", "a human's approval")] if role.approve else []
    return [
        Finding(rule, f"role {quoted(role.name)} needs {what} ({team.at(role.line)})", hint) for rule, what in needs
    ]


def unlanded_dependencies(task: Task, pending: Sequence[Task]) -> list[Finding]:
    return [
        Finding(
            "unlanded-dependency",
            f"{quoted(task.name)} builds on {quoted(other.name)}, which has not landed",
            f"land {other.name} first, then run gitteam update --as {task.name}",
        )
        for other in pending
    ]


def _not_done(task: Task, still_valid: StillValid) -> list[Finding]:
    if current_completion(task, still_valid):
        return []
    if task.completion is None:
        message = f"{quoted(task.name)} has not passed gitteam done"
    elif task.completion.returned:
        message = f"the work went back to {quoted(task.name)}: {one_line(task.completion.returned, 300)}"
    else:
        message = f"the work of {quoted(task.name)} has changed since it passed gitteam done"
    return [Finding("not-done", message, f"run gitteam done --as {task.name}")]


def _not_judged(team: Team, role: Role, task: Task, still_valid: StillValid) -> list[Finding]:
    if role.judge is None:
        return []
    verdict = current_verdict(role, task, still_valid)
    if verdict is None:
        since = " since a person amended the task" if task.verdicts and task.verdicts[-1].is_outdated else ""
        message = f"judge {quoted(role.judge)} has not scored this change{since} ({team.at(role.line)})"
        return [Finding("no-verdict", message, f"run gitteam judge {task.name}")]
    if verdict.score < role.judge_pass:
        message = f"judge {quoted(role.judge)} scored this change {verdict.score:g}; it needs {role.judge_pass:g}"
        return [Finding("low-score", message, f"fix the findings that gitteam show {task.name} lists")]
    return []


def _unapproved(
    team: Team, role: Role, task: Task, still_valid: StillValid, on_forge: Callable[[], Sequence[Approval]]
) -> list[Finding]:
    decision = current_decision(task, still_valid)
    if decision and decision.kind == "reject":
        message = f"{one_line(decision.by)} rejected this change: {one_line(decision.text, 300)}"
        return [Finding("unapproved", message, f"change it, then run gitteam done --as {task.name}")]
    if decision or not role.approve:
        return []
    hint = f"wait until a person runs gitteam approve {task.name}"
    if counts_forge_approvals(team):
        if any(still_valid(approval.commit) for approval in on_forge()):
            return []
        hint += ", or approves its pull request; that takes write access, and the author's approval does not count"
    return [Finding("unapproved", f"this change needs a human's approval (approve at {team.at(role.line)})", hint)]
