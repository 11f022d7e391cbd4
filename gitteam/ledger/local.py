"""What only this machine knows about a task: when it was last seen, its process, its refusals."""

from __future__ import annotations

import os
import time

from gitteam.errors import Finding
from gitteam.git.layout import read_line, write_file
from gitteam.git.repo import Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


# The processes of runs are noted beside those of tasks, under a name that no task can have.
RUN_PREFIX = ".run-"
# The ledger commit up to which a teammate has heard the news. Its spawn writes the first.
HEARD = "news"
# Locked while a spawn runs, and deleted when it is through. Found unlocked, it marks one to finish.
UNFINISHED = "spawning"
# Written once a removal has accounted for everything. It holds the worktree's path.
BEING_REMOVED = "removing"
# Says that a person chose where the task starts, so that the commits there are meant.
CHOSEN_START = "chosen-start"
# Keeps the runs that are under way from starting a task that was waiting when it was stopped.
STOP_ASKED = "stop-asked"


class TaskFiles:
    """Small files under `gitteam/tasks/ID/` in the common git dir."""

    def __init__(self, repo: Repo, task_id: str) -> None:
        self.folder = f"{repo.local_dir}/tasks/{task_id}"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def read(self, name: str) -> str | None:
        return read_line(self.path(name))

    def write(self, name: str, text: str) -> None:
        write_file(self.path(name), os.fsencode(text))

    def delete(self, name: str) -> None:
        if os.path.exists(self.path(name)):
            os.remove(self.path(name))

    def check_in(self) -> None:
        try:
            os.utime(self.path("seen"))
        except FileNotFoundError:
            self.write("seen", "")

    def last_seen(self) -> float | None:
        return os.path.getmtime(self.path("seen")) if os.path.exists(self.path("seen")) else None

    def note_process(self, pid: int) -> None:
        """Name the process that works on the task. Its start time tells it from a later one with its id."""
        self.write("process", f"{pid} {_started(pid)}")

    def had_process(self) -> bool:
        return self.read("process") is not None

    def live_process(self) -> int | None:
        pid, _, started = (self.read("process") or "").partition(" ")
        if not pid.isdigit() or started == "None" or (now := _started(int(pid))) is None:
            return None
        # The start time is worked out from the boot time, which shifts a little as the clock is set.
        return int(pid) if abs(now - float(started)) < 5 else None

    def log_refusal(self, checkpoint: str, findings: Sequence[Finding]) -> None:
        """Refusals change no state, so they stay out of the ledger; `log` shows both."""
        import json

        os.makedirs(self.folder, exist_ok=True)
        rows = ({"time": time.time(), "checkpoint": checkpoint, **finding.as_json()} for finding in findings)
        with open(self.path("refusals.jsonl"), "ab", buffering=0) as log:
            log.write("".join(json.dumps(row | {"output": ""}) + "\n" for row in rows).encode())

    def refusals(self) -> list[dict[str, Any]]:
        import json

        lines = (self.read("refusals.jsonl") or "").splitlines()
        return [json.loads(line) for line in lines if line.endswith("}")]


def live_runs(repo: Repo) -> list[TaskFiles]:
    folder = f"{repo.local_dir}/tasks"
    names = os.listdir(folder) if os.path.isdir(folder) else []
    runs = (TaskFiles(repo, name) for name in names if name.startswith(RUN_PREFIX))
    return [run for run in runs if run.live_process()]


def _started(pid: int) -> float | None:
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.Error:
        return None
