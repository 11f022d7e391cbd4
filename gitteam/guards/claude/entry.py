"""Entry point of the Claude Code hooks: read the event, hand it on, and fail in the safe direction.

An error refuses a teammate's write. It never blocks reading, stopping, or a person.
"""

from __future__ import annotations

import faulthandler
import gc
import os
import sys
from _json import make_scanner

from gitteam import deadline, narration
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal
from gitteam.git.layout import Checkout, find_checkout
from gitteam.git.repo import Repo
from gitteam.guards.claude import tools
from gitteam.guards.claude.payload import Call, Reply
from gitteam.model.actor import LEAD, PERSON
from gitteam.sandbox import client
from gitteam.work.identity import Teammate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


# hooks/claude-hook turns this into Claude Code's 2.
_BLOCK = 42
# On this, hooks/claude-hook refuses a teammate's tool call and lets a person's go on.
_COULD_NOT_RUN = 1
# hooks/hooks.json allows 60 seconds, and 7,200 where gates or a worktree's setup may run.
_QUICK_SECONDS = 45
_SLOW_SECONDS = 7100
_OPTIONAL_SECONDS = 4
_GRACE_SECONDS = 12
_STOP_EVENTS = ("TaskCompleted", "Stop", "SubagentStop", "TeammateIdle")
# Claude Code takes no context in the reply to these.
_EVENTS_WITHOUT_CONTEXT = (*_STOP_EVENTS, "ConfigChange", "PermissionRequest")


def run(other_main: Callable[[], int] | None = None) -> None:
    """Run a CLI's `main` and exit at once. A normal exit would add a tenth to each tool call."""
    gc.disable()
    client.forward(client.CODEX_HOOK if other_main else client.CLAUDE_HOOK, [])
    code = (other_main or main)()
    sys.stdout.flush()
    if reader := sys.modules.get("gitteam.git.reader"):
        reader.end_all_readers()
    os._exit(code)


def main() -> int:
    return answer(Call, dispatch)


def answer(kind_of_call: type[Call], handle: Callable[[Call, Reply], None]) -> int:
    """Read the event, have it handled, print the reply and return the exit code."""
    reply = Reply()
    narration.listen_to_warnings(reply.context.append)
    try:
        payload = _read_payload()
    except ValueError as problem:
        narration.to_stderr(f"gitteam: cannot read the hook's input: {problem}")
        return _COULD_NOT_RUN
    call = kind_of_call(_repository(sys.argv[1]), payload)
    is_slow = call.event in _STOP_EVENTS or (call.event, call.tool) == ("PreToolUse", "Agent")
    seconds = _SLOW_SECONDS if is_slow else _QUICK_SECONDS
    # Should anything but git or a lock hang, this ends the process, which hooks/claude-hook takes as a failure.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
    if error := _attempt(seconds, lambda: handle(call, reply)):
        _fail(call, reply, error)
    if call.event == "PreToolUse":
        _attempt(_OPTIONAL_SECONDS, lambda: tools.check_in(call, reply))
    if call.event in _EVENTS_WITHOUT_CONTEXT:
        reply.context.clear()
    if call.refuses_by_exit_code and (reason := reply.fields.get("permissionDecisionReason")):
        reply.block = "\n\n".join([str(reason), *reply.context])
    if reply.block:
        narration.to_stderr(reply.block)
        return _BLOCK
    sys.stdout.write(reply.as_json(call.event))
    return 0


def dispatch(call: Call, reply: Reply) -> None:
    """Call the event's handler. Those outside `tools` load most of gitteam, so they are imported when needed."""
    if call.event == "PreToolUse":
        tools.before_tool(call, reply)
    elif call.event in ("PostToolUse", "PostToolUseFailure"):
        tools.after_tool(call, reply)
    elif call.event == "PermissionRequest":
        from gitteam.guards.claude import permissions

        permissions.handle(call, reply)
    elif call.event == "UserPromptSubmit":
        tools.end_waiting(call)
    elif call.event in ("SessionStart", "SubagentStart"):
        from gitteam.guards.claude import session

        session.start(call, reply)
    elif call.event == "ConfigChange":
        from gitteam.guards.claude import session

        session.settings_changed(call, reply)
    elif call.event in _STOP_EVENTS and isinstance(call.actor, Teammate):
        from gitteam.guards.claude import stopping

        stopping.handle(call, reply)


class _JsonDefaults:
    strict, object_hook, object_pairs_hook, array_hook = True, None, None, None
    parse_int, parse_float, parse_constant = int, float, float


def _read_payload() -> dict[str, Any]:
    payload = _parse_json(sys.stdin.buffer.read())
    if not isinstance(payload, dict) or "hook_event_name" not in payload:
        raise ValueError("it names no event")
    return payload


def _parse_json(data: bytes) -> Any:
    """Parse with the scanner behind `json`, which itself takes half an interpreter start to import."""
    options: Any = _JsonDefaults()
    try:
        return make_scanner(options)(data.decode(), 0)[0]
    except Exception:
        # Alone, the scanner cannot say what is wrong, and a later Python's may ask for another option.
        import json

        return json.loads(data)


def _repository(common_dir: str) -> Repo:
    started_in = find_checkout(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    return Repo(started_in if started_in and started_in.common_dir == common_dir else Checkout(common_dir, common_dir))


def _attempt(seconds: float, step: Callable[[], None]) -> GitteamError | None:
    """Run a step under a deadline, and return its error instead of raising it."""
    try:
        deadline.answer_within(min(seconds, float(os.environ.get("GITTEAM_HOOK_DEADLINE", seconds))))
        step()
        return None
    except GitteamError as error:
        return error
    except Exception as error:
        message = f"the guard failed: {type(error).__name__}: {error}"
        finding = Finding("guard-failed", message, "a person should run gitteam doctor", unchecked=True)
        return CouldNotCheck("go on", finding)


def _fail(call: Call, reply: Reply, error: GitteamError) -> None:
    actor = call.actor
    if call.event != "PreToolUse" or (actor.kind in (PERSON, LEAD) and not isinstance(error, Refusal)):
        reply.notice = f"gitteam: {error}"
        return
    reply.deny(call.caller.with_reminder(f"gitteam: {error}"))
    if isinstance(actor, Teammate):
        from gitteam.work.people.attention import note_refusal

        _attempt(_OPTIONAL_SECONDS, lambda: note_refusal(call.repo, actor.task_id, call.tool, error.findings))
