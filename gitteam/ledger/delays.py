"""The note of why a task's agent or judge is not getting on, which the process that launched it keeps for `status`."""

import contextlib
import os
from collections.abc import Iterator

from gitteam.ledger.local import DELAY, TaskFiles
from gitteam.model.state import Delay, DelayKind


def note_delay(files: TaskFiles, delay: Delay | None) -> None:
    if delay:
        files.write(DELAY, f"{os.getpid()} {delay.kind} {delay.at}")
    else:
        files.delete(DELAY)


@contextlib.contextmanager
def delayed(files: TaskFiles, delay: Delay) -> Iterator[None]:
    note_delay(files, delay)
    try:
        yield
    finally:
        note_delay(files, None)


def current_delay(files: TaskFiles) -> Delay | None:
    """Read the note. It is void once its writer is gone, as nothing would then go on at that time."""
    if (noted := files.read_as(DELAY, _parse)) is None:
        return None
    try:
        os.kill(noted[0], 0)
    except (OSError, OverflowError):
        return None
    return noted[1]


def _parse(text: str) -> tuple[int, Delay]:
    pid, kind, at = text.split(" ")
    return int(pid), Delay(DelayKind(kind), float(at))
