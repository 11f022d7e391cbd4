"""One call of a Claude Code hook, and the reply to it."""

from __future__ import annotations

import time

from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache
from gitteam.model.actor import Actor
from gitteam.text import printable
from gitteam.work.identity import HookSession, Teammate, current_actor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# Claude Code passes longer context as the path of a file.
MOST_CONTEXT_CHARACTERS = 9800


class Call:
    def __init__(self, repo: Repo, payload: dict[str, Any]) -> None:
        self.repo = repo
        self.began = time.time()
        self.payload = payload
        self.event: str = payload["hook_event_name"]
        self.session: str = payload.get("session_id", "")
        self.agent_id: str | None = payload.get("agent_id")
        self.tool: str = payload.get("tool_name", "")
        self.tool_input: dict[str, Any] = payload.get("tool_input") or {}
        self.cwd: str = payload.get("cwd") or repo.here.root
        self.actor = self.identify()
        self._guard_cache: GuardCache | None = None

    def identify(self) -> Actor:
        return current_actor(self.repo, HookSession(self.session, self.agent_id, self.payload.get("agent_type")))

    def is_at_home(self, teammate: Teammate) -> bool:
        """Whether the session started in the teammate's worktree. An in-process one has its lead's folder."""
        return teammate.checkout.git_dir == self.repo.here.git_dir

    def addressed(self, refusal: str) -> str:
        """Outside its worktree, gitteam cannot tell which teammate follows a hint unless the command says so."""
        if not isinstance(actor := self.actor, Teammate) or self.is_at_home(actor):
            return refusal
        return refusal.replace("gitteam ask ", f"gitteam ask --as {actor.name} ")

    @property
    def guard_cache(self) -> GuardCache:
        self._guard_cache = self._guard_cache or GuardCache.current(self.repo)
        return self._guard_cache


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
        return MOST_CONTEXT_CHARACTERS - sum(len(text) + 2 for text in self.context)

    def as_json(self, event: str) -> str:
        context = printable("\n\n".join(self.context))[:MOST_CONTEXT_CHARACTERS]
        specific = self.fields | ({"additionalContext": context} if context else {})
        output: dict[str, object] = {"hookSpecificOutput": {"hookEventName": event, **specific}} if specific else {}
        output |= {"systemMessage": printable(self.notice)} if self.notice else {}
        if not output:
            return ""
        import json

        return json.dumps(output)
