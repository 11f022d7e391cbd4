"""The git command of a gitteam that was killed may still be at work. A lock that it inherits tells."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def locked_for_git(path: str) -> Iterator[None]:
    """The file stays locked until this ends or, after a kill, until the commands started here have ended."""
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        os.set_inheritable(file.fileno(), True)
        try:
            yield
        finally:
            # A daemon that git started has the descriptor too.
            fcntl.flock(file, fcntl.LOCK_UN)
