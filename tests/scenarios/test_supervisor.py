"""One supervisor carries handed-over work on: what wakes it, what takes work off it, and what a kill leaves."""

import os
import signal
import subprocess
import sys
import time

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.local import LAUNCHED, TaskFiles
from gitteam.runner.launch import end_leftovers
from gitteam.workspace.ending import MARK_VARIABLE

from support.agents import alive, commits, pids_in, prompts, states, until, write_tasks
from support.invariant import check_invariant
from support.person import decide, typing
from support.remote import Forge

HOLDS = "touch ~/begun; until test -e ~/go; do sleep 0.05; done"
ASKS_FOR_README = "gitteam ask 'I need it' --path README.md"
# Stands in for Claude Code: each launch costs a dollar, asks one question, and notes the cap that it was given.
COSTLY = """\
#!/bin/sh
case "$*" in *--version*) echo '2.1.358 (Claude Code)'; exit;; esac
echo "$*" | sed -n 's/.*--max-budget-usd[ =]\\([0-9.]*\\).*/\\1/p' >>~/caps
gitteam ask "Question $$" >/dev/null
echo '{"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": '$(wc -l <~/caps)'}'
"""


def at_rest(project):
    """Wait until the supervisor has nothing left to do, and has ended."""
    until(lambda: project.json("status")["supervisor"] is None)


def hand_over(project, name, script, *options):
    project.gitteam("spawn", "dev", f"<<{script}>>", "--name", name, "--run", "--land", *options).passes()


def inbox(project):
    return [(item["name"], item["kind"]) for item in project.json("inbox")["items"]]


def test_an_answer_starts_the_supervisor_again_and_the_task_behind_it_follows(make_team, home):
    project = make_team()
    hand_over(project, "asks", f"if test -e ~/asked; then {commits('a')}; else touch ~/asked; gitteam ask Which; fi")
    hand_over(project, "next", f"test -e a && {commits('b')}", "--after", "asks")
    at_rest(project)
    assert inbox(project) == [("asks", "question")]

    assert "hint: run gitteam wait next" not in project.gitteam("wait", "next").stderr
    told = project.json("tell", "asks", "Take the first")
    assert (told["held_up"], told["next"]) == ("Q1: Which", "gitteam answer asks Q1 TEXT")

    decide(project, "answer", "asks", "Q1", "The first")

    assert states(project.gitteam("wait", "--json").passes()) == {"asks": "landed", "next": "landed"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "first_round", "command"),
    [
        ("", ASKS_FOR_README, ["grant", "dev", "README.md"]),
        ("approve: true", commits("a"), ["approve", "dev"]),
        ("approve: true", commits("a"), ["reject", "dev", "Add a line"]),
        ("", "true", ["extend", "dev"]),
    ],
    ids=["grant", "approve", "reject", "extend"],
)
def test_each_decision_gets_its_task_going(make_team, home, role, first_round, command):
    project = make_team(role, "protected: [/README.md]")
    hand_over(project, "dev", f"if test -e ~/decided; then {commits('a')}; else {first_round}; fi")
    at_rest(project)
    launches = len(prompts(home, "dev"))
    (home / "decided").touch()

    decide(project, *command)
    at_rest(project)

    assert project.state("dev") == ("needs-human" if "reject" in command else "landed")
    assert len(prompts(home, "dev")) == launches + ("approve" not in command)


@pytest.mark.slow
def test_a_file_that_a_teammate_releases_resumes_the_one_that_asked_for_it(make_team, home):
    project = make_team()
    holder = project.spawn("dev", "--name", "holder")
    holder.declare("README.md")
    hand_over(project, "dev", f"if mkdir ~/asked; then {ASKS_FOR_README}; else {commits('README.md')}; fi")
    until(lambda: project.state("dev") == "waiting")

    holder.gitteam("release", "README.md").passes()

    assert states(project.gitteam("wait", "dev", "--json").passes()) == {"dev": "landed"}


@pytest.mark.slow
def test_a_follow_up_lands_like_the_task_before_it_and_an_undone_task_waits_for_a_person(make_team, home):
    project = make_team()
    hand_over(project, "dev", commits("a"))
    at_rest(project)

    assert project.json("tell", "dev", f"<<{commits('b')}>>")["handed_over"]
    at_rest(project)
    assert (project.path / "b").exists()

    project.gitteam("undo", "dev").passes()
    with_undo = project.head()
    assert inbox(project) == [("dev", "landing-undone")]
    assert not project.json("tell", "dev", "Think it over")["handed_over"]
    [item] = project.json("inbox")["items"]
    assert item["message"].startswith("its landing was undone by ")
    project.gitteam("done", "--as", "dev").passes()
    at_rest(project)
    assert (project.head(), len(prompts(home, "dev"))) == (with_undo, 2)


@pytest.mark.slow
def test_nothing_is_built_on_a_landing_that_was_reverted_by_hand(make_team, home):
    project = make_team()
    listed = [("base", commits("a"), {}), ("slow", f"{HOLDS}; {commits('b')}", {})]
    tasks = write_tasks(home, *listed, ("top", commits("c"), {"after": ["base", "slow"]}))
    project.gitteam("run", "--tasks", tasks, "--land", "--detach").passes()
    until(lambda: (project.path / "a").exists() and project.state("base") == "landed")

    merged = ["-m", "1"] if len(project.git("log", "-1", "--format=%P").split()) > 1 else []
    project.git("revert", "--no-edit", *merged, "HEAD")
    (home / "go").touch()
    at_rest(project)

    assert [(row["name"], row["waits_for"]) for row in project.json("status")["queued"]] == [("top", ["base"])]
    assert (len(prompts(home, "base")), inbox(project)) == (1, [("top", "stalled")])


def test_a_stopped_task_is_in_the_inbox_and_a_message_does_not_start_it(make_team, home):
    project = make_team()
    hand_over(project, "dev", HOLDS)
    until((home / "begun").exists)

    project.gitteam("stop", "dev").passes()
    at_rest(project)

    assert "gitteam run dev --land" in project.gitteam("tell", "dev", "Go on").stdout
    assert project.json("inbox")["items"][0]["message"].startswith("it was stopped at ")
    assert (project.json("status")["supervisor"], inbox(project)) == (None, [("dev", "stalled")])


def costly_team(make_project, home):
    """Returns the project, and the variables with which a command finds the stand-in."""
    project = make_project("roles: [{name: dev}]\nrequire: []\n")
    project.write({home / "bin/claude": COSTLY})
    return project, {"PATH": f"{home}/bin:{os.environ['PATH']}"}


@pytest.mark.slow
def test_a_budget_covers_each_wake_up_until_it_is_spent(make_project, home):
    project, with_claude = costly_team(make_project, home)
    project.spawn("dev")
    assert project.refusal("run", "--budget", "2", env=with_claude) == ["question"]

    # The commands that wake it have neither the budget nor that PATH.
    for question in ("Q1", "Q2"):
        decide(project, "answer", "dev", question, "Yes")
        at_rest(project)

    assert [float(cap) for cap in (home / "caps").read_text().split()] == [2, 1]
    assert inbox(project) == [("dev", "run-budget")]


@pytest.mark.slow
def test_a_spent_budget_holds_and_only_a_plain_run_grants_the_same_amount_again(make_project, home):
    project, with_claude = costly_team(make_project, home)
    assert project.refusal("spawn", "dev", "Work", "--budget", "1", code=2) == ["bad-usage"]
    project.gitteam("spawn", "dev", "Work", "--run", "--budget", "1", env=with_claude).passes()
    at_rest(project)
    decide(project, "answer", "dev", "Q1", "Yes")
    at_rest(project)

    assert project.json("tell", "dev", "Hurry")["next"] == "gitteam run dev --budget USD"
    with typing("y\n"):
        assert "run gitteam run dev --budget USD" in project.gitteam("extend", "dev", "--budget", "1").stderr
    assert project.json("run", "--restart", env=with_claude)["pid"] is None
    assert "for dev is spent" in project.gitteam("run", "--detach", env=with_claude).stderr
    named = project.gitteam("run", "dev", "--json", env=with_claude).json
    assert named["teammates"][0]["detail"] == "the run's budget is spent"
    assert len((home / "caps").read_text().split()) == 1

    assert "$1.00 for dev was spent; this run grants the same" in project.gitteam("run", env=with_claude).stderr
    assert [float(cap) for cap in (home / "caps").read_text().split()] == [1, 1]


@pytest.mark.slow
def test_tasks_that_ctrl_c_kept_from_starting_stay_in_sight_until_they_are_run_or_dropped(make_team, home):
    project = make_team()
    behind = [(name, commits(name), {"after": "one"}) for name in ("two", "three")]
    tasks = write_tasks(home, ("one", f"{HOLDS}; {commits('a')}", {}), *behind)
    argv = [sys.executable, "-m", "gitteam", "run", "--tasks", tasks, "--land"]
    run = subprocess.Popen(argv, cwd=project.path, stderr=subprocess.PIPE, text=True)
    until((home / "begun").exists)

    run.terminate()

    assert run.communicate(timeout=120)[1].splitlines()[-4:-1] == [
        "never started, and now in the inbox: two, three",
        "to go on: gitteam run one two three --land",
        "to drop them: gitteam stop two three --drop",
    ]
    assert [row["name"] for row in project.json("status")["queued"]] == ["two", "three"]
    assert [row["outcome"] for row in project.json("report")["tasks"]] == ["needs-you"] * 3
    assert project.json("stop", "three", "--drop")["dropped"] == ["three"]
    (home / "go").touch()
    project.gitteam("run", "one", "--land").passes()
    [item] = project.json("inbox")["items"]
    assert item["command"] == "gitteam run two --land"
    assert states(project.gitteam(*item["command"].split()[1:], "--json").passes()) == {"two": "landed"}
    assert (inbox(project), prompts(home, "three")) == ([], [])


def test_the_inbox_lists_ready_work_as_the_report_does(make_team):
    project = make_team()
    project.start("dev").finish({"a": "1\n"})

    [row] = project.json("report")["tasks"]

    assert [(need["message"], need["command"]) for need in row["needs"]] == [
        ("it is ready to land", "gitteam land dev")
    ]
    assert project.gitteam("inbox").stdout.startswith("dev: it is ready to land [ready]\n")


@pytest.mark.slow
def test_an_answer_given_in_another_clone_gets_its_task_going_at_sync(make_team, home):
    project = make_team()
    forge = Forge.behind(project)
    hand_over(project, "dev", f"if mkdir ~/asked; then gitteam ask Which; else {commits('a')}; fi")
    at_rest(project)
    project.gitteam("sync").passes()
    decide(forge.machine("other"), "answer", "dev", "Q1", "The first")

    project.gitteam("sync").passes()

    assert states(project.gitteam("wait", "--json").passes()) == {"dev": "landed"}


def test_what_a_killed_worker_left_running_is_ended_after_the_clock_was_set_back(make_team):
    project = make_team()
    files = TaskFiles(Repo.open(str(project.path)), "task")
    files.write(LAUNCHED, str(time.time() + 3600))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | {MARK_VARIABLE: files.folder}) as left:
        assert (end_leftovers(files), left.wait(60)) == (1, -signal.SIGTERM)


@pytest.mark.slow
def test_what_is_left_of_a_budget_outlasts_a_stop(make_project, home):
    project, with_claude = costly_team(make_project, home)
    project.spawn("dev")
    assert project.refusal("run", "--budget", "5", env=with_claude) == ["question"]
    project.gitteam("stop", "dev").passes()
    decide(project, "answer", "dev", "Q1", "Yes")

    again = project.gitteam("run", env=with_claude)

    assert "going on under the earlier budget: $1.00 of $5.00 are spent" in again.stderr
    assert [float(cap) for cap in (home / "caps").read_text().split()] == [5, 4]


@pytest.mark.slow
def test_a_killed_supervisor_is_reported_and_the_next_takes_up_its_agent(make_team, home):
    project = make_team()
    tasks = write_tasks(home, ("one", f"{HOLDS}; {commits('a')}", {}), ("two", commits("b"), {"after": "one"}))
    pid = project.json("run", "--tasks", tasks, "--land", "--detach")["pid"]
    until((home / "begun").exists)
    assert project.json("run", "--tasks", tasks, "--detach")["pid"] == pid

    os.kill(pid, signal.SIGKILL)
    until(lambda: not alive([pid]))

    board = project.gitteam("status").stdout
    assert "the supervisor is gone, with one, two unfinished" in board and "queued: two: waits for one" in board
    [item] = project.json("inbox")["items"]
    assert (item["kind"], item["command"]) == ("no-supervisor", "gitteam run --restart")
    assert project.refusal("wait", "two")[0] == "no-supervisor"

    project.spawn("dev", "--name", "manual")
    project.gitteam("run", "--restart").passes()
    (home / "go").touch()
    assert states(project.gitteam("wait", "one", "two", "--json").passes()) == {"one": "landed", "two": "landed"}
    assert [len(prompts(home, name)) for name in ("one", "two", "manual")] == [1, 1, 0]


@pytest.mark.slow
def test_two_runs_of_one_list_both_see_each_task_land_once(make_team, home):
    project = make_team()
    tasks = write_tasks(home, *((name, commits(name), {}) for name in "xyz"))
    argv = [sys.executable, "-m", "gitteam", "run", "--tasks", tasks, "--land"]

    runs = [subprocess.Popen(argv, cwd=project.path) for _ in range(2)]

    assert [run.wait(170) for run in runs] == [0, 0]
    assert ([len(prompts(home, name)) for name in "xyz"], inbox(project)) == ([1, 1, 1], [])


@pytest.mark.slow
def test_an_agent_is_known_and_stopped_whatever_its_noted_start_time_says(make_team, home):
    project = make_team()
    hand_over(project, "dev", "echo $$ >>~/pids; exec sleep 600")
    pids = pids_in(home / "pids", 1)
    [noted] = project.path.glob(".git/gitteam/tasks/dev-*/process")
    noted.write_text(f"{noted.read_text().split()[0]} 3600.0")

    assert project.json("stop", "dev")["stopped"] == ["dev"]
    at_rest(project)
    assert (alive(pids), len(prompts(home, "dev"))) == ([], 1)


def test_a_damaged_queue_is_in_the_inbox_and_only_the_latest_logs_are_kept(make_team):
    project = make_team()
    old_logs = {f".git/gitteam/runs/2001{number:04}.log": "" for number in range(30)}
    project.write({".git/gitteam/queue.json": '{"jobs": 1}', **old_logs})
    assert inbox(project) == [("(supervisor)", "no-supervisor")]

    project.spawn("dev").gitteam("ask", "Which?").passes()
    assert project.refusal("run") == ["question"]

    assert inbox(project) == [("dev", "question")]
    logs = sorted(path.stem for path in project.path.glob(".git/gitteam/runs/*"))
    assert (len(logs), logs[0]) == (20, "20010011")


# Kills the first supervisor just before it changes a file or a ref, or starts a worker, for the nth time.
DIES = """\
import os, sys
if "gitteam.runner.detached" in sys.orig_argv and os.path.exists(path := os.path.expanduser("~/dies-at")):
    left = [int(open(path).read())]
    os.remove(path)
    def count(event, arguments):
        arguments = arguments if event == "os.posix_spawn" else ()
        if event in ("os.rename", "os.remove", "subprocess.Popen") or "update-ref" in str(arguments[:2]):
            left[0] -= 1
            if left[0] == 0:
                open(path + "-last", "w").close()
                os.kill(os.getpid(), 9)
    sys.addaudithook(count)
"""


@pytest.mark.slow
@pytest.mark.parametrize("step", range(1, 25) if os.environ.get("GITTEAM_TEST_EVERY_KILL") else (4, 10))
def test_a_supervisor_killed_at_any_step_loses_no_task_and_doubles_none(make_team, home, step):
    project = make_team()
    project.write({home / "site/sitecustomize.py": DIES, home / "dies-at": str(step)})
    tasks = write_tasks(home, ("one", commits("a"), {"files": ["a"]}), ("two", commits("b"), {"after": "one"}))

    ran = project.gitteam("run", "--tasks", tasks, "--land", "--json", env={"PYTHONPATH": str(home / "site")})

    assert states(ran.passes()) == {"one": "landed", "two": "landed"}
    assert [len(prompts(home, name)) for name in ("one", "two")] == [1, 1]
    check_invariant(project, ["one", "two"])
    if not (home / "dies-at-last").exists():
        pytest.skip("the supervisor has fewer steps")
