"""The gates of the random game: their commands, the trouble that they meet, and a check in a fresh clone.

It imports nothing of gitteam's. What fails a gate is a word on a line of its own, in any file or in the submodule.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from typing import NamedTuple

from support.project import Result
from support.team_model import FOLDERS, SUBMODULE

# `tests` fails without the output of `build`, while `scan` passes without it. So does `lib` without `fetch`.
GATES = {
    "build": f"grep -rh '' {' '.join(FOLDERS)} >out && ! grep -qx typo out",
    "tests": "test -s out && ! grep -qx bug out && ! { grep -qx left out && grep -qx right out; }",
    "scan": "! grep -qsx secret out",
    "fetch": "git -c protocol.file.allow=always submodule --quiet update --init",
    "lib": f"! grep -qsx bug {SUBMODULE}/version",
}
FOR_THE_SUBMODULE = ("fetch", "lib")
FAULTS = ("typo", "bug", "secret")
# Each passes alone, and together they fail.
CLASHING = ("left", "right")

_FLAKE = 'if [ $gate = {gate} ] && [ $(grep -c {gate} "$at/ran") -le {times} ]; then : >"$at/flaked"; exit 1; fi\n'
# If it outlives gitteam, it empties the build's output as soon as a later run wakes it.
_HANG = """\
if [ $gate = {gate} ] && [ $(grep -c {gate} "$at/ran") = {times} ]; then
    exec 3<>"$at/alive" 4<>"$at/wake"; : >"$at/hangs"; read line <&4; : >out; : >touched; exit 0
fi
"""
# Reading `alive` ends once no process has it open for writing.
_WAKE = 'exec 3<>"$at/alive" 4<"$at/alive" 3>&-; echo 1<>"$at/wake"; cat <&4; exec 4<&-\n'
_WAKE_IN_MID_RUN = f'if [ $gate = tests ]; then {_WAKE} [ ! -e touched ] || : >"$at/touched"; fi\n'


class Trouble(NamedTuple):
    """A gate fails its first `times` runs for no reason. With a `signal`, gitteam gets that during run `times`."""

    gate: str
    times: int = 1
    signal: int | None = None


def failing(words, submodule_words):
    """Predict which gates a tree fails, from the lines of its files."""
    fails = {"build": "typo" in words, "tests": "bug" in words or words >= set(CLASHING), "scan": "secret" in words}
    return {name for name, does in (fails | {"lib": "bug" in submodule_words}).items() if does}


def gates_named(findings):
    return {name for finding in findings for name in re.findall(r"^gate '(\w+)'", finding["message"])}


class Gates:
    def __init__(self, folder):
        self.folder, self.may_have_survivor = folder, False
        folder.mkdir(parents=True)
        for name in ("alive", "wake"):
            os.mkfifo(folder / name)
        self._prologue = f"at={shlex.quote(str(folder))}"
        self.arrange(None)

    def team_file(self, retries):
        rows = []
        for name, command in GATES.items():
            row = {"name": name, "run": f'{self._prologue} gate={name}; . "$at/trouble"; {command}'}
            if name in FOR_THE_SUBMODULE:
                row["paths"] = [f"/{SUBMODULE}/"]
            if retries is not None:
                row["retries"] = retries
            rows.append(row)
        return f"gates: {json.dumps(rows)}\n"

    @property
    def flaked(self):
        return (self.folder / "flaked").exists()

    @property
    def ran(self):
        return (self.folder / "ran").read_text().split()

    def run(self, place, args, trouble):
        """Run a gitteam command whose gates meet `trouble`. Returns None if it was killed."""
        self.arrange(trouble)
        is_kill = trouble and trouble.signal
        result = self._kill_in_mid_gate(place, args, trouble.signal) if is_kill else place.gitteam(*args)
        assert not (self.folder / "touched").exists(), "a gate that outlived gitteam wrote into a later run's tree"
        self.may_have_survivor = result is None or (self.may_have_survivor and "tests" not in self.ran)
        return result

    def failing_in_a_clone(self, repository, commit, with_submodule):
        """Run the gates' bare commands on `commit` in a fresh clone, and name those that fail."""
        clone = self.folder / "clone"
        _git("clone", "--quiet", "--shared", "--no-checkout", "--template=", repository, clone)
        _git("-C", clone, "checkout", "--quiet", "--detach", commit)
        shutil.rmtree(clone / ".gitteam/tasks")
        names = [name for name in GATES if with_submodule or name not in FOR_THE_SUBMODULE]
        failed = [name for name in names if subprocess.run(GATES[name], shell=True, cwd=clone).returncode]
        shutil.rmtree(clone)
        return failed

    def end_survivors(self):
        if self.may_have_survivor:
            subprocess.run(f"{self._prologue}; {_WAKE}", shell=True, check=True, timeout=60)

    def arrange(self, trouble):
        script = 'echo $gate >>"$at/ran"\n'
        if trouble:
            script += (_HANG if trouble.signal else _FLAKE).format(**trouble._asdict())
        if self.may_have_survivor:
            script = _WAKE_IN_MID_RUN + script
        for name in ("flaked", "hangs", "trouble"):
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "ran").write_text("")
        (self.folder / "trouble").write_text(script)

    def _kill_in_mid_gate(self, place, args, number):
        # A hanging gate would otherwise share the pipes with an earlier one.
        self.end_survivors()
        argv, pipe = [sys.executable, "-I", "-m", "gitteam", *args], subprocess.PIPE
        streams = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe}
        with subprocess.Popen(argv, cwd=place.path, text=True, preexec_fn=heed_hangups, **streams) as process:
            while process.poll() is None and not (self.folder / "hangs").exists():
                time.sleep(0.02)
            is_killed = process.poll() is None
            if is_killed:
                self.may_have_survivor = True
                process.send_signal(number)
            stdout, stderr = process.communicate(timeout=120)
        assert not is_killed or (process.returncode and "Traceback" not in stderr), stdout + stderr
        return None if is_killed else Result(process.returncode, stdout, stderr)


def heed_hangups():
    """Under nohup, gitteam would inherit that SIGHUP is ignored."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def _git(*args):
    subprocess.run(["git", *args], check=True)
