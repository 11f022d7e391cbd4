"""Who Claude Code's sessions and agents are in the team. Local to this machine.

A key is a session id, or one from `native_key` or `agent_key`, which both start with the session id.
"""

from __future__ import annotations

import os

from gitteam.git.layout import Marker, read_line, write_file
from gitteam.git.repo import Repo


def native_key(lead_session: str, agent_name: str) -> str:
    """A native teammate, by the name that its lead gave it: that is known before it starts."""
    return f"{lead_session}-named-{agent_name}"


def agent_key(session: str, agent_id: str) -> str:
    return f"{session}-agent-{agent_id}"


class Sessions:
    def __init__(self, repo: Repo) -> None:
        self._folder = f"{repo.local_dir}/sessions"

    def bind(self, key: str, marker: Marker) -> None:
        self.note(key, "teammate", f"{marker.name}\n{marker.role}\n{marker.task_id}")

    def teammate(self, key: str | None) -> Marker | None:
        lines = self.noted(key, "teammate")
        return Marker(*lines.split("\n")) if lines else None

    def make_lead(self, session: str) -> None:
        self.note(session, "lead")

    def is_lead(self, session: str | None) -> bool:
        return self.noted(session, "lead") is not None

    def note(self, key: str, kind: str, text: str = "") -> None:
        write_file(self._path(key, kind), text.encode())

    def noted(self, key: str | None, kind: str) -> str | None:
        return read_line(self._path(key, kind)) if key else None

    def take(self, key: str, kind: str) -> str | None:
        """Read a note and remove it."""
        text = self.noted(key, kind)
        try:
            os.remove(self._path(key, kind))
        except FileNotFoundError:
            return None
        return text

    def _path(self, key: str, kind: str) -> str:
        safe = "".join(char if char.isalnum() or char in "-_" else "_" for char in key[:200])
        return f"{self._folder}/{safe}.{kind}"
