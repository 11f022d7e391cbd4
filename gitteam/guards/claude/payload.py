"""One call of a Claude Code hook, and the reply to it."""

from __future__ import annotations

import os
import time

from gitteam.git.repo import Repo
from gitteam.guards.caller import Caller
from gitteam.model.actor import Actor
from gitteam.text import printable
from gitteam.work.identity import HookSession, current_actor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# Claude Code passes longer context as the path of a file.
MOST_CONTEXT_CHARACTERS = 9800
_INTERACTIVE_ENTRY_POINTS = ("cli", "claude-vscode", "claude-desktop")


class Call:
    """The payload of a hook. `caller` is the part that the checks take."""

    # A refusal goes to stderr, in place of JSON.
    refuses_by_exit_code = False

    def __init__(self, repo: Repo, payload: dict[str, Any]) -> None:
        self.repo = repo
        self.began = time.time()
        self.payload = payload
        self.event: str = payload["hook_event_name"]
        self.session: str = payload.get("session_id", "")
        self.agent_id: str | None = payload.get("agent_id")
        self.tool: str = payload.get("tool_name", "")
        self.tool_input: dict[str, Any] = payload.get("tool_input") or {}
        self.caller = Caller(repo, self.identify(), payload.get("cwd") or repo.here.root)

    @property
    def actor(self) -> Actor:
        return self.caller.actor

    @property
    def tool_started(self) -> float:
        """When the tool began to run, for an event that comes after it."""
        return self.began - float(self.payload.get("duration_ms", 0)) / 1000

    @property
    def is_interactive(self) -> bool:
        """True if the session has a terminal or an editor's panel. Older versions tell only how it was started."""
        if attended := os.environ.get("CLAUDE_CODE_SESSION_ATTENDED"):
            return attended == "1"
        return os.environ.get("CLAUDE_CODE_ENTRYPOINT") in _INTERACTIVE_ENTRY_POINTS

    def identify(self) -> Actor:
        return current_actor(self.repo, HookSession(self.session, self.agent_id, self.payload.get("agent_type")))


class Reply:
    """`context` and `block` go to the model; `notice` goes to the person."""

    def __init__(self) -> None:
        self.context: list[str] = []
        self.block: str | None = None
        self.notice: str | None = None
        self.fields: dict[str, object] = {}

    def deny(self, reason: str) -> None:
        # There is no "allow": it would skip the person's own permission prompt.
        self.fields = {"permissionDecision": "deny", "permissionDecisionReason": reason}

    @property
    def room(self) -> int:
        """How many more characters of context fit."""
        return MOST_CONTEXT_CHARACTERS - sum(len(text) + 2 for text in self.context)

    def as_json(self, event: str) -> str:
        context = printable("\n\n".join(self.context))[:MOST_CONTEXT_CHARACTERS]
        specific = self.fields | ({"additionalContext": context} if context else {})
        output: dict[str, object] = {"hookSpecificOutput": {"hookEventName": event, **specific}} if specific else {}
        if self.notice:
            output["systemMessage"] = printable(self.notice)
        if not output:
            return ""
        import json

        return json.dumps(output)
