"""An agent wants to stop: complete its work, send it back, or hand it to a human."""

import hashlib
import os
from dataclasses import dataclass

from gitteam.checks.pipeline import GateReport
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal, describe, require_none
from gitteam.git import objects
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.local import AWAITS_GATES, FAILED_AT, SENT_BACK, UPDATE_ASKED, TaskFiles
from gitteam.ledger.messages import take_messages
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import LOW_SCORE, STUCK, rule
from gitteam.model.state import NeedKind
from gitteam.model.task import Task
from gitteam.rules import review
from gitteam.rules.progress import low_verdict
from gitteam.text import one_line, quoted
from gitteam.work import worktrees
from gitteam.work.landing.send_back import assign_fault
from gitteam.work.people.attention import block_task, block_unchecked, waits_only_on_refusals
from gitteam.work.progress import progress
from gitteam.work.teammate.done import done
from gitteam.work.teammate.update import update
from gitteam.workspace.ending import MARK_VARIABLE

RETURNS_WITHOUT_PROGRESS = 3
# An agent that commits something new each time would otherwise never be stopped.
RETURNS_IN_ALL = 12
_ROOM_FOR_MESSAGES = 9000


@dataclass(frozen=True)
class Outcome:
    """`send_back` is for the agent, `notice` for the person."""

    send_back: str | None = None
    notice: str | None = None


def end_turn(repo: Repo, task_id: str, *, may_be_waiting: bool = False, attended: bool = False) -> Outcome:
    """Decide whether an agent may stop, running `done` for it.

    `may_be_waiting` says that it has a command in the background, which may wake it or may never end.
    An `attended` agent may stop to talk to its person, who is told what is unfinished.
    """
    snapshot = Snapshot.take(repo)
    task = snapshot.state.tasks.get(task_id)
    if task is None or not task.live:
        return Outcome()
    if messages := take_messages(repo, task_id, snapshot.state.oid or "", _ROOM_FOR_MESSAGES, only_if_urgent=True):
        return Outcome(f"Before you stop, act on this.\n{messages}")
    files = TaskFiles(repo, task_id)
    if files.read(UPDATE_ASKED):
        files.delete(UPDATE_ASKED)
        return Outcome(_update_from_outside(snapshot, task))
    reason = parked(snapshot, task)
    unfinished = Outcome(notice=f"gitteam: {task.name} is unfinished: {reason}")
    if reason and not waits_only_on_refusals(snapshot, task):
        return unfinished
    # A conversation must not wait for the same failing tests at each turn.
    if attended and files.read(FAILED_AT) == _attempt(repo, task):
        return Outcome(notice=f"gitteam: {task.name} is unfinished: a gate failed; gitteam done runs it again")
    try:
        require_some_work(snapshot, task)
        # Only under `run` does anything take the task up again once the target is fixed.
        is_run = MARK_VARIABLE in os.environ and not attended
        require_none("stop", _low_score(snapshot, done_unattended(repo, task) if is_run else done(repo, task_id)))
    except Refusal as refusal:
        if reason:
            return unfinished
        return (
            _pause(repo, task, refusal.findings)
            if attended
            else _send_back(repo, task, refusal.findings, may_be_waiting)
        )
    except CouldNotCheck as error:
        block_unchecked(repo, task_id, error.findings[0])
        return Outcome(notice=f"gitteam: {error}")
    files.delete(SENT_BACK)
    return Outcome(notice=f"gitteam: {task.name} passed the gates")


def _update_from_outside(snapshot: Snapshot, task: Task) -> str:
    """Run the `update` that the agent's sandbox stopped. Returns what to tell the agent."""
    try:
        update(snapshot, task)
    except GitteamError as error:
        return f"gitteam ran gitteam update for you, outside the sandbox.\n{error}"
    return "gitteam ran gitteam update for you, outside the sandbox, and it passed. Go on with your task."


def done_unattended(repo: Repo, task: Task) -> GateReport:
    """Run `done` for an agent that has stopped. Raises `Refusal` only for what that agent can fix."""
    files = TaskFiles(repo, task.id)
    files.delete(AWAITS_GATES)
    try:
        return done(repo, task.id)
    except GitteamError as error:
        assigned = assign_fault(repo, task.id, error)
    if isinstance(assigned, CouldNotCheck):
        files.write(AWAITS_GATES, repo.branch_tip(task.branch) or "")
    raise assigned


def parked(snapshot: Snapshot, task: Task) -> str | None:
    """What the teammate is waiting for, if it can do nothing about it. Awaiting approval is finished work."""
    now = progress(snapshot, task)
    only_approval = {need.kind for need in now.needs} == {NeedKind.APPROVAL}
    return f"{now.state}, {now.detail}" if now.state.is_parked and not only_approval else None


def require_some_work(snapshot: Snapshot, task: Task) -> None:
    """Refuse a stop with nothing committed. Where nothing must be declared, an agent that just exits would pass."""
    if task.plan or task.completion or "understanding" in snapshot.team.require:
        return
    changed = trial_merge(snapshot.repo, snapshot.target, worktrees.head_of(snapshot.repo, task)).paths
    if set(changed) <= {task.record_path}:
        hint = f"do the task and commit it; if it needs no change, run gitteam done --as {task.name}"
        raise Refusal("stop", Finding("not-done", f"{quoted(task.name)} has committed nothing", hint))


def _low_score(snapshot: Snapshot, report: GateReport) -> list[Finding]:
    """The judge's findings, if its low score still stands for the work that has just passed `done`."""
    role = snapshot.role(report.role)
    if report.task is None or (verdict := low_verdict(role, report.task, report.still_valid)) is None:
        return []
    message = f"judge {quoted(verdict.judge)} scored this change {verdict.score:g}; it needs {role.judge_pass:g}"
    findings = "\n".join(review.verdict_lines(verdict)[1:])[:_ROOM_FOR_MESSAGES]
    return [
        Finding(LOW_SCORE, message, "fix its findings and commit; unchanged work is not scored again", output=findings)
    ]


def _pause(repo: Repo, task: Task, findings: list[Finding]) -> Outcome:
    if any(rule(finding.rule).from_command for finding in findings):
        TaskFiles(repo, task.id).write(FAILED_AT, _attempt(repo, task))
    return Outcome(notice=f"gitteam: {task.name} is unfinished: {one_line(findings[0].message)}")


def _attempt(repo: Repo, task: Task) -> str:
    """Identify a try at the gates. A new commit or a passing `done` makes it another."""
    return f"{repo.branch_tip(task.branch)} {len(task.completions)}"


def _send_back(repo: Repo, task: Task, findings: list[Finding], may_be_waiting: bool) -> Outcome:
    files = TaskFiles(repo, task.id)
    head = repo.branch_tip(task.branch)
    facts = (head and objects.tree_of(repo, head), [finding.message for finding in findings])
    situation = hashlib.sha256(ascii(facts).encode()).hexdigest()
    earlier = (files.read(SENT_BACK) or "").split()
    if may_be_waiting and situation in earlier:
        return Outcome(notice=f"gitteam: {task.name} is unfinished, and waits for a command in the background")
    if earlier.count(situation) >= RETURNS_WITHOUT_PROGRESS or len(earlier) >= RETURNS_IN_ALL:
        block_task(repo, task.id, STUCK, f"sent back {len(earlier)} times, and still: {findings[0].message}")
        files.delete(SENT_BACK)
        return Outcome(notice=f"gitteam: {task.name} is stuck and needs a person; see gitteam inbox")
    files.write(SENT_BACK, " ".join([*earlier, situation]))
    way_out = f"If only a person can settle it, run gitteam ask 'TEXT' --as {task.name}, then stop."
    if may_be_waiting:
        way_out += " If you are only waiting for your background command, end your turn again."
    return Outcome(f"gitteam: the task of {task.name} is not finished.\n{describe(findings)}\n{way_out}")
