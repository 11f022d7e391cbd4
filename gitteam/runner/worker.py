"""The process that takes one task through a run. It goes on if its supervisor is killed."""

import gc
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import BinaryIO

from gitteam import narration
from gitteam.errors import Finding, GitteamError
from gitteam.git.layout import parsed
from gitteam.git.lock import note_holder, take_for_process, waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import RUN_FINDINGS, RUN_LOG, RUN_PROGRESS, STARTING, WORKER, WORKER_EXIT, TaskFiles
from gitteam.runner.judge import OutOfShare
from gitteam.runner.launch import agent_listener, as_logged
from gitteam.runner.loop import Loop, Orders
from gitteam.text import one_line, printable
from gitteam.workspace.processes import Tail, undisturbed

SETTLED, FAILED, OUT_OF_SHARE, STOPPED = 0, 3, 4, 130
# The short form of the log, for the supervisor to show: one JSON list of lines for each message.
_PROGRESS_WIDTH = 200


class Worker:
    """`process` is None for a worker that an earlier supervisor started."""

    def __init__(self, files: TaskFiles, orders: Orders, process: subprocess.Popen[bytes] | None, log: Tail) -> None:
        self.files, self.orders, self.process, self.log = files, orders, process, log
        self.pid = process.pid if process else files.live_worker()
        self.was_seen_running = self.pid is not None
        self._progress = Tail(files.path(RUN_PROGRESS), from_start=process is not None)

    @classmethod
    def start(cls, repo: Repo, orders: Orders, env: Mapping[str, str] | None = None) -> "Worker | None":
        """Start a worker. Returns None if some process already works on the task."""
        files = TaskFiles(repo, orders.task_id)
        with waiting_lock(files.path(STARTING), "another gitteam run"):
            if files.live_process() or (lock := take_for_process(files.path(WORKER))) is None:
                return None
            try:
                cls.forget_last(files)
                tail, argv = Tail(files.path(RUN_LOG)), [*python(__name__), json.dumps(asdict(orders)), str(lock)]
                with open(files.path(RUN_LOG), "ab") as log:
                    process = start_detached(repo, argv, env, log, [lock])
                note_holder(lock, process.pid)
            finally:
                os.close(lock)
            files.note_worker(process.pid)
        return cls(files, orders, process, tail)

    @classmethod
    def take_up(cls, repo: Repo, orders: Orders) -> "Worker":
        """Follow the worker that an earlier supervisor started. It may have ended since, or never begun."""
        files = TaskFiles(repo, orders.task_id)
        return cls(files, orders, None, Tail(files.path(RUN_LOG)))

    @staticmethod
    def forget_last(files: TaskFiles) -> None:
        """Delete what the task's last worker left, so that it is not taken for the next one's."""
        for name in (RUN_FINDINGS, RUN_PROGRESS, WORKER_EXIT):
            files.delete(name)

    def is_running(self) -> bool:
        return self.process.poll() is None if self.process else self.files.live_worker() is not None

    @property
    def exit_code(self) -> int | None:
        """None while it runs, and for another supervisor's worker that was killed."""
        return self.process.returncode if self.process else self.files.read_as(WORKER_EXIT, int)

    def new_progress(self) -> list[str]:
        """Return the lines of progress that it has reported since the last call."""
        return [line for message in self._progress.lines() for line in parsed(message, json.loads) or ()]

    def findings(self) -> list[Finding]:
        """Return why it failed. Empty if it did all that it could, was stopped, or went down with its supervisor."""
        saved = self.files.read_as(RUN_FINDINGS, lambda text: [Finding(**fields) for fields in json.loads(text)])
        if saved is not None:
            return saved
        if self.exit_code in (SETTLED, OUT_OF_SHARE) or self.was_stopped or not self.was_seen_running:
            return []
        message = "its worker was killed" if self.exit_code is None else f"its worker ended with code {self.exit_code}"
        return [Finding("internal-error", message, f"see {self.files.path(RUN_LOG)}", unchecked=True)]

    @property
    def was_stopped(self) -> bool:
        return self.exit_code in (STOPPED, -signal.SIGTERM)


def python(module: str) -> list[str]:
    """Return the argv that runs a module. With -P, files in the working folder cannot pose as modules."""
    return [sys.executable, "-P", "-m", module]


def start_detached(
    repo: Repo, argv: list[str], env: Mapping[str, str] | None, log: BinaryIO, descriptors: Sequence[int]
) -> subprocess.Popen[bytes]:
    """Start a process that outlives its caller and the caller's terminal. It inherits `descriptors`."""
    return subprocess.Popen(
        argv,
        cwd=repo.git.directory,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        pass_fds=descriptors,
        start_new_session=True,
    )


def main(orders: Orders) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell's background jobs inherit an ignored SIGINT, which the agent would then ignore too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    narration.listen(narration.to_stderr)
    try:
        repo = Repo.open(os.getcwd())
        _report_to(TaskFiles(repo, orders.task_id))
        try:
            Loop(repo, orders).run()
        except GitteamError as error:
            narration.say(str(error))
            saved = json.dumps([finding.as_json() for finding in error.findings])
            TaskFiles(repo, orders.task_id).write(RUN_FINDINGS, saved)
            return FAILED
    except OutOfShare:
        return OUT_OF_SHARE
    except KeyboardInterrupt:
        narration.say("stopped; its work is kept")
        return STOPPED
    return SETTLED


def _main_for_supervisor(orders: Orders, lock: int) -> int:
    """Hold the worker's lock, and leave the exit code for whichever supervisor runs by then."""
    os.set_inheritable(lock, False)
    note_holder(lock, os.getpid())
    files = TaskFiles(Repo.open(), orders.task_id)
    files.note_worker(os.getpid())
    code = main(orders)
    # The repository may have been deleted.
    if os.path.isdir(files.folder):
        with undisturbed():
            files.write(WORKER_EXIT, str(code))
    return code


def _report_to(files: TaskFiles) -> None:
    """Write every message whole to the log, and in short for the supervisor."""

    def report(whole: str, lines: list[str]) -> None:
        narration.to_stderr(whole)
        with open(files.path(RUN_PROGRESS), "a") as progress:
            progress.write(json.dumps(lines) + "\n")

    def own_message(text: str) -> None:
        lines = [line for line in text.splitlines() if line.strip()]
        report(text, [line if len(line) <= _PROGRESS_WIDTH else one_line(line, _PROGRESS_WIDTH) for line in lines])

    def agent_text(text: str) -> None:
        first = one_line(text.strip().partition("\n")[0], _PROGRESS_WIDTH)
        report(printable(as_logged(text)), [as_logged(first)] if first else [])

    narration.listen(own_message)
    agent_listener.set(agent_text)


if __name__ == "__main__":
    # Or the collector would search every module for garbage, on the way out too.
    gc.freeze()
    # A run that 0.1.0 began passes no lock.
    given = Orders(**json.loads(sys.argv[1]))
    sys.exit(_main_for_supervisor(given, int(sys.argv[2])) if sys.argv[2:] else main(given))
