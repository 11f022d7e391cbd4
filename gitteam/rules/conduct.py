"""What a lead, a judge or an agent with no task may do, and which gitteam commands are whose."""

from __future__ import annotations

from gitteam.errors import Finding
from gitteam.rules.ownership import Holder
from gitteam.rules.policy import Policy
from gitteam.text import command, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

HUMAN_COMMANDS = ("approve", "reject", "answer", "grant", "extend")
_SET_UP_COMMANDS = ("init", "uninstall")
_LEAD_COMMANDS = ("land", "pr", "judge", "remove", "stop", "lead")
TEAMMATE_COMMANDS = ("declare", "step", "doubt", "resolve", "ask", "release", "update", "done", "join")


def lead_writes(policy: Policy, holders: Sequence[Holder], paths: Iterable[str]) -> list[Finding]:
    """Under `delegate_only`, a lead writes only `may_write` paths that nobody owns or holds."""
    findings = []
    for path in paths:
        ownership, folded = policy.ownership(path), policy.spelling.fold(path)
        holder = next((holder for holder in holders if holder.holds(folded)), None)
        if holder or ownership.owners or ownership.protected or not ownership.lead_may_write:
            role = ownership.owners[0].group if ownership.owners else "ROLE"
            hint = f"gitteam tell {holder.name} 'TEXT'" if holder else f"gitteam spawn {role} 'TASK' --run"
            message = (
                f"the lead delegates while a task is live (lead in {policy.file}), and may not write {quoted(path)}"
            )
            findings.append(Finding("lead-delegates", message, f"delegate it: {hint}", path=path))
    return findings


def gitteam_command(kind: str, name: str) -> Finding | None:
    """Whether an agent of this kind may run `gitteam NAME`."""
    if name in HUMAN_COMMANDS or (name in _SET_UP_COMMANDS and kind != "person"):
        hint = "tell the person what you need; they run it in a terminal of their own"
        return Finding("human-only", f"gitteam {name} is a person's command, never an agent's", hint)
    if kind in ("person", "lead"):
        return None
    if name in ("spawn", "run"):
        return teammate_spawns()
    if name in _LEAD_COMMANDS:
        hint = "your part ends when gitteam done passes; stop there"
        return Finding("lead-only", f"gitteam {name} is for the lead or a person", hint)
    if name in TEAMMATE_COMMANDS and kind != "teammate" and (kind, name) != ("unassigned", "join"):
        return judge_writes() if kind == "judge" else unassigned()
    return None


def teammate_spawns() -> Finding:
    hint = "do the work yourself or with a plain subagent, or ask for help: gitteam ask 'TEXT'"
    return Finding("teammate-spawns", "a teammate cannot start more teammates", hint)


def subagent_limit(message: str) -> Finding:
    return Finding("subagent-limit", message, "do this part yourself, or wait for a subagent to finish")


def unassigned() -> Finding:
    hint = "run gitteam join NAME with your name from gitteam status; if it has none, the lead must spawn it"
    return Finding("unassigned", "this agent has no task in the team, so it may only read", hint)


def judge_writes() -> Finding:
    return Finding("read-only", "a judge only reads", "put what should change in your findings")


def teammates_worktree(name: str, path: str) -> Finding:
    hint = f"have that teammate make the change: gitteam tell {name} 'TEXT'"
    return Finding("wrong-checkout", f"{quoted(path)} is in the worktree of teammate {quoted(name)}", hint, path=path)


def unknown_folder(worktree: str) -> Finding:
    message = "this changes files in a folder that is not known in advance, which may be in another checkout"
    return Finding("wrong-checkout", message, f"spell the folder out: {command('cd', worktree)} && ...")


def deleted_checkout(root: str) -> Finding:
    hint = "delete only what you made; gitteam remove takes a teammate's worktree away without losing work"
    return Finding("wrong-checkout", f"this would delete the whole checkout {quoted(root)}", hint, path=root)


def claude_settings(path: str) -> Finding:
    message = f"{quoted(path)} holds Claude Code's settings, which can turn the guards off"
    return Finding("protected-path", message, "tell the person what should change there", path=path)
