"""The state that stays on this machine, as small files: one folder for each task, and notes on agents' sessions."""

from __future__ import annotations

import os
import time

from gitteam.errors import Finding
from gitteam.git.layout import DAMAGED_SUFFIX, Marker, delete_file, parsed, read_local, read_text, set_aside, write_file
from gitteam.git.repo import Repo
from gitteam.model.actor import UNASSIGNED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeVar

    Value = TypeVar("Value")


# The supervisor's queue, beside the tasks' folders.
QUEUE = "queue.json"
# Beside it: what the last `sync` could not take in, one line for each.
SYNC_OBSTACLES = "sync-obstacles"
# A run in the foreground has a folder like a task's, for its process. No task's id can start with this.
RUN_PREFIX = ".run-"

# Every file in a task's folder follows, by what it is for.

# Spawning and removing
UNFINISHED = "spawning"  # locked while a spawn runs, then deleted; if found unlocked, the spawn was interrupted
CHOSEN_START = "chosen-start"  # a person chose the starting commit, so the commits before it are intended
TORN_DOWN = "torn-down"  # worktree.teardown has passed, so a repeated removal does not run it again
BEING_REMOVED = "removing"  # the worktree's path, written once a removal knows that it loses nothing

# The teammate's session
READ_CURSOR = "news"  # the ledger commit up to which it has read its messages
READING_LOCK = "news.lock"
REPORTED = "reported"  # what the check after a shell command has already reported
CHECKED_HEAD = "checked-head"  # the commit that this check last saw, and when the index was last written
PROVISIONAL_CLAIMS = "provisional-claims"  # claims on files that may be only scratch files
COMPARED = "compared"  # the states of files in which they need not be compared with other teammates' again
CONFLICTS_SHOWN = "conflicts-shown"  # digests of the conflicts with other work that it has been shown
SUBAGENTS = "subagents"  # a folder with one file for each running subagent
SUBAGENTS_LOCK = "subagents.lock"
SENT_BACK = "sent-back"  # digests of the situations in which it tried to stop and was told to go on
UPDATE_ASKED = "update-asked"  # its CLI's sandbox stopped `update`, so the end of its turn runs that from outside
FAILED_AT = "failed-at"  # the commit on which a gate command failed as an attended session ended its turn
_WAITS_FOR = "waits-for"  # what the agent needs from the person at its terminal, until its next check-in
_SEEN = "seen"  # touched at each check-in
_HOOK_FIRED = "hook-fired"  # one of its agent's hooks has run
UNGUARDED_COMMIT = "unguarded-commit"  # its agent committed before any of them had
_REFUSALS = "refusals.jsonl"

# The worker that runs its agent. Agents' own output is stored beside these.
WORKER = "worker"  # locked for as long as the worker runs, and holds its id
WORKER_EXIT = "worker-exit"  # its exit code, as the supervisor that started it may be gone
_PROCESS = "process"  # the id and start time of the worker, or of an agent that was started by hand
STARTING = "starting"  # locked while a worker is being started
JUDGING = "judging"  # locked while the judge runs
STOP_ASKED = "stop-asked"  # in a run's folder: `stop --all` asks it to end
LAUNCHED = "launched"  # when the last agent was launched, for as long as it may be running
SESSION = "session"  # the session that the next launch resumes
STARTED_SESSION = "started-session"  # the latest session that Codex has named to a hook
ANSWER_SCHEMA = "schema.json"  # the form of a judge's or a planner's answer, for a CLI that takes it as a file
DELAY = "delay"  # why its agent or judge is not getting on, and until or since when
AWAITS_GATES = "awaits-gates"  # the commit that the agent finished with, while the gates cannot pass for anyone
DENIED = "denied"  # what its sandbox did not let the agent do, below a line that says which sandbox that was
DENIED_TO_GATES = "denied-to-gates"  # the same for the last run of the gates
LONG_PROMPT = "prompt.md"  # a prompt that is too long for a command line
RUN_LOG = "run.log"  # what the worker printed
RUN_PROGRESS = "run-progress.jsonl"  # the worker's progress reports, for the run to show
RUN_FINDINGS = "run-findings.json"  # the findings that the worker ended with

# Its pull request
PULL_REQUEST = "pull-request.json"  # what the forge last said of it
PULL_REQUEST_LOCK = "pull-request.lock"
PUSHING = "pushing"  # locked while the branch is pushed, or takes in what others have pushed
TO_MERGE = "to-merge"  # commits there that conflict with the work, for `update`: their tip, then the last one shared
MOVED_ONTO = "moved-onto"  # another task's branch that was rewritten, and its commit that this one then followed
CUT_OFF = "cut-off"  # the forge was down or refused the token, so the supervisor tries the push again later
STACKED_ON = "stacked-on"  # the other task's branch that the pull request goes into

# What a person has been told
LAST_SHOWN = "shown"  # the commit that `review` last showed
FAILED_GATES = "failed-gates.json"  # the gate commands that last refused its work, and on which commit
GATE_RUNS = "gate-runs.json"  # when its gate commands ran, and what they printed last
ANNOUNCED = "announced"  # the notifications that have been sent
UNSENT = "unsent"  # those that could not be sent from the agent's environment
AUTOMATIC_QUESTIONS = "automatic-questions"  # the ids of the questions that gitteam filed after repeated refusals

# Longer than any shell command of an agent's takes.
_QUIET_SECONDS = 15 * 60
# The guard writes these during tool calls, so they do not wait for the disk. Losing one repeats a message at worst.
_NOT_DURABLE = (COMPARED, CONFLICTS_SHOWN, READ_CURSOR, REPORTED, PROVISIONAL_CLAIMS, SUBAGENTS, _SEEN)


def announced_limit(rule: str) -> str:
    """Name the file that holds the value of a limit, once a person has been told that it was reached."""
    return f"announced-{rule}"


def unguarded_agent() -> Finding:
    """The finding for a task that has an `UNGUARDED_COMMIT`, for as long as no hook has fired."""
    message = "its agent has committed, but no Claude Code hook has ever fired for it, so its writes are not checked"
    hint = (
        "a person should start claude again at the top of the worktree, without --bare or --safe-mode, "
        "and fix any setting that it calls invalid"
    )
    return Finding("hooks-inactive", message, hint)


class TaskFiles:
    """Small files under `gitteam/tasks/ID/` in the common git dir."""

    def __init__(self, repo: Repo, task_id: str) -> None:
        self.repo = repo
        self.folder = f"{repo.local_dir}/tasks/{task_id}"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def read(self, name: str) -> str | None:
        return self.read_as(name, str)

    def read_as(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        """Read and parse a file. None if it is missing, or damaged: see `read_local`."""
        return read_local(self.path(name), parse)

    def was_damaged(self, name: str) -> bool:
        """True if a file has been set aside, and not written since."""
        return os.path.exists(self.path(name + DAMAGED_SUFFIX)) and not os.path.exists(self.path(name))

    def write(self, name: str, text: str) -> None:
        write_file(self.path(name), os.fsencode(text), durable=name.partition("/")[0] not in _NOT_DURABLE)

    def delete(self, name: str) -> None:
        # Asked first, as a read-only file system refuses even to delete what is not there.
        if os.path.exists(self.path(name)):
            delete_file(self.path(name))

    def check_in(self) -> None:
        try:
            os.utime(self.path(_SEEN))
        except FileNotFoundError:
            self.write(_SEEN, "")

    def note_hook_fired(self) -> None:
        if not self.hook_has_fired():
            self.write(_HOOK_FIRED, "")

    def hook_has_fired(self) -> bool:
        return os.path.exists(self.path(_HOOK_FIRED))

    def forget_check_in(self) -> None:
        self.delete(_SEEN)

    def last_seen(self) -> float | None:
        try:
            return os.path.getmtime(self.path(_SEEN))
        except OSError:
            return None

    def note_waiting(self, what: str | None) -> None:
        """Record what the agent waits for in its session, or that it does not wait."""
        if what:
            self.write(_WAITS_FOR, f"{self.last_seen()} {what}")
        else:
            self.delete(_WAITS_FOR)

    def waits_for(self) -> str | None:
        """What the agent waits for in its session. Any later check-in shows that it has gone on."""
        seen, _, what = (self.read(_WAITS_FOR) or "").partition(" ")
        return what if seen == str(self.last_seen()) else None

    def note_process(self, pid: int) -> None:
        """Record the process that works on the task, with its start time, since process ids are reused."""
        self.write(_PROCESS, f"{pid} {_started(pid)}")

    def note_worker(self, pid: int) -> None:
        """Record that a worker was started. Its lock tells whether it still runs."""
        self.write(_PROCESS, f"{pid} None")

    def note_process_ended(self) -> None:
        """Record that the process has finished with the task, although it may keep running."""
        self.write(_PROCESS, "ended")

    def had_process(self) -> bool:
        return self.read(_PROCESS) is not None

    def live_worker(self) -> int | None:
        from gitteam.git.lock import holder_of

        return holder_of(self.path(WORKER))

    def live_process(self) -> int | None:
        """Return the id of the worker, or of a noted process that holds no lock, as gitteam did not start it."""
        if worker := self.live_worker():
            return worker
        pid, started = self.read_as(_PROCESS, _parse_process) or (0, None)
        if started is None:
            return None
        now = _started(pid)
        # 0.1.0 noted the time by the clock.
        if now is not None and (abs(now - started) < 1.5 or abs(now + _boot_time() - started) < 5):
            return pid
        from gitteam.vendor_sandbox import vendor

        # An agent CLI's sandbox hides every other process, so there only the last check-in tells.
        return pid if time.time() - (self.last_seen() or 0) < _QUIET_SECONDS and vendor() else None

    def log_refusal(self, checkpoint: str, findings: Sequence[Finding]) -> None:
        """Append refusals to the task's log. They change no state, so they stay out of the ledger."""
        import json

        os.makedirs(self.folder, exist_ok=True)
        rows = ({"time": time.time(), "checkpoint": checkpoint, **finding.as_json()} for finding in findings)
        lines = "".join(json.dumps(row | {"output": ""}) + "\n" for row in rows).encode()
        with open(self.path(_REFUSALS), "a+b", buffering=0) as log:
            # A full disk may have cut the last line short.
            is_torn = os.pread(log.fileno(), 1, max(0, log.tell() - 1)) not in (b"", b"\n")
            log.write(b"\n" + lines if is_torn else lines)

    def refusals(self) -> list[dict[str, Any]]:
        """Read the task's log of refusals. A damaged log is set aside, and its whole lines are kept."""
        import json

        lines = filter(None, (read_text(self.path(_REFUSALS)) or "").split("\n"))
        rows = [(line, parsed(line, lambda text: dict(json.loads(text)))) for line in lines]
        if not all(row for _, row in rows):
            set_aside(self.path(_REFUSALS))
            self.write(_REFUSALS, "".join(f"{line}\n" for line, row in rows if row))
        return [row for _, row in rows if row]


class Sessions:
    """Notes on agents' sessions, such as which teammate each works for, under `gitteam/sessions/`."""

    def __init__(self, repo: Repo) -> None:
        self._folder = f"{repo.local_dir}/sessions"

    def bind(self, key: str, marker: Marker) -> None:
        self.note(key, "teammate", f"{marker.name}\n{marker.role}\n{marker.task_id}")

    def teammate(self, key: str | None) -> Marker | None:
        """Find the teammate that a session works for. A damaged note leaves it unassigned, until it joins again."""
        if not key or (text := read_text(self._path(key, "teammate"))) is None:
            return None
        if (marker := parsed(text, lambda lines: Marker(*lines.split("\n")))) is None:
            # With no note at all, the session would pass for a person's.
            self.note(key, UNASSIGNED)
            set_aside(self._path(key, "teammate"))
        return marker

    def make_lead(self, session: str) -> None:
        self.note(session, "lead")

    def is_lead(self, session: str | None) -> bool:
        return self.noted(session, "lead") is not None

    def note(self, key: str, kind: str, text: str = "") -> None:
        write_file(self._path(key, kind), text.encode(), durable=kind == "teammate")

    def noted(self, key: str | None, kind: str) -> str | None:
        """Read a note. A damaged one has lost its text, but still counts as made."""
        text = read_text(self._path(key, kind)) if key else None
        return text and (parsed(text, str) or "")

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


def _parse_process(text: str) -> tuple[int, float | None]:
    pid, started = ("0", "None") if text == "ended" else text.split(" ")
    return int(pid), None if started == "None" else float(started)


def _boot_time() -> float:
    """Return what Linux adds to a process's start time, which moves whenever the clock is set."""
    import psutil

    return psutil.boot_time() if psutil.LINUX else 0


def _started(pid: int) -> float | None:
    """Return when a process started, in a form that setting the clock does not change."""
    import psutil

    try:
        boot, process = _boot_time(), psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else round(process.create_time() - boot, 2)
    except psutil.Error:
        return None
