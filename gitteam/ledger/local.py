"""The state that stays on this machine, as small files: one folder for each task, and notes on agents' sessions."""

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


# A run has a folder like a task's, for its process. No task's id can start with this.
RUN_PREFIX = ".run-"

# Every file in a task's folder follows, by what it is for.

# Spawning and removing
UNFINISHED = "spawning"  # locked while a spawn runs, then deleted; if found unlocked, the spawn was interrupted
CHOSEN_START = "chosen-start"  # a person chose the starting commit, so the commits before it are intended
BEING_REMOVED = "removing"  # the worktree's path, written once a removal knows that it loses nothing

# The teammate's session
READ_CURSOR = "news"  # the ledger commit up to which it has read its messages
READING_LOCK = "news.lock"
REPORTED = "reported"  # what the check after a shell command has already reported
PROVISIONAL_CLAIMS = "provisional-claims"  # claims on files that may be only scratch files
SUBAGENTS = "subagents"  # a folder with one file for each running subagent
SUBAGENTS_LOCK = "subagents.lock"
SENT_BACK = "sent-back"  # digests of the situations in which it tried to stop and was told to go on
_SEEN = "seen"  # touched at each check-in
_REFUSALS = "refusals.jsonl"

# The worker that runs its agent. Agents' own output is stored beside these.
_PROCESS = "process"  # its id and start time
STARTING = "starting"  # locked while a worker is being started
JUDGING = "judging"  # locked while the judge runs
STOP_ASKED = "stop-asked"  # the task was stopped while waiting, so current runs must not start it
LAUNCHED = "launched"  # when the last agent was launched, for as long as it may be running
SESSION = "session"  # the session that the next launch resumes
LONG_PROMPT = "prompt.md"  # a prompt that is too long for a command line
RUN_LOG = "run.log"  # what the worker printed
RUN_PROGRESS = "run-progress.jsonl"  # the worker's progress reports, for the run to show
RUN_FINDINGS = "run-findings.json"  # the findings that the worker ended with

# What a person has been told
LAST_SHOWN = "shown"  # the commit that `review` last showed
ANNOUNCED = "announced"  # the notifications that have been sent
UNSENT = "unsent"  # those that could not be sent from the agent's environment
AUTOMATIC_QUESTIONS = "automatic-questions"  # the ids of the questions that gitteam filed after repeated refusals


def announced_limit(rule: str) -> str:
    """Name the file that holds the value of a limit, once a person has been told that it was reached."""
    return f"announced-{rule}"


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
        """Record the process that works on the task, with its start time, since process ids are reused."""
        self.write(_PROCESS, f"{pid} {_started(pid)}")

    def note_process_ended(self) -> None:
        """Record that the process has finished with the task, although it may keep running."""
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
        """Append refusals to the task's log. They change no state, so they stay out of the ledger."""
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
    """Notes on agents' sessions, such as which teammate each works for, under `gitteam/sessions/`."""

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
    """Return the key of a native teammate. It uses the name that the lead gave it, which is known before it starts."""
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
