"""Stop, SubagentStop, TeammateIdle and TaskCompleted: complete finished work, and send back the rest."""

import os

from gitteam.errors import Finding, Refusal
from gitteam.guards.claude import native, subagents
from gitteam.guards.claude.payload import Call, Reply
from gitteam.ledger.local import LAUNCHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import TEAMMATE_VARIABLE
from gitteam.model.state import Prompt
from gitteam.work.identity import Teammate
from gitteam.work.teammate.turn_end import end_turn, parked


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if not isinstance(actor, Teammate):
        return
    if actor.is_subagent:
        if call.event == "SubagentStop":
            subagents.release(call, actor, call.agent_id)
        return
    files = TaskFiles(call.repo, actor.task_id)
    files.note_waiting(None)
    if _is_running(call, "subagent"):
        return
    attended, has_command = call.event == "Stop" and _is_attended(call, files), _is_running(call, "shell")
    if call.payload.get("permission_mode") != "plan":
        if call.event == "Stop":
            subagents.forget_all(files)
        outcome = end_turn(call.repo, actor.task_id, may_be_waiting=has_command, attended=attended)
        reply.block, reply.notice = outcome.send_back, outcome.notice
    if attended and not reply.block:
        files.note_waiting(Prompt.REPLY)


def _is_attended(call: Call, files: TaskFiles) -> bool:
    """True if the agent talks to a person. A native teammate has its lead instead, and `run` has nobody."""
    is_supervised = os.environ.get(TEAMMATE_VARIABLE) and files.read(LAUNCHED)
    return call.is_interactive and not is_supervised and not native.is_native_teammate(call)


def refuse_completion_while_parked(call: Call, actor: Teammate) -> None:
    """Refuse a TaskUpdate that marks a parked teammate's task completed.

    TaskCompleted cannot do this: it also fires as a turn ends, when a parked teammate must be allowed to stop.
    """
    snapshot = Snapshot.take(call.repo)
    if reason := parked(snapshot, snapshot.task(actor.task_id)):
        finding = Finding("not-done", f"the task is not complete: {reason}", "leave it open, and stop")
        raise Refusal("mark it completed", finding)


def _is_running(call: Call, kind: str) -> bool:
    """True if the agent has such a background task. An in-process teammate's payload lists only its lead's."""
    background = [] if call.agent_id else call.payload.get("background_tasks") or []
    return any((task.get("type"), task.get("status")) == (kind, "running") for task in background)
