"""A cache on disk. Each key names all that its value depends on, so deleting the folder is always safe."""

from __future__ import annotations

import marshal
import os

import gitteam
from gitteam.git.layout import write_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Cache:
    def __init__(self, local_dir: str) -> None:
        self._folder = f"{local_dir}/cache"
        # Two installs from a git URL can share a version number, but not a modification time.
        self._writer = (gitteam.__version__, os.stat(gitteam.__file__).st_mtime_ns)

    def get(self, name: str) -> Any:
        try:
            with open(f"{self._folder}/{name}", "rb") as file:
                writer, value = marshal.loads(file.read())
        except (OSError, EOFError, ValueError, TypeError):
            return None
        return value if writer == self._writer else None

    def put(self, name: str, value: Any) -> None:
        try:
            write_file(f"{self._folder}/{name}", marshal.dumps((self._writer, value)))
        except OSError:
            # A read-only clone works too, only slower.
            return
