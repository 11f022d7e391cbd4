"""Stop a command at one of its git calls, in a folder that can be put back as it was."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path
from unittest import mock

from gitteam.git import remote, runner

FAILURE = runner.Output(128, b"", b"fatal: Input/output error\n")


@contextlib.contextmanager
def around_git_calls(wrapper):
    """Has `wrapper(words, run)` stand in for each git call: local, to a remote, or a read from the batch process."""
    local, distant = runner._run, remote.Remote._run

    def run_local(argv, stdin, *rest):
        request = os.fsdecode(stdin).splitlines()[:1] if "--batch-command" in argv else []
        return wrapper([*argv[3:], *request], lambda: local(argv, stdin, *rest))

    def run_distant(self, *words, **options):
        return wrapper(words, lambda: distant(self, *words, **options))

    with mock.patch.object(runner, "_run", run_local), mock.patch.object(remote.Remote, "_run", run_distant):
        yield


class World:
    """A folder with repositories, their worktrees and their remote."""

    def __init__(self, path):
        self.path = Path(path)

    def save(self):
        """Returns a name for the present content. Equal content has one name, and is copied once."""
        digest = hashlib.sha256()
        for folder, below, files in os.walk(self.path):
            below.sort()
            digest.update(os.fsencode(folder))
            for name in sorted(files):
                stat = os.lstat(f"{folder}/{name}")
                digest.update(ascii((name, stat.st_ino, stat.st_size, stat.st_mtime_ns)).encode())
        copy = self.path.with_name("saved") / digest.hexdigest()
        if not copy.exists():
            shutil.copytree(self.path, copy, symlinks=True)
        return copy

    def restore(self, saved):
        shutil.rmtree(self.path)
        shutil.copytree(saved, self.path, symlinks=True)

    def remains_of_kills(self, command):
        """Run `command` once. Returns its git calls, and what a SIGKILL before or after each would leave.

        A killed process runs no clean-up and its locks go with it, so it leaves just what is on disk then.
        """
        calls, remains = [], {}

        def watch(words, run):
            calls.append(" ".join(words))
            remains.setdefault(self.save(), f"killed before call {len(calls)}: {calls[-1]}")
            output = run()
            remains.setdefault(self.save(), f"killed after call {len(calls)}: {calls[-1]}")
            return output

        with around_git_calls(watch):
            command().passes()
        return calls, remains


def with_failing_call(number, command):
    """The result of `command` when its git call of that number fails, and that call."""
    calls = []

    def fail(words, run):
        calls.append(" ".join(words))
        return FAILURE if len(calls) == number else run()

    with around_git_calls(fail):
        result = command()
    return result, "".join(calls[number - 1 : number])
