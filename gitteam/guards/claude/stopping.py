"""Stop, SubagentStop, TeammateIdle and TaskCompleted: complete finished work, and send back the rest."""

from gitteam.errors import Finding, Refusal
from gitteam.guards.claude import subagents
from gitteam.guards.claude.payload import Call, Reply
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.identity import Teammate
from gitteam.work.teammate.turn_end import end_turn, parked


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if not isinstance(actor, Teammate):
        return
    if actor.is_subagent:
        if call.event == "SubagentStop":
            subagents.release(call, actor, call.agent_id)
    elif not _is_running(call, "subagent") and call.payload.get("permission_mode") != "plan":
        if call.event == "Stop":
            subagents.forget_all(TaskFiles(call.repo, actor.task_id))
        outcome = end_turn(call.repo, actor.task_id, may_be_waiting=_is_running(call, "shell"))
        reply.block, reply.notice = outcome.send_back, outcome.notice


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
