"""Keep the original content of the files that gitteam changes, so that `uninstall` can restore them exactly.

One such file is info/exclude, whose entries are added and removed here.
"""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from gitteam.git.layout import Checkout, delete_file, read_bytes, read_local, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.model.names import record_path
from gitteam.team.patterns import literal_pattern

_NOTE = b"# added by gitteam\n"


def remember(repo: Repo, path: str) -> None:
    """Save a file's original content, unless it is saved already. Call it under the team lock, before each change."""
    known = _load(repo)
    if (key := _key(repo, path)) not in known:
        content = os.fsdecode(read_bytes(path) or b"") if os.path.isfile(path) else None
        new_folders, folder = [], path
        while not os.path.exists(folder := os.path.dirname(folder) or "."):
            new_folders.append(_key(repo, folder))
        known[key] = {"content": content, "new_folders": new_folders}
        write_file(_file(repo), json.dumps({"version": 1, "files": known}).encode(), 0o600)


def remembered_paths(repo: Repo) -> list[str]:
    return [_path(repo, key) for key in _load(repo)]


def original(repo: Repo, path: str) -> bytes | None:
    content = _load(repo).get(_key(repo, path), {}).get("content")
    return None if content is None else os.fsencode(content)


def delete(repo: Repo, path: str) -> None:
    """Delete a file, and the folders that were created for it if they are empty."""
    delete_file(path)
    for key in _load(repo).get(_key(repo, path), {}).get("new_folders", ()):
        folder = _path(repo, key)
        if os.path.isdir(folder) and not os.listdir(folder):
            os.rmdir(folder)


def exclude(repo: Repo, checkout: Checkout, path: str) -> None:
    """Add a path to the checkout's info/exclude, unless git ignores it already. It may be a submodule's."""
    _add_exclude(repo, checkout.common_dir, literal_pattern(path), lambda: not Worktree(checkout).ignored([path]))


def hide_records(repo: Repo) -> None:
    """Keep records out of ripgrep and other searches that follow git's ignore rules. Git still tracks them."""
    _add_exclude(repo, repo.common_dir, f"/{record_path('*')}", lambda: True)


def _add_exclude(repo: Repo, common_dir: str, pattern: str, is_needed: Callable[[], bool]) -> None:
    file = f"{common_dir}/info/exclude"
    before = read_bytes(file) or b""
    entry = _NOTE + os.fsencode(pattern) + b"\n"
    if entry not in before and is_needed():
        remember(repo, file)
        write_file(file, before + (b"\n" if before and not before.endswith(b"\n") else b"") + entry)


def remove_excludes(repo: Repo) -> None:
    """Remove gitteam's entries from info/exclude, and keep any that a person added."""
    of_submodules = [path for path in remembered_paths(repo) if path.endswith("/info/exclude")]
    for file in {f"{repo.common_dir}/info/exclude", *of_submodules}:
        _remove_entries(repo, file)


def _remove_entries(repo: Repo, file: str) -> None:
    if _NOTE not in (now := read_bytes(file) or b""):
        return
    rest, before = re.sub(re.escape(_NOTE) + b".*\n?", b"", now), original(repo, file)
    if before is None and not rest:
        delete(repo, file)
    else:
        write_file(file, before if before is not None and rest == before + b"\n" else rest)


def _key(repo: Repo, path: str) -> str:
    """Make a path relative, so that it stays right when the repository is moved or copied."""
    return os.path.relpath(path, repo.git.directory)


def _path(repo: Repo, key: str) -> str:
    return os.path.normpath(f"{repo.git.directory}/{key}")


def _file(repo: Repo) -> str:
    return f"{repo.local_dir}/originals.json"


def _load(repo: Repo) -> dict[str, Any]:
    return read_local(_file(repo), lambda text: dict(json.loads(text).get("files", {}))) or {}
