"""An agent wants to stop: complete its work, send it back, or hand it to a human."""

import hashlib
from dataclasses import dataclass

from gitteam.errors import CouldNotCheck, Finding, Refusal, describe
from gitteam.git import objects
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.messages import take_messages
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work import worktrees
from gitteam.work.people.blocks import block_task
from gitteam.work.people.questions import waits_only_on_refusals
from gitteam.work.progress import progress
from gitteam.work.teammate.done import done

RETURNS_WITHOUT_PROGRESS = 3
# An agent that commits something new each time would otherwise never be stopped.
RETURNS_IN_ALL = 12
_HISTORY = "sent-back"
_ROOM_FOR_MESSAGES = 9000


@dataclass(frozen=True)
class Outcome:
    """`send_back` is for the agent, `notice` for the person."""

    send_back: str | None = None
    notice: str | None = None


def end_turn(repo: Repo, task_id: str, *, may_be_waiting: bool = False) -> Outcome:
    """`may_be_waiting`: it has a command in the background, which may wake it or may be a server that never ends."""
    snapshot = Snapshot.take(repo)
    task = snapshot.state.tasks.get(task_id)
    if task is None or not task.live:
        return Outcome()
    if unread_text := take_messages(repo, task_id, snapshot.state.oid or "", _ROOM_FOR_MESSAGES, only_if_urgent=True):
        return Outcome(f"Before you stop, act on this.\n{unread_text}")
    reason = parked(snapshot, task)
    unfinished = Outcome(notice=f"gitteam: {task.name} is unfinished: {reason}")
    if reason and not waits_only_on_refusals(snapshot, task):
        return unfinished
    try:
        require_some_work(snapshot, task)
        done(repo, task_id)
    except Refusal as refusal:
        return unfinished if reason else _send_back(repo, task, refusal.findings, may_be_waiting)
    except CouldNotCheck as error:
        block_task(repo, task_id, "could-not-check", error.findings[0].message)
        return Outcome(notice=f"gitteam: {error}")
    TaskFiles(repo, task_id).delete(_HISTORY)
    return Outcome(notice=f"gitteam: {task.name} passed the gates")


def parked(snapshot: Snapshot, task: Task) -> str | None:
    """What the teammate is waiting for, if it can do nothing about it. Awaiting approval is finished work."""
    now = progress(snapshot, task)
    only_approval = {need.kind for need in now.needs} == {"approval"}
    return f"{now.state}, {now.detail}" if now.state in ("waiting", "needs-human") and not only_approval else None


def require_some_work(snapshot: Snapshot, task: Task) -> None:
    """Where nothing is required, an agent that just exits would pass. Only its own `done` may say so."""
    if task.plan or task.completion or "understanding" in snapshot.team.require:
        return
    changed = trial_merge(snapshot.repo, snapshot.target, worktrees.head_of(snapshot.repo, task)).paths
    if set(changed) <= {task.record_path}:
        hint = f"do the task and commit it; if it needs no change, run gitteam done --as {task.name}"
        raise Refusal("stop", Finding("not-done", f"{quoted(task.name)} has committed nothing", hint))


def _send_back(repo: Repo, task: Task, findings: list[Finding], may_be_waiting: bool) -> Outcome:
    files = TaskFiles(repo, task.id)
    head = repo.branch_tip(task.branch)
    facts = (head and objects.tree_of(repo, head), [finding.message for finding in findings])
    situation = hashlib.sha256(ascii(facts).encode()).hexdigest()
    earlier = (files.read(_HISTORY) or "").split()
    if may_be_waiting and situation in earlier:
        return Outcome(notice=f"gitteam: {task.name} is unfinished, and waits for a command in the background")
    if earlier.count(situation) >= RETURNS_WITHOUT_PROGRESS or len(earlier) >= RETURNS_IN_ALL:
        block_task(repo, task.id, "stuck", f"sent back {len(earlier)} times, and still: {findings[0].message}")
        files.delete(_HISTORY)
        return Outcome(notice=f"gitteam: {task.name} is stuck and needs a person; see gitteam inbox")
    files.write(_HISTORY, " ".join([*earlier, situation]))
    way_out = f"If only a person can settle it, run gitteam ask 'TEXT' --as {task.name}, then stop."
    way_out += " If you are only waiting for your background command, end your turn again." * may_be_waiting
    return Outcome(f"gitteam: the task of {task.name} is not finished.\n{describe(findings)}\n{way_out}")
