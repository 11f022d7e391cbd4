"""What files held before gitteam first changed them, so that `uninstall` can put back the very bytes."""

import json
import os
from pathlib import Path
from typing import Any

from gitteam.git.layout import read_line, write_file
from gitteam.git.repo import Repo


def remember(repo: Repo, path: str) -> None:
    """Call it under the team lock, before each change; only the first counts."""
    known = _load(repo)
    if (key := _key(repo, path)) not in known:
        content = os.fsdecode(Path(path).read_bytes()) if os.path.isfile(path) else None
        new_folders = [_key(repo, str(folder)) for folder in Path(path).parents if not folder.exists()]
        known[key] = {"content": content, "new_folders": new_folders}
        write_file(_file(repo), json.dumps({"version": 1, "files": known}).encode(), 0o600)


def remembered_paths(repo: Repo) -> list[str]:
    return [_path(repo, key) for key in _load(repo)]


def original(repo: Repo, path: str) -> bytes | None:
    content = _load(repo).get(_key(repo, path), {}).get("content")
    return None if content is None else os.fsencode(content)


def delete(repo: Repo, path: str) -> None:
    """Also the folders that were made for it, if nothing else has moved in."""
    Path(path).unlink(missing_ok=True)
    for key in _load(repo).get(_key(repo, path), {}).get("new_folders", ()):
        folder = _path(repo, key)
        if os.path.isdir(folder) and not os.listdir(folder):
            os.rmdir(folder)


def _key(repo: Repo, path: str) -> str:
    """Relative, so that in a moved or copied repository it means that one's own file."""
    return os.path.relpath(path, repo.git.directory)


def _path(repo: Repo, key: str) -> str:
    return os.path.normpath(f"{repo.git.directory}/{key}")


def _file(repo: Repo) -> str:
    return f"{repo.local_dir}/originals.json"


def _load(repo: Repo) -> dict[str, Any]:
    return dict(json.loads(read_line(_file(repo)) or "{}").get("files", {}))
