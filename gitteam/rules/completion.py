"""Check what a teammate has declared: understanding, plan, code view and uncertainties."""

from collections.abc import Sequence

from gitteam.errors import Finding
from gitteam.model.task import Decision, Task, Uncertainty
from gitteam.rules.manifests import is_lock_file
from gitteam.rules.path_matching import PathFolding, matching
from gitteam.team.model import Role, Team
from gitteam.team.patterns import literal_pattern, parse_pattern
from gitteam.text import command, one_line, quoted


def declare_command(name: str) -> str:
    return (
        f"gitteam declare --as {name} --intent 'WHAT YOU WILL DO' --confidence low|medium|high --reason 'WHY'"
        " --step 'FIRST STEP' --step 'NEXT STEP' --file 'PATH:WHY IT CHANGES'"
    )


def done_command(team: Team, name: str) -> str:
    """Spell out `done` with the options that the team's `require` calls for."""
    options = {"plan": "--steps all", "code_view": "--file 'PATTERN:WHY'"}
    needed = [option for requirement, option in options.items() if requirement in team.require]
    return " ".join([f"gitteam done --as {name}", *needed, "--summary 'WHAT YOU DID'"])


def must_declare(team: Team, role: Role) -> bool:
    return "understanding" in team.require or role.approve_plan


def lost_role(team: Team, task: Task) -> Finding:
    message = f"{quoted(task.name)} works in role {quoted(task.role)}, which {team.file} no longer has"
    hint = f"put the role back until it has landed; or gitteam remove {task.name} --force saves its work for a new task"
    return Finding("unknown-role", message, hint)


def cannot_start(team: Team, role: Role, task: Task) -> list[Finding]:
    """Report what is missing before a teammate's first write."""
    if must_declare(team, role) and not (task.intent and task.reason and task.plan):
        message = f"{quoted(task.name)} has not declared its intent, confidence and plan"
        return [Finding("undeclared", message, f"run {declare_command(task.name)}")]
    decision = plan_decision(task) if role.approve_plan else None
    if decision and decision.kind == "reject":
        message = f"{one_line(decision.by)} rejected the plan of {quoted(task.name)}: {one_line(decision.text, 300)}"
        return [Finding("rejected-plan", message, f"declare another: {declare_command(task.name)}")]
    if role.approve_plan and decision is None:
        message = f"the plan of {quoted(task.name)} needs a human's approval (approve_plan at {team.at(role.line)})"
        return [Finding("unapproved-plan", message, f"stop and wait until a person runs gitteam approve {task.name}")]
    return []


def plan_decision(task: Task) -> Decision | None:
    """Find the latest approval or rejection of the current plan."""
    given = (one for one in reversed(task.decisions) if one.counts and one.kind in ("approve-plan", "reject"))
    return next((decision for decision in given if decision.subject == task.plan_digest), None)


def unfinished(team: Team, role: Role, task: Task, changed: Sequence[str], spelling: PathFolding) -> list[Finding]:
    findings = cannot_start(team, role, task)
    if "plan" in team.require:
        findings += _unfinished_steps(team, task)
    if "code_view" in team.require:
        findings += _undescribed(task, changed, spelling)
    if "uncertainties" in team.require:
        findings += [_still_open(task, role, doubt) for doubt in open_uncertainties(role, task)]
    return findings


def open_uncertainties(role: Role, task: Task) -> list[Uncertainty]:
    """List the uncertainties that block `done`.

    Under `resolve_by: judge`, evidence is enough for `done`, and the verdict must then cover it.
    """
    return [
        doubt
        for doubt in task.uncertainties
        if not task.answer_to(doubt.id) and not (doubt.evidence and role.resolve_by != "human")
    ]


def undescribed(task: Task, changed: Sequence[str], spelling: PathFolding) -> list[str]:
    """Keep the paths that no entry of the code view covers."""
    described = set(matching([parse_pattern(entry.pattern) for entry in task.code_view], changed, spelling))
    return [path for path in changed if path not in described]


def pattern_for(path: str) -> str:
    """Build the code view's pattern for one path. In --file a colon ends it, so ? replaces any in the name."""
    return literal_pattern(path).replace(":", "?")


def _unfinished_steps(team: Team, task: Task) -> list[Finding]:
    return [
        Finding(
            "unfinished-plan",
            f"step {number} is open: {one_line(step.text, 200)}",
            f"finish every step, then run once: {done_command(team, task.name)};"
            f" if this one is not needed, gitteam step {number} --as {task.name} --drop WHY",
        )
        for number, step in enumerate(task.plan, 1)
        if step.state == "open"
    ]


def _undescribed(task: Task, changed: Sequence[str], spelling: PathFolding) -> list[Finding]:
    return [
        Finding(
            "undescribed-change",
            f"{quoted(path)} changed, and the code view does not say why",
            f"add {command('--file', f'{pattern_for(path)}:WHY')} to gitteam done --as {task.name}",
            path=path,
        )
        for path in undescribed(task, changed, spelling)
        if not is_lock_file(path)
    ]


def _still_open(task: Task, role: Role, doubt: Uncertainty) -> Finding:
    if role.resolve_by == "human":
        hint = f"wait until a person runs gitteam answer {task.name} {doubt.id} TEXT"
    else:
        hint = f"check it, then run gitteam resolve {doubt.id} --as {task.name} --evidence 'WHAT YOU FOUND'"
    return Finding("open-uncertainty", f"{doubt.id} is open: {one_line(doubt.text, 200)}", hint)
