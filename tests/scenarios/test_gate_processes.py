"""What setup and the gates start lives as long as it is needed, and no longer, however gitteam ends."""

import signal
import subprocess
import sys

import pytest

from support.agents import alive, until
from support.game_gates import heed_hangups
from support.project import TEAM

# Prints the id of a process that has left the command's process group and session.
DAEMON = f"""#!{sys.executable}
import subprocess
print(subprocess.Popen(["sleep", "300"], start_new_session=True, stdout=subprocess.DEVNULL).pid)
"""
HANGS_ONCE = """#!/bin/sh
if mkdir ~/first; then
    ./daemon >~/daemon; sleep 300 & echo $! $$ >~/new; mv ~/new ~/group; wait
fi
! ps -o stat= -p "$(cat ~/daemon)" | grep -v Z
"""


def ids(file):
    return [int(word) for word in file.read_text().split()]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_a_gate_does_not_outlive_gitteam_into_the_next_run(make_project, home, ending):
    project = make_project(TEAM + "gates: [./check]\n", {"check": HANGS_ONCE, "daemon": DAEMON})
    argv = [sys.executable, "-m", "gitteam", "doctor", "--gates"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, cwd=project.path, preexec_fn=heed_hangups, **quiet) as first:
        until((home / "group").exists)
        first.send_signal(ending)
        first.wait(60)

    until(lambda: not alive(ids(home / "group")))
    assert bool(alive(ids(home / "daemon"))) == (ending == signal.SIGKILL)
    said = project.gitteam("doctor", "--gates").passes().stderr

    assert not alive(ids(home / "daemon"))
    assert ("ended what an interrupted run had left running" in said) == (ending == signal.SIGKILL)


def test_setups_services_last_through_the_gates_and_for_a_teammate_until_it_is_removed(make_project, home):
    setup = "sleep 300 & echo $! $(./daemon) | tee ids.log >>~/all"
    gate = "'for id in $(cat ids.log); do ps -o stat= -p $id | grep -v Z || exit 1; done'"
    project = make_project(f"{TEAM}worktree: {{setup: '{setup}'}}\ngates: ['true', {gate}]\n", {"daemon": DAEMON})
    api = project.start("api").finish({"src/api/x.py": ""})
    teammates = ids(api.path / "ids.log")

    assert len(ids(home / "all")) == 4
    assert alive(ids(home / "all")) == teammates
    project.gitteam("land", "api").passes()
    assert "ended what worktree.setup had left running" in project.gitteam("remove", "api").passes().stderr
    assert not alive(teammates)


def test_a_setup_that_fails_leaves_nothing_in_the_background(make_project, home):
    project = make_project(TEAM + "worktree: {setup: 'sleep 300 & echo $! >~/service; exit 1'}\n")

    assert project.refusal("spawn", "api", "Add a route", code=3) == ["setup-failed"]
    until(lambda: not alive(ids(home / "service")))


def test_a_gate_can_wait_for_its_children_and_reads_an_empty_input(make_project):
    project = make_project(TEAM + "gates: [{run: 'sleep 0 & wait; test -z \"$(cat)\"', timeout: 30s}]\n")

    project.start("api").finish({"src/api/x.py": ""})
