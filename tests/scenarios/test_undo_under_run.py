"""Undoing and reverting what a run has landed: nothing starts or lands again until a person says so."""

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.queue import live_supervisor

from support.agents import commits, prompts, until, write_tasks
from support.person import decide

pytestmark = pytest.mark.slow


def comes_to_rest(project):
    """Wait for any supervisor that the last command has woken."""
    until(lambda: not live_supervisor(Repo.open(str(project.path))))


def inbox(project):
    return {item["name"]: item["command"] for item in project.json("inbox")["items"]}


def test_an_undone_task_waits_in_the_inbox_until_it_is_run_again(make_team, home):
    project = make_team()
    project.gitteam("run", "--land", "--tasks", write_tasks(home, ("one", commits("a.txt", "line"), {}))).passes()

    project.gitteam("undo", "one", "--why", "Too short").passes()
    revert = project.head()
    project.gitteam("tell", "one", "Make it longer").passes()
    comes_to_rest(project)

    assert (inbox(project), len(prompts(home, "one"))) == ({"one": "gitteam run one"}, 1)
    assert project.gitteam("run", "--land").code == 1
    assert (project.head(), len(prompts(home, "one"))) == (revert, 1)

    project.gitteam("run", "one", "--land").passes()

    assert project.read("a.txt") == "line\nline\n"
    assert all(text in prompts(home, "one")[1] for text in ("Too short", "Make it longer"))
    assert (inbox(project), project.show("one")["reverted_by"]) == ({}, None)


def test_after_a_revert_by_hand_nothing_lands_by_itself_and_what_was_to_follow_is_in_the_inbox(make_team, home):
    project = make_team()
    asks_first = f"if [ -e ~/asked ]; then {commits('b.txt')}; else touch ~/asked; gitteam ask Why; fi"
    tasks = [("one", commits("a.txt"), {}), ("two", asks_first, {}), ("last", "true", {"after": ["one", "two"]})]
    assert project.gitteam("run", "--land", "--tasks", write_tasks(home, *tasks)).code == 1
    project.git("revert", "--no-edit", "-m", "1", "HEAD")

    decide(project, "answer", "two", "Q1", "Because")
    until(lambda: project.state("two") == "landed")
    comes_to_rest(project)

    assert list(inbox(project).values()) == ["gitteam undo one"]
    assert (prompts(home, "last"), (project.path / "a.txt").exists()) == ([], False)
    needing = [row["needs"][0]["command"] for row in project.json("report")["tasks"] if row["needs"]]
    assert needing == ["gitteam undo one"]
