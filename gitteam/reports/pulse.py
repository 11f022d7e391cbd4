"""Tell cheaply whether anything about the team has changed. It looks at files' times, and starts no process."""

import hashlib
import os
import threading

import psutil

from gitteam.git.layout import teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.ledger.local import QUEUE, RUN_LOG, TaskFiles
from gitteam.ledger.queue import live_supervisor


class Pulse:
    """`state` changes with a ref, the queue, a task's local files or a process's end; `output` as agents act.

    An edit in a worktree that no hook reports changes neither.
    """

    def __init__(self, repo: Repo) -> None:
        self._repo, self._lock = repo, threading.Lock()
        self._shared: list[object] = []
        self._folders: list[object] = []
        self._tasks: list[TaskFiles] = []
        self._pids: list[int] = []

    def read(self) -> dict[str, str]:
        with self._lock:
            repo, shared = self._repo, self._shared_stamps()
            if shared != self._shared:
                self._tasks = [TaskFiles(repo, task_id) for task_id in teammate_checkouts(repo.common_dir)]
            # A local file is written by renaming another over it, which its folder's time shows.
            folders: list[object] = [_stamp(files.folder) for files in self._tasks]
            if (shared, folders) != (self._shared, self._folders):
                found = [live_supervisor(repo), *(files.live_process() for files in self._tasks)]
                self._shared, self._folders, self._pids = shared, folders, list(filter(None, found))
            running = [pid for pid in self._pids if psutil.pid_exists(pid)]
            output = [(_stamp(files.path(RUN_LOG)), files.last_seen()) for files in self._tasks]
            return {"state": _digest((shared, folders, running)), "output": _digest(output)}

    def _shared_stamps(self) -> list[object]:
        common = self._repo.common_dir
        # Git moves a ref by renaming too, so no ref's own file has to be looked at.
        paths = [folder for top in ("heads", "remotes") for folder, _, _ in os.walk(f"{common}/refs/{top}")]
        paths += [f"{common}/{name}" for name in ("packed-refs", "reftable", "worktrees", "config")]
        return [_stamp(path) for path in [*paths, f"{self._repo.local_dir}/{QUEUE}"]]


def _stamp(path: str) -> tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return (found.st_ino, found.st_mtime_ns, found.st_size)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
