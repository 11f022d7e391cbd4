"""A run that nobody watches must neither go on nor stop unseen."""

import os
import subprocess
import sys

import pytest

from support.agents import alive, commits, prompts, states, until, write_tasks
from support.person import decide


def test_an_interrupt_during_the_clean_up_after_an_agent_still_ends_the_run(make_team, home):
    project = make_team()
    # Its leftover hears of the clean-up, and stops the supervisor just then.
    leftover = '(trap "kill $PPID; sleep 0.2; exit" TERM; touch ~/armed; while :; do sleep 0.1; done) &'
    project.spawn("dev", task=f"<<{commits('a.txt')}; {leftover} until test -e ~/armed; do sleep 0.05; done>>")
    before = project.head()

    assert states(project.gitteam("run", "--land", "--json")) == {"dev": "stopped"}
    assert project.head() == before


@pytest.mark.slow
def test_finished_work_waits_for_its_question_and_then_for_the_agent_to_hear_the_answer(make_team, home):
    project = make_team()
    asks = f"test -e a.txt || {{ {commits('a.txt')}; gitteam ask 'May I drop it?'; gitteam done; }}"
    project.spawn("dev", task=f"<<test ! -e ~/broken || exit 1; {asks}>>")
    assert project.refusal("run", "--land") == ["question"]

    answer = "No. " + "It is still in use. " * 20 + "Keep the table."
    decide(project, "answer", "dev", "Q1", answer)
    (home / "broken").touch()
    assert project.refusal("run", "--land", code=3) == ["agent-failed"]

    (home / "broken").unlink()
    assert states(project.gitteam("run", "--land", "--json")) == {"dev": "landed"}
    assert [answer in prompt for prompt in prompts(home, "dev")] == [False, True, True]


@pytest.mark.slow
def test_a_command_is_told_its_messages_again_in_each_round(make_team, home):
    project = make_team()
    project.spawn("dev", task=f"<<if test -e ~/once; then {commits('a.txt')}; else touch ~/once; fi>>")
    project.gitteam("tell", "dev", "Never touch billing").passes()

    project.gitteam("run").passes()

    assert [prompt.count("Never touch billing") for prompt in prompts(home, "dev")] == [1, 1]


def test_work_lands_although_its_agent_fails_after_done(make_team):
    project = make_team()
    project.spawn("dev", task=f"<<{commits('a.txt')}; gitteam done; exit 1>>")

    assert states(project.gitteam("run", "--land", "--json")) == {"dev": "landed"}


@pytest.mark.slow
def test_a_landing_that_a_persons_edit_holds_up_is_in_the_inbox_and_announced(make_team, home):
    project = make_team()
    project.write({"a.txt": "mine\n"})
    tasks = write_tasks(home, ("first", commits("a.txt"), {}), ("next", commits("b.txt"), {"after": "first"}))

    run = project.json("run", "--tasks", tasks, "--land", "--detach")
    until(lambda: not alive([run["pid"]]))

    assert project.gitteam("wait").code == 1
    assert "a.txt" in project.json("inbox")["items"][0]["message"]
    told = (home / "notified").read_text()
    assert "first needs a human" in told and "without starting next" in told


@pytest.mark.slow
def test_a_run_finishes_a_failed_setup_and_the_list_does_not_repeat_the_task(make_team, home):
    project = make_team(more="worktree: {setup: 'cp ~/package package.log'}\n")
    tasks = write_tasks(home, ("first", f"test -e package.log && {commits('a.txt')}", {}))
    assert project.refusal("run", "--tasks", tasks, "--land", code=3) == ["setup-failed"]
    assert [item["command"] for item in project.json("inbox")["items"]] == ["gitteam run first"]

    (home / "package").touch()
    project.gitteam("run", "first", "--land").passes()
    project.gitteam("run", "--tasks", tasks, "--land").passes()

    assert len(prompts(home, "first")) == 1


def test_a_teammate_that_is_stopped_while_it_waits_is_not_started(make_team, home):
    project = make_team()
    project.spawn(
        "dev", "--name", "a", task=f"<<touch ~/begun; until test -e ~/go; do sleep 0.05; done; {commits('a')}>>"
    )
    project.spawn("dev", "--name", "b", "--after", "a", task=f"<<{commits('b')}>>")
    run = subprocess.Popen([sys.executable, "-m", "gitteam", "run", "--land"], cwd=project.path)
    until((home / "begun").exists)

    project.gitteam("stop", "b").passes()
    (home / "go").touch()

    assert (run.wait(120), project.state("a"), prompts(home, "b")) == (1, "landed", [])


@pytest.mark.slow
def test_an_answer_that_a_spent_limit_keeps_from_the_agent_holds_the_work_at_a_person(make_team):
    project = make_team("timeout: 0.1s")
    dev = project.spawn("dev", task="<<sleep 60>>")
    assert project.refusal("run") == ["timeout"]
    dev.commit({"a.txt": ""})
    dev.gitteam("ask", "Tabs or spaces?").passes()
    dev.gitteam("done").passes()
    decide(project, "answer", "dev", "Q1", "Spaces")

    assert project.refusal("run", "--land") == ["timeout"]
    decide(project, "extend", "dev")
    assert project.json("status")["teammates"][0]["next"] == "gitteam run dev"
    assert project.json("land", "--ready")["landed"] == []


@pytest.mark.slow
def test_finishing_by_hand_settles_an_agents_failure(make_team):
    project = make_team()
    dev = project.spawn("dev", task=f"<<{commits('a.txt')}; exit 1>>")
    assert project.refusal("run", code=3) == ["agent-failed"]

    dev.gitteam("done").passes()

    assert project.json("inbox")["items"] == []


def test_the_share_of_an_agent_that_dies_without_a_bill_is_not_handed_out_again(make_project, home):
    project = make_project("roles: [{name: dev}]\nlimits: {teammates: 1}\n")
    project.write({home / "bin/claude": "#!/bin/sh\necho >>~/launches; exit 1\n"})
    tasks = write_tasks(home, ("a", "one", {}), ("b", "two", {}))

    run = project.gitteam("run", "--tasks", tasks, "--budget", "1", env={"PATH": f"{home}/bin:{os.environ['PATH']}"})

    assert "the cost of a is unknown" in run.stderr
    assert (home / "launches").read_text() == "\n"
