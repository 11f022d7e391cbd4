"""The process that takes one task through a run, and how `stop` ends it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from gitteam import narration
from gitteam.errors import Finding, GitteamError
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import STOP_ASKED, TaskFiles, live_runs
from gitteam.model.task import Task
from gitteam.runner.judge import OutOfShare
from gitteam.runner.launch import end_leftovers
from gitteam.runner.loop import Loop, Orders
from gitteam.workspace.processes import GRACE_SECONDS, Tail, end_tree

LOG = "run.log"
SETTLED, FAILED, OUT_OF_SHARE, STOPPED = 0, 3, 4, 130
_FINDINGS = "run-findings.json"

# A worker first gives its agent time to end, and then records what that cost.
_WORKER_GRACE_SECONDS = 4 * GRACE_SECONDS


class Worker:
    def __init__(self, files: TaskFiles, orders: Orders, process: subprocess.Popen[bytes], log: Tail) -> None:
        self.orders, self.process, self.log = orders, process, log
        self._files = files

    @classmethod
    def start(cls, repo: Repo, orders: Orders) -> "Worker | None":
        """None if some process already works on the task."""
        files = TaskFiles(repo, orders.task_id)
        with waiting_lock(files.path("starting"), "another gitteam run"):
            if files.live_process():
                return None
            files.delete(_FINDINGS)
            tail, argv = Tail(files.path(LOG)), [*python(__name__), json.dumps(asdict(orders))]
            with open(files.path(LOG), "ab") as log:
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

    def findings(self) -> list[Finding]:
        """Why it ended, if that was neither its task's state nor a request."""
        if saved := self._files.read(_FINDINGS):
            return [Finding(**fields) for fields in json.loads(saved)]
        if self.process.returncode in (SETTLED, OUT_OF_SHARE) or self.was_stopped:
            return []
        message = f"its supervisor ended with code {self.process.returncode}"
        return [Finding("internal-error", message, f"see {self._files.path(LOG)}", unchecked=True)]

    @property
    def was_stopped(self) -> bool:
        return self.process.returncode in (STOPPED, -signal.SIGTERM)


def python(module: str) -> list[str]:
    """Without the working folder on its path, where a teammate's files could pose as modules."""
    return [sys.executable, "-P", "-m", module]


def main(orders: Orders) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell's background jobs inherit an ignored SIGINT, which the agent would then ignore too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    narration.listen(narration.to_stderr)
    try:
        repo = Repo.open(os.getcwd())
        try:
            Loop(repo, orders).run()
        except GitteamError as error:
            narration.say(str(error))
            saved = json.dumps([finding.as_json() for finding in error.findings])
            TaskFiles(repo, orders.task_id).write(_FINDINGS, saved)
            return FAILED
    except OutOfShare:
        return OUT_OF_SHARE
    except KeyboardInterrupt:
        narration.say("stopped; its work is kept")
        return STOPPED
    return SETTLED


def stop(repo: Repo, tasks: Sequence[Task], *, runs_too: bool) -> list[Task]:
    """Returns the tasks that had something running, once it has ended."""
    were_running = [task for task in tasks if TaskFiles(repo, task.id).live_process()]
    for task in tasks if live_runs(repo) else ():
        TaskFiles(repo, task.id).write(STOP_ASKED, "")
    # The runs first, or they would start what is queued.
    _end_all(live_runs(repo) if runs_too else [])
    _end_all([TaskFiles(repo, task.id) for task in tasks])
    return [task for task in tasks if end_leftovers(TaskFiles(repo, task.id)) or task in were_running]


def _end_all(noted: list[TaskFiles]) -> None:
    pids = {pid for files in noted if (pid := files.live_process())}
    with ThreadPoolExecutor(max(1, len(pids))) as pool:
        list(pool.map(lambda pid: end_tree(pid, signal.SIGTERM, _WORKER_GRACE_SECONDS), pids))


if __name__ == "__main__":
    sys.exit(main(Orders(**json.loads(sys.argv[1]))))
