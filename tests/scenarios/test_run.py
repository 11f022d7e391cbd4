"""`run` and `stop`, with shell scripts as agents and judges."""

import os
import signal
import subprocess
import sys

import pytest

from support.agents import AGENT, DECLARE, RUNAWAY, alive, commits, pids_in, prompts, states, until, write_tasks
from support.person import decide, typing
from support.remote import Forge


def test_an_exit_is_no_completion_and_failing_gates_go_back_three_times(make_team, home):
    project = make_team("env_deny: [AWS_*], budget: 5", "gates: [{run: 'echo \"saw [$AWS_KEY]\"; test ! -e a.txt'}]\n")
    project.spawn("dev", task=f"$(touch ~/injected) <<env >~/seen; {commits('a.txt')}>>")

    result = project.gitteam("run", env={"AWS_KEY": "secret", "KEPT": "yes"})

    assert (result.code, len(prompts(home, "dev"))) == (1, 4)
    assert "[stuck]" in result.stderr and "saw []" in prompts(home, "dev")[1]
    for said in (result, project.gitteam("wait")):
        assert "first see why, with gitteam show dev --output" in said.stderr
    assert result.stderr.startswith("warning: the budget of role 'dev' cannot be enforced")
    assert "spend unknown" in result.stdout and project.show("dev")["spend"]["usd"] is None
    assert "KEPT=yes" in (seen := (home / "seen").read_text()) and "secret" not in seen
    assert not (home / "injected").exists()


def test_a_timeout_ends_the_descendants_and_keeps_the_work(make_team, home):
    project = make_team("timeout: 2s")
    dev = project.spawn("dev", task=f"<<{RUNAWAY}>>")
    assert project.refusal("run") == ["timeout"]
    assert (alive(pids_in(home / "pids", 2)), dev.read("draft.txt")) == ([], "draft\n")
    assert "gave dev 2s more" in decide(project, "extend", "dev").stdout


@pytest.mark.slow
def test_ctrl_c_ends_the_descendants_and_a_killed_holder_keeps_its_claim_until_it_is_resumed(make_team, home):
    project = make_team()
    dev = project.spawn("dev", task=f"<<test -e ~/go && {commits('draft.txt')} && exit; {RUNAWAY}>>")
    dev.declare("draft.txt")
    rival = project.spawn("dev", task="Something else")
    run = subprocess.Popen(
        ["gitteam", "run", "dev"], cwd=project.path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    pids = pids_in(home / "pids", 2)
    stalled = project.gitteam("show", "dev").stdout
    assert stalled.startswith("dev (dev): assigned, its agent runs but has not checked in")
    assert "whether you trust the folder" in project.gitteam("show", "dev", "--output").stdout
    assert project.refusal("run", "dev") == ["already-running"]
    assert project.show("dev")["claims"] == ["draft.txt"]
    run.send_signal(signal.SIGINT)
    assert (run.wait(120), alive(pids), project.state("dev")) == (130, [], "stopped")

    project.gitteam("run", "dev", "--detach").passes()
    pids = pids_in(home / "pids", 4)
    os.kill(int(project.read(f".git/gitteam/tasks/{dev.task_id}/process").split()[0]), signal.SIGKILL)
    until(lambda: not alive(pids))
    assert project.state("dev") == "stopped"
    assert "[claimed-path]" in rival.try_commit({"draft.txt": "mine\n"}).stderr

    (home / "go").touch()
    project.gitteam("run", "dev", "--land").passes()
    assert project.read("draft.txt").startswith("draft\n")


def test_stop_all_ends_parallel_agents_and_the_queue_behind_them(make_team, home):
    project = make_team(more="limits: {teammates: 2}\n")
    tasks = write_tasks(home, *((name, f"{RUNAWAY} #{name}", {}) for name in ("one", "two", "three")))
    run = project.json("run", "--tasks", tasks, "--land", "--detach")
    pids = pids_in(home / "pids", 4)
    assert project.refusal("stop", "--all", env={"GITTEAM_TEAMMATE": "one"}) == ["lead-only"]
    assert project.refusal("spawn", "dev", "More", "--run", env={"GITTEAM_TEAMMATE": "one"}) == ["teammate-spawns"]

    stopped = project.json("stop", "--all")

    assert stopped["stopped"] == ["one", "two"]
    assert "to go on: gitteam run one two three --land" in stopped["hints"]
    assert [item["name"] for item in project.json("inbox")["items"]] == ["one", "two", "three"]
    assert alive([run["pid"], *pids]) == []
    assert [row["state"] for row in project.json("status")["teammates"]] == ["stopped", "stopped"]


@pytest.mark.slow
def test_a_batch_follows_its_order_parks_only_the_dependants_of_a_failure_and_can_be_run_again(make_team, home):
    project = make_team(more="limits: {teammates: 2}\n")
    tasks = write_tasks(
        home,
        ("second", f"test -e a.txt && {commits('b.txt')}", {"after": ["first"]}),
        ("first", commits("a.txt", "first"), {"files": ["a.txt"]}),
        ("same-file", commits("a.txt", "later"), {"files": ["a.txt"]}),
        ("broken", f"test -e ~/mended && {commits('c.txt')}", {}),
        ("behind", commits("d.txt"), {"after": "broken"}),
    )

    result = project.gitteam("run", "--tasks", tasks, "--land", "--json")

    landed = dict.fromkeys(["second", "first", "same-file"], "landed")
    assert states(result) == landed | {"broken": "needs-human", "behind": "parked"}
    assert (result.code, project.read("a.txt")) == (1, "first\nlater\n")

    (home / "mended").touch()
    project.gitteam("remove", "first").passes()
    again = project.gitteam("run", "--tasks", tasks, "--land", "--json").passes()
    assert set(states(again).values()) == {"landed"}
    assert [len(prompts(home, name)) for name in states(again)] == [1, 1, 1, 2, 1]


@pytest.mark.slow
def test_a_teammate_is_resumed_when_the_claim_that_it_waits_for_is_freed(make_team, home):
    project = make_team()
    waits = "until test -e ~/asked; do sleep 0.05; done"
    project.spawn("dev", "--name", "holder", task=f"<<{waits}; {commits('a.txt', 'holder')}>>").declare("a.txt")
    asks = "gitteam ask 'I need it' --path a.txt; touch ~/asked"
    project.spawn(
        "dev", "--name", "waiter", task=f"<<if test -e a.txt; then {commits('a.txt', 'waiter')}; else {asks}; fi>>"
    )

    project.gitteam("run", "--land").passes()

    assert project.read("a.txt") == "holder\nwaiter\n"


def test_an_interactive_agent_gets_the_terminal_and_its_work_still_meets_the_gates(make_team):
    project = make_team()
    project.spawn("dev", task=f"<<test -t 0 && {commits('a.txt')}>>")
    assert project.refusal("run", "dev", "--interactive", stdin="", code=2) == ["bad-usage"]
    with typing(""):
        subprocess.run(["gitteam", "run", "dev", "--interactive"], cwd=project.path, stdin=sys.stdin, check=True)
    assert project.state("dev") == "ready"


def test_a_missing_program_is_reported_before_anything_starts(make_project):
    project = make_project("roles: [{name: dev, command: [no-such-agent]}]\n")
    project.spawn("dev")
    assert project.refusal("run", code=3) == ["no-agent"]
    assert project.events() == ["spawn"]


@pytest.mark.slow
def test_a_plan_and_a_rejection_pass_through_a_person_who_is_told_despite_the_filter(make_project, home, monkeypatch):
    role = "{name: dev, command: [./agent, '{prompt}'], approve_plan: true, approve: true, env_allow: [PATH, HOME]}"
    project = make_project(f"roles: [{role}]\nnotify: echo >>$PAGER_FILE\n", {"agent": AGENT})
    work = f"gitteam step 1 && {commits('a.txt')} && gitteam done"
    project.spawn("dev", task=f"<<if test -e ~/declared; then {work}; else {DECLARE}; touch ~/declared; fi>>")
    # For the decisions too, as each wakes the supervisor with its own variables.
    monkeypatch.setenv("PAGER_FILE", str(home / "notified"))

    assert project.refusal("run") == ["unapproved-plan"]
    decide(project, "approve", "dev")
    assert project.refusal("run") == ["unapproved"]
    decide(project, "reject", "dev", "Add a line")
    assert project.refusal("run") == ["unapproved"]

    assert "rejected this change: Add a line" in prompts(home, "dev")[2]
    assert [line.partition(" (")[0] for line in (home / "notified").read_text().splitlines()] == [
        "the plan of dev waits for approval",
        *["dev waits for approval"] * 2,
    ]


@pytest.mark.slow
def test_a_dependant_starts_once_the_pull_request_before_it_is_merged(make_team, home):
    project = make_team(more="landing: pr\n")
    forge = Forge.behind(project)
    tasks = write_tasks(
        home, ("first", commits("a.txt"), {}), ("next", f"test -e a.txt && {commits('b.txt')}", {"after": "first"})
    )
    run = project.json("run", "--tasks", tasks, "--land", "--detach")
    until(lambda: "waiting for the pull request of first" in project.read(run["log"]))

    forge.merge("team/first", squash=True)
    project.gitteam("sync").passes()

    until(lambda: not alive([run["pid"]]))
    assert forge.git("ls-tree", "--name-only", "team/next", "a.txt", "b.txt").split() == ["a.txt", "b.txt"]
