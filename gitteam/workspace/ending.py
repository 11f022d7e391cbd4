"""Find and end processes: one with its descendants, or all that inherited a variable of gitteam's."""

import contextlib
import os
import signal
import time
from collections.abc import Sequence

import psutil

# Inherited by everything that an agent starts, so that a process is found even after it leaves the process tree.
MARK_VARIABLE = "GITTEAM_LAUNCHED_FOR"
# The same for setup and the gates. Its value is their worktree.
STARTED_IN_VARIABLE = "GITTEAM_STARTED_IN"
GRACE_SECONDS = 10
_AFTER_TERMINATE_SECONDS = 3
_CLOCK_SLACK_SECONDS = 5
# On macOS, psutil lets the last two through for some processes: SystemError in 7.2.2, and OSError before it.
_UNREADABLE = (psutil.Error, OSError, SystemError)


def end_tree(pid: int, first: signal.Signals, grace: float = GRACE_SECONDS) -> None:
    """Ask the process to end with the signal `first`, then end it and its descendants for certain."""
    # No process of gitteam's has such an id, and every process descends from it.
    if pid <= 1:
        return
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        family = root.children(recursive=True)
        root.send_signal(first)
        _wait_for_all([root], grace)
        with contextlib.suppress(psutil.NoSuchProcess):
            family += root.children(recursive=True)
        _end([root, *family])


def has_open(pid: int, path: str) -> bool:
    """True if the process with this id has the file open. In another pid namespace, the id is another process's."""
    with contextlib.suppress(*_UNREADABLE):
        return any(
            os.path.samefile(one.path, path) for one in psutil.Process(pid).open_files() if os.path.exists(one.path)
        )
    return False


def wait_for_end(pid: int) -> None:
    """Give a process that is ending by itself the time to do so."""
    _wait_for_all(list(filter(None, [_process(pid)])), GRACE_SECONDS)


def end_marked(mark: str, since: float) -> int:
    """End the processes that carry `mark` and were started after `since`. Returns how many there were."""
    found = _carrying(MARK_VARIABLE, mark, since)
    _end(found)
    return len(set(found))


def started_in(root: str) -> set[int]:
    """Find the ids of the processes that setup or a gate has left running in a worktree."""
    return {process.pid for process in _carrying(STARTED_IN_VARIABLE, root)}


def end_started_in(root: str) -> int:
    """End the processes that setup or a gate has left running in a worktree. Returns how many there were."""
    found = set(filter(_is_alive, _carrying(STARTED_IN_VARIABLE, root)))
    _end(list(found))
    return len(found)


def _carrying(variable: str, value: str, since: float = 0) -> list[psutil.Process]:
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    found = []
    for process in map(_process, psutil.pids()):
        with contextlib.suppress(*_UNREADABLE):
            recent = process and process.pid not in ours and process.create_time() >= since - _CLOCK_SLACK_SECONDS
            if process and recent and process.environ().get(variable) == value:
                found += [process, *process.children(recursive=True)]
    return found


def _process(pid: int) -> psutil.Process | None:
    try:
        return psutil.Process(pid)
    except _UNREADABLE:
        return None


def _end(processes: Sequence[psutil.Process]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in filter(_is_alive, processes):
            with contextlib.suppress(*_UNREADABLE):
                process.send_signal(number)
        _wait_for_all(processes, _AFTER_TERMINATE_SECONDS)


def _wait_for_all(processes: Sequence[psutil.Process], seconds: float) -> None:
    """Wait for the processes to end, without reaping them: whoever started one still needs its exit code."""
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _UNREADABLE:
        return False
