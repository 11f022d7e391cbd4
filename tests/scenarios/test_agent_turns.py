"""How one launch of an agent ends: what it said, what it cost, and who hears of a failure."""

import json
import os
import subprocess
import time
from unittest import mock

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.events import closing_messages
from gitteam.workspace.ending import end_marked

from support.agents import alive, commits, pids_in, until
from support.project import Place


@pytest.mark.slow
def test_closing_messages_are_shown_and_outlive_the_teammate(make_team):
    project = make_team()
    first = "touch ~/once; seq 1 40; printf '10%%\\r99%%\\rNo test covers leap years.\\n'"
    second = f"{commits('a.txt')}; printf 'Gitteam-Task: \\033[2Jother\\n'; echo noise >&2"
    project.spawn("dev", task=f"<<if test -e ~/once; then {second}; else {first}; fi>>")
    project.gitteam("run").passes()

    said = ["\n".join([*map(str, range(30, 41)), "No test covers leap years."]), "Gitteam-Task: \\x1b[2Jother"]
    shown = project.show("dev")
    assert shown["closing_messages"] == project.json("review", "dev")["closing_messages"] == said
    for command in ("show", "review"):
        assert "\n  No test covers leap years.\n" in project.gitteam(command, "dev").stdout

    project.gitteam("land", "dev").passes()
    project.gitteam("remove", "dev").passes()
    repo = Repo.open(str(project.path))
    assert closing_messages(repo, store.tip(repo), [shown["task_id"]]) == {shown["task_id"]: said}


def test_a_silent_agent_is_in_the_inbox_until_it_stirs(make_team, home):
    project = make_team()
    wait = "until test -e ~/{}; do sleep 0.1; done"
    chatter = "until test -e ~/end; do echo busy; sleep 0.05; done"
    project.spawn("dev", task=f"<<{wait.format('go')}; {commits('a.txt')}; {chatter}>>")
    project.gitteam("run", "--detach", env={"GITTEAM_SILENCE": "1s"}).passes()

    [item] = until(lambda: project.json("inbox")["items"])
    assert (item["kind"], item["command"]) == ("silent-agent", "gitteam show dev --output")
    assert project.show("dev")["silent_since"] < time.time()
    assert "has been silent" in until(lambda: (home / "notified").exists() and (home / "notified").read_text())

    (home / "go").touch()
    until(lambda: not project.json("inbox")["items"])
    (home / "end").touch()
    until(lambda: project.state("dev") == "ready")


@pytest.mark.slow
def test_a_command_and_its_judge_are_ended_if_they_linger_after_their_results(make_team, home):
    project = make_team("judge: reviewer")
    linger = "echo $$ >>~/pids; exec sleep 600"
    (home / "verdict").write_text(f"echo 'VERDICT: 9/10'; {linger}")
    project.spawn("dev", task=f"<<{commits('a.txt')}; gitteam done; {linger}>>")

    project.gitteam("run", "--land", env={"GITTEAM_SILENCE": "1s"}).passes()

    assert (project.state("dev"), alive(pids_in(home / "pids", 2))) == ("landed", [])


def test_the_time_of_a_usage_limits_reset_is_shown_and_stop_ends_the_wait(make_project, home):
    project, reset = make_project("roles: [{name: api}]\n"), int(time.time()) + 7200
    events = [
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset}},
        {"type": "result", "is_error": True, "api_error_status": 429, "result": "Limit reached"},
    ]
    Place(home).write({"bin/claude": "#!/bin/sh\n" + "".join(f"echo '{json.dumps(one)}'\n" for one in events)})
    project.spawn("api")
    project.gitteam("run", "--detach", env={"PATH": f"{home}/bin:{os.environ['PATH']}"}).passes()

    until(lambda: project.show("api")["resumes_at"] == reset)
    assert time.strftime("reset at %H:%M", time.localtime(reset)) in " ".join(project.gitteam("status").stdout.split())
    assert project.json("inbox")["items"] == []

    project.gitteam("stop", "--all").passes()
    assert (project.show("api")["resumes_at"], project.events("api").count("launch")) == (None, 1)


@pytest.mark.slow
@pytest.mark.parametrize("flood", ["yes | head -c 200000000", "head -c 200000000 /dev/zero >&2"])
def test_a_flood_of_output_takes_little_memory_and_disk(make_team, home, flood):
    project = make_team()
    peaks = "grep VmHWM /proc/$PPID/status >~/peak || echo VmHWM: $(ps -o rss= $PPID) >~/peak"
    project.spawn("dev", task=f"<<{commits('a.txt')}; {flood}; sleep 1; {peaks}; echo; echo The end>>")

    project.gitteam("run").passes()

    assert int((home / "peak").read_text().split()[1]) < 150_000
    assert sum(file.stat().st_size for file in project.path.glob(".git/gitteam/**/*") if file.is_file()) < 30 << 20
    assert project.show("dev")["closing_messages"][0].endswith("The end")


@pytest.mark.parametrize("error", [SystemError, PermissionError])
def test_a_process_whose_environment_cannot_be_read_is_passed_over(monkeypatch, error):
    monkeypatch.setattr("psutil.Process.environ", mock.Mock(side_effect=error))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        assert end_marked("no such mark", time.time()) == 0
