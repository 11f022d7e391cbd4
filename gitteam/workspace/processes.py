"""Start, time out and end the processes that gitteam runs: agents, judges, gates, setup and notify.

All of them go through `run_process`. The role decides which row of `HOSTS` starts and ends them.
"""

import contextlib
import contextvars
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Protocol

import psutil

from gitteam.narration import say
from gitteam.team.model import Role
from gitteam.text import one_line

_OUTPUT_KEPT_BYTES = 6000
_FIRST_PROGRESS_SECONDS = 5
_PROGRESS_EVERY_SECONDS = 30
_WATCH_EVERY_SECONDS = 0.05

# Inherited by everything that an agent starts, so that a process is found even after it leaves the process tree.
MARK_VARIABLE = "GITTEAM_LAUNCHED_FOR"
GRACE_SECONDS = 10
_AFTER_TERMINATE_SECONDS = 3
_CLOCK_SLACK_SECONDS = 5
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Command:
    """A process to start. `streams` are its stdin, stdout and stderr; without them it shares the terminal."""

    argv: Sequence[str]
    directory: str
    env: Mapping[str, str]
    streams: tuple[IO[bytes] | int, IO[bytes], IO[bytes]] | None
    # Sent first, if the process has to be ended.
    end_signal: signal.Signals = signal.SIGKILL
    # The value for `MARK_VARIABLE`, if all that it leaves running must be ended with it.
    mark: str | None = None


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    timed_out: bool
    interrupted: bool


class CouldNotStart(OSError):
    """The program or its folder is missing, or cannot be used."""


class ProcessHost(Protocol):
    """Where a role's processes run."""

    def start(self, command: Command, role: Role | None) -> subprocess.Popen[bytes]:
        """Raises `OSError` if the program cannot be started."""

    def end(self, process: subprocess.Popen[bytes], command: Command, since: float) -> None:
        """End the process if it still runs, and what it left running. `since` is when it was started."""


class PlainHost:
    """Runs processes directly, with all of the user's rights."""

    def start(self, command: Command, role: Role | None) -> subprocess.Popen[bytes]:
        stdin, stdout, stderr = command.streams or (None, None, None)
        return subprocess.Popen(
            command.argv,
            cwd=command.directory,
            env={**command.env, MARK_VARIABLE: command.mark} if command.mark else command.env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=command.streams is not None,
        )

    def end(self, process: subprocess.Popen[bytes], command: Command, since: float) -> None:
        if process.poll() is None:
            end_tree(process.pid, command.end_signal)
        if command.mark:
            end_marked(command.mark, since)
        if command.streams:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


HOSTS: dict[str, ProcessHost] = {"plain": PlainHost()}


def host_of(role: Role | None) -> ProcessHost:
    """Every role gets the plain host. `role` is None for a command that runs no teammate's code."""
    return HOSTS["plain"]


@dataclass(frozen=True)
class Ran:
    """How a shell command went. `code` is None after a timeout. `output` is the end of stdout and stderr together."""

    code: int | None
    output: str
    seconds: float


class Tail:
    """Reads the lines that are added to a file. Unlike a pipe, a file never stalls or kills its writer."""

    def __init__(self, path: str, *, from_start: bool = False) -> None:
        self._path = path
        self._start = self._offset = os.path.getsize(path) if os.path.exists(path) and not from_start else 0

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


def run_process(
    command: Command,
    role: Role | None,
    *,
    timeout: float | None,
    watch: Callable[[float], bool],
    on_end: Callable[[], None] = lambda: None,
) -> Exit:
    """Run a process until it exits or times out, or until `watch`, given the seconds so far, returns False.

    Ctrl-C ends the process too, and is reported in the result instead of raised. It cannot interrupt `on_end`.
    """
    host, since, started = host_of(role), time.time(), time.monotonic()
    timed_out = interrupted = False
    try:
        process = host.start(command, role)
    except OSError as error:
        raise CouldNotStart(error.errno, error.strerror, error.filename) from None
    try:
        while not timed_out and process.poll() is None and watch(time.monotonic() - started):
            try:
                process.wait(_WATCH_EVERY_SECONDS)
            except subprocess.TimeoutExpired:
                timed_out = timeout is not None and time.monotonic() - started >= timeout
    except KeyboardInterrupt:
        interrupted = True
    finally:
        with undisturbed() as signals:
            seconds = time.monotonic() - started
            host.end(process, command, since)
            code = process.wait()
            on_end()
    return Exit(code, seconds, timed_out, interrupted or bool(signals))


def run_shell(
    command: str, directory: str, env: Mapping[str, str], *, timeout: float, label: str, role: Role | None = None
) -> Ran:
    """Run a shell command and keep the end of its output. While it is slow, report progress under `label`."""
    # A pipe would stay open for as long as any daemon that the command leaves behind.
    with tempfile.TemporaryFile() as output:
        shell = Command(["/bin/sh", "-c", command], directory, env, (subprocess.DEVNULL, output, output))
        ended = run_process(shell, role, timeout=timeout, watch=_progress_reporter(output.fileno(), label))
        if ended.interrupted:
            raise KeyboardInterrupt
        skipped = output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_KEPT_BYTES))
        tail = output.read().decode(errors="replace").rstrip()
    text = f"[{skipped} earlier bytes left out]\n{tail}" if skipped else tail
    return Ran(None if ended.timed_out else ended.code, text, ended.seconds)


@contextlib.contextmanager
def saying_if_slow(step: str) -> Iterator[None]:
    """Say once that the step is still running, if it is slow. The timer's thread gets the caller's listener."""
    timer = threading.Timer(_FIRST_PROGRESS_SECONDS, contextvars.copy_context().run, [say, f"{step}: still running"])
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
    """End the processes that carry `mark` and were started after `since`. Returns how many there were."""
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
    """Hold back Ctrl-C and other requests to end, and yield the list of those that arrive.

    Python runs signal handlers in the main thread only, so any other thread has nothing to hold back.
    """
    received: list[int] = []
    numbers = _ENDING_SIGNALS if in_main_thread() else ()
    # None is a handler that was not set from Python, and could not be put back.
    heeded = [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _progress_reporter(output: int, label: str) -> Callable[[float], bool]:
    """Return a `watch` that reports the output's last line, at growing intervals."""
    pause = due = float(_FIRST_PROGRESS_SECONDS)

    def watch(elapsed: float) -> bool:
        nonlocal pause, due
        if elapsed >= due:
            tail = os.pread(output, 400, max(0, os.fstat(output).st_size - 400)).decode(errors="replace")
            latest = "".join(f": {one_line(line, 100)}" for line in tail.strip().splitlines()[-1:])
            say(f"{label}: still running after {elapsed:.0f}s{latest}")
            pause = min(pause * 2, _PROGRESS_EVERY_SECONDS)
            due = elapsed + pause
        return True

    return watch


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
    """Wait for the processes to end, without reaping them: whoever started one still needs its exit code."""
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
