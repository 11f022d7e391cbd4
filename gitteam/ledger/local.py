"""What only this machine knows: each task's process and refusals, and which session works for whom."""

from __future__ import annotations

import os
import time

from gitteam.errors import Finding
from gitteam.git.layout import Marker, read_text, write_file
from gitteam.git.repo import Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


# The processes of runs are noted beside those of tasks, under a name that no task can have.
RUN_PREFIX = ".run-"

# Every file in a task's folder.
# The ledger commit up to which the teammate has read its messages. Its spawn writes the first.
READ_CURSOR = "news"
READING_LOCK = "news.lock"
# Locked while a spawn runs, and deleted when it is through. Found unlocked, it marks a spawn to finish.
UNFINISHED = "spawning"
# Written once a removal has accounted for everything. It holds the worktree's path.
BEING_REMOVED = "removing"
# Says that a person chose where the task starts, so that the commits there are meant.
CHOSEN_START = "chosen-start"
# The commit that `review` last showed to a person on this machine.
LAST_SHOWN = "shown"
# The notifications that have been sent, and those that failed from the agent's environment.
ANNOUNCED, UNSENT = "announced", "unsent"
# What the check after a shell command has reported, and the claims on files that may be only scratch files.
REPORTED, PROVISIONAL_CLAIMS = "reported", "provisional-claims"
# A folder with one file for each running subagent.
SUBAGENTS, SUBAGENTS_LOCK = "subagents", "subagents.lock"
# Digests of the situations in which the teammate was sent back as it stopped.
SENT_BACK = "sent-back"
# The ids of the questions that gitteam filed for the teammate, after repeated refusals.
AUTOMATIC_QUESTIONS = "automatic-questions"
# Keeps the runs that are under way from starting a task that was waiting when it was stopped.
STOP_ASKED = "stop-asked"
# Locks: one is held while a worker is being started, and one while the judge is at work.
STARTING, JUDGING = "starting", "judging"
# When the last agent was launched, for as long as it may be running.
LAUNCHED = "launched"
# The session that the next launch resumes, and a prompt that is too long for a command line.
SESSION, LONG_PROMPT = "session", "prompt.md"
# What the worker printed, and the findings that it ended with. Agents' own output lies beside them.
RUN_LOG, RUN_FINDINGS = "run.log", "run-findings.json"
_SEEN, _PROCESS, _REFUSALS = "seen", "process", "refusals.jsonl"


class TaskFiles:
    """Small files under `gitteam/tasks/ID/` in the common git dir."""

    def __init__(self, repo: Repo, task_id: str) -> None:
        self.folder = f"{repo.local_dir}/tasks/{task_id}"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def read(self, name: str) -> str | None:
        return read_text(self.path(name))

    def write(self, name: str, text: str) -> None:
        write_file(self.path(name), os.fsencode(text))

    def delete(self, name: str) -> None:
        if os.path.exists(self.path(name)):
            os.remove(self.path(name))

    def check_in(self) -> None:
        try:
            os.utime(self.path(_SEEN))
        except FileNotFoundError:
            self.write(_SEEN, "")

    def forget_check_in(self) -> None:
        self.delete(_SEEN)

    def last_seen(self) -> float | None:
        return os.path.getmtime(self.path(_SEEN)) if os.path.exists(self.path(_SEEN)) else None

    def note_process(self, pid: int) -> None:
        """Name the process that works on the task. Its start time tells it from a later one with its id."""
        self.write(_PROCESS, f"{pid} {_started(pid)}")

    def note_process_ended(self) -> None:
        """For a process that lives on after its work on the task."""
        self.write(_PROCESS, "ended")

    def forget_process(self) -> None:
        self.delete(_PROCESS)

    def had_process(self) -> bool:
        return self.read(_PROCESS) is not None

    def live_process(self) -> int | None:
        pid, _, started = (self.read(_PROCESS) or "").partition(" ")
        if not pid.isdigit() or started == "None" or (now := _started(int(pid))) is None:
            return None
        # The start time is worked out from the boot time, which shifts a little as the clock is set.
        return int(pid) if abs(now - float(started)) < 5 else None

    def log_refusal(self, checkpoint: str, findings: Sequence[Finding]) -> None:
        """Refusals change no state, so they stay out of the ledger; `log` shows both."""
        import json

        os.makedirs(self.folder, exist_ok=True)
        rows = ({"time": time.time(), "checkpoint": checkpoint, **finding.as_json()} for finding in findings)
        with open(self.path(_REFUSALS), "ab", buffering=0) as log:
            log.write("".join(json.dumps(row | {"output": ""}) + "\n" for row in rows).encode())

    def refusals(self) -> list[dict[str, Any]]:
        import json

        lines = (self.read(_REFUSALS) or "").splitlines()
        return [json.loads(line) for line in lines if line.endswith("}")]


class Sessions:
    def __init__(self, repo: Repo) -> None:
        self._folder = f"{repo.local_dir}/sessions"

    def bind(self, key: str, marker: Marker) -> None:
        self.note(key, "teammate", f"{marker.name}\n{marker.role}\n{marker.task_id}")

    def teammate(self, key: str | None) -> Marker | None:
        lines = self.noted(key, "teammate")
        return Marker(*lines.split("\n")) if lines else None

    def make_lead(self, session: str) -> None:
        self.note(session, "lead")

    def is_lead(self, session: str | None) -> bool:
        return self.noted(session, "lead") is not None

    def note(self, key: str, kind: str, text: str = "") -> None:
        write_file(self._path(key, kind), text.encode())

    def noted(self, key: str | None, kind: str) -> str | None:
        return read_text(self._path(key, kind)) if key else None

    def take(self, key: str, kind: str) -> str | None:
        """Read a note and remove it."""
        text = self.noted(key, kind)
        try:
            os.remove(self._path(key, kind))
        except FileNotFoundError:
            return None
        return text

    def _path(self, key: str, kind: str) -> str:
        safe = "".join(char if char.isalnum() or char in "-_" else "_" for char in key[:200])
        return f"{self._folder}/{safe}.{kind}"


def live_runs(repo: Repo) -> list[TaskFiles]:
    folder = f"{repo.local_dir}/tasks"
    names = os.listdir(folder) if os.path.isdir(folder) else []
    runs = (TaskFiles(repo, name) for name in names if name.startswith(RUN_PREFIX))
    return [run for run in runs if run.live_process()]


def native_key(lead_session: str, agent_name: str) -> str:
    """A native teammate, by the name that its lead gave it: that is known before it starts."""
    return f"{lead_session}-named-{agent_name}"


def agent_key(session: str, agent_id: str) -> str:
    return f"{session}-agent-{agent_id}"


def _started(pid: int) -> float | None:
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.Error:
        return None
