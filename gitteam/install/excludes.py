"""Keep gitteam's untracked files out of `git status`, through the clone's own info/exclude."""

import os
import re
from pathlib import Path

from gitteam.git.layout import Checkout, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import originals

_NOTE = b"# added by gitteam\n"


def exclude(repo: Repo, checkout: Checkout, path: str) -> None:
    from gitteam.team.patterns import literal_pattern

    file = Path(repo.common_dir, "info", "exclude")
    before = file.read_bytes() if file.exists() else b""
    entry = _NOTE + os.fsencode(literal_pattern(path)) + b"\n"
    if entry not in before and not Worktree(checkout).ignored([path]):
        originals.remember(repo, str(file))
        write_file(str(file), before + (b"\n" if before and not before.endswith(b"\n") else b"") + entry)


def remove_excludes(repo: Repo) -> None:
    file = Path(repo.common_dir, "info", "exclude")
    if not file.exists() or _NOTE not in (now := file.read_bytes()):
        return
    rest, before = re.sub(re.escape(_NOTE) + b".*\n?", b"", now), originals.original(repo, str(file))
    if before is None and not rest:
        originals.delete(repo, str(file))
    else:
        write_file(str(file), before if before is not None and rest == before + b"\n" else rest)
