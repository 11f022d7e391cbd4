"""Time commands side by side, find their peak memory, and print the rows of the table."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

BIN = Path(sys.executable).parent
GITCONFIG = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
# A process inherits its parent's peak memory across exec, so a bare interpreter stands in between.
PEAK_MEMORY = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def children_cpu():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


# On a busy machine, BENCHMARK_CPU=1 gives steadier ratios. It leaves out all waiting.
clock = children_cpu if os.environ.get("BENCHMARK_CPU") else time.perf_counter


@contextmanager
def laboratory():
    """Yield a temporary folder, which is also the home, with none of the caller's settings left."""
    with tempfile.TemporaryDirectory(prefix="gitteam-benchmark-") as scratch:
        folder, path = Path(scratch).resolve(), os.environ["PATH"]
        (folder / ".gitconfig").write_text(GITCONFIG)
        os.environ.clear()
        os.environ.update(HOME=str(folder), PATH=f"{BIN}:{path}", LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        yield folder


def row(work, target, measured, met, comparison=""):
    """`met` is None if there is no target."""
    outcome = "" if met is None else "met" if met else "**missed**"
    print(f"| {work} | {target} | {measured} | {outcome} | {comparison} |", flush=True)


@dataclass
class Command:
    """`before` runs ahead of each run, untimed, and may change the command. `silent` ones must print nothing."""

    argv: list
    cwd: Path
    stdin: str = ""
    env: dict | None = None
    before: Callable = field(default=lambda command: None)
    silent: bool = False

    def seconds(self):
        self.before(self)
        started = clock()
        printed = self._run(self.argv).stdout
        elapsed = clock() - started
        if self.silent and printed:
            raise SystemExit(f"{self.argv} had something to say: {printed}")
        return elapsed

    def output(self):
        self.before(self)
        return self._run(self.argv).stdout

    def megabytes(self):
        self.before(self)
        peak = int(self._run([sys.executable, "-I", "-S", "-c", PEAK_MEMORY, *self.argv]).stdout)
        return peak / 1024 / (1024 if sys.platform == "darwin" else 1)

    def _run(self, argv):
        done = subprocess.run(argv, cwd=self.cwd, input=self.stdin, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{self.argv} did not pass:\n{done.stdout}{done.stderr}")
        return done


def medians(rounds, **commands):
    """Interleaved, so that a busy moment hits all of them alike. The first round only warms up."""
    samples = [{name: command.seconds() for name, command in commands.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(sample[name] for sample in samples) for name in commands}


def gitteam(cwd, *args, **options):
    return Command([BIN / "gitteam", *args], cwd, **options)
