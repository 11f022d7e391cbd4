"""Count each teammate's running subagents, so that `limits.subagents` holds under parallel calls.

A slot is a file. The Agent call takes it, SubagentStart renames it after the agent, and SubagentStop frees it.
"""

import contextlib
import os
import shutil
import time

from gitteam.errors import Refusal
from gitteam.git.lock import waiting_lock
from gitteam.guards.claude.call import Call
from gitteam.ledger.local import Sessions, TaskFiles, agent_key
from gitteam.rules.conduct import subagent_limit
from gitteam.text import counted
from gitteam.work.identity import Teammate

_ASKED = "asked-"
# A call that another hook or the person refused never starts, and no event says so.
_UNSTARTED_SECONDS = 120


def reserve(call: Call, actor: Teammate, limit: int | None) -> None:
    files = TaskFiles(call.repo, actor.task_id)
    with waiting_lock(files.path("subagents.lock"), "another Agent call"):
        if limit is not None and len(_slots(files)) >= limit:
            message = f"a teammate may have {counted(limit, 'subagent')} at a time (limits.subagents)"
            raise Refusal("start a subagent", subagent_limit(message))
        files.write(f"subagents/{_asked(call)}", "")
    if call.agent_id:
        # An in-process teammate's subagent carries only the lead's session id, so it has to be expected.
        Sessions(call.repo).note(f"{call.session}-{_agent_type(call)}", "expected", actor.name)


def started(call: Call) -> None:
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
        with waiting_lock(files.path("subagents.lock"), "another Agent call"):
            files.write(f"subagents/{_safe(call.agent_id)}", "")
            for slot in [slot for slot in _slots(files) if slot.startswith(_ASKED)][:1]:
                files.delete(f"subagents/{slot}")


def release(call: Call, actor: Teammate, agent_id: str | None) -> None:
    """Free the slot of an agent that has ended, or of a call that failed."""
    with contextlib.suppress(FileNotFoundError):
        os.remove(
            TaskFiles(call.repo, actor.task_id).path(f"subagents/{_safe(agent_id) if agent_id else _asked(call)}")
        )


def forget_all(files: TaskFiles) -> None:
    shutil.rmtree(files.path("subagents"), ignore_errors=True)


def _slots(files: TaskFiles) -> list[str]:
    folder, slots = files.path("subagents"), []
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
