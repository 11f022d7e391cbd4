"""SessionStart and SubagentStart give the brief; each later tool call brings the news."""

from __future__ import annotations

import os

from gitteam.guards.claude.call import Call, Reply
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.local import READ_CURSOR, TaskFiles
from gitteam.model.actor import LEAD, PERSON, UNASSIGNED
from gitteam.work.identity import Teammate

_LEAST_ROOM_FOR_MESSAGES = 4500


def handle(call: Call, reply: Reply) -> None:
    from gitteam.errors import describe
    from gitteam.guards.claude import native, subagents
    from gitteam.guards.claude.shell_environment import prepare_shell
    from gitteam.ledger.snapshot import Snapshot
    from gitteam.model.actor import unassigned
    from gitteam.reports.brief import lead_brief

    starts_session = call.event == "SessionStart"
    if call.actor.kind == PERSON and starts_session:
        native.recognise_tmux_teammate(call)
    elif not starts_session:
        subagents.started(call)
    actor = call.actor = call.identify()
    if starts_session:
        prepare_shell(call)
    if isinstance(actor, Teammate):
        if starts_session:
            _note_process(call, actor)
        brief_teammate(call, reply, actor)
        check_in(call, reply)
    elif actor.kind == LEAD and starts_session:
        reply.context.append(lead_brief(Snapshot.take(call.repo)))
    elif actor.kind == UNASSIGNED:
        reply.context.append(f"gitteam: {describe([unassigned()])}")


def brief_teammate(call: Call, reply: Reply, actor: Teammate) -> None:
    from gitteam.ledger.snapshot import Snapshot
    from gitteam.reports.brief import teammate_brief

    snapshot = Snapshot.take(call.repo)
    if actor.is_subagent:
        reply.context.append(f"You are a subagent of {actor.name}. Its rules bind you; leave gitteam done to it.")
    if not call.is_at_home(actor):
        reply.context.append(
            "Your session did not start in your worktree. Give every file by its absolute path there, "
            "and start each shell command with cd to it."
        )
    reply.context.append(teammate_brief(snapshot, snapshot.task(actor.task_id)))


def check_in(call: Call, reply: Reply) -> None:
    """Note that the teammate is alive, and pass on what it has not heard. Costs nothing while there is none."""
    actor = call.actor
    if not isinstance(actor, Teammate):
        return
    files = TaskFiles(call.repo, actor.task_id)
    files.check_in()
    if actor.is_subagent or reply.room < _LEAST_ROOM_FOR_MESSAGES:
        return
    guard_cache = call.guard_cache
    if guard_cache.unsettled:
        from gitteam.ledger.transaction import note_landings

        guard_cache = GuardCache.remember(note_landings(call.repo, guard_cache.target))
    if guard_cache.latest_message and files.read(READ_CURSOR) != guard_cache.latest_message:
        from gitteam.ledger.messages import take_messages

        reply.context += filter(None, [take_messages(call.repo, actor.task_id, guard_cache.latest_message, reply.room)])


def _note_process(call: Call, actor: Teammate) -> None:
    from gitteam.guards.claude.subagents import forget_all

    files = TaskFiles(call.repo, actor.task_id)
    if call.payload.get("source") != "compact":
        forget_all(files)
    if (pid := os.environ.get("CLAUDE_PID", "")).isdigit() and files.live_process() is None:
        files.note_process(int(pid))
