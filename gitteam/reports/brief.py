"""What an agent must know before its first tool call: its own job, and what the others are doing."""

from collections.abc import Sequence
from itertools import islice

from gitteam.ledger.amendments import amendments_of
from gitteam.ledger.at_rest import tasks_at_rest
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.state import TaskState
from gitteam.model.task import Task
from gitteam.rules.completion import declare_command, done_command, must_declare, open_uncertainties
from gitteam.rules.review import verdict_lines
from gitteam.team.model import Pattern
from gitteam.text import listed, one_line, printable, quoted
from gitteam.work.people.attention import open_questions
from gitteam.work.progress import progress, verdict_to_fix

# Above 10,000 characters Claude Code passes a file's path in place of the text. The rest is left for messages.
MOST_CHARACTERS = 8000
_MOST_TASK_CHARACTERS = 2000
_MOST_ITEMS = 6
_MOST_FINDING_CHARACTERS = 200
_IN_A_SANDBOX = (
    "You are in a sandbox: only what you write in your worktree is kept, and the user's home and most hosts are closed."
    " If the task needs one of them, say which with gitteam ask."
)


def teammate_brief(snapshot: Snapshot, task: Task, *, with_messages: bool = True) -> str:
    """Write the text that a teammate gets when its session starts."""
    so_far = _so_far(snapshot, task, with_messages)
    own = "\n".join([*_job(snapshot, task), *_low_score(snapshot, task), *so_far])[: MOST_CHARACTERS * 5 // 8]
    head = "\n".join([own, *_how_to_work(snapshot, task)])
    others = [other for other in snapshot.state.tasks.values() if other.id != task.id]
    lines = [(other, None if other.live else TaskState.LANDED) for other in others]
    return _with_teammates(snapshot, head, "The others", lines)


def lead_brief(snapshot: Snapshot) -> str:
    """Write the text that a lead gets when its session starts."""
    team = snapshot.team
    roles = [
        f"{role.name} ({'read-only' if role.read_only else _patterns(role.owns_files, 3) or 'any free file'})"
        for role in team.roles
    ]
    head = [
        f"You lead a gitteam team. Work lands on {snapshot.repo.target}.",
        f"Roles: {listed(roles, 20)}"[:2500],
        "Split the work so that no two teammates need one file, then:",
        "  gitteam plan 'GOAL'               have a planner write a list for gitteam run --tasks FILE",
        "  gitteam spawn ROLE 'TASK' --run   start a teammate in a worktree of its own",
        "  gitteam wait                      block until each is ready, or needs someone",
        "  gitteam status | show NAME | tell NAME 'TEXT'",
        "  gitteam land NAME                 run the gates and merge",
        "Only a person can approve, answer, grant or extend: tell them about gitteam inbox.",
    ]
    if team.lead.delegate_only:
        head.append(f"Delegate all edits. You may write only: {_patterns(team.lead.may_write) or 'nothing'}")
    resting = tasks_at_rest(snapshot)
    lines = [
        (task, TaskState.LANDED if task.id in resting else progress(snapshot, task).state)
        for task in snapshot.state.tasks.values()
    ]
    return _with_teammates(snapshot, "\n".join(head), "Teammates (spawn none of these tasks again)", lines)


def _job(snapshot: Snapshot, task: Task) -> list[str]:
    role, team = snapshot.role(task.role), snapshot.team
    checkout = snapshot.repo.worktree_of(task.id)
    text = printable(task.text) or "(none was given: follow your prompt)"
    if len(text) > _MOST_TASK_CHARACTERS:
        text = f"{text[:_MOST_TASK_CHARACTERS]}\n[gitteam show {task.name} prints the rest]"
    unowned = "owns, even one that others are changing" if team.claims == "merge" else "owns or has claimed"
    free = f"any file that nobody {unowned}" if team.unowned == "claim" else ""
    by_handle = f"what CODEOWNERS gives to {listed(list(role.handles))}" if team.codeowners and role.handles else ""
    sources = [_patterns(role.owns_files), by_handle, _patterns(team.shared), listed(task.held_grants())]
    paths = ", ".join(filter(None, sources))
    writable = f"{paths}, and {free or 'nothing else'}" if paths else free or "nothing without a grant"
    may_write = f"You may write: {writable}. Protected paths, such as the team file, need a person's grant."
    return [
        f"You are {task.name}, a gitteam teammate in role {task.role}. {one_line(role.description, 300)}".rstrip(),
        f"Your worktree: {checkout.root if checkout else '(not on this machine)'}",
        f"Your branch: {task.branch}, which lands on {snapshot.repo.target}. Edit and run git only in your worktree.",
        "Your role is read-only." if role.read_only else may_write,
        *([_IN_A_SANDBOX] if role.sandbox else []),
        f"Your task: {text}",
    ]


def _low_score(snapshot: Snapshot, task: Task) -> list[str]:
    verdict = verdict_to_fix(snapshot, task)
    if verdict is None:
        return []
    score, *findings = verdict_lines(verdict)
    needed = snapshot.role(task.role).judge_pass
    return [
        f"Your work scored {score}, and needs {needed:g}. Fix the findings (gitteam show {task.name} has more):",
        *(one_line(finding, _MOST_FINDING_CHARACTERS) for finding in findings[:_MOST_ITEMS]),
        *([f"... and {len(findings) - _MOST_ITEMS} more"] if len(findings) > _MOST_ITEMS else []),
    ]


def _so_far(snapshot: Snapshot, task: Task, with_messages: bool) -> list[str]:
    amendments = amendments_of(snapshot, task) if with_messages else []
    doubts = open_uncertainties(snapshot.role(task.role), task)
    decisions = [one for one in task.decisions if one.counts and (one.text or one.paths)]
    groups = {
        "Waits for": [f"{other.name} to land; then run gitteam update" for other in snapshot.pending_before(task)],
        "It follows up your landed task": [earlier.text for earlier in islice(snapshot.earlier_tasks(task), 1)],
        "Your intent": [task.intent] if task.intent else [],
        "Open steps": [f"{number}. {step.text}" for number, step in enumerate(task.plan, 1) if step.state == "open"],
        "Open uncertainties": [f"{doubt.id} {doubt.text}" for doubt in doubts],
        "Waiting for an answer": [f"{question.id} {question.text}" for question in open_questions(snapshot, task)],
        "A person added to your task": [one.text for one in amendments[::-1] if one.kind == "tell"],
        "A person decided": [
            f"{one.kind} {one.subject if one.kind == 'answer' else ''} {one.text} {listed(one.paths)}"
            for one in reversed(decisions)
        ],
    }
    return [
        f"{title}: {listed([one_line(item, 160) for item in items], _MOST_ITEMS)}"
        for title, items in groups.items()
        if items
    ]


def _how_to_work(snapshot: Snapshot, task: Task) -> list[str]:
    acting = f"--as {task.name}"
    gates = listed(
        [one_line(gate.run, 80) for gate in snapshot.team.gates if not gate.roles or task.role in gate.roles], 4
    )
    team = snapshot.team
    declaring = ["Declare once, before your first write:", f"  {declare_command(task.name)}"]
    commands = {
        "update": f"merge {quoted(snapshot.target_name)} into your branch",
        "ask 'TEXT' [--path PATH]": "ask a person for an answer or a file, then stop",
    }
    if "plan" in team.require:
        commands["step N --drop 'WHY'"] = "drop a step that is not needed"
    if "uncertainties" in team.require:
        commands["doubt 'TEXT'"] = "note what you are unsure of; it blocks completion"
        commands["resolve U1 --evidence 'TEXT'"] = "close a doubt with what you found"
    return [
        "",
        "Reading is always free.",
        *(declaring if must_declare(team, snapshot.role(task.role)) else []),
        "Edit and commit with git as usual. Then run the gates; you are finished only when this passes:",
        f"  {done_command(team, task.name)}",
        *(["Give --file for each change that you have not explained yet."] if "code_view" in team.require else []),
        *([f"The gates run: {gates}"] if gates else []),
        "Only if you need them:",
        *(f"  gitteam {words} {acting}   {purpose}" for words, purpose in commands.items()),
    ]


def _with_teammates(
    snapshot: Snapshot, head: str, title: str, teammates: Sequence[tuple[Task, TaskState | None]]
) -> str:
    """Append a line for each teammate, live ones first, shortened to fit the brief."""
    if not teammates:
        return head
    head += f"\n\n{title}; gitteam show NAME has more:"
    room = MOST_CHARACTERS - len(head) - 40
    shown = sorted(teammates, key=lambda entry: not entry[0].live)[: room // 60]
    lines = [_teammate_line(snapshot, task, state, room // len(shown) - 1) for task, state in shown]
    left_out = [f"... and {len(teammates) - len(shown)} more"] if len(shown) < len(teammates) else []
    return "\n".join([head, *lines, *left_out])


def _teammate_line(snapshot: Snapshot, task: Task, state: TaskState | None, width: int) -> str:
    role = snapshot.team.role(task.role)
    label = f"- {task.name} ({', '.join(filter(None, [task.role, state]))}): "
    parts = [task.text or task.intent]
    if task.live:
        doubts = [f"{doubt.id} {doubt.text}" for doubt in open_uncertainties(role, task)] if role else []
        steps = [step.text for step in task.plan if step.state == "open"]
        details = {"holds": [*task.claims, *task.held_grants()], "doubts": doubts, "plans": steps}
        parts += [f"{verb} {listed(items)}" for verb, items in details.items() if items]
    share = max(20, min(300, (width - len(label)) // len(parts) - 2))
    return one_line(label + "; ".join(one_line(part, share) for part in parts if part), width)


def _patterns(patterns: tuple[Pattern, ...], limit: int = 12) -> str:
    return listed([pattern.text for pattern in patterns], limit)
