"""The sandbox that an agent CLI puts around its own shell, as a command inside it sees it.

It keeps parts of the repository read-only, hides other processes, and ends all that a command started.
"""

from __future__ import annotations

import os
import stat

from gitteam.errors import CouldNotCheck, Finding, GitteamError, unexpected
from gitteam.text import quoted

SANDBOXED = "sandboxed"
CLAUDE_CODE, CODEX = "Claude Code", "Codex"
# `run` looks for these words in what a role's command printed.
GIT_DIR_IS_READ_ONLY = "keeps the git dir read-only"
# A role's own sandbox starts each sentence about a denial with this.
DENIAL = "the sandbox of role "

_BY_A_PERSON = "a person can run it in a terminal of their own"
_WAYS_OUT = {
    CLAUDE_CODE: f'{_BY_A_PERSON}, or add "gitteam *" to sandbox.excludedCommands in ~/.claude/settings.json',
    CODEX: (
        f'{_BY_A_PERSON}, allow it with prefix_rule(pattern=["gitteam"], decision="allow") in'
        " ~/.codex/rules/default.rules, or give the role cli: codex and use gitteam run"
    ),
    "": f"{_BY_A_PERSON}, or let the sandbox write there",
}
# What a denied write, socket or connection ends as.
_MAY_BE_DENIALS = ("git-failed", "system-error", "gate-failed")


def vendor() -> str:
    """Name the CLI whose sandbox this command runs in. Empty if there is none, or an unknown one."""
    if os.environ.get("SANDBOX_RUNTIME") and os.environ.get("CLAUDECODE"):
        return CLAUDE_CODE
    if os.environ.get("CODEX_SANDBOX"):
        return CODEX
    # On Linux no variable tells. CODEX_SANDBOX_NETWORK_DISABLED depends on a setting, and outlasts an escalation.
    if os.environ.get("CODEX_THREAD_ID"):
        try:
            with open("/proc/1/cmdline", "rb") as file:
                return CODEX if b"codex-linux-sandbox" in file.read(4096) else ""
        except OSError:
            return ""
    return ""


def require_outside(common_dir: str, action: str) -> None:
    """Refuse, before anything has changed, what needs to manage worktrees or processes."""
    name = vendor()
    # A sandbox around the whole of Claude Code has the same variables, and may allow all that is needed.
    if name == CODEX or (name and _first_denied(f"{common_dir}/worktrees", f"{common_dir}/config")):
        message = f"in {name}'s sandbox, gitteam cannot manage worktrees, or start and stop agents"
        raise CouldNotCheck(action, _finding(message))


def require_writable(action: str, *paths: str) -> None:
    if denied := _first_denied(*paths):
        raise CouldNotCheck(action, _finding(f"{_the_sandbox()} keeps {quoted(denied)} read-only"))


def drop_finished_picks(git_dir: str) -> None:
    """From outside, delete the marks that a rebase, cherry-pick or revert in the sandbox has left behind.

    git deletes no ref without packed-refs.lock, which the sandbox denies, and would take the pick to be under way for
    ever. One that really is has a MERGE_MSG, which git writes before the mark and deletes after it.
    """
    for mark in (f"{git_dir}/CHERRY_PICK_HEAD", f"{git_dir}/REVERT_HEAD"):
        if os.path.exists(mark) and not os.path.exists(f"{git_dir}/MERGE_MSG"):
            try:
                os.remove(mark)
            except FileNotFoundError:
                continue


def explained(error: GitteamError | OSError, common_dir: str) -> GitteamError | OSError:
    """Add the sandbox to an error's causes, if it is one or may be. Any other error is returned as it is."""
    failed = error if isinstance(error, GitteamError) else unexpected(error)
    if not (message := _part_in(failed, common_dir)):
        return error
    finding = _finding(message)
    for one in (failed, *failed.parts[-1:]):
        one.findings.append(finding)
    return failed


def _part_in(error: GitteamError, common_dir: str) -> str | None:
    rules = {finding.rule for finding in error.findings}
    may_be_denial = any(finding.unchecked or finding.rule in _MAY_BE_DENIALS for finding in error.findings)
    if not rules.isdisjoint((SANDBOXED, "out-of-time", "cannot-commit")) or not may_be_denial:
        return None
    if denied := _first_denied(f"{common_dir}/gitteam", f"{common_dir}/objects", f"{common_dir}/refs"):
        return f"{_the_sandbox()} {GIT_DIR_IS_READ_ONLY}: {quoted(denied)}"
    if vendor():
        return f"this ran in {_the_sandbox()}, which limits writes and the network, and may be the cause"
    said = [finding.message + finding.output for finding in error.findings]
    # A role's own sandbox has named the denial, with another way forward.
    is_denial = any("Read-only file system" in text and DENIAL not in text for text in said)
    return f"{_the_sandbox()} refused a write" if is_denial else None


def _finding(message: str) -> Finding:
    return Finding(SANDBOXED, message, _WAYS_OUT[vendor()], unchecked=True)


def _the_sandbox() -> str:
    return f"{name}'s sandbox" if (name := vendor()) else "a sandbox or a mount"


def _first_denied(*paths: str) -> str | None:
    """Find a path that cannot be written or made, for another reason than its own permissions."""
    for path in paths:
        nearest = path
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        # On Linux a sandbox mounts it read-only. On macOS it denies the access.
        if os.statvfs(nearest).f_flag & os.ST_RDONLY:
            return path
        if vendor() and os.stat(nearest).st_mode & stat.S_IWUSR and not os.access(nearest, os.W_OK):
            return path
    return None
