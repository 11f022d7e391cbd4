"""PostToolUse and PostToolUseFailure: look at what a shell command really changed. Nothing is reverted."""

from __future__ import annotations

import os
import time

from gitteam.errors import Finding, describe
from gitteam.git.layout import Checkout
from gitteam.git.worktree import Worktree
from gitteam.guards.claude.actor import LEAD, Teammate
from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.writes import admit, needs_a_closer_look
from gitteam.ledger.local import TaskFiles
from gitteam.rules.ownership import record_path, wrong_checkout
from gitteam.rules.reproducible import is_reproducible

_CLOCK_SLACK_SECONDS = 1


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if call.tool == "Agent":
        from gitteam.guards.claude.agent_calls import after_agent_call

        after_agent_call(call)
    elif isinstance(actor, Teammate):
        _report(reply, _news_to(call, actor, _in_own_worktree(call, actor)) + _strays(call, actor))
    elif actor.kind == LEAD and call.standing.lead_must_delegate and call.repo.here.root != call.repo.common_dir:
        from gitteam.guards.claude.file_writes import undelegated

        _report(reply, undelegated(call, _changed_during(call, call.repo.here)))


def _in_own_worktree(call: Call, actor: Teammate) -> list[Finding]:
    worktree = Worktree(actor.checkout)
    status = worktree.status()
    changed = [path for path in status.changed if path != record_path(actor.task_id)]
    untracked = [path for path in status.untracked if not is_reproducible(path)]
    if not (changed or untracked):
        return []
    standing = call.standing
    if needs_a_closer_look(standing, actor.task_id, changed):
        # A merge of the target, or a file put back, shows as a change too.
        for version in worktree.versions_of_target(standing.target):
            changed = sorted({*changed} & {*worktree.differing(version)})
    paths = changed + untracked
    findings = admit(call.repo, standing, actor.task_id, paths, already_written=True).findings
    return (standing.cannot_start(actor.task_id) if paths else []) + findings


def _news_to(call: Call, actor: Teammate, findings: list[Finding]) -> list[Finding]:
    """Those that it has not been told of since they arose: repeating them after each command is noise."""
    files = TaskFiles(call.repo, actor.task_id)
    told = (files.read("reported") or "").split("\0")
    if (current := [finding.message for finding in findings] or [""]) != told:
        files.write("reported", "\0".join(current))
    fresh = [finding for finding in findings if finding.message not in told]
    if fresh:
        files.log_refusal(f"the check after {call.tool}", fresh)
    return fresh


def _strays(call: Call, actor: Teammate) -> list[Finding]:
    """A native teammate's shell starts in the lead's checkout, where a script's output would land."""
    here = call.repo.here
    if here.git_dir == actor.checkout.git_dir or here.root == here.common_dir:
        return []
    strays = _changed_during(call, here)
    return [wrong_checkout(actor.name, f"{here.root}/{path}", f"{actor.checkout.root}/{path}") for path in strays]


def _changed_during(call: Call, checkout: Checkout) -> list[str]:
    """A person's uncommitted work is in this checkout too, so only files touched just now are reported."""
    started = time.time() - call.payload.get("duration_ms", 0) / 1000 - _CLOCK_SLACK_SECONDS
    status = Worktree(checkout).status()
    paths = (path for path in [*status.changed, *status.untracked] if not is_reproducible(path))
    present = (path for path in paths if os.path.lexists(f"{checkout.root}/{path}"))
    return [path for path in present if os.lstat(f"{checkout.root}/{path}").st_mtime >= started]


def _report(reply: Reply, findings: list[Finding]) -> None:
    if findings:
        reply.context.append(
            "gitteam: files changed during that command that you may not write. Nothing was reverted.\n"
            "Undo what you caused: git restore PATH for a tracked file, rm for a new one.\n" + describe(findings)
        )
