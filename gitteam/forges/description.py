"""A pull request's title and description, in Markdown where text from people and agents stays text."""

import re
from collections.abc import Sequence

from gitteam.checks.pipeline import GateReport
from gitteam.ledger.amendments import Amendment, amendments_of
from gitteam.ledger.events import issue_of, summary_of
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Step, Task, Uncertainty
from gitteam.rules import review
from gitteam.rules.commit_style import shortened
from gitteam.text import one_line, shown

MOST_BODY_CHARACTERS = 65_536
_START, _END = "<!-- gitteam:start -->", "<!-- gitteam:end -->"
# Nine lists and three quotations of this size fit within the limit.
_PART = 5000
_WORD_JOINER = "&#8288;"


def title(task: Task, conventional: str | None = None) -> str:
    """Name the pull request. A `conventional` title is kept, since a squash on the forge makes it the subject."""
    if conventional:
        return shortened(conventional, 100)
    summary = one_line((task.text or task.intent).partition("\n")[0], 100)
    return f"{task.name}: {summary}" if summary else task.name


def body(snapshot: Snapshot, task: Task, report: GateReport) -> str:
    confidence = f"Confidence: **{prose(task.confidence)}**. {prose(task.reason, 500)}" if task.confidence else ""
    warnings = [f"{prose(finding.message)} {code(finding.rule)}" for finding in report.warnings]
    issue = issue_of(snapshot.repo, snapshot.state.oid, task)
    return document(
        _START,
        f"Closes #{issue}" if issue else "",
        f"Teammate {code(task.name)} in role {code(task.role)}. The whole record is {code(task.record_path)}.",
        _quotation("Task", task.text),
        section("What people added to the task", [*map(_amendment, amendments_of(snapshot, task))], _PART),
        _quotation("Summary", summary_of(snapshot.repo, snapshot.state.oid, task)),
        _quotation("Intent", task.intent),
        confidence,
        section("Warnings", warnings, _PART),
        section("Plan", [_step(step) for step in task.plan], _PART),
        section("Files by owner", _files(snapshot, report), _PART),
        section("Why they change", [f"{code(one.pattern)}: {prose(one.why)}" for one in task.code_view], _PART),
        section("Grants", _grants(task), _PART),
        section("Uncertainties", [_uncertainty(task, doubt) for doubt in task.uncertainties], _PART),
        section("Gates", _gates(task, report), _PART),
        section("Verdict", _verdict(snapshot, task, report), _PART),
        _END,
    )


def revert_body(task: Task, landed_at: str, why: str) -> str:
    """Describe the pull request that `undo` opens."""
    what = f"This reverts what teammate {code(task.name)} landed at {landed_at}."
    then = "Once it is merged, `gitteam sync` reopens the task with its work."
    return document(_START, f"{what} {then}", _quotation("Why", why), _quotation("Task", task.text), _END)


def merged_body(existing: str, ours: str) -> str:
    """Replace gitteam's part of a description, and keep what people wrote around it."""
    before, _, rest = existing.partition(_START)
    _, has_end, after = rest.partition(_END)
    return f"{before}{ours.rstrip()}{after}" if has_end else f"{existing.rstrip()}\n\n{ours}".lstrip()


def _quotation(heading: str, text: str) -> str:
    limit = 4000
    # Escaping can make a text several times as long.
    while len(quoted := quote(text, limit)) > _PART:
        limit //= 2
    return f"### {heading}\n\n{quoted}" if text else ""


def _amendment(given: Amendment) -> str:
    asked = f" ({prose(given.asked, 300)})" if given.asked else ""
    return f"{prose(given.by, 100)} {prose(given.action)}{asked}: {prose(given.text)}"


def _step(step: Step) -> str:
    if step.state == "dropped":
        return f"[ ] ~~{prose(step.text)}~~ dropped: {prose(step.why)}"
    return f"[{'x' if step.state == 'finished' else ' '}] {prose(step.text)}"


def _files(snapshot: Snapshot, report: GateReport) -> list[str]:
    rows = []
    for path in report.work_paths:
        ownership = snapshot.policy.ownership(path)
        roles = " and ".join(match.group for match in ownership.owners)
        owner = "protected" if ownership.protected else "shared" if ownership.shared else roles or "unowned"
        # Other owners' files come first: they need review most, and a long list is cut off.
        rows.append((owner == report.role, owner, path))
    return [f"{prose(owner)}: {code(path)}" for _, owner, path in sorted(rows)]


def _grants(task: Task) -> list[str]:
    givers = {path: decision.by for decision in task.decided("grant") for path in decision.paths}
    return [f"{code(path)}, by {prose(givers[path])}" for path in task.held_grants()]


def _uncertainty(task: Task, doubt: Uncertainty) -> str:
    lines = [f"**{prose(doubt.id)}** {prose(doubt.text, 500)}"]
    if doubt.evidence:
        lines.append(f"Evidence: {prose(doubt.evidence, 500)}")
    if answer := task.answer_to(doubt.id):
        lines.append(f"Answer by {prose(answer.by)}: {prose(answer.text, 500)}")
    return "\n  - ".join(lines if len(lines) > 1 else [*lines, "Open"])


def _gates(task: Task, report: GateReport) -> list[str]:
    rows = [f"**waiting**: {prose(finding.message)} {code(finding.rule)}" for finding in report.findings]
    rows += [
        f"**overridden** by {prose(one.by)}: {code(one.rule)}, {prose(one.text)}"
        for one in review.current_overrides(task, report.still_valid)
    ]
    rows += [f"{code(gate.name)}: {'failed' if gate.finding else 'passed'}" for gate in report.gates]
    if not report.gates:
        rows.append("no gate command applies to this change")
    return [*rows, f"checked at {code(report.change.head[:12])}, merged into {code(report.change.target[:12])}"]


def _verdict(snapshot: Snapshot, task: Task, report: GateReport) -> list[str]:
    role = snapshot.role(task.role)
    if verdict := review.current_verdict(role, task, report.still_valid):
        rows = [f"**{verdict.score:g}/10** by {code(verdict.judge)}; the pass mark is {role.judge_pass:g}"]
        parts = ("path", "line", "message")
        rows += [prose(":".join(str(one[key]) for key in parts if one.get(key))) for one in verdict.findings]
    else:
        rows = ["not judged yet" if role.judge else "this role has no judge"]
    decision = review.current_decision(task, report.still_valid)
    return [f"approved by {prose(decision.by)}", *rows] if decision and decision.kind == "approve" else rows


def prose(text: str, limit: int = 1000) -> str:
    """Escape text as one line with no markup, no mention, and no link that closes an issue."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#!]|^[-+=/]|(?<=\d)[.)](?= )", r"\\\g<0>", one_line(text, limit))
    return re.sub(r"@|#|:(?=//)|(?i:\bGH-)", rf"\g<0>{_WORD_JOINER}", escaped)


def code(text: str) -> str:
    text = shown(text).replace("<!--", "<!\u2060--")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def quote(text: str, limit: int = 4000) -> str:
    cut = text if len(text) <= limit else f"{text[:limit]}..."
    return "  \n".join(f"> {prose(line, limit + 3)}" for line in cut.splitlines())


def section(title: str, items: Sequence[str], most_characters: int) -> str:
    """A heading and a list of Markdown items, cut off at an item. Nothing if there are none."""
    lines: list[str] = []
    used = 0
    for item in items:
        if (used := used + len(item) + 3) > most_characters:
            lines.append(f"- ... and {len(items) - len(lines)} more")
            break
        lines.append(f"- {item}")
    return "\n".join([f"### {title}", "", *lines]) if items else ""


def document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
