"""Files that changed outside an agent's own worktree while its command ran.

A person or another teammate works there too, so these are only suspects, and no undoing is ever advised.
"""

from __future__ import annotations

import os

from gitteam.git.layout import Checkout, relative_to
from gitteam.git.worktree import Worktree
from gitteam.guards.claude.call import Call
from gitteam.rules.reproducible import is_reproducible
from gitteam.work.identity import Teammate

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
    started = _started(call)
    status = Worktree(checkout).status()
    paths = (path for path in [*status.changed, *status.untracked] if not is_reproducible(path))
    fresh = [path for path in paths if _touched_at(f"{checkout.root}/{path}") >= started]
    return fresh if fresh and _may_write(call, checkout) else []


def was_touched_during(call: Call, path: str) -> bool:
    return _touched_at(path) >= _started(call)


def _started(call: Call) -> float:
    return call.began - float(call.payload.get("duration_ms", 0)) / 1000 - _CLOCK_SLACK_SECONDS


def _is_named(checkout: Checkout, own: Checkout, command: str) -> bool:
    spellings = (checkout.root, os.path.relpath(checkout.root, own.root))
    return any(f"{spelling}{end}" in command for spelling in spellings for end in "/ ;&)'\"\n")


def _touched_at(path: str) -> float:
    """For a deleted file, when its folder last changed."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_mtime


def _may_write(call: Call, checkout: Checkout) -> bool:
    """During a long `gitteam wait`, or a test run in the agent's own worktree, every change is someone else's."""
    from gitteam.guards.shell.script import read_script
    from gitteam.guards.shell.words import UNKNOWN
    from gitteam.rules.git_usage import read_git_command

    script = read_script(call.tool_input.get("command", ""), call.cwd, {})
    own = call.actor.checkout if isinstance(call.actor, Teammate) else None
    for run in script.invocations:
        git = read_git_command(run.args, run.cwd, run.env) if run.program == "git" else None
        if run.program in _NEVER_WRITE.split() or (git and not git.changes_checkout):
            continue
        folder, words = git.directory if git else run.cwd, " ".join([*run.args, ""])
        if own is None or relative_to(os.path.normpath(folder), own.root) is None:
            return True
        if _is_named(checkout, own, words.replace(own.root, "")) or (UNKNOWN in words and not git):
            return True
    # A redirect whose file was known has been checked before the command ran.
    return any(UNKNOWN in path for path in script.redirected_to)
