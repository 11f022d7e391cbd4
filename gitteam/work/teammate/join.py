"""Bind a running Claude Code session to a teammate's task."""

import os

from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.layout import Marker
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.sessions import Sessions, native_key
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.task import Task
from gitteam.text import quoted
from gitteam.work.actor import acting_task, claude_session, session_teammate
from gitteam.work.desk import worktree_of

JOINED_BY_HOOK = "joined"


def join(snapshot: Snapshot, name: str) -> Task:
    repo, session = snapshot.repo, required_session("join")
    if session_teammate(repo) or repo.here.marker():
        return acting_task(snapshot, name)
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
    if session := claude_session():
        return session
    hint = f"have an agent run gitteam {command} in its session"
    raise BadInput(command, Finding("no-session", "this is not a Claude Code session", hint))
