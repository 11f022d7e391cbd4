"""Entry point of the Claude Code hooks: read the event, hand it on, and fail in the safe direction.

An error refuses a teammate's write. It never blocks reading, stopping, or a person.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable

from gitteam import narration
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal
from gitteam.git.layout import Checkout, find_checkout
from gitteam.git.repo import Repo
from gitteam.guards.claude import deadline
from gitteam.guards.claude.actor import LEAD, PERSON, Teammate
from gitteam.guards.claude.call import Call, Reply

# hooks/claude-hook turns this into Claude Code's 2.
_BLOCK = 42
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


def main() -> None:
    call, reply = Call(_repository(sys.argv[1]), json.loads(sys.stdin.buffer.read())), Reply()
    if module := _HANDLERS.get(call.event):
        narration.listen(lambda line: reply.context.append(line) if line.startswith("warning:") else None)
        handle = __import__(f"gitteam.guards.claude.{module}", fromlist=["handle"]).handle
        slow = module == "stopping" or (call.event, call.tool) == ("PreToolUse", "Agent")
        if error := _attempt(deadline.SLOW_SECONDS if slow else deadline.QUICK_SECONDS, lambda: handle(call, reply)):
            _fail(call, reply, error)
        if call.event == "PreToolUse" and isinstance(call.actor, Teammate):
            from gitteam.guards.claude.briefing import check_in

            _attempt(deadline.OPTIONAL_SECONDS, lambda: check_in(call, reply))
        if module in ("stopping", "settings", "permissions"):
            reply.context.clear()
    if reply.block:
        narration.to_stderr(reply.block)
        sys.exit(_BLOCK)
    sys.stdout.write(reply.as_json(call.event))


def _repository(common_dir: str) -> Repo:
    started_in = find_checkout(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    return Repo(started_in if started_in and started_in.common_dir == common_dir else Checkout(common_dir, common_dir))


def _attempt(seconds: float, step: Callable[[], None]) -> GitteamError | None:
    try:
        deadline.set_deadline(seconds)
        step()
        return None
    except GitteamError as error:
        return error
    except deadline.OutOfTime as late:
        return late.error
    except Exception as error:
        message = f"the guard failed: {type(error).__name__}: {error}"
        finding = Finding("guard-failed", message, "a person should run gitteam doctor", unchecked=True)
        return CouldNotCheck("go on", finding)
    finally:
        deadline.set_deadline(0)


def _fail(call: Call, reply: Reply, error: GitteamError) -> None:
    actor = call.actor
    if call.event != "PreToolUse" or (actor.kind in (PERSON, LEAD) and not isinstance(error, Refusal)):
        reply.notice = f"gitteam: {error}"
        return
    reply.deny(f"gitteam: {error}")
    if isinstance(actor, Teammate):
        from gitteam.work.attention import note_refusal

        _attempt(deadline.OPTIONAL_SECONDS, lambda: note_refusal(call.repo, actor.task_id, call.tool, error.findings))
