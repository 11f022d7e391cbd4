"""Two teammates edit one file on the real Claude Code CLI, and both land with no person."""

import pytest

from support.agents import DECLARE
from support.model import bash, run_claude, tool

LINES = "".join(f"line {number}.\n" for number in range(1, 21))
FINISH = "git commit -qam Work && gitteam step 1 && gitteam done"


def edits(teammate, line, text, times=1):
    path = str(teammate.path / "app.txt")
    return [tool("Read", file_path=path), *[tool("Edit", file_path=path, old_string=line, new_string=text)] * times]


@pytest.fixture
def team(make_project, model):
    project = make_project("roles: [{name: dev}]\nclaims: merge\nlanding: squash\n", {"app.txt": LINES})
    ann, bob = (project.spawn("dev", "--name", name) for name in ("ann", "bob"))
    run_claude(ann, model, model.script("ann", bash(DECLARE), *edits(ann, "line 3.", "from ann"), bash(FINISH)))
    return project, bob


@pytest.mark.slow
def test_edits_far_apart_pass_without_a_word(team, model):
    project, bob = team

    run_claude(bob, model, model.script("bob", bash(DECLARE), *edits(bob, "line 18.", "from bob"), bash(FINISH)))

    assert "would-conflict" not in model.heard("bob") and "'ann'" not in model.heard("bob")
    project.gitteam("land", "--ready").passes()
    assert project.read("app.txt") == LINES.replace("line 3.", "from ann").replace("line 18.", "from bob")


@pytest.mark.slow
def test_edits_of_one_line_are_refused_once_and_the_second_to_land_settles_them(team, model):
    project, bob = team
    run_claude(bob, model, model.script("bob", bash(DECLARE), *edits(bob, "line 3.", "from bob", 2), bash(FINISH)))

    _, _, refused, repeated, _ = model.results("bob")
    assert "[would-conflict]" in refused and "from ann" in refused
    assert "has been updated" in repeated
    assert project.refusal("land", "ann", "bob") == ["conflict"]

    settled = LINES.replace("line 3.", "from ann and bob")
    path = str(bob.path / "app.txt")
    steps = [bash("gitteam update"), tool("Read", file_path=path), tool("Write", file_path=path, content=settled)]
    run_claude(bob, model, model.script("again", *steps, bash("git commit -qam Settle && gitteam done")))

    assert "would-conflict" not in model.heard("again")
    project.gitteam("land", "bob").passes()
    assert project.read("app.txt") == settled
    assert "ask" not in project.events()
