"""Tie shell commands to gitteam's life, so that none runs on when gitteam is killed."""

import contextlib
import os
import signal
from typing import Self

# Leaves a watcher in the command's process group, which kills the group when the pipe closes with no line.
# The watcher is no child of the command, so a `wait` there does not wait for it.
_WRAPPER = """exec 3<&0 </dev/null
( { cd /; read -r line <&3 || kill -s KILL -- -$$; } >/dev/null 2>&1 & )
exec "$@" 3<&-"""


class Lifeline:
    """A pipe whose writing end only this process has. The kernel closes it however this process ends.

    Start a command behind `wrapper`, in a session of its own, with `stdin` as its standard input.
    """

    wrapper = ("/bin/sh", "-c", _WRAPPER, "sh")

    def __init__(self) -> None:
        self.stdin, self._writer = os.pipe()
        self._groups: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The watchers would do this too, but only a moment later. While one lives, its group's id is not reused.
        for group in self._groups:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
        os.close(self._writer)
        os.close(self.stdin)

    def hold(self, group: int) -> None:
        """Note the process group of a command that has exited, to end what is left of it on leaving the block."""
        self._groups.append(group)

    def let_go(self) -> None:
        """Let the groups that are held run on, even after gitteam ends."""
        os.write(self._writer, b"\n" * len(self._groups))
        self._groups.clear()
