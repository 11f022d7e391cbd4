"""Files that changed outside an agent's own worktree while its command ran.

A person or another teammate works there too, so these are only suspects, and no undoing is ever advised.
"""

from __future__ import annotations

import os
import time

from gitteam.git.layout import Checkout
from gitteam.git.worktree import Worktree
from gitteam.guards.claude.call import Call
from gitteam.rules.reproducible import is_reproducible

_CLOCK_SLACK_SECONDS = 1
_NEVER_WRITE = "cat diff echo gitteam git-team grep head ls printf pwd rg sleep tail test true wc"


def checkouts_in_reach(call: Call, own: Checkout) -> list[Checkout]:
    """The one that the shell starts in, as a native teammate's does, and those that the command names."""
    command, here = f"{call.tool_input.get('command', '')} ", call.repo.here
    reached = [here] if here.git_dir != own.git_dir and here.root != here.common_dir else []
    elsewhere = command.replace(f"{own.root}/", "").replace(f"{own.root} ", "")
    main_root = os.path.dirname(call.repo.common_dir)
    if "../" in elsewhere or main_root in elsewhere or os.path.dirname(own.root) in elsewhere:
        others = (one for one in call.repo.checkouts() if one.git_dir not in (own.git_dir, here.git_dir))
        reached += [one for one in others if os.path.isdir(one.root) and _is_named(one, own, elsewhere)]
    return reached


def changed_during(call: Call, checkout: Checkout) -> list[str]:
    started = time.time() - call.payload.get("duration_ms", 0) / 1000 - _CLOCK_SLACK_SECONDS
    status = Worktree(checkout).status()
    paths = (path for path in [*status.changed, *status.untracked] if not is_reproducible(path))
    fresh = [path for path in paths if _touched_at(f"{checkout.root}/{path}") >= started]
    return fresh if fresh and _may_write(call) else []


def _is_named(checkout: Checkout, own: Checkout, command: str) -> bool:
    spellings = (checkout.root, os.path.relpath(checkout.root, own.root))
    return any(f"{spelling}{end}" in command for spelling in spellings for end in "/ ;&)'\"\n")


def _touched_at(path: str) -> float:
    """For a deleted file, when its folder last changed."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_mtime


def _may_write(call: Call) -> bool:
    """During a long `gitteam wait`, every change is someone else's."""
    from gitteam.guards.shell.script import read_script

    script = read_script(call.tool_input.get("command", ""), call.cwd, {})
    # What git and redirects write was checked before the command ran.
    return any(run.program not in ("git", *_NEVER_WRITE.split()) for run in script.invocations)
