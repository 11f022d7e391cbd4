"""Entry point of the Claude Code hooks: read the event, hand it on, and fail in the safe direction.

An error refuses a teammate's write. It never blocks reading, stopping, or a person.
"""

from __future__ import annotations

import faulthandler
import gc
import os
import sys

import jiter

from gitteam import deadline, narration
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal
from gitteam.git.layout import Checkout, find_checkout
from gitteam.git.repo import Repo
from gitteam.guards.claude.call import Call, Reply
from gitteam.model.actor import LEAD, PERSON
from gitteam.work.identity import Teammate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


# hooks/claude-hook turns this into Claude Code's 2.
_BLOCK = 42
# hooks/hooks.json allows 60 seconds, and 7,200 where gates or a worktree's setup may run.
_QUICK_SECONDS = 45
_SLOW_SECONDS = 7100
_OPTIONAL_SECONDS = 4
_GRACE_SECONDS = 12
# Modules by event, each with `handle(call, reply)`; only the one that is needed gets imported.
_HANDLERS = {
    "SessionStart": "briefing",
    "SubagentStart": "briefing",
    "PreToolUse": "before_tool",
    "PermissionRequest": "permissions",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "TaskCompleted": "stopping",
    "Stop": "stopping",
    "SubagentStop": "stopping",
    "TeammateIdle": "stopping",
    "ConfigChange": "settings",
}


def run() -> None:
    """Collecting garbage and tearing the interpreter down would add a tenth to each tool call."""
    gc.disable()
    code = main()
    sys.stdout.flush()
    os._exit(code)


def main() -> int:
    call, reply = Call(_repository(sys.argv[1]), _read_payload()), Reply()
    if module := _HANDLERS.get(call.event):
        narration.listen_to_warnings(reply.context.append)
        handle = __import__(f"gitteam.guards.claude.{module}", fromlist=["handle"]).handle
        slow = module == "stopping" or (call.event, call.tool) == ("PreToolUse", "Agent")
        seconds = _SLOW_SECONDS if slow else _QUICK_SECONDS
        # Should anything but git or a lock hang, this ends the process, which hooks/claude-hook takes as a failure.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
        if error := _attempt(seconds, lambda: handle(call, reply)):
            _fail(call, reply, error)
        if call.event == "PreToolUse" and isinstance(call.actor, Teammate):
            from gitteam.guards.claude.briefing import check_in

            _attempt(_OPTIONAL_SECONDS, lambda: check_in(call, reply))
        if module in ("stopping", "settings", "permissions"):
            reply.context.clear()
    if reply.block:
        narration.to_stderr(reply.block)
        return _BLOCK
    sys.stdout.write(reply.as_json(call.event))
    return 0


def _read_payload() -> Any:
    """With `re`, importing `json` costs over half an interpreter start; jiter costs a twentieth."""
    data = sys.stdin.buffer.read()
    try:
        return jiter.from_json(data)
    except ValueError:
        import json

        # JavaScript can cut a string in the middle of an emoji, and only this parser takes the half.
        return json.loads(data)


def _repository(common_dir: str) -> Repo:
    started_in = find_checkout(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    return Repo(started_in if started_in and started_in.common_dir == common_dir else Checkout(common_dir, common_dir))


def _attempt(seconds: float, step: Callable[[], None]) -> GitteamError | None:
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
    reply.deny(call.addressed(f"gitteam: {error}"))
    if isinstance(actor, Teammate):
        from gitteam.work.people.questions import note_refusal

        _attempt(_OPTIONAL_SECONDS, lambda: note_refusal(call.repo, actor.task_id, call.tool, error.findings))
