"""Build each common starting state once in a worker, and copy it into every later test that asks for it.

A state is the content of a test's folder, home included, and is named by the steps and the environment that led to
it. A test that has changed a file by any other means, or has patched something with `monkeypatch`, builds its own.
"""

import json
import os
import stat
import subprocess
from pathlib import Path

from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache

# Stands for the test's folder in what is saved.
_ROOT = "<test-folder>"
_saved = {}
# The running test's, which the fixture `home` sets.
current = None


def reuse(place, step, build):
    """Call `build`, or restore what it did for the same `step` in an earlier test. Its result must fit into JSON."""
    return current.reuse(place, step, build) if current else build()


class States:
    def __init__(self, root, is_patched):
        self.root, self.is_patched = Path(root).resolve(), is_patched
        self.steps, self.files = (), read_files(self.root)

    def build_the_rest(self):
        self.files = None

    def reuse(self, place, step, build):
        is_ours = self.files is not None and place.is_relative_to(self.root) and not self.is_patched()
        if not is_ours or read_files(self.root) != self.files:
            self.build_the_rest()
            return build()
        environment = sorted(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
        steps = (*self.steps, self._portable([place, step, environment]))
        if steps in _saved:
            files, result = _saved[steps]
            self._restore(replace_in(files, _ROOT, self.root))
            result = json.loads(result.replace(_ROOT, json.dumps(str(self.root))[1:-1]))
            self.files = read_files(self.root)
        else:
            result = build()
            self.files = read_files(self.root)
            # A path of another length would damage a binary file.
            if not any(b"\0" in data and bytes(self.root) in data for _, data in self.files.values()):
                _saved[steps] = replace_in(self.files, self.root, _ROOT), self._portable(result)
        self.steps = steps
        return result

    def _portable(self, value):
        return json.dumps(value, default=repr).replace(json.dumps(str(self.root))[1:-1], _ROOT)

    def _restore(self, files):
        stale = [name for name, entry in self.files.items() if files.get(name) != entry]
        for name in reversed(stale):
            (os.rmdir if stat.S_ISDIR(self.files[name][0]) else os.unlink)(self.root / name)
        for name, (mode, data) in files.items():
            if self.files.get(name) != (mode, data):
                _create(self.root / name, mode, data)
        # The index and the guard's cache both hold inode numbers and times, which a copy does not keep.
        for name in files:
            path = self.root / name
            if path.name == ".git":
                subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=path.parent, check=True)
            elif name.endswith("/.git/gitteam/cache/standing"):
                GuardCache.current(Repo.open(str(path.parents[3])))


def read_files(root):
    """The mode and content of everything below `root`, each folder before what it holds."""
    files = {}
    for folder, folders, names in os.walk(root):
        for path in (f"{folder}/{name}" for name in folders + names):
            mode, data = os.lstat(path).st_mode, b""
            if stat.S_ISLNK(mode):
                data = os.fsencode(os.readlink(path))
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    data = file.read()
            files[path.removeprefix(f"{root}/")] = (mode, data)
    return files


def replace_in(files, old, new):
    return {name: (mode, data.replace(os.fsencode(old), os.fsencode(new))) for name, (mode, data) in files.items()}


def _create(path, mode, data):
    if stat.S_ISLNK(mode):
        path.symlink_to(os.fsdecode(data))
        return
    if stat.S_ISDIR(mode):
        path.mkdir()
    else:
        path.write_bytes(data)
    path.chmod(stat.S_IMODE(mode))
