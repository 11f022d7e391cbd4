"""Start, time out and end the processes that gitteam runs for a role."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import psutil

from gitteam.narration import say
from gitteam.text import one_line

_OUTPUT_KEPT_BYTES = 6000
_FIRST_PROGRESS_SECONDS = 5
_PROGRESS_EVERY_SECONDS = 30

# In the environment of everything that an agent starts, so that what has left its process tree is still found.
MARK_VARIABLE = "GITTEAM_LAUNCHED_FOR"
GRACE_SECONDS = 10
_AFTER_TERMINATE_SECONDS = 3
_CLOCK_SLACK_SECONDS = 5
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Ran:
    """`code` is None after a timeout. `output` is the end of stdout and stderr together."""

    code: int | None
    output: str
    seconds: float


class Tail:
    """Reads the lines that are added to a file. Unlike a pipe, a file never stalls or kills its writer."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._start = self._offset = os.path.getsize(path) if os.path.exists(path) else 0

    @property
    def size(self) -> int:
        """How many bytes have been added, read or not."""
        return os.path.getsize(self._path) - self._start if os.path.exists(self._path) else 0

    def drop_unread(self) -> None:
        os.truncate(self._path, self._offset)

    def lines(self, *, to_the_end: bool = False) -> list[str]:
        if not os.path.exists(self._path):
            return []
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            data = file.read()
        whole = data if to_the_end else data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        return whole.decode(errors="replace").removesuffix("\n").split("\n") if whole else []


def run_shell(command: str, directory: str, env: Mapping[str, str], *, timeout: float, label: str) -> Ran:
    started = time.monotonic()
    # A pipe would stay open for as long as any daemon that the command leaves behind.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = _wait(process, output.fileno(), started, timeout, label)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        skipped = output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_KEPT_BYTES))
        tail = output.read().decode(errors="replace").rstrip()
    return Ran(code, f"[{skipped} earlier bytes left out]\n{tail}" if skipped else tail, time.monotonic() - started)


@contextlib.contextmanager
def saying_if_slow(step: str) -> Iterator[None]:
    timer = threading.Timer(_FIRST_PROGRESS_SECONDS, say, [f"{step}: still running"])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def end_tree(pid: int, first: signal.Signals, grace: float = GRACE_SECONDS) -> None:
    """Ask the process to end with the signal `first`, then end it and its descendants for certain."""
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        family = root.children(recursive=True)
        root.send_signal(first)
        _wait_for_all([root], grace)
        with contextlib.suppress(psutil.NoSuchProcess):
            family += root.children(recursive=True)
        _end([root, *family])


def end_marked(mark: str, since: float) -> int:
    """End what an agent launched at `since` has left behind. Returns how many processes that was."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    found = []
    for process in map(_process, psutil.pids()):
        with contextlib.suppress(psutil.Error):
            recent = process and process.pid not in ours and process.create_time() >= since - _CLOCK_SLACK_SECONDS
            if process and recent and process.environ().get(MARK_VARIABLE) == mark:
                found += [process, *process.children(recursive=True)]
    _end(found)
    return len(set(found))


@contextlib.contextmanager
def undisturbed() -> Iterator[list[int]]:
    """Ctrl-C must not leave an agent running, or its cost unrecorded. It yields the signals to act on afterwards."""
    received: list[int] = []
    heeded = (number for number in _ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN)
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _wait(process: subprocess.Popen[bytes], output: int, started: float, timeout: float, label: str) -> int | None:
    pause = _FIRST_PROGRESS_SECONDS
    while (left := started + timeout - time.monotonic()) > 0:
        try:
            return process.wait(min(left, pause))
        except subprocess.TimeoutExpired:
            tail = os.pread(output, 400, max(0, os.fstat(output).st_size - 400)).decode(errors="replace")
            latest = "".join(f": {one_line(line, 100)}" for line in tail.strip().splitlines()[-1:])
            say(f"{label}: still running after {time.monotonic() - started:.0f}s{latest}")
            pause = min(pause * 2, _PROGRESS_EVERY_SECONDS)
    return None


def _process(pid: int) -> psutil.Process | None:
    try:
        return psutil.Process(pid)
    except psutil.Error:
        return None


def _end(processes: Sequence[psutil.Process]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in filter(_is_alive, processes):
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
        _wait_for_all(processes, _AFTER_TERMINATE_SECONDS)


def _wait_for_all(processes: Sequence[psutil.Process], seconds: float) -> None:
    """Reaps nothing: whoever started a process still needs its exit code."""
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
