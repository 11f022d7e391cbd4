"""Keep gitteam's untracked files out of `git status`, through the clone's own info/exclude."""

import os
from pathlib import Path

from gitteam.git.layout import Checkout, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree

_NOTE = b"# added by gitteam\n"


def exclude(repo: Repo, checkout: Checkout, path: str) -> None:
    from gitteam.team.patterns import literal_pattern

    file = Path(repo.common_dir, "info", "exclude")
    before = file.read_bytes() if file.exists() else b""
    entry = _NOTE + os.fsencode(literal_pattern(path)) + b"\n"
    if entry not in before and not Worktree(checkout).ignored([path]):
        write_file(str(file), before + (b"\n" if before and not before.endswith(b"\n") else b"") + entry)
