"""Approve or reject a plan or a change, and override a gate for one change."""

from collections.abc import Sequence

from gitteam.checks.pipeline import GateReport, command_results, evaluate, last_failed_gates
from gitteam.checks.review_input import ReviewInput
from gitteam.errors import BadInput, Finding, Refusal, require_none
from gitteam.git.reader import is_object_id
from gitteam.ledger.local import LAST_SHOWN, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import (
    GATE_FAILED,
    GATE_UNCHECKED,
    NOT_DONE,
    RULES,
    UNAPPROVED,
    blocks_lifted_by,
    rule,
)
from gitteam.model.task import Decision, Task
from gitteam.narration import warn
from gitteam.rules import review
from gitteam.rules.completion import plan_decision
from gitteam.text import indented, listed, one_line, quoted, shown
from gitteam.work.inputs import checked_text
from gitteam.work.people.decide import ProposedDecision
from gitteam.work.worktrees import head_of

# An override of these rules holds only for the gates that it names.
_BY_GATE = (GATE_FAILED, GATE_UNCHECKED)
# Stored if no gate fails, as an override that names none covers all.
_NO_GATE = "(no gate)"


def approve(
    snapshot: Snapshot, task: Task, overrides: Sequence[str] = (), why: str | None = None, seen: str | None = None
) -> ProposedDecision:
    """Propose an approval of the plan or the work. It is refused if the change differs from the commit `seen`."""
    action = f"approve {quoted(task.name)}"
    if overrides and why is None:
        raise BadInput(action, Finding("bad-usage", "an override is recorded with its reason", "add --why TEXT"))
    why = "" if why is None else checked_text(why, "the reason")
    if not overrides and _plan_waits(snapshot, task):
        decision = Decision("approve-plan", "", now(), task.plan_digest, why)
        return _on_plan(task, decision, "Approve", f"approved the plan of {task.name}; the work can start")
    report = evaluate(snapshot, task, head := head_of(snapshot.repo, task))
    if seen and not report.still_valid(seen):
        message = f"the work of {quoted(task.name)} has changed since {seen[:12]}, which was reviewed"
        raise Refusal(action, Finding("changed-since-review", message, f"run gitteam review {task.name}"))
    require_none(action, [finding for one in overrides for finding in _not_overridable(snapshot, one, report)])
    if not overrides:
        require_none(action, [finding for finding in report.findings if finding.rule == NOT_DONE])
    covered = _covered_gates(snapshot, task, report, overrides)
    decisions = [
        Decision("override", "", now(), head, why, rule_id, gates, review.override_scope(task, rule_id))
        for rule_id, gates in covered.items()
    ]
    named = ", ".join(f"{one} of {listed(gates, len(gates))}" if gates else one for one, gates in covered.items())
    if not overrides or any(finding.rule == UNAPPROVED for finding in report.findings):
        decisions.append(Decision("approve", "", now(), head, "" if overrides else why))

    def apply(fresh: Snapshot, changed: Task) -> Event:
        _require_unmoved(fresh, changed, head, action)
        if not overrides:
            return Event(
                EventKind.APPROVE, changed, f"approved the work of {task.name} at {head[:12]}", why, keeps=head
            )
        if changed.block and changed.block.rule in blocks_lifted_by("override"):
            changed.block = None
        summary = f"overrode {named} for {task.name} at {head[:12]}: {one_line(why, 200)}"
        return Event(EventKind.OVERRIDE, changed, summary, keeps=head)

    despite = f", overriding {named}" if overrides else ""
    question = f"Approve the work of {task.name} at {head[:12]}{despite}?"
    text = review_text(ReviewInput.gather(snapshot, task, report))
    if lines := [f"{shown(gate)} [{rule_id}]" for rule_id, gates in covered.items() for gate in gates]:
        text += "\n\nGates that this waives; any other must pass:\n" + indented("\n".join(lines), "  ")
    return ProposedDecision(task, decisions, question, apply, text)


def reject(snapshot: Snapshot, task: Task, why: str) -> ProposedDecision:
    why = checked_text(why, "the reason", may_be_empty=True) or "no reason was given"
    if _plan_waits(snapshot, task):
        decision = Decision("reject", "", now(), task.plan_digest, why)
        return _on_plan(task, decision, "Reject", f"rejected the plan of {task.name}: {one_line(why, 200)}")
    head = head_of(snapshot.repo, task)
    summary = f"rejected the work of {task.name} at {head[:12]}: {one_line(why, 200)}"
    return ProposedDecision(
        task,
        [Decision("reject", "", now(), head, why)],
        f"Send the work of {task.name} at {head[:12]} back?",
        lambda _, fresh: Event(EventKind.REJECT, fresh, summary, why if why != one_line(why, 200) else "", keeps=head),
    )


def review_text(material: ReviewInput) -> str:
    """The change as a person reads it. Each section's lines are indented, so that none can pose as a title."""
    task, report = material.task, material.report
    obstacles = "\n".join(f"{finding.message} [{finding.rule}]" for finding in report.findings)
    sections = material.sections() | ({"Before it can land": obstacles} if obstacles else {})
    # Last, where a long diff cannot push them out of sight.
    for number, message in enumerate(material.closing_messages, 1):
        which = f" {number}" if len(material.closing_messages) > 1 else ""
        sections[f"Closing message{which}, as its agent wrote it"] = message
    if "Weakened checks" in sections:
        sections["Weakened checks"] = sections.pop("Weakened checks")
    title = f"{task.name} ({task.role}) {'at' if task.live else 'landed at'} {report.change.head[:12]}"
    return "\n\n".join([title, *(f"{name}:\n{indented(text, '  ')}" for name, text in sections.items())])


def last_shown(snapshot: Snapshot, task: Task) -> str | None:
    """Return the commit that `review` last showed, if any. If that note is damaged, the work must be read again."""
    files = TaskFiles(snapshot.repo, task.id)
    commit = files.read_as(LAST_SHOWN, lambda text: text if is_object_id(text) else None)
    if files.was_damaged(LAST_SHOWN):
        message = f"the note of which commit of {quoted(task.name)} was reviewed is damaged"
        finding = Finding("changed-since-review", message, f"run gitteam review {task.name}")
        raise Refusal(f"approve {quoted(task.name)}", finding)
    return commit


def _plan_waits(snapshot: Snapshot, task: Task) -> bool:
    latest = plan_decision(task)
    return snapshot.role(task.role).approve_plan and bool(task.plan) and (latest is None or latest.kind == "reject")


def _on_plan(task: Task, decision: Decision, verb: str, summary: str) -> ProposedDecision:
    def apply(_: Snapshot, fresh: Task) -> Event:
        if fresh.plan_digest != decision.subject:
            message = f"the plan of {quoted(task.name)} changed while you read it"
            finding = Finding("changed-since-review", message, "run the command again")
            raise Refusal(f"{verb.lower()} {quoted(task.name)}", finding)
        return Event(EventKind(verb.lower()), fresh, summary, decision.text)

    lines = [
        f"task: {one_line(task.text)}",
        f"intent: {one_line(task.intent)}",
        f"confidence: {task.confidence}: {one_line(task.reason)}",
        *(f"step {number}: {one_line(step.text)}" for number, step in enumerate(task.plan, 1)),
        *(f"files: {shown(entry.pattern)}: {one_line(entry.why)}" for entry in task.code_view),
    ]
    return ProposedDecision(task, [decision], f"{verb} the plan of {task.name}?", apply, "\n".join(lines))


def _require_unmoved(snapshot: Snapshot, task: Task, shown_head: str, action: str) -> None:
    head = head_of(snapshot.repo, task)
    if head != shown_head and not evaluate(snapshot, task, head).still_valid(shown_head):
        message = f"the work of {quoted(task.name)} changed while you read it"
        raise Refusal(action, Finding("changed-since-review", message, "run the command again"))


def _covered_gates(
    snapshot: Snapshot, task: Task, report: GateReport, overrides: Sequence[str]
) -> dict[str, list[str]]:
    """Map each overridden rule to the gates that it is for: those named, or else those that failed for this change.

    The gates are run, and the results put in the report, unless their last refusal of this change says which.
    """
    unnamed, waivers = [one for one in overrides if one in _BY_GATE], report.waivers
    failed = last_failed_gates(snapshot.repo, task, report.still_valid) if unnamed else []
    unwaived = {rule_id for rule_id, gate in failed if not review.is_waived(waivers, rule_id, gate)}
    if unnamed and not unwaived.intersection(unnamed) and not report.change.conflicts:
        report.gates = command_results(snapshot, report)
        failed = [(result.finding.rule, result.name) for result in report.gates if result.finding]
    covered: dict[str, list[str]] = {}
    for given in overrides:
        rule_id, _, gate = given.partition(":")
        seen = [name for one, name in failed if one == given and given in _BY_GATE]
        covered[rule_id] = list(dict.fromkeys([*covered.get(rule_id, []), *([gate] if gate else seen)]))
    for rule_id in _BY_GATE:
        if covered.get(rule_id) == []:
            warn(f"no gate refuses this change with {rule_id} here, so none is waived; to name one, use {rule_id}:NAME")
            covered[rule_id] = [_NO_GATE]
    return covered


def _not_overridable(snapshot: Snapshot, rule_id: str, report: GateReport) -> list[Finding]:
    before, is_named, gate = rule_id.partition(":")
    if is_named and before in _BY_GATE:
        names = [one.name for one in snapshot.team.gates]
        hint = f"its gates are {listed(names, 20)}" if names else "leave that override out"
        return [] if gate in names else [Finding("not-overridable", f"the team has no gate {quoted(gate)}", hint)]
    if rule_id in RULES and not rule(rule_id).overridable:
        return [Finding("not-overridable", f"{quoted(rule_id)} cannot be overridden", "have the teammate fix it")]
    failing = [finding.rule for finding in [*report.findings, *report.overridden]]
    choices = dict.fromkeys([*failing, *(row.id for row in RULES.values() if row.from_command)])
    if rule_id in choices:
        return []
    hint = f"the rules to choose from are {', '.join(choices)}"
    return [Finding("not-overridable", f"{quoted(rule_id)} does not refuse this change", hint)]
