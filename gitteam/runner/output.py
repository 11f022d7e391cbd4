"""Follow what an agent prints, in bounded memory and disk space, however much that is.

The agent writes to files, since a pipe would stall it when gitteam is busy, and kill it if gitteam is killed.
"""

import contextlib
import os
from collections import deque
from collections.abc import Callable

MOST_FILE_BYTES = 8 << 20
# What is still there of a file after it was emptied.
OLDER_SUFFIX = ".old"
# Of what arrives between two looks, this much is read from its start and as much from its end.
_REACH_BYTES = 1 << 20
_ENDS_OF_A_LONG_LINE = 2000
_GAP = b"[...]"

_MOST_SHOWN_CHARACTERS = 2 << 20
_MOST_CHARACTERS_IN_A_TEXT = 20_000
# Showing even a short text costs a write to each log.
_COST_OF_A_TEXT = 100
_LAST_TEXTS = 20


class OutputFile:
    """A file that an agent appends to. Up to `whole_up_to` bytes of its output, nothing is left out."""

    def __init__(self, path: str, whole_up_to: int = 0) -> None:
        self.path, self._reach = path, max(_REACH_BYTES, whole_up_to)
        trim(path, MOST_FILE_BYTES // 4)
        self._offset = os.path.getsize(path) if os.path.exists(path) else 0
        self._unfinished = b""
        self._bytes_passed = 0

    @property
    def printed(self) -> int:
        """How many bytes the agent has printed, read or not."""
        size = os.path.getsize(self.path) if os.path.exists(self.path) else 0
        return self._bytes_passed + max(0, size - self._offset)

    def drop_unread(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.truncate(self.path, self._offset)

    def take(self, *, to_the_end: bool = False) -> str:
        """Return the whole lines that are new, each with its newline. The middle of a flood is left out."""
        data = self._unfinished + self._read()
        if to_the_end and data and not data.endswith(b"\n"):
            data += b"\n"
        lines, newline, self._unfinished = data.rpartition(b"\n")
        if len(self._unfinished) > 2 * self._reach:
            self._unfinished = self._unfinished[:_ENDS_OF_A_LONG_LINE] + _GAP + self._unfinished[-_ENDS_OF_A_LONG_LINE:]
        return (lines + newline).decode(errors="replace")

    def _read(self) -> bytes:
        try:
            file = os.open(self.path, os.O_RDWR)
        except FileNotFoundError:
            return b""
        try:
            size = os.fstat(file).st_size
            # A shell that redirects to /dev/stdout empties the file.
            offset = self._offset if size >= self._offset else 0
            head = os.pread(file, min(size - offset, self._reach), offset)
            start = max(offset + len(head), os.fstat(file).st_size - self._reach)
            is_full = size > MOST_FILE_BYTES
            older = os.pread(file, _REACH_BYTES, start - _REACH_BYTES) if is_full else b""
            tail = os.pread(file, 2 * self._reach, start)
            if is_full:
                # Straight after the read, since what is appended between the two is lost.
                os.ftruncate(file, 0)
                with open(self.path + OLDER_SUFFIX, "wb") as kept:
                    kept.write(older + tail)
        finally:
            os.close(file)
        self._bytes_passed += start + len(tail) - offset
        self._offset = 0 if is_full else start + len(tail)
        return head + tail if start == offset + len(head) else b"\n".join([head, _GAP, tail])


class Display:
    """Shows what an agent prints, up to a limit. Past that, only its last texts are shown, once it has ended."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._room = show, _MOST_SHOWN_CHARACTERS
        self._held_back: deque[str] = deque(maxlen=_LAST_TEXTS)

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def add(self, text: str) -> None:
        text = shortened(text, _MOST_CHARACTERS_IN_A_TEXT)
        if self.is_full:
            self._held_back.append(text)
            return
        self._show(text)
        self._room -= len(text) + _COST_OF_A_TEXT
        if self.is_full:
            self._show("[it prints too much for the log; its last lines follow when it ends]")

    def finish(self) -> None:
        while self._held_back:
            self._show(self._held_back.popleft())


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a text of more than `most` characters."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-(most // 2) :]}"


def trim(path: str, most_bytes: int) -> None:
    """Cut a log down to its end. It stays the same file, so that whoever appends to it can go on."""
    with contextlib.suppress(FileNotFoundError), open(path, "r+b") as log:
        if log.seek(0, os.SEEK_END) > most_bytes:
            log.seek(-(most_bytes // 2), os.SEEK_END)
            end = log.read().partition(b"\n")[2]
            log.seek(0)
            log.write(b"[earlier output left out]\n" + end)
            log.truncate()
