"""People move, copy, rename and delete things by hand."""

import shlex
import shutil

import pytest

from support.project import TEAM, Project, Teammate


def hint_of(result):
    [finding] = result.json["findings"]
    return finding["hint"]


@pytest.mark.parametrize("how", ["rm", "git", "git, and added again"])
def test_a_deleted_worktree_comes_back_with_its_task_and_its_guards(project, how):
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    api.gitteam("doubt", "Is it right?").passes()
    shutil.rmtree(api.path) if how == "rm" else project.git("worktree", "remove", api.path)
    if how.endswith("again"):
        project.git("worktree", "add", api.path, "team/api")

    [problem] = project.json("status")["teammates"][0]["problems"]
    assert "gitteam spawn api --branch team/api" in problem["hint"]
    again = Teammate(project.json("spawn", "api", "--branch", "team/api"))

    assert (again.task_id, again.read("src/api/x.py")) == (api.task_id, "x\n")
    assert "open-uncertainty" in again.refusal("done")
    assert "[foreign-path]" in again.try_commit({"src/web/a.ts": ""}).stderr


def test_making_a_worktree_again_saves_what_only_the_old_one_named(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.git("switch", "--detach")
    detached = api.commit({"src/api/y.py": "y\n"})
    shutil.rmtree(api.path)
    project.git("branch", "-D", "team/api")

    project.gitteam("spawn", "api", "--branch", "team/api").passes()

    assert api.read("src/api/x.py") == "x\n"
    assert project.git("for-each-ref", f"--contains={detached}", "refs/gitteam/rescue")


def test_the_hint_for_a_renamed_branch_works(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.git("branch", "-m", "feature")

    assert "run git switch -c team/api there" in hint_of(api.gitteam("done", "--json"))
    api.git("switch", "-c", "team/api")
    api.gitteam("done").passes()


def test_a_branch_named_team_is_named_as_the_obstacle(project):
    project.git("branch", "team")

    assert project.refusal("spawn", "api", code=2) == ["name-taken"]


@pytest.mark.parametrize("with_worktrees", [False, True])
def test_a_moved_repository_stays_guarded_and_says_how_to_go_on(make_project, with_worktrees):
    project = make_project(TEAM + "gates: ['true']\n")
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.commit({"src/api/y.py": "y\n"})
    moved = Project(project.path.rename(project.path.with_name("moved")))
    if with_worktrees:
        api.path.parent.rename(moved.path.with_name("moved.team"))

    assert "[not-done]" in moved.run("git", "merge", "team/api").stderr
    assert moved.refusal("remove", "api", "--force") == ["broken-worktree"]
    repair = hint_of(moved.gitteam("done", "--as", "api", "--json")).partition(", run ")[2].partition(" && ")[0]
    moved.run(*shlex.split(repair)).passes()
    moved.gitteam("init").passes()

    moved.gitteam("done", "--as", "api").passes()
    moved.gitteam("land", "api").passes()
    moved.gitteam("uninstall").passes()
    assert not (moved.path / ".claude").exists()


def test_a_copy_of_the_repository_leaves_the_original_alone(make_project):
    project = make_project(TEAM + "gates: ['true']\n")
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    copy = Project(shutil.copytree(project.path, project.path.with_name("copy"), symlinks=True))

    assert copy.refusal("done", "--as", "api") == copy.refusal("remove", "api", "--force") == ["broken-worktree"]
    copy.gitteam("uninstall").passes()

    api.commit({"src/api/y.py": "y\n"})
    assert "[not-done]" in project.run("git", "merge", "team/api").stderr
    assert not (copy.path / ".git/hooks/reference-transaction").exists()
