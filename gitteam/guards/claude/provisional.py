"""A claim on a file that did not exist yet lapses if the file is gone again: it was only a scratch file."""

from __future__ import annotations

import os

from gitteam.errors import Refusal
from gitteam.guards.claude.call import Call
from gitteam.ledger.local import TaskFiles
from gitteam.work.identity import Teammate

_FILE = "provisional-claims"


def note(call: Call, actor: Teammate, new_files: list[str]) -> None:
    if new_files:
        files = TaskFiles(call.repo, actor.task_id)
        files.write(_FILE, (files.read(_FILE) or "") + "".join(f"{path}\0" for path in new_files))


def release_vanished(call: Call, actor: Teammate, untracked: list[str]) -> None:
    """A file that git now tracks is there to stay, so only the untracked ones are watched further."""
    files = TaskFiles(call.repo, actor.task_id)
    watched, still_new = (files.read(_FILE) or "").split("\0")[:-1], set(untracked)
    if (kept := [path for path in watched if path in still_new]) == watched:
        return
    files.write(_FILE, "".join(f"{path}\0" for path in kept))
    if vanished := [path for path in watched if not os.path.lexists(f"{actor.checkout.root}/{path}")]:
        from contextlib import suppress

        from gitteam.work.teammate.claim import release

        # Refused if the branch holds one of them after all.
        with suppress(Refusal):
            release(call.repo, actor.task_id, vanished)
