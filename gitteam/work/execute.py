"""Run a person's command in a teammate's worktree, with the ports and paths that its agent has."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work.worktrees import worktree_of
from gitteam.workspace.preparation import worktree_environment

_SECONDS_TO_END = 10


@dataclass(frozen=True)
class Executed:
    """As in a shell, `code` is 128 plus the signal's number for a program that a signal ended."""

    worktree: str
    code: int
    stdout: str | None
    stderr: str | None


def execute(snapshot: Snapshot, task: Task, argv: Sequence[str], *, attached: bool) -> Executed:
    """Run a program and wait for it. It may be the teammate's code, so it sees no variable that the role may not."""
    worktree = worktree_of(snapshot.repo, task)
    env = worktree_environment(snapshot.repo, worktree.checkout, snapshot.role(task.role)) | {"PWD": worktree.root}
    source, sink = (None, None) if attached else (subprocess.DEVNULL, subprocess.PIPE)
    try:
        process = subprocess.Popen(argv, cwd=worktree.root, env=env, stdin=source, stdout=sink, stderr=sink)
    except (OSError, ValueError) as error:
        message = f"{quoted(argv[0])} cannot be started: {error.strerror if isinstance(error, OSError) else error}"
        hint = f"give a program and its arguments; for a shell's syntax, run gitteam exec {task.name} -- sh -c 'SCRIPT'"
        raise BadInput("run the command", Finding("bad-usage", message, hint)) from None
    try:
        output = process.communicate()
    except KeyboardInterrupt:
        process.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(_SECONDS_TO_END)
        process.kill()
        process.wait()
        raise
    stdout, stderr = (None if data is None else data.decode(errors="replace") for data in output)
    code = process.returncode
    return Executed(worktree.root, 128 - code if code < 0 else code, stdout, stderr)
