"""The one way to start, time out and end a process."""

import contextvars
import os
import queue
from concurrent.futures import ThreadPoolExecutor

from gitteam import narration
from gitteam.team.model import Role
from gitteam.workspace import processes

from support.agents import alive


def test_a_timeout_in_any_thread_ends_the_descendants_too(tmp_path):
    script = "sleep 600 & echo $!; wait"

    with ThreadPoolExecutor() as pool:
        ran = pool.submit(processes.run_shell, script, str(tmp_path), os.environ, timeout=1, label="gate").result()

    assert (ran.code, alive([int(ran.output)])) == (None, [])


def test_the_roles_host_starts_its_commands(tmp_path, monkeypatch):
    started = []

    class Recording(processes.PlainHost):
        def start(self, command, role):
            started.append((command.argv[-1], role.name))
            return super().start(command, role)

    monkeypatch.setitem(processes.HOSTS, "plain", Recording())

    ran = processes.run_shell("exit 5", str(tmp_path), os.environ, timeout=60, label="gate", role=Role("api"))

    assert (ran.code, started) == (5, [("exit 5", "api")])


def test_a_slow_step_is_reported_to_the_callers_listener(monkeypatch):
    monkeypatch.setattr(processes, "_FIRST_PROGRESS_SECONDS", 0.01)
    said = queue.Queue()

    def slow_step():
        narration.listen(said.put)
        with processes.saying_if_slow("checking out"):
            return said.get(timeout=30)

    assert contextvars.Context().run(slow_step) == "checking out: still running"


def test_a_long_output_keeps_both_ends_and_no_colours(tmp_path):
    script = r"printf '\033[1;31mthe cause\033[0m\n'; seq 10000; echo the end"

    lines = processes.run_shell(script, str(tmp_path), os.environ, timeout=60, label="setup").output.splitlines()

    assert (lines[0], lines[-2:], "5000" in lines) == ("the cause", ["10000", "the end"], False)
    assert len([line for line in lines if line.endswith("bytes left out]")]) == 1
