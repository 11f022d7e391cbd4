"""Wherever the target is checked out, and whatever a person is doing there, a landing loses and reverses nothing."""

import pytest

from support.branches import OPEN_TEAM, finish_without_worktrees
from support.project import FILES, Project

CHANGELOG = FILES["CHANGELOG.md"].replace("one", "ONE")


@pytest.fixture
def team(make_project):
    project = make_project(OPEN_TEAM)
    finish_without_worktrees(project, {"a": {"CHANGELOG.md": CHANGELOG, "added/file": "new\n"}})
    return project


@pytest.fixture(params=["main checkout", "another worktree"])
def desk(request, team):
    if request.param == "main checkout":
        return team
    team.git("switch", "--create", "mine")
    team.git("worktree", "add", "../other", "trunk")
    return Project(team.path.with_name("other"))


def uncommitted(place):
    return [place.git(*command) for command in (["status", "--porcelain"], ["diff"], ["diff", "--cached"])]


def has_the_landing(place):
    return (place.read("CHANGELOG.md"), place.read("added/file")) == (CHANGELOG, "new\n")


def test_a_clean_checkout_follows(team, desk):
    team.gitteam("land", "a").passes()

    assert has_the_landing(desk)
    assert uncommitted(desk) == uncommitted(team) == ["", "", ""]


def test_edits_to_other_files_stay_as_they_are(team, desk):
    desk.write({"README.md": "staged\n", "src/web/a.ts": None, "added/mine": "untracked\n", "planned": "later\n"})
    desk.git("add", "README.md")
    desk.git("add", "--intent-to-add", "planned")
    desk.write({"README.md": "and edited again\n"})
    before = uncommitted(desk)

    team.gitteam("land", "a").passes()

    assert has_the_landing(desk)
    assert uncommitted(desk) == [before[0].replace("added/", "added/mine"), *before[1:]]


def test_each_kind_of_edit_to_the_same_files_refuses_until_it_is_out_of_the_way(team, desk):
    edit = "echo mine >>CHANGELOG.md"
    edits = [
        edit,
        f"{edit} && git add CHANGELOG.md",
        f"{edit} && git add CHANGELOG.md && git restore --source=HEAD CHANGELOG.md",
        f"{edit} && git update-index --assume-unchanged CHANGELOG.md",
        f"{edit} && git update-index --skip-worktree CHANGELOG.md",
        "rm CHANGELOG.md",
        "chmod +x CHANGELOG.md",
        "mkdir added && echo mine >added/file",
        "echo mine >added",
        "ln -s src added",
    ]
    old, on_disk = team.head("trunk"), ("sh", "-c", "ls -lL added; cat CHANGELOG.md added added/file")
    for script in edits:
        desk.run("sh", "-c", script).passes()
        before = (uncommitted(desk), desk.run(*on_disk))
        result = team.gitteam("land", "a")
        assert (result.code, "[target-dirty]" in result.stderr) == (1, True), f"{script}\n{result.stderr}"
        assert (team.head("trunk"), (uncommitted(desk), desk.run(*on_disk))) == (old, before), script
        desk.run("sh", "-c", "git read-tree --empty && git reset -q --hard && git clean -qfd").passes()

    team.gitteam("land", "a").passes()


@pytest.mark.parametrize("away", [["--create", "mine"], ["--detach"]])
def test_with_the_target_checked_out_nowhere_only_the_branch_moves(team, away):
    team.git("switch", *away)
    team.write({"CHANGELOG.md": "mine\n"})
    before = (team.head(), uncommitted(team))

    team.gitteam("land", "a").passes()

    assert (team.git("show", "trunk:added/file"), (team.head(), uncommitted(team))) == ("new", before)


def test_a_target_that_is_checked_out_twice_is_left_alone(team):
    team.git("worktree", "add", "--force", "../other", "trunk")

    assert team.refusal("land", "a") == ["target-busy"]

    team.git("worktree", "remove", "../other")
    team.gitteam("land", "a").passes()


def test_a_worktree_that_was_moved_by_hand_is_not_left_staging_a_reversal(team):
    team.git("switch", "--detach")
    team.git("worktree", "add", "../other", "trunk")
    moved = Project(team.path.with_name("other").rename(team.path.with_name("moved")))

    assert team.refusal("land", "a") == ["target-busy"]

    moved.git("worktree", "repair")
    team.gitteam("land", "a").passes()
    assert (has_the_landing(moved), uncommitted(moved)) == (True, ["", "", ""])


def test_a_rebase_of_the_target_is_waited_for(team):
    team.git("-c", "sequence.editor=echo break >", "rebase", "--interactive", "HEAD")

    assert team.refusal("land", "a") == ["target-busy"]

    team.git("rebase", "--continue")
    team.gitteam("land", "a").passes()
    assert (has_the_landing(team), uncommitted(team)) == (True, ["", "", ""])
