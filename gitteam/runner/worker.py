"""The process that takes one task through a run, and how `stop` ends it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from gitteam import narration
from gitteam.errors import Finding, GitteamError
from gitteam.git.layout import parsed
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import (
    RUN_FINDINGS,
    RUN_LOG,
    RUN_PREFIX,
    RUN_PROGRESS,
    STARTING,
    STOP_ASKED,
    TaskFiles,
    live_runs,
)
from gitteam.model.task import Task
from gitteam.runner.judge import OutOfShare
from gitteam.runner.launch import agent_listener, as_logged, end_leftovers
from gitteam.runner.loop import Loop, Orders
from gitteam.text import one_line, printable
from gitteam.workspace.ending import GRACE_SECONDS, end_tree
from gitteam.workspace.processes import Tail, in_main_thread

SETTLED, FAILED, OUT_OF_SHARE, STOPPED = 0, 3, 4, 130
# The short form of the log, for the supervisor to show: one JSON list of lines for each message.
_PROGRESS_WIDTH = 200

# A worker first gives its agent time to end, and then records what that cost.
_WORKER_GRACE_SECONDS = 4 * GRACE_SECONDS


class Worker:
    def __init__(self, files: TaskFiles, orders: Orders, process: subprocess.Popen[bytes], log: Tail) -> None:
        self.orders, self.process, self.log = orders, process, log
        self._files, self._progress = files, Tail(files.path(RUN_PROGRESS), from_start=True)

    @classmethod
    def start(cls, repo: Repo, orders: Orders) -> "Worker | None":
        """Start a worker. Returns None if some process already works on the task."""
        files = TaskFiles(repo, orders.task_id)
        with waiting_lock(files.path(STARTING), "another gitteam run"):
            if files.live_process():
                return None
            files.delete(RUN_FINDINGS)
            files.delete(RUN_PROGRESS)
            tail, argv = Tail(files.path(RUN_LOG)), [*python(__name__), json.dumps(asdict(orders))]
            with open(files.path(RUN_LOG), "ab") as log:
                process = subprocess.Popen(
                    argv,
                    cwd=repo.git.directory,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            files.note_process(process.pid)
        return cls(files, orders, process, tail)

    def new_progress(self) -> list[str]:
        """Return the lines of progress that it has reported since the last call."""
        return [line for message in self._progress.lines() for line in parsed(message, json.loads) or ()]

    def findings(self) -> list[Finding]:
        """Return why it failed. Empty if it did all that it could, or was stopped."""
        saved = self._files.read_as(RUN_FINDINGS, lambda text: [Finding(**fields) for fields in json.loads(text)])
        if saved is not None:
            return saved
        if self.process.returncode in (SETTLED, OUT_OF_SHARE) or self.was_stopped:
            return []
        message = f"its supervisor ended with code {self.process.returncode}"
        return [Finding("internal-error", message, f"see {self._files.path(RUN_LOG)}", unchecked=True)]

    @property
    def was_stopped(self) -> bool:
        return self.process.returncode in (STOPPED, -signal.SIGTERM)


def python(module: str) -> list[str]:
    """Return the argv that runs a module. With -P, files in the working folder cannot pose as modules."""
    return [sys.executable, "-P", "-m", module]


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


def register_run(repo: Repo) -> TaskFiles:
    """Note that a run is under way in this process, so that `wait` and `stop` find it.

    A run that SIGTERM would cleanly interrupt is named after its process alone, and is stopped with that signal.
    Any other lives inside a program that must survive it, and has to watch its folder for `STOP_ASKED`.
    """
    owns_process = in_main_thread() and signal.getsignal(signal.SIGTERM) is signal.default_int_handler
    suffix = "" if owns_process else f"-{os.urandom(4).hex()}"
    files = TaskFiles(repo, f"{RUN_PREFIX}{os.getpid()}{suffix}")
    files.note_process(os.getpid())
    return files


def stop(repo: Repo, tasks: Sequence[Task], *, runs_too: bool) -> list[Task]:
    """End the tasks' workers and agents, and wait for that. Returns the tasks that had something running."""
    were_running = [task for task in tasks if TaskFiles(repo, task.id).live_process()]
    if runs := live_runs(repo):
        for task in tasks:
            TaskFiles(repo, task.id).write(STOP_ASKED, "")
    # The runs first, or they would start what is queued.
    if runs_too:
        _stop_runs(runs)
    _end_processes([TaskFiles(repo, task.id) for task in tasks])
    return [task for task in tasks if end_leftovers(TaskFiles(repo, task.id)) or task in were_running]


def _stop_runs(runs: list[TaskFiles]) -> None:
    signalled = [run for run in runs if run.folder.endswith(f"/{RUN_PREFIX}{run.live_process()}")]
    asked = [run for run in runs if run not in signalled or run.live_process() == os.getpid()]
    for run in asked:
        run.write(STOP_ASKED, "")
    _end_processes(signalled)
    deadline = time.monotonic() + _WORKER_GRACE_SECONDS
    while any(run.live_process() for run in asked) and time.monotonic() < deadline:
        time.sleep(0.05)
    for run in asked:
        if pid := run.live_process():
            narration.warn(f"the run in process {pid} is busy; it will start nothing more, and end after this step")
        else:
            shutil.rmtree(run.folder, ignore_errors=True)


def _end_processes(noted: list[TaskFiles]) -> None:
    """End the noted processes side by side, but never this one."""
    pids = set(filter(None, (files.live_process() for files in noted))) - {os.getpid()}
    with ThreadPoolExecutor(max(1, len(pids))) as pool:
        list(pool.map(lambda pid: end_tree(pid, signal.SIGTERM, _WORKER_GRACE_SECONDS), pids))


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
    sys.exit(main(Orders(**json.loads(sys.argv[1]))))
