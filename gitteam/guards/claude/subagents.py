"""Count each teammate's running subagents, so that parallel calls cannot exceed `limits.subagents`.

A slot is a file. The Agent call takes it, SubagentStart renames it after the agent, and SubagentStop frees it.
"""

import contextlib
import os
import shutil
import time

from gitteam.errors import Refusal
from gitteam.git.lock import waiting_lock
from gitteam.guards.claude.payload import Call
from gitteam.ledger.local import SUBAGENTS, SUBAGENTS_LOCK, Sessions, TaskFiles, agent_key, native_key
from gitteam.rules.conduct import subagent_limit
from gitteam.text import counted
from gitteam.work.identity import Teammate

_ASKED = "asked-"
# A call that another hook or the person refused never starts, and no event says so.
_UNSTARTED_SECONDS = 120


def reserve(call: Call, actor: Teammate, limit: int | None) -> None:
    """Take a slot for an Agent call, or refuse the call at the limit."""
    files = TaskFiles(call.repo, actor.task_id)
    with waiting_lock(files.path(SUBAGENTS_LOCK), "another Agent call"):
        if limit is not None and len(_slots(files)) >= limit:
            message = f"a teammate may have {counted(limit, 'subagent')} at a time (limits.subagents)"
            raise Refusal("start a subagent", subagent_limit(message))
        files.write(f"{SUBAGENTS}/{_asked(call)}", "")
    if call.agent_id:
        # An in-process teammate's subagent carries only the lead's session id, so it has to be expected.
        Sessions(call.repo).note(f"{call.session}-{_agent_type(call)}", "expected", actor.name)


def started(call: Call) -> None:
    """Bind a subagent to the teammate that asked for it, and give it the slot that was reserved."""
    sessions, actor = Sessions(call.repo), call.actor
    if not isinstance(actor, Teammate) and call.agent_id:
        parent = sessions.take(f"{call.session}-{call.payload.get('agent_type')}", "expected")
        markers = (checkout.marker() for checkout in call.repo.checkouts()) if parent else ()
        if marker := next((marker for marker in markers if marker and marker.name == parent), None):
            sessions.note(agent_key(call.session, call.agent_id), "subagent")
            sessions.bind(agent_key(call.session, call.agent_id), marker)
            actor = call.identify()
    if isinstance(actor, Teammate) and actor.is_subagent:
        files = TaskFiles(call.repo, actor.task_id)
        with waiting_lock(files.path(SUBAGENTS_LOCK), "another Agent call"):
            files.write(f"{SUBAGENTS}/{_safe(call.agent_id)}", "")
            for slot in [slot for slot in _slots(files) if slot.startswith(_ASKED)][:1]:
                files.delete(f"{SUBAGENTS}/{slot}")


def after_agent_call(call: Call) -> None:
    """Free the slot of a subagent that is not running in the background, or bind a teammate that has started."""
    response = call.payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    agent_id, sessions = response.get("agentId"), Sessions(call.repo)
    if isinstance(call.actor, Teammate):
        if response.get("status") != "async_launched":
            release(call, call.actor, agent_id)
    elif agent_id and (marker := sessions.teammate(native_key(call.session, str(call.tool_input.get("name"))))):
        # Without a terminal, the same call makes a plain subagent, whose id does not contain its name.
        sessions.bind(agent_key(call.session, agent_id), marker)


def release(call: Call, actor: Teammate, agent_id: str | None) -> None:
    """Free the slot of an agent that has ended, or of a call that failed."""
    with contextlib.suppress(FileNotFoundError):
        os.remove(
            TaskFiles(call.repo, actor.task_id).path(f"{SUBAGENTS}/{_safe(agent_id) if agent_id else _asked(call)}")
        )


def forget_all(files: TaskFiles) -> None:
    shutil.rmtree(files.path(SUBAGENTS), ignore_errors=True)


def _slots(files: TaskFiles) -> list[str]:
    folder, slots = files.path(SUBAGENTS), []
    for entry in os.scandir(folder) if os.path.isdir(folder) else ():
        with contextlib.suppress(FileNotFoundError):
            if not entry.name.startswith(_ASKED) or time.time() - entry.stat().st_mtime < _UNSTARTED_SECONDS:
                slots.append(entry.name)
    return slots


def _asked(call: Call) -> str:
    return _ASKED + _safe(call.payload.get("tool_use_id") or os.urandom(8).hex())


def _agent_type(call: Call) -> str:
    return str(call.tool_input.get("subagent_type") or "general-purpose")


def _safe(identifier: str | None) -> str:
    return (identifier or "").replace("/", "_")
