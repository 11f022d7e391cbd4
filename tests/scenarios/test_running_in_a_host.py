"""Runs and judges that another program starts in its own threads, and what a run passes on."""

import contextvars
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from gitteam import narration
from gitteam.git.repo import Repo
from gitteam.ledger.local import live_runs
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import ListedTask
from gitteam.runner.follow import run_in_foreground
from gitteam.runner.handover import Plan
from gitteam.runner.judge import judge
from gitteam.runner.stopping import stop
from gitteam.runner.summary import run_rows

from support.agents import alive, commits, pids_in

WAITS = "echo $$ >>~/pids; exec sleep 600"


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as threads:
        yield threads


def run_in_host(project, plan):
    repo = Repo.open(str(project.path))
    queue, run = run_in_foreground(repo, plan)
    return {row.name: row.state for row in run_rows(Snapshot.take(repo), queue, run)}


@pytest.mark.slow
def test_stop_all_ends_the_runs_in_a_hosts_threads_but_not_the_host(make_team, home, pool, capfd):
    project = make_team(more="limits: {teammates: 2}")
    one, two = (project.spawn("dev", "--name", name, task=f"<<{WAITS}>>") for name in ("one", "two"))
    queued = ListedTask("three", "dev", f"Wait <<{WAITS}>>", 1)
    runs = [pool.submit(run_in_host, project, plan) for plan in (Plan([one.task_id]), Plan([two.task_id], [queued]))]
    pids = pids_in(home / "pids", 2)
    repo = Repo.open(str(project.path))
    assert [run.live_process() for run in live_runs(repo)] == [os.getpid()] * 2

    stopped = project.gitteam_process("stop", "--all", "--json").passes().json["stopped"]

    assert stopped == ["one", "two"]
    assert [run.result(60) for run in runs] == [{"one": "stopped"}, {"two": "stopped", "three": "queued"}]
    assert (alive(pids), live_runs(repo), capfd.readouterr()) == ([], [], ("", ""))


def test_a_thread_stops_the_run_of_the_hosts_main_thread(make_team, home, pool):
    project = make_team()
    dev = project.spawn("dev", task=f"<<{WAITS}>>")

    def stop_once_it_runs():
        pids_in(home / "pids", 1)
        stop(Repo.open(str(project.path)), [], runs_too=True)

    handler = signal.getsignal(signal.SIGHUP)
    stopping = pool.submit(stop_once_it_runs)

    assert run_in_host(project, Plan([dev.task_id])) == {"dev": "stopped"}
    stopping.result(60)
    assert signal.getsignal(signal.SIGHUP) == handler


def test_a_judge_in_a_thread_warns_that_threads_listener_of_a_budget_it_cannot_enforce(make_team, home, pool):
    project = make_team("judge: reviewer", reviewer="budget: 2")
    dev = project.spawn("dev")
    dev.commit({"note.txt": "text\n"})
    dev.gitteam("done").passes()
    (home / "verdict").write_text("echo 'VERDICT: 8/10'")
    warnings = []

    def judge_it():
        narration.listen_to_warnings(warnings.append)
        return judge(Repo.open(str(project.path)), dev.task_id)

    assert pool.submit(contextvars.Context().run, judge_it).result(60).verdict.score == 8
    assert warnings == [
        "warning: the budget of role 'reviewer' cannot be enforced, as './judge' does not report its cost;"
        " its spend will show as unknown"
    ]


def test_a_run_shows_what_an_agent_prints_however_it_is_indented(make_team):
    project = make_team()
    project.spawn("dev", task=f"<<echo '        deep' line; {commits('a.txt')}>>")

    ran = project.gitteam("run").passes()

    assert "dev:   deep line\n" in ran.stderr
    assert "\n          deep line\n" in project.gitteam("show", "dev", "--output").stdout
