"""PostToolUse and PostToolUseFailure: look at what a shell command really changed. Nothing is reverted."""

from __future__ import annotations

from gitteam.errors import Finding, describe
from gitteam.git.worktree import Worktree
from gitteam.guards.claude import provisional
from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.claude.strays import changed_during, checkouts_in_reach, was_touched_during
from gitteam.guards.writes import check_and_claim, needs_more_facts
from gitteam.ledger.local import TaskFiles
from gitteam.model.actor import LEAD
from gitteam.model.names import record_path
from gitteam.rules.ownership import wrong_checkout
from gitteam.rules.reproducible import is_reproducible
from gitteam.work.identity import Teammate

_OWN_DOING = (
    "gitteam: that command changed files that you may not write. Nothing was reverted.\n"
    "Undo it: git restore --staged --worktree PATH for a tracked file, rm for a new one."
)
_FOUND_THERE = (
    "gitteam: your worktree holds changes that you cannot commit, and that command did not make them. They may be\n"
    "a person's, so keep them out of your commits, and do not restore or delete what you did not write yourself."
)
_TOO_EARLY = "gitteam: you have changed files before you may. Leave them as they are, and settle this first."
_PERHAPS_NOT_YOURS = (
    "gitteam: files that you may not write changed while that command ran. They may be someone else's edits,\n"
    "so do not restore or delete them. If your command changed them, say so in your answer, and do not repeat it."
)


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if call.tool == "Agent":
        from gitteam.guards.claude.agent_calls import after_agent_call

        after_agent_call(call)
    elif isinstance(actor, Teammate):
        findings = _news_to(call, actor, _in_own_worktree(call, actor))
        on_paths = [finding for finding in findings if finding.path]
        fresh = [one for one in on_paths if was_touched_during(call, f"{actor.checkout.root}/{one.path}")]
        _report(call, reply, _TOO_EARLY, [finding for finding in findings if not finding.path])
        _report(call, reply, _OWN_DOING, fresh)
        _report(call, reply, _FOUND_THERE, [finding for finding in on_paths if finding not in fresh])
        _report(call, reply, _PERHAPS_NOT_YOURS, _in_other_checkouts(call, actor))
    elif actor.kind == LEAD and call.guard_cache.lead_must_delegate and call.repo.here.root != call.repo.common_dir:
        from gitteam.guards.claude.file_writes import undelegated

        _report(call, reply, _PERHAPS_NOT_YOURS, undelegated(call, changed_during(call, call.repo.here)))


def _in_own_worktree(call: Call, actor: Teammate) -> list[Finding]:
    worktree = Worktree(actor.checkout)
    status = worktree.status()
    provisional.release_vanished(call, actor, status.untracked)
    changed = [path for path in status.changed if path != record_path(actor.task_id)]
    untracked = [path for path in status.untracked if not is_reproducible(path)]
    if not (changed or untracked):
        return []
    guard_cache = call.guard_cache
    if needs_more_facts(guard_cache, actor.task_id, changed):
        # A merge of the target, or a file put back, shows as a change too.
        for version in worktree.versions_of_target(guard_cache.target):
            changed = sorted({*changed} & {*worktree.differing(version)})
    paths = changed + untracked
    checked = check_and_claim(call.repo, guard_cache, actor.task_id, paths, already_written=True)
    provisional.note(call, actor, sorted({*checked.to_claim} & {*untracked}))
    return (guard_cache.cannot_start(actor.task_id) if paths else []) + checked.findings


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


def _in_other_checkouts(call: Call, actor: Teammate) -> list[Finding]:
    return [
        wrong_checkout(actor.name, f"{checkout.root}/{path}", f"{actor.checkout.root}/{path}")
        for checkout in checkouts_in_reach(call, actor.checkout)
        for path in changed_during(call, checkout)
    ]


def _report(call: Call, reply: Reply, advice: str, findings: list[Finding]) -> None:
    if findings:
        reply.context.append(f"{advice}\n{call.addressed(describe(findings))}")
