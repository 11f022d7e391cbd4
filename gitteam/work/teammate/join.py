"""Find the task that a teammate's command is about, and bind a running session to one."""

import os

from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.layout import Marker
from gitteam.ledger.local import Sessions, TaskFiles, native_key
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.actor import Actor
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work.identity import agent_session, wrong_teammate
from gitteam.work.worktrees import worktree_of

JOINED_BY_HOOK = "joined"


def acting_task(snapshot: Snapshot, actor: Actor, as_name: str | None) -> Task:
    """The task that a teammate's command is about: the actor's, else that of this worktree, else the one named."""
    marker = snapshot.repo.here.marker()
    acting = actor.name or (marker.name if marker else None)
    if acting and as_name and acting != as_name:
        raise Refusal(f"act as {quoted(as_name)}", wrong_teammate(acting, as_name))
    name = acting or as_name
    if name is None:
        hint = "run it in the teammate's worktree, or add --as NAME"
        raise BadInput("tell which teammate this is for", Finding("unassigned", "this is no teammate's worktree", hint))
    task = snapshot.task(marker.task_id) if marker and marker.name == name else snapshot.state.named(name)
    if acting:
        TaskFiles(snapshot.repo, task.id).check_in()
    return task


def join_task(snapshot: Snapshot, actor: Actor, name: str) -> Task:
    repo, session = snapshot.repo, required_session("join")
    if actor.name or repo.here.marker():
        return acting_task(snapshot, actor, name)
    task, sessions = joinable(snapshot, name), Sessions(repo)
    # An agent inside the lead's session is bound by the hook. Binding the session would take the lead along.
    if sessions.take(native_key(session, name), JOINED_BY_HOOK) is None and not sessions.is_lead(session):
        sessions.bind(session, marker_of(task))
    TaskFiles(repo, task.id).check_in()
    return task


def joinable(snapshot: Snapshot, name: str) -> Task:
    task = snapshot.state.named(name)
    worktree_of(snapshot.repo, task)
    if (pid := TaskFiles(snapshot.repo, task.id).live_process()) and str(pid) != os.environ.get("CLAUDE_PID"):
        message = f"process {pid} already works as {quoted(name)}"
        raise Refusal(f"join {quoted(name)}", Finding("already-running", message, "take another task from the lead"))
    return task


def marker_of(task: Task) -> Marker:
    return Marker(task.name, task.role, task.id)


def required_session(command: str) -> str:
    if session := agent_session():
        return session
    hint = f"have an agent run gitteam {command} in its session"
    raise BadInput(command, Finding("no-session", "this is not a Claude Code or Codex session", hint))
