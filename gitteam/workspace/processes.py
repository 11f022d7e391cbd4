"""Start, time out and end the processes that gitteam runs: agents, judges, gates, setup and notify.

All of them go through `run_process`. The role decides which row of `HOSTS` starts and ends them.
"""

import contextlib
import contextvars
import fcntl
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Protocol

from gitteam.git.layout import find_checkout
from gitteam.git.runner import outside_git_environment
from gitteam.narration import say
from gitteam.rules.environment import named_by
from gitteam.team.model import Role
from gitteam.text import one_line
from gitteam.workspace import confinement
from gitteam.workspace.ending import MARK_VARIABLE, STARTED_IN_VARIABLE, end_marked, end_tree
from gitteam.workspace.lifeline import Lifeline

_OUTPUT_KEPT_BYTES = 6000
_START_KEPT_BYTES = 1000
_FIRST_PROGRESS_SECONDS = 5
_PROGRESS_EVERY_SECONDS = 30
_WATCH_EVERY_SECONDS = 0.05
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
    # If it succeeds, what it started in the background keeps running.
    leaves_services: bool = False
    # Words that go before the program, and stay outside any sandbox.
    wrapper: Sequence[str] = ()
    inherited: Sequence[int] = ()


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    timed_out: bool
    interrupted: bool
    pid: int


class CouldNotStart(OSError):
    """The program or its folder is missing, or cannot be used."""


class ProcessHost(Protocol):
    """Where a role's processes run."""

    def start(self, command: Command, role: Role | None) -> subprocess.Popen[bytes]:
        """Raises `OSError` if the program cannot be started."""

    def end(self, process: subprocess.Popen[bytes], command: Command) -> None:
        """End the process if it still runs, and what it left running."""


class PlainHost:
    """Runs processes directly, with all of the user's rights."""

    def start(self, command: Command, role: Role | None) -> subprocess.Popen[bytes]:
        stdin, stdout, stderr = command.streams or (None, None, None)
        if role and command.mark:
            confinement.note_confinement(find_checkout(command.directory), role)
        return subprocess.Popen(
            [*command.wrapper, *command.argv],
            cwd=command.directory,
            env={**command.env, MARK_VARIABLE: command.mark} if command.mark else command.env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=command.streams is not None,
            pass_fds=command.inherited,
        )

    def end(self, process: subprocess.Popen[bytes], command: Command) -> None:
        if process.poll() is None:
            end_tree(process.pid, command.end_signal)
        if command.mark:
            end_marked(command.mark, since=0)
        if command.streams and not (command.leaves_services and process.returncode == 0):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


class SandboxHost(PlainHost):
    """Runs each process in a sandbox. What is started and ended here is its keeper, which passes signals on."""

    def start(self, command: Command, role: Role | None) -> subprocess.Popen[bytes]:
        assert role is not None
        # The lifeline's script takes descriptor 3 for itself.
        with tempfile.TemporaryFile() as first, open(fcntl.fcntl(first, fcntl.F_DUPFD_CLOEXEC, 10), "w+b") as file:
            argv = confinement.keeper_command(
                command.argv,
                command.directory,
                command.env,
                command.mark,
                role,
                services=command.leaves_services,
                file=file,
            )
            # The command's own PATH leads into its worktree, so it is for the inside alone.
            env = outside_git_environment() | named_by([STARTED_IN_VARIABLE], command.env)
            return super().start(replace(command, argv=argv, directory="/", env=env, inherited=[file.fileno()]), None)


HOSTS: dict[str, ProcessHost] = {"plain": PlainHost(), "sandbox": SandboxHost()}


def host_of(role: Role | None) -> ProcessHost:
    """`role` is None for a command that runs no teammate's code."""
    return HOSTS["sandbox" if role and role.sandbox else "plain"]


@dataclass(frozen=True)
class Ran:
    """How a shell command went. `code` is None after a timeout. `output` is both ends of stdout and stderr together."""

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
    host, started = host_of(role), time.monotonic()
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
            host.end(process, command)
            code = process.wait()
            on_end()
    return Exit(code, seconds, timed_out, interrupted or bool(signals), process.pid)


def run_shell(
    command: str,
    directory: str,
    env: Mapping[str, str],
    *,
    timeout: float,
    label: str,
    role: Role | None = None,
    services: Lifeline | None = None,
) -> Ran:
    """Run a shell command and keep both ends of its output. While it is slow, report progress under `label`.

    What it starts in the background ends with it, or else with `services`.
    """
    # A pipe would stay open for as long as any daemon that the command leaves behind.
    with tempfile.TemporaryFile() as output, contextlib.nullcontext(services) if services else Lifeline() as line:
        streams = (line.stdin, output, output)
        argv = ["/bin/sh", "-c", command]
        shell = Command(argv, directory, env, streams, leaves_services=services is not None, wrapper=line.wrapper)
        ended = run_process(shell, role, timeout=timeout, watch=_progress_reporter(output.fileno(), label))
        if services and ended.code == 0:
            services.hold(ended.pid)
        if ended.interrupted:
            raise KeyboardInterrupt
        return Ran(None if ended.timed_out else ended.code, _both_ends(output.fileno()), ended.seconds)


def _both_ends(output: int) -> str:
    """Read the start and the end of a long output. Test runners end with the cause, but installers begin with it."""
    skipped = os.fstat(output).st_size - _OUTPUT_KEPT_BYTES
    if skipped <= 0:
        return _read(output, 0, _OUTPUT_KEPT_BYTES)
    end = _read(output, _START_KEPT_BYTES + skipped, _OUTPUT_KEPT_BYTES - _START_KEPT_BYTES)
    return f"{_read(output, 0, _START_KEPT_BYTES)}\n[{skipped} bytes left out]\n{end}"


def _read(output: int, start: int, size: int) -> str:
    """Read a part of an output without its colour codes, which would only be shown escaped."""
    return re.sub(r"\x1b\[[0-9;]*m", "", os.pread(output, size, start).decode(errors="replace")).rstrip()


@contextlib.contextmanager
def saying_if_slow(step: str, seconds: float | None = None) -> Iterator[None]:
    """Say once that the step is still running, if it is slow. The timer's thread gets the caller's listener."""
    patience = seconds or _FIRST_PROGRESS_SECONDS
    timer = threading.Timer(patience, contextvars.copy_context().run, [say, f"{step}: still running"])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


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
            tail = _read(output, max(0, os.fstat(output).st_size - 400), 400)
            latest = "".join(f": {one_line(line, 100)}" for line in tail.strip().splitlines()[-1:])
            say(f"{label}: still running after {elapsed:.0f}s{latest}")
            pause = min(pause * 2, _PROGRESS_EVERY_SECONDS)
            due = elapsed + pause
        return True

    return watch
