"""Stop, SubagentStop, TeammateIdle and TaskCompleted: complete finished work, and send back the rest."""

from __future__ import annotations

from gitteam.errors import Finding, Refusal
from gitteam.guards.claude.call import Call, Reply
from gitteam.work.identity import Teammate


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if not isinstance(actor, Teammate):
        return
    from gitteam.guards.claude import subagents
    from gitteam.ledger.local import TaskFiles
    from gitteam.work.teammate.turn_end import end_turn

    if actor.is_subagent:
        if call.event == "SubagentStop":
            subagents.release(call, actor, call.agent_id)
    elif not _is_running(call, "subagent") and call.payload.get("permission_mode") != "plan":
        if call.event == "Stop":
            subagents.forget_all(TaskFiles(call.repo, actor.task_id))
        outcome = end_turn(call.repo, actor.task_id, may_be_waiting=_is_running(call, "shell"))
        reply.block, reply.notice = outcome.send_back, outcome.notice


def refuse_completion_while_parked(call: Call, actor: Teammate) -> None:
    """TaskCompleted also fires as a turn ends, so it must let a parked teammate go. This call need not."""
    from gitteam.ledger.snapshot import Snapshot
    from gitteam.work.teammate.turn_end import parked

    snapshot = Snapshot.take(call.repo)
    if reason := parked(snapshot, snapshot.task(actor.task_id)):
        finding = Finding("not-done", f"the task is not complete: {reason}", "leave it open, and stop")
        raise Refusal("mark it completed", finding)


def _is_running(call: Call, kind: str) -> bool:
    """An in-process teammate's payload lists its lead's background tasks, which say nothing about it."""
    background = [] if call.agent_id else call.payload.get("background_tasks") or []
    return any((task.get("type"), task.get("status")) == (kind, "running") for task in background)
