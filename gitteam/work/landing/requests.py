"""How `land` commands that run at once share a batch: whoever has the lock serves those who wait.

A ticket is a file that its owner keeps locked, so that of a command that was killed counts for nothing.
"""

import contextlib
import os
import pickle
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gitteam.git.layout import write_file
from gitteam.git.lock import lock_if_free
from gitteam.git.repo import Repo


class LandRequest:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.task_id = path.name.partition("@")[2].removesuffix(".ticket")

    def answer(self, outcome: object) -> None:
        write_file(str(self._path.with_suffix(".answer")), pickle.dumps(outcome))

    def outcome(self) -> Any:
        answer = self._path.with_suffix(".answer")
        return pickle.loads(answer.read_bytes()) if answer.exists() else None

    def discard(self) -> None:
        for suffix in (".ticket", ".answer"):
            self._path.with_suffix(suffix).unlink(missing_ok=True)


@contextlib.contextmanager
def queued(repo: Repo, task_ids: Sequence[str]) -> Iterator[list[LandRequest]]:
    with contextlib.ExitStack() as held:
        own = []
        for number, task_id in enumerate(task_ids):
            path = Path(repo.local_dir, "queue", f"{time.time_ns()}-{number:04}-{os.getpid()}@{task_id}.ticket")
            # It gets its name only once it is locked, or it would look abandoned.
            held.enter_context(lock_if_free(f"{path}.new"))
            os.rename(f"{path}.new", path)
            own.append(LandRequest(path))
            held.callback(own[-1].discard)
        yield own


def unanswered(repo: Repo) -> list[LandRequest]:
    """Oldest first. Call it under the landing lock."""
    waiting = []
    for path in sorted(Path(repo.local_dir, "queue").glob("*.ticket")):
        with lock_if_free(str(path)) as abandoned:
            if abandoned:
                LandRequest(path).discard()
            elif not path.with_suffix(".answer").exists():
                waiting.append(LandRequest(path))
    return waiting
