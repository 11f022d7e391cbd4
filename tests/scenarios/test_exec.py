"""`exec`, and the ports in `show`."""

import os
import signal
import subprocess
import sys

import pytest

from gitteam.api import Team

from support.agents import until

DENYING = "roles: [{name: api, env_deny: [DEPLOY_KEY]}]\n"


def test_a_command_runs_in_the_worktree_with_the_ports_that_show_gives(make_project, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "secret")
    project = make_project(DENYING)
    api, other = project.spawn("api"), project.spawn("api")
    ports = project.show("api")["ports"]
    script = 'echo "$PWD $GITTEAM_PORT ${DEPLOY_KEY-unset} ${GITTEAM_TEAMMATE-person}" "$@"; cat; echo oops >&2; exit 7'

    result = other.gitteam("exec", "api", "--", "sh", "-c", script, "sh", "--json", "--", "-h", "$HOME", stdin="typed")

    assert result.stdout == f"{api.path} {ports['first']} unset person --json -- -h $HOME\ntyped"
    assert (result.code, result.stderr) == (7, "oops\n")
    assert f"\nports {ports['first']} to {ports['last']}\n" in project.gitteam("show", "api").stdout
    assert project.show(other.name)["ports"] != ports
    killed = Team(project.path).exec("api", ["sh", "-c", "echo out; kill -TERM $$"])
    assert (killed["exit_code"], killed["stdout"], killed["worktree"]) == (143, "out\n", str(api.path))


def test_what_cannot_run_says_why(project):
    project.spawn("api")

    missing = project.gitteam("exec", "api", "--", "npm test && ls")

    assert missing.code == 2
    assert "gitteam exec api -- sh -c 'SCRIPT'" in missing.stderr
    assert project.gitteam("exec", "api", "--").code == 2
    assert "[unknown-teammate]" in project.gitteam("exec", "apj", "--", "true").stderr
    assert "[human-only]" in project.gitteam("exec", "api", "--", "true", env={"GITTEAM_TEAMMATE": "web"}).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("send", "number", "code"), [(os.killpg, signal.SIGINT, 5), (os.kill, signal.SIGTERM, None)])
def test_ctrl_c_is_the_commands_own_and_ending_gitteam_ends_the_command(project, send, number, code):
    api = project.spawn("api")
    script = "trap 'touch ended; exit 5' INT TERM; touch started; while :; do sleep 0.1; done"
    argv = [sys.executable, "-m", "gitteam", "exec", "api", "--", "sh", "-c", script]
    with subprocess.Popen(argv, cwd=project.path, start_new_session=True) as process:
        until((api.path / "started").exists)
        send(process.pid, number)

    assert (api.path / "ended").exists()
    assert process.returncode == code if code else process.returncode != 0
