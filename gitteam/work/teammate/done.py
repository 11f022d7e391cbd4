"""Run the completion gates on a teammate's branch, and record a pass."""

import copy
import os

from gitteam import vendor_sandbox
from gitteam.checks.branch import target_behind
from gitteam.checks.pipeline import GateReport, Stage, evaluate, note_failed_gates, run_commands
from gitteam.checks.stack import base_of
from gitteam.errors import Finding, GitteamError, Refusal, failure, require_none
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.landings import unaware_of_revert
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.names import TEAMMATE_VARIABLE
from gitteam.model.rules import blocks_lifted_by
from gitteam.model.task import Completion, Task
from gitteam.narration import warn
from gitteam.rules.review import current_completion
from gitteam.text import listed, quoted
from gitteam.work import worktrees
from gitteam.work.people.attention import note_refusal, notify
from gitteam.work.target import with_awaited_merges
from gitteam.work.teammate import record_commit
from gitteam.work.teammate.claim import claim
from gitteam.work.teammate.declaration import WrapUp
from gitteam.work.teammate.declare import doubt_trailers, wrap_up


def done(repo: Repo, task_id: str, given: WrapUp | None = None) -> GateReport:
    """Run the gates on a teammate's committed work, and record the pass. Otherwise raise with every finding."""
    try:
        return _complete(repo, task_id, given or WrapUp())
    except GitteamError as error:
        for finding in error.findings:
            if finding.rule == vendor_sandbox.SANDBOXED and _is_completed_from_outside(repo, task_id):
                finding.hint = "nothing else is missing, so end your turn: gitteam then runs the gates from outside"
        note_refusal(repo, task_id, "done", error.findings)
        raise


def _is_completed_from_outside(repo: Repo, task_id: str) -> bool:
    """True if `run` or a Stop hook, which no CLI's sandbox confines, runs `done` when this agent stops."""
    has_hooks = vendor_sandbox.vendor() == vendor_sandbox.CLAUDE_CODE and TaskFiles(repo, task_id).hook_has_fired()
    return has_hooks or TEAMMATE_VARIABLE in os.environ


def _complete(repo: Repo, task_id: str, given: WrapUp) -> GateReport:
    snapshot = Snapshot.take(repo)
    if snapshot.pending_before(snapshot.task(task_id)):
        snapshot = with_awaited_merges(snapshot)
    task = snapshot.task(task_id)
    action = f"complete {quoted(task.name)}"
    worktree = worktrees.worktree_of(repo, task)
    require_none(action, worktrees.off_branch(worktree, task))
    head = worktrees.head_of(repo, task)
    # Before any claim is taken, as the files would be other people's.
    require_none(action, target_behind(snapshot, task, head))
    require_none(action, unaware_of_revert(snapshot, task, head))
    uncommitted = [_uncommitted(path) for path in worktrees.uncommitted_paths(worktree, task)]
    base = base_of(snapshot, task, head).snapshot.target
    changed = [path for path in trial_merge(repo, base, head).paths if path != task.record_path]
    if task.has_landed and not (changed or uncommitted):
        hint = f"commit any further work first; if there is none, a person or the lead runs gitteam remove {task.name}"
        raise Refusal(action, Finding("already-landed", "its work has landed, and nothing has changed since", hint))
    wrap_up(snapshot, task, given, changed)
    claim(repo, task_id, changed, even_if_some_refused=True)

    snapshot = Snapshot.take(repo)
    before = snapshot.task(task_id)
    task = _as_completed(snapshot, before, head)
    # Testing the tree with its final record lets `land` reuse the result.
    candidate = record_commit.draft(repo, task, head, f"Complete the task of {task.name}", doubt_trailers(task))
    report = evaluate(snapshot, task, candidate, Stage.DONE)
    report.findings[:0] = uncommitted
    run_commands(snapshot, report)
    if report.findings:
        note_failed_gates(repo, report, report.gates)
        raise failure(action, report.findings)
    report.warn_of_waived_gates()

    snapshot = transact(repo, lambda fresh: _note_pass(fresh, action, before, task, report))
    if not record_commit.publish(repo, worktree, task, head, candidate):
        raise Refusal(action, _moved(task))
    for warning in report.warnings:
        warn(warning.message)
    role = snapshot.role(task.role)
    if role.approve and not role.judge and task.completions != before.completions:
        notify(snapshot, f"{task.name} waits for approval (gitteam approve {task.name})")
    return report


def _as_completed(snapshot: Snapshot, task: Task, head: str) -> Task:
    """The task as it will be after a pass. A completion that is still valid stays, so `done` can be repeated."""
    completed = copy.deepcopy(task)
    if not (task.completion and current_completion(task, evaluate(snapshot, task, head, Stage.DONE).still_valid)):
        completed.completions.append(Completion(head, now()))
    return completed


def _note_pass(snapshot: Snapshot, action: str, before: Task, completed: Task, report: GateReport) -> Event | None:
    task = snapshot.task(before.id)
    # A doubt raised while the commands ran must not be passed over.
    if record.view(task) != record.view(before):
        raise Refusal(action, _moved(task))
    is_new = completed.completions != before.completions
    lifted = task.block is not None and task.block.rule in blocks_lifted_by("done")
    if lifted:
        task.block = None
    if is_new:
        passed = [result.name for result in report.gates if not result.finding]
        task.completions.append(Completion(completed.completions[-1].commit, now(), passed))
    if not (is_new or lifted):
        return None
    reviewed = task.completions[-1].commit
    waived = listed([result.name for result in report.waived_gates])
    summary = f"passed the gates on {reviewed[:12]}" + (f"; failed but waived: {waived}" if waived else "")
    return Event(EventKind.DONE, task, summary, keeps=reviewed)


def _uncommitted(path: str) -> Finding:
    hint = "commit it, or remove it if it is no part of the work"
    return Finding("uncommitted-work", f"{quoted(path)} has changes that no commit holds", hint, path=path)


def _moved(task: Task) -> Finding:
    message = f"the task or branch of {quoted(task.name)} changed while the gates ran"
    return Finding("not-done", message, f"run gitteam done --as {task.name} again")
