"""Bindings from Claude Code's session and agent ids to who they are in the team."""

from __future__ import annotations

import os

from gitteam.git.layout import Marker, read_line, write_file
from gitteam.git.repo import Repo


class Sessions:
    def __init__(self, repo: Repo) -> None:
        self._folder = f"{repo.local_dir}/sessions"

    def path(self, key: str, kind: str) -> str:
        safe = "".join(char if char.isalnum() or char in "-_" else "_" for char in key[:150])
        return f"{self._folder}/{safe}.{kind}"

    def bind(self, key: str, marker: Marker) -> None:
        write_file(self.path(key, "teammate"), f"{marker.name}\n{marker.role}\n{marker.task_id}\n".encode())

    def teammate(self, key: str | None) -> Marker | None:
        lines = read_line(self.path(key, "teammate")) if key else None
        return Marker(*lines.split("\n")) if lines else None

    def make_lead(self, session_id: str) -> None:
        write_file(self.path(session_id, "lead"), b"")

    def is_lead(self, session_id: str | None) -> bool:
        return session_id is not None and os.path.exists(self.path(session_id, "lead"))
