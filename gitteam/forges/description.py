"""A pull request's title and description: the summary, what needs attention, the results, and the rest folded."""

import re
from collections.abc import Callable

from gitteam.checks.pipeline import GateReport
from gitteam.forges.markdown import (
    bullets,
    closing_nothing,
    closing_phrases,
    code,
    document,
    paragraphs,
    persons_quote,
    prose,
    quote,
    remark,
)
from gitteam.git import history
from gitteam.git.repo import Repo
from gitteam.ledger.amendments import Amendment, amendments_of
from gitteam.ledger.events import is_by_a_person, issue_of, summary_of
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import UNAPPROVED
from gitteam.model.task import Step, Task, Uncertainty, Verdict
from gitteam.rules import review
from gitteam.rules.commit_style import shortened
from gitteam.text import one_line

MOST_BODY_CHARACTERS = 65_536
_START, _END = "<!-- gitteam:start -->", "<!-- gitteam:end -->"
# All parts of this size leave room for a template.
_PART = 4500
_MOST_NAMED = 6


def title(task: Task, conventional: str | None = None) -> str:
    """Name the pull request. A `conventional` title is kept, since a squash on the forge makes it the subject."""
    if conventional:
        return shortened(conventional, 100)
    summary = one_line((task.text or task.intent).partition("\n")[0], 100)
    return f"{task.name}: {summary}" if summary else task.name


def safe_title(snapshot: Snapshot, task: Task, conventional: str | None) -> str:
    """Like `title`, but only a person's words close an issue."""
    is_persons = not conventional and task.text and is_by_a_person(snapshot.repo, snapshot.state.oid, task)
    return title(task) if is_persons else closing_nothing(title(task, conventional))


def body(snapshot: Snapshot, task: Task, report: GateReport, base: str = "") -> str:
    """Write the description. `base` is the branch that the pull request goes into, by default the target."""
    repo, ledger = snapshot.repo, snapshot.state.oid
    summary, is_persons = summary_of(repo, ledger, task), is_by_a_person(repo, ledger, task)
    issue, amendments = issue_of(repo, ledger, task), amendments_of(snapshot, task)
    closing = [f"Closes #{issue}"] if issue else closing_phrases(task.text) if is_persons else []
    verdict = review.current_verdict(snapshot.role(task.role), task, report.still_valid)
    attention = [
        *_exceptions(task, report),
        *_closing_commits(repo, report, closing),
        *_doubts(task),
        *_findings(verdict),
    ]
    if base and base != repo.target:
        attention.insert(0, f"**Stacked:** merge {code(base)} first. This then moves to {code(repo.target)}.")
    plan = [_step(step) for step in task.plan]
    return document(
        _START,
        _fitted(paragraphs, summary or task.intent or task.text),
        ", ".join(phrase for phrase in closing[:20] if len(phrase) < 200),
        _titled("Needs attention", bullets(attention, 2 * _PART)),
        " · ".join(filter(None, [_gates(report), _verdict(snapshot, task, verdict), _approval(task, report)])),
        "<details><summary>Task, plan and files</summary><br>",
        _titled("Task", _fitted(persons_quote if is_persons else quote, task.text)),
        _titled("Added to the task", bullets([*map(_amendment, amendments)], _PART)),
        _titled("Plan", "\n\n".join(filter(None, [remark(task.intent, 400) if summary else "", bullets(plan, _PART)]))),
        _titled("Files by owner", bullets(_files(snapshot, report), _PART)),
        _titled(
            "Why they change", bullets([f"{code(one.pattern)}: {remark(one.why)}" for one in task.code_view], _PART)
        ),
        _confidence(task) if task.confidence == "high" else "",
        f"By teammate {code(task.name)} in role {code(task.role)}. Checked at {report.change.head[:12]}"
        f" against {report.change.target[:12]}. The whole record is {code(task.record_path)}.",
        "</details>",
        _END,
    )


def revert_body(task: Task, landed_at: str, why: str) -> str:
    """Describe the pull request that `undo` opens."""
    what = f"This reverts what teammate {code(task.name)} landed at {landed_at}."
    then = "Once it is merged, `gitteam sync` reopens the task with its work."
    # The task stays text, or its "Fixes #1" would have the revert close that issue.
    reason, text = _fitted(persons_quote, why), _fitted(quote, task.text)
    return document(_START, f"{what} {then}", _titled("Why", reason), _titled("Task", text), _END)


def merged_body(existing: str, ours: str) -> str:
    """Replace gitteam's part of a description, and keep what is around it: people's notes, and the template."""
    if _START in ours and _END in ours:
        ours = ours[ours.index(_START) : ours.index(_END) + len(_END)] + "\n"
    # A person may have deleted one mark. What follows a start that has no end of its own may be theirs.
    if old := re.search(f"{_START}(?:(?!{_START}).)*?{_END}", existing, re.DOTALL):
        return f"{existing[: old.start()]}{ours.rstrip()}{existing[old.end() :]}"
    return f"{existing.rstrip()}\n\n{ours}".lstrip()


def _titled(heading: str, text: str) -> str:
    return f"**{heading}**\n\n{text}" if text else ""


def _fitted(render: Callable[[str, int], str], text: str) -> str:
    limit = 4000
    # Escaping can make a text several times as long.
    while len(rendered := render(text, limit)) > _PART:
        limit //= 2
    return rendered if text else ""


def _exceptions(task: Task, report: GateReport) -> list[str]:
    """Where the work departs from the team's rules, or weakens them."""
    rows = [f"**Warning:** {remark(finding.message)} {code(finding.rule)}" for finding in report.warnings]
    rows += [
        f"**Overridden:** {code(one.rule)}, by {prose(one.by, 100)}: {remark(one.text)}"
        for one in review.current_overrides(task, report.still_valid)
    ]
    givers = {path: decision.by for decision in task.decided("grant") for path in decision.paths}
    return rows + [f"**Granted:** {code(path)}, by {prose(givers[path], 100)}" for path in task.held_grants()]


def _closing_commits(repo: Repo, report: GateReport, meant: list[str]) -> list[str]:
    """Warn of each commit whose message would close an issue that the task does not name."""
    known, rows = {_issue_in(phrase) for phrase in meant}, []
    for commit, message in history.messages(repo, report.change.head, f"^{report.change.target}").items():
        if phrases := [phrase for phrase in closing_phrases(message) if _issue_in(phrase) not in known]:
            said = prose(", ".join(phrases), 300)
            rows.append(f"**Merging may close an issue** that the task does not name: {commit[:12]} says {said}")
    return rows


def _issue_in(phrase: str) -> str:
    return phrase.split()[-1]


def _doubts(task: Task) -> list[str]:
    rows = [_confidence(task)] if task.confidence not in ("", "high") else []
    return rows + [_doubt(task, doubt) for doubt in task.uncertainties]


def _confidence(task: Task) -> str:
    return f"**{prose(task.confidence).capitalize()} confidence:** {remark(task.reason, 400)}"


def _doubt(task: Task, doubt: Uncertainty) -> str:
    settled = [f"Evidence: {remark(doubt.evidence, 500)}"] if doubt.evidence else []
    if answer := task.answer_to(doubt.id):
        settled.append(f"Answer by {prose(answer.by, 100)}: {remark(answer.text, 500)}")
    return "\n  - ".join([f"**{'Doubt' if settled else 'Open doubt'}:** {remark(doubt.text, 500)}", *settled])


def _findings(verdict: Verdict | None) -> list[str]:
    rows = []
    for finding in verdict.findings if verdict else ():
        place = ":".join(str(finding[key]) for key in ("path", "line") if finding.get(key))
        label = f"**Judge**, on {code(one_line(place, 200))}:" if place else "**Judge:**"
        rows.append(f"{label} {remark(str(finding.get('message', '')))}")
    return rows


def _gates(report: GateReport) -> str:
    parts = []
    for outcome, has_passed in (("**failed**", False), ("passed", True)):
        names = [code(gate.name) for gate in report.gates if (gate.finding is None) == has_passed]
        if names:
            parts.append(f"{', '.join(names) if len(names) <= _MOST_NAMED else len(names)} {outcome}")
    return f"**Gates:** {'; '.join(parts) or 'no command ran'}"


def _verdict(snapshot: Snapshot, task: Task, verdict: Verdict | None) -> str:
    role = snapshot.role(task.role)
    if verdict:
        return f"**Verdict:** {verdict.score:g}/10 by {code(verdict.judge)} (pass mark {role.judge_pass:g})"
    return f"**Verdict:** {'not judged yet' if role.judge else 'this role has no judge'}"


def _approval(task: Task, report: GateReport) -> str:
    """Say who approved, or that someone must. It stays true after an approval on the forge, which edits nothing."""
    decision = review.current_decision(task, report.still_valid)
    if decision and decision.kind == "approve":
        return f"**Approval:** given by {prose(decision.by, 100)}"
    return "**Approval:** required" if any(one.rule == UNAPPROVED for one in report.findings) else ""


def _amendment(given: Amendment) -> str:
    asked = f" ({remark(given.asked, 300)})" if given.asked else ""
    said = persons_quote(given.text, 1000).replace("\n", "\n  ")
    return f"{prose(given.by, 100)} {prose(given.action)}{asked}:\n  {said}"


def _step(step: Step) -> str:
    # No check boxes: a forge would count them with the template's, and let a reader tick them.
    if step.state == "dropped":
        return f"~~{remark(step.text)}~~ dropped: {remark(step.why)}"
    return remark(step.text) + ("" if step.state == "finished" else " (not finished)")


def _files(snapshot: Snapshot, report: GateReport) -> list[str]:
    rows = []
    for path in report.work_paths:
        ownership = snapshot.policy.ownership(path)
        roles = " and ".join(match.group for match in ownership.owners)
        owner = "protected" if ownership.protected else "shared" if ownership.shared else roles or "unowned"
        # Other owners' files come first: they need review most, and a long list is cut off.
        rows.append((owner == report.role, owner, path))
    return [f"{prose(owner)}: {code(path)}" for _, owner, path in sorted(rows)]
