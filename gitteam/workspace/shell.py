"""Run a command from the team file, and end all that it started."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gitteam.narration import say
from gitteam.text import one_line

_OUTPUT_KEPT_BYTES = 6000
_FIRST_PROGRESS_SECONDS = 5
_PROGRESS_EVERY_SECONDS = 30


@dataclass(frozen=True)
class Ran:
    """`code` is None after a timeout. `output` is the end of stdout and stderr together."""

    code: int | None
    output: str
    seconds: float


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
