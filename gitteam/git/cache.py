"""A cache on disk. An entry's key or content names all that it depends on, so deleting the folder is always safe.

An entry ends with a checksum. A damaged one counts as missing, and its value is worked out again.
"""

from __future__ import annotations

import marshal
import os

# What `importlib.util.source_hash` calls. It is built in, while loading zlib would add to each tool call.
from _imp import source_hash

import gitteam
from gitteam.git.layout import delete_file, write_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as cached_property
    from typing import Any
else:

    class cached_property:
        """As in `functools`, which takes too long to import for the tool-call guard."""

        def __init__(self, compute):
            self._compute = compute

        def __get__(self, instance, owner):
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class Cache:
    def __init__(self, local_dir: str) -> None:
        self._folder = f"{local_dir}/cache"
        # Two installs from a git URL can share a version number, but not a modification time.
        self._writer = (gitteam.__version__, os.stat(gitteam.__file__).st_mtime_ns)

    def get(self, name: str) -> Any:
        try:
            with open(f"{self._folder}/{name}", "rb", buffering=0) as file:
                data = memoryview(file.read())
            if data[-4:] != _checksum(name, data[:-4]):
                return None
            writer, value = marshal.loads(data)
        except (OSError, EOFError, ValueError, TypeError):
            return None
        return value if writer == self._writer else None

    def drop(self, name: str) -> None:
        delete_file(f"{self._folder}/{name}")

    def put(self, name: str, value: Any) -> None:
        data = marshal.dumps((self._writer, value))
        try:
            write_file(f"{self._folder}/{name}", data + _checksum(name, data), durable=False)
        except OSError:
            # A read-only clone works too, only slower.
            return


def _checksum(name: str, data: bytes | memoryview) -> bytes:
    # With the name in it, one entry's content cannot pass for another's.
    return source_hash(0, source_hash(0, data) + os.fsencode(name))[:4]
