"""Start the supervisor, for a new run or when handed-over work can move, and pass it the runs' environments.

A run's agents get the environment of the command that handed it over. That reaches a running supervisor through a
pipe, and stays in memory. The queue holds only the variables' names and the few values that say where things are. A
later supervisor takes the other values from the command that woke it. A review can outlast a forge's token, so each
command of a person also offers its tokens, for the case that the supervisor's fail.
"""

import contextlib
import json
import os
import select
import threading
from collections.abc import Iterable, Mapping

from gitteam.agent_clis import CLIS
from gitteam.git.layout import parsed
from gitteam.git.lock import note_holder, take_for_process
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.queue import editing_queue, live_supervisor, note_landings, supervisor_lock
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import AGENT_VARIABLES, JUDGE_VARIABLE, TEAMMATE_VARIABLE
from gitteam.model.queue import Queue, Run
from gitteam.narration import say
from gitteam.rules.environment import FORGE_TOKENS, named_by
from gitteam.runner.worker import python, start_detached
from gitteam.text import listed
from gitteam.vendor_sandbox import require_outside
from gitteam.work.standing import Next, job_standings, watched_for
from gitteam.workspace.ending import MARK_VARIABLE

# None is a secret, and a teammate's worktree or shell changes several.
_STORED = (
    *("PATH", "PYTHONPATH", "VIRTUAL_ENV", "HOME", "TMPDIR", "USER", "SHELL", "SHLVL", "LANG"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GITTEAM_RETRY_DELAYS", "GITTEAM_POLL_SECONDS"),
)
_OF_THE_CALLER = (TEAMMATE_VARIABLE, JUDGE_VARIABLE, MARK_VARIABLE, *AGENT_VARIABLES, "_", "PWD", "OLDPWD")
_PATIENCE_SECONDS = 10
# Sent in place of a run's id.
_SIGN_IN = "(sign-in)"


def callers_environment() -> dict[str, str]:
    """Return this process's variables, without those that say who is calling."""
    env = outside_git_environment()
    of_sessions = [pattern for cli in CLIS.values() for pattern in cli.session_variables]
    personal = named_by([*_OF_THE_CALLER, *of_sessions], env)
    return {name: value for name, value in env.items() if name not in personal}


def to_store(env: Mapping[str, str]) -> dict[str, str | None]:
    return {name: value if name in _STORED else None for name, value in env.items()}


def restored(runs: Iterable[Run], env: Mapping[str, str]) -> dict[str, str]:
    """Keep the variables of `env` that the runs had, and put their stored values back."""
    stored = {name: value for run in runs for name, value in run.variables.items()}
    kept = {name: value for name, value in env.items() if name in stored}
    return kept | {name: value for name, value in stored.items() if value is not None}


def lacks_variables(runs: Iterable[Run], env: Mapping[str, str]) -> bool:
    return any(value is None and name not in env for run in runs for name, value in run.variables.items())


def make_pipe(repo: Repo) -> int | None:
    """Make the pipe for a new supervisor, and open it. None if the file system has no named pipes."""
    remove_pipe(repo)
    try:
        os.mkfifo(_pipe(repo), 0o600)
        return os.open(_pipe(repo), os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        return None


def remove_pipe(repo: Repo) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(_pipe(repo))


def send(repo: Repo, run_id: str, env: Mapping[str, str]) -> bool:
    """Give the running supervisor a run's environment, under the queue's lock. Returns whether that worked."""
    unsent = f"\n{json.dumps({run_id: dict(env)})}\n".encode()
    with contextlib.suppress(OSError), open(os.open(_pipe(repo), os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
        while unsent and select.select([], [pipe], [], _PATIENCE_SECONDS)[1]:
            unsent = unsent[pipe.write(unsent) or 0 :]
    return not unsent


class Environments:
    """The supervisor's end of the pipe. A thread keeps it empty, since the sender holds the queue's lock."""

    def __init__(self, pipe: int | None) -> None:
        self._pipe, self._lock, self._unread = pipe, threading.Lock(), b""
        self._received: dict[str, dict[str, str]] = {}
        # The forge tokens of the latest command, and those that have replaced refused ones.
        self._offered: dict[str, str] = {}
        self._renewed: dict[str, str] = {}
        if pipe is not None:
            threading.Thread(target=self._keep_reading, args=[pipe], daemon=True).start()

    def of(self, run_id: str, queue: Queue) -> dict[str, str]:
        if self._pipe is not None:
            self._read(self._pipe)
        return self._received.get(run_id) or restored([queue.runs[run_id]], os.environ) | self._renewed

    def renew_sign_in(self) -> bool:
        """Give this process and later workers the tokens that were last offered. False if they are not new."""
        with self._lock:
            tokens, self._offered = self._offered, {}
            if not tokens or tokens == _tokens_in(os.environ):
                return False
            for env in (os.environ, *self._received.values()):
                for name in FORGE_TOKENS:
                    env.pop(name, None)
                env.update(tokens)
            self._renewed = tokens
            return True

    def _keep_reading(self, pipe: int) -> None:
        while select.select([pipe], [], []):
            self._read(pipe)

    def _read(self, pipe: int) -> None:
        with self._lock:
            with contextlib.suppress(BlockingIOError):
                while data := os.read(pipe, 1 << 16):
                    self._unread += data
            *lines, self._unread = self._unread.split(b"\n")
            for line in filter(None, lines):
                sent = parsed(line.decode(errors="replace"), lambda text: dict(json.loads(text))) or {}
                self._received |= sent
                for env in sent.values():
                    self._offered = _tokens_in(env) or self._offered


def _tokens_in(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in FORGE_TOKENS if name in env}


def _pipe(repo: Repo) -> str:
    return f"{repo.local_dir}/supervisor/environments"


def wake(repo: Repo, *, by_teammate: bool) -> None:
    """Start the supervisor if it is not running and has something to do. Call it after a change, under no lock.

    A teammate starts it only for work that can move now, and only if nothing that the runs had is filtered out of its
    environment. Otherwise the inbox says that the supervisor is not running.
    """
    # Under the lock, a supervisor that is about to end has either ended, or will still see the change.
    with editing_queue(repo) as queue:
        snapshot = Snapshot.take(repo)
        note_landings(queue, snapshot.state.tasks)
        if live_supervisor(repo):
            if not by_teammate and (tokens := _tokens_in(os.environ)):
                send(repo, _SIGN_IN, tokens)
            return
    standings = list(job_standings(snapshot, queue).values())
    due = [one.name for one in standings if one.next is Next.SUPERVISOR]
    has_workers = any(one.next is Next.WORKER for one in standings)
    if not due and (by_teammate or not (has_workers or watched_for(snapshot, standings))):
        return
    require_outside(repo.common_dir, "start the supervisor")
    with editing_queue(repo) as queue:
        env = callers_environment()
        if by_teammate:
            run_ids = {one.job.run for one in standings if one.job}
            runs = [run for run_id, run in queue.runs.items() if run_id in run_ids]
            if not runs or lacks_variables(runs, env):
                return
            env = restored(runs, env)
        is_new = start_supervisor(repo, queue, env)
    if is_new and due:
        say(f"going on with {listed(due)} in the background")


def start_supervisor(repo: Repo, queue: Queue, env: Mapping[str, str]) -> int | None:
    """Start the supervisor and return its id, or None if one is running. `queue` must be locked."""
    if (lock := take_for_process(supervisor_lock(repo))) is None:
        return None
    pipe = make_pipe(repo)
    descriptors = [lock] if pipe is None else [lock, pipe]
    try:
        with open(crash_log(repo), "wb") as log:
            argv = [*python("gitteam.runner.detached"), *map(str, descriptors)]
            process = start_detached(repo, argv, env, log, descriptors)
        note_holder(lock, process.pid)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    # The caller may be a program that runs for days.
    threading.Thread(target=process.wait, daemon=True).start()
    queue.is_supervised, queue.failure = True, []
    return process.pid


def crash_log(repo: Repo) -> str:
    return f"{repo.local_dir}/supervisor/log"
