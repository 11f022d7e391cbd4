"""What a planner is told: how to cut a goal into tasks, and the team that will do them."""

from collections.abc import Sequence

from gitteam.agent_clis import cli_of
from gitteam.errors import Finding
from gitteam.ledger.snapshot import Snapshot
from gitteam.team.model import Pattern, Role, Team
from gitteam.team.patterns import PROTECTED_BY_DEFAULT
from gitteam.text import listed, one_line, printable

_MOST_LISTED = 50
_MOST_ANSWER_CHARACTERS = 100_000
_HOW_TO_PLAN = """\
Each task goes to an agent of its own, in its own git worktree. Tasks run at the same time, and nobody watches them. \
Each is merged by itself once the gates pass, and its judge if it has one.

- Read the code that the goal touches before you plan.
- Make each task small: one change that a reviewer reads in one go, with its tests and docs. Use as few tasks as the \
goal needs; one is fine. Plan nothing that the goal does not ask for.
- An agent and its judge see only their own task, and not the goal. Say what to change and why, name the files, and \
spell out every name or format that two tasks must agree on.
- End each task with "Done when:" and a way to tell that it works, such as a command and its result.
- The gates must pass with only that task, and those that it comes after, merged.
- Give `after` only if a task needs another's code. It then starts once that is merged.
- Give each task a role that may write all of its files. Split work that crosses roles."""
_SHARING = {
    "exclusive": "A file belongs to one task at a time, so tasks that name the same file run one after the other.",
    "warn": "Tasks may change the same file, but keep them to different parts of it, or they will conflict.",
}
_ANSWER = """\
Answer with one JSON object and nothing else, as in: {"tasks": [{"id": "parse-dates", "role": ROLE, "task": TEXT, \
"files": ["src/dates.py", "tests/test_dates.py"], "after": [ID]}], "notes": TEXT}

- id: a short name of lower-case letters, digits and dashes. It names the agent and its branch.
- files: the paths that the task will change or create, from the top of the repository. They are reserved for it, so \
name no whole folder.
- notes: optional; what you assumed or left out, for the person who approves the plan. If the goal is already met, or \
too unclear to plan, give no tasks and say why here."""


def for_planner(snapshot: Snapshot, planner: Role, goal: str) -> str:
    head = (
        "You plan work for a team of coding agents. Turn the goal below into a list of tasks. Change nothing."
        f" Your working folder is a copy of the branch {snapshot.repo.target}, with no dependencies installed."
        f" {cli_of(planner).judge_abilities(planner)} {one_line(planner.description)}"
    )
    sections = {
        "How to plan": _HOW_TO_PLAN,
        "The team": "\n".join([*_roles(snapshot.team), *_rules(snapshot.team)]),
        "Work under way, which you must not plan again": "\n".join(_under_way(snapshot)),
        "Your answer": _ANSWER,
        "The goal": printable(goal),
    }
    return "\n\n".join([head.rstrip(), *(f"## {title}\n\n{text}" for title, text in sections.items() if text)])


def with_errors(prompt: str, answer: str, findings: Sequence[Finding]) -> str:
    """Add the last answer and its errors to the first prompt, since a planner keeps no session."""
    errors = (f"- {one_line(one.message)}; {one_line(one.hint)}" for one in findings[:_MOST_LISTED])
    parts = [
        prompt,
        f"## Your first answer\n\n{printable(answer[-_MOST_ANSWER_CHARACTERS:])}",
        "## Its errors\n\n" + "\n".join(errors),
        "Fix these, keep the rest, and answer again with the whole JSON object. This is your last try.",
    ]
    return "\n\n".join(parts)


def _roles(team: Team) -> list[str]:
    lines, judges = [], {role.judge for role in team.roles}
    for role in team.roles:
        if role.read_only:
            lines.append(f"- Role {role.name} only reads, so give it no task.")
            continue
        facts = [
            one_line(role.description, 300).rstrip("."),
            f"Only it may write {_patterns(role.owns_files)}" if role.owns_files else "",
            f"It owns what CODEOWNERS gives to {listed(list(role.handles))}"
            if team.codeowners and role.handles
            else "",
            f"Its work is judged by {role.judge}" if role.judge else "",
            "It judges the work of others" if role.name in judges else "",
            "Its work waits for a person's approval" if role.approve or role.approve_plan else "",
        ]
        lines.append(". ".join([f"- Role {role.name}", *filter(None, facts)]) + ".")
    return lines


def _rules(team: Team) -> list[str]:
    unowned = "Any role may" if team.unowned == "claim" else "No role may"
    protected = ", ".join(filter(None, [", ".join(PROTECTED_BY_DEFAULT), _patterns(team.protected)]))
    lines = [
        f"{unowned} write a file that no role owns.",
        *([f"Every task may edit, at any time: {_patterns(team.shared)}."] if team.shared else []),
        _SHARING["exclusive" if team.claims == "exclusive" else "warn"],
        f"Protected files stop a task until a person grants them: {protected}. Give such a change its own task.",
    ]
    gates = [f"  {one_line(gate.run, 300)}" for gate in team.gates]
    return [*lines, *(["The gates run:", *gates] if gates else ["No gate runs the project's tests."])]


def _under_way(snapshot: Snapshot) -> list[str]:
    lines = []
    for task in list(snapshot.state.live())[:_MOST_LISTED]:
        holds = f" (holds {listed(list(task.claims), 10)})" if task.claims else ""
        lines.append(f"- {task.name}: {one_line(task.text or task.intent, 300)}{holds}")
    return [*lines, "These ids are taken, and `after` cannot name them."] if lines else []


def _patterns(patterns: Sequence[Pattern]) -> str:
    return listed([pattern.text for pattern in patterns], _MOST_LISTED)
