"""File locks. The kernel releases one when its owner dies, so none is ever stale."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from gitteam import deadline
from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.repo import Repo
from gitteam.narration import say

_PATIENCE_SECONDS = 300
_QUIET_SECONDS = 3


def team_lock(repo: Repo) -> AbstractContextManager[None]:
    """Take the lock for writing the ledger, making worktrees and moving the target. It is not reentrant.

    No gate, agent or hook may run under it. It is taken on the git dir itself, which no clean-up deletes.
    """
    return waiting_lock(repo.common_dir, "another gitteam command", _PATIENCE_SECONDS)


@contextmanager
def waiting_lock(path: str, holder: str, patience: float | None = None) -> Iterator[None]:
    """Wait up to `patience` seconds for an exclusive lock. `holder` says in messages who is likely to have it."""
    started, pause, announced = time.monotonic(), 0.002, False
    while True:
        with lock_if_free(path) as acquired:
            if acquired:
                yield
                return
        deadline.seconds_left()
        waited = time.monotonic() - started
        if patience is not None and waited > patience:
            message = f"{holder} has held the lock for {patience:g} seconds"
            hint = "wait for it or end it, then run the command again"
            raise CouldNotCheck("take the lock", Finding("locked", message, hint, unchecked=True))
        if waited > _QUIET_SECONDS and not announced:
            say(f"waiting for {holder}")
            announced = True
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)


@contextmanager
def lock_if_free(path: str) -> Iterator[bool]:
    """Try for an exclusive lock without waiting, and yield whether it was taken.

    `path` is a folder, or a file that is created if need be.
    """
    if os.path.isdir(path):
        fd = os.open(path, os.O_RDONLY)
    else:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            acquired = True
        except BlockingIOError:
            acquired = False
        yield acquired
    finally:
        os.close(fd)


@contextmanager
def shared_lock(path: str) -> Iterator[None]:
    """Lock a file along with any number of others. `lock_if_free` then tells whether all of them have ended."""
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


@contextmanager
def locked_for_git(path: str) -> Iterator[None]:
    """Lock a file, and let the git commands started in the block inherit the lock.

    If this process is killed, `waiting_lock` on the same file waits until those commands have ended.
    """
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        os.set_inheritable(file.fileno(), True)
        try:
            yield
        finally:
            # Closing is not enough: a daemon that git started has the descriptor too.
            fcntl.flock(file, fcntl.LOCK_UN)
