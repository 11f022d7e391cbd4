"""Check what a lead may write, and word the refusals of tool calls that are not about who owns a path."""

from __future__ import annotations

from gitteam.errors import Finding
from gitteam.rules.ownership import ClaimSet
from gitteam.rules.policy import Policy
from gitteam.text import command, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence


def lead_writes(policy: Policy, holders: Sequence[ClaimSet], paths: Iterable[str]) -> list[Finding]:
    """Check a lead's writes under `delegate_only`: only `may_write` paths that nobody owns or has claimed."""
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


def subagent_limit(message: str) -> Finding:
    return Finding("subagent-limit", message, "do this part yourself, or wait for a subagent to finish")


def teammates_worktree(name: str, path: str) -> Finding:
    hint = f"have that teammate make the change: gitteam tell {name} 'TEXT'"
    return Finding("wrong-checkout", f"{quoted(path)} is in the worktree of teammate {quoted(name)}", hint, path=path)


def unknown_folder(worktree: str) -> Finding:
    message = "this changes files in a folder that is not known in advance, which may be in another checkout"
    return Finding("wrong-checkout", message, f"name the folder: {command('cd', worktree)} && ...")


def deleted_checkout(root: str) -> Finding:
    hint = "delete only what you made; gitteam remove takes a teammate's worktree away without losing work"
    return Finding("wrong-checkout", f"this would delete the whole checkout {quoted(root)}", hint, path=root)


def claude_settings(path: str) -> Finding:
    message = f"{quoted(path)} holds Claude Code's settings, which can turn the guards off"
    return Finding("protected-path", message, "tell the person what should change there", path=path)
