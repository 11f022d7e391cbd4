"""The files of a worktree that git does not track, and which of them gitteam put there."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.git.layout import Checkout, read_line, write_file
from gitteam.git.worktree import Worktree
from gitteam.rules.reproducible import is_reproducible, is_usually_a_tools

_FURNISHED = "gitteam-furnished"
# By these, a tool marks a folder as its own to fill again.
_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


def untracked_files(worktree: Worktree) -> list[str]:
    """Ignored or not, without tools' caches, sockets and pipes. No link is followed.

    A repository inside, or a folder that cannot be read, is one entry that ends in a slash.
    """
    entries = worktree.git("ls-files", "-z", "--others", "--directory").fields
    return [path for entry in entries for path in _walk(worktree, entry.rstrip("/"))]


def matching_untracked(worktree: Worktree, *rules: str) -> list[str]:
    """`rules` are --exclude and --exclude-from options."""
    listed = worktree.git("ls-files", "-z", "--others", "--ignored", *rules).fields
    return [path for path in listed if not path.endswith("/")]


def furnished_files(checkout: Checkout) -> set[str]:
    """What was copied or made by setup, and has not been touched since."""
    stamps = json.loads(read_line(f"{checkout.git_dir}/{_FURNISHED}") or "{}")
    return {path for path, stamp in stamps.items() if stamp == _stamp(checkout, path)}


@contextmanager
def noting_furnished(checkout: Checkout) -> Iterator[None]:
    worktree = Worktree(checkout)
    persons = set(untracked_files(worktree)) - furnished_files(checkout)
    try:
        yield
    finally:
        made = [path for path in untracked_files(worktree) if path not in persons and not path.endswith("/")]
        stamps = {path: _stamp(checkout, path) for path in made}
        write_file(f"{checkout.git_dir}/{_FURNISHED}", json.dumps(stamps).encode())


def _stamp(checkout: Checkout, path: str) -> list[int] | None:
    try:
        stat = os.lstat(f"{checkout.root}/{path}")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def _walk(worktree: Worktree, path: str) -> Iterator[str]:
    full = f"{worktree.root}/{path}"
    if _is_a_tools_by_name(worktree, path):
        return
    if os.path.islink(full) or os.path.isfile(full):
        yield path
    elif os.path.isdir(full):
        names = sorted(os.listdir(full)) if os.access(full, os.R_OK | os.X_OK) else None
        if names is None or ".git" in names:
            yield f"{path}/"
        elif not any(mark in names for mark in _CACHE_MARKS):
            for name in names:
                yield from _walk(worktree, f"{path}/{name}")


def _is_a_tools_by_name(worktree: Worktree, path: str) -> bool:
    """Only its own name counts: a folder above that holds tracked files is no cache, whatever it is called."""
    name = os.path.basename(path)
    if not os.path.isdir(f"{worktree.root}/{path}"):
        return is_reproducible(name)
    if is_usually_a_tools(name):
        return is_reproducible(f"{path}/") or bool(worktree.ignored([path]))
    # An environment shows by its mark. Without one, this is a package's name.
    return name != "venv" and is_reproducible(f"{name}/")
