"""Store a loose object without starting git. A ledger event has three or more, and a first write waits for them."""

from __future__ import annotations

import os
import zlib

from gitteam.git.repo import Repo

# With any of these, git does more than write the file: it sets modes, flushes, or keeps a second id.
_LEFT_TO_GIT = ("core.sharedrepository", "core.fsyncobjectfiles", "extensions.compatobjectformat")


def store(repo: Repo, kind: str, data: bytes) -> str | None:
    """Return the object's id, or None if git has to write it. Git then also words any failure."""
    config = repo.config
    if any(key in config for key in _LEFT_TO_GIT) or config.get("core.fsync", "none") != "none":
        return None
    folder = repo.git.env.get("GIT_OBJECT_DIRECTORY") or f"{repo.common_dir}/objects"
    try:
        return write(folder, config.get("extensions.objectformat", "sha1"), kind, data)
    except OSError:
        return None


def write(objects_folder: str, algorithm: str, kind: str, data: bytes) -> str:
    # It loads OpenSSL, which a command that only reads has no other use for.
    import hashlib

    whole = b"%b %d\0%b" % (kind.encode(), len(data), data)
    oid = hashlib.new(algorithm, whole, usedforsecurity=False).hexdigest()
    _keep(f"{objects_folder}/{oid[:2]}", oid[2:], whole)
    return oid


def _keep(folder: str, name: str, content: bytes) -> None:
    path = f"{folder}/{name}"
    if os.path.exists(path) and os.path.getsize(path):
        # A fresh time keeps `git prune` away until a ref reaches it.
        os.utime(path)
        return
    if not os.path.isdir(folder):
        os.mkdir(folder)
    # `git gc` clears away drafts of this name, should the process die.
    draft = f"{folder}/tmp_obj_{os.urandom(6).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
            file.write(zlib.compress(content, 1))
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.remove(draft)
