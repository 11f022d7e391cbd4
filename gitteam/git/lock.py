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
_LOOKS_FOR_A_PID = 500


def team_lock(repo: Repo) -> AbstractContextManager[None]:
    """Take the lock for writing the ledger, making worktrees and moving the target. It is not reentrant.

    No gate, agent or hook may run under it. It is taken on the git dir itself, which no clean-up deletes.
    """
    return waiting_lock(repo.common_dir, "another gitteam command", _PATIENCE_SECONDS)


def landing_lock(repo: Repo) -> AbstractContextManager[None]:
    """Take the lock under which one landing at a time is made, undone or reopened."""
    return waiting_lock(f"{repo.local_dir}/locks/landing", "another landing")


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
        yield _try(fd, fcntl.LOCK_EX)
    finally:
        os.close(fd)


def take_for_process(path: str) -> int | None:
    """Take the lock that shows a process to be running, and return its descriptor. None if a process has it.

    The process inherits the descriptor, so the lock is held from before it starts until it ends.
    """
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    while not _try(fd, fcntl.LOCK_EX):
        # A shared lock is only someone looking.
        if not _try(fd, fcntl.LOCK_SH):
            os.close(fd)
            return None
        fcntl.flock(fd, fcntl.LOCK_UN)
        time.sleep(0.001)
    os.ftruncate(fd, 0)
    return fd


def note_holder(fd: int, pid: int) -> None:
    """Write a process's id into its lock. Both it and its parent do, as either may be killed first."""
    os.pwrite(fd, b"%d\n" % pid, 0)


def holder_of(path: str) -> int | None:
    """Return the id of the process that holds a lock from `take_for_process`."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        for _ in range(_LOOKS_FOR_A_PID):
            if _try(fd, fcntl.LOCK_SH):
                break
            if (text := os.pread(fd, 32, 0)).endswith(b"\n") and text[:-1].isdigit():
                return int(text)
            time.sleep(0.01)
        return None
    finally:
        os.close(fd)


def _try(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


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
