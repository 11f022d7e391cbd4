"""Which teammate a command acts for."""

import os

from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.sessions import Sessions
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.task import Task
from gitteam.text import quoted

TEAMMATE_VARIABLE = "GITTEAM_TEAMMATE"


def claude_session() -> str | None:
    return os.environ.get("CLAUDE_CODE_SESSION_ID")


def session_teammate(repo: Repo) -> str | None:
    """The teammate whose agent started this command, wherever it runs."""
    bound = Sessions(repo).teammate(claude_session())
    return os.environ.get(TEAMMATE_VARIABLE) or (bound.name if bound else None)


def acting_task(snapshot: Snapshot, as_name: str | None) -> Task:
    marker = snapshot.repo.here.marker()
    acting = session_teammate(snapshot.repo) or (marker.name if marker else None)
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


def wrong_teammate(acting: str, other: str) -> Finding:
    message = f"this is {quoted(acting)}, and a teammate acts only for itself"
    return Finding("wrong-teammate", message, f"use --as {acting}, or send a message: gitteam tell {other} TEXT")
