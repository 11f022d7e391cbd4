"""`spawn` with no role, a model, a grant or a branch of one's choice, and `worktree.teardown`."""

import json
import os
import subprocess

import pytest

from gitteam.api import Team

from support.person import decide, ssh_key, typing
from support.project import TEAM, Place, Teammate

ONE_WRITER = "roles: [{name: builder, model: small}, {name: critic, read_only: true}]\n"
WORKFLOW = ".github/workflows/test.yml"


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def test_a_task_needs_no_role_when_only_one_writes(make_project):
    project = make_project(ONE_WRITER)

    first = project.json("spawn", "Parse the dates in logs, with care")
    second = project.json("spawn", "--task-file", "-", stdin="Parse dates: logs with\nmore")
    third = Team(project.path).spawn("Parse dates in the logs with no care")

    assert (first["role"], first["name"]) == ("builder", "parse-dates-logs-care")
    assert project.show(first["name"])["task"] == "Parse the dates in logs, with care"
    assert (second["branch"], third["name"]) == ("team/parse-dates-logs", "parse-dates-logs-no")
    assert project.refusal("spawn", "Parse the dates in logs, with care") == ["duplicate-task"]
    assert project.json("spawn", "builder")["name"] == "builder"


def test_a_mistyped_role_is_no_task(make_project):
    project = make_project(ONE_WRITER)

    assert "did you mean 'builder'?" in project.gitteam("spawn", "biulder").stderr
    assert project.refusal("spawn", "fix", "tests", code=2) == ["unknown-role"]
    assert project.refusal("spawn", code=2) == ["bad-usage"]
    assert branches(project) == ["trunk"]


def test_with_two_writing_roles_a_task_needs_one(project):
    assert "which role takes the task: api, web" in project.gitteam("spawn", "Add a page").stderr


@pytest.mark.slow
def test_a_tasks_model_replaces_the_roles(make_project, home):
    project = make_project(ONE_WRITER)
    assert "claude --model large" in project.gitteam("spawn", "Think hard", "--model", "large").passes().stdout
    project.gitteam("spawn", "Think less").passes()
    Place(home).write({"bin/claude": "#!/bin/sh\nprintf '%s\\n' \"$@\" | grep ^--model >~/$GITTEAM_TEAMMATE\nexit 1\n"})

    project.gitteam("run", env={"PATH": f"{home}/bin:{os.environ['PATH']}"})

    assert [(home / name).read_text() for name in ("think-hard", "think-less")] == [
        "--model=large\n",
        "--model=small\n",
    ]
    assert project.show("think-hard")["model"] == "large"


def test_a_role_with_its_own_command_takes_no_model(make_team):
    assert make_team().refusal("spawn", "dev", "--model", "large", code=2) == ["bad-usage"]


def test_a_grant_at_spawn_is_a_persons_decision(project):
    arguments = ("spawn", "api", "Cache in CI", "--grant", WORKFLOW)
    assert project.refusal(*arguments) == ["human-only"]
    with typing("y\n"):
        assert project.refusal(*arguments, env={"CLAUDE_CODE_CHILD_SESSION": "1"}) == ["human-only"]
        assert project.refusal("spawn", "reviewer", "--grant", WORKFLOW) == ["read-only"]
    with typing("n\n"):
        assert project.refusal(*arguments) == ["declined"]
    assert "[human-only]" in project.shell_denial(project, f"gitteam spawn api x --grant={WORKFLOW}")
    assert branches(project) == ["trunk"]

    api = Teammate(decide(project, *arguments, "--json").json).declare()

    assert project.write_denial(api, WORKFLOW) is None
    assert "[protected-path]" in project.write_denial(api, ".github/workflows/other.yml")
    assert project.events("api")[:2] == ["spawn", "grant"]


def test_under_approvers_a_grant_at_spawn_is_signed(make_project, tmp_path):
    key, line = ssh_key(tmp_path, "ada@example.com")
    project = make_project(ONE_WRITER + f"approvers: {json.dumps([line])}\n")
    arguments = ("spawn", "Cache in CI", "--grant", ".github/workflows/")
    with typing("y\n"):
        assert project.refusal(*arguments) == ["unsigned-decision"]
    assert project.refusal(*arguments, "--sign-key", ssh_key(tmp_path, "eve@example.com")[0]) == ["not-an-approver"]
    assert branches(project) == ["trunk"]

    Teammate(project.json(*arguments, "--sign-key", key)).declare().finish({WORKFLOW: "on: push\n"})

    project.gitteam("land", "cache-ci").passes()


def test_a_branch_template_serves_from_spawn_to_remove(make_project):
    project = make_project(TEAM + 'branch: "bots/{role}/x-{name}"\n')
    project.git("branch", "team")
    api = project.start("api", "--name", "ports").finish({"src/api/x.py": ""})
    project.gitteam("land", "ports").passes()
    again = project.spawn("api", "--name", "ports")
    assert (api.branch, again.path) == ("bots/api/x-ports", api.path)
    assert "uses settings of version 2: branch (line 9)" in project.gitteam("validate").passes().stderr

    project.commit({".gitteam/team.yaml": TEAM + 'branch: "other/{name}"\n'})
    project.gitteam("remove", "ports").passes()
    assert branches(project) == ["gitteam/ledger", "team", "trunk"]

    project.git("switch", "-c", "other/web")
    project.commit({"src/api/app.py": ""})
    assert project.refusal("check", "--base", "trunk", "--head", "other/web") == ["foreign-path"]


def test_a_branch_that_spawn_made_goes_with_its_teammate_and_an_adopted_one_stays(project):
    start = project.head()
    project.git("branch", "old")
    project.git("tag", "v1")
    project.commit({"README.md": "later\n"})

    made = project.json("spawn", "api", "--branch", "fix/T-7")
    assert (made["from"], made["base"]) == ("trunk", project.head())
    assert project.json("spawn", "api", "--branch", "fix/T-8", "--from", "v1")["base"] == start
    assert project.json("spawn", "web", "--branch", "old")["from"] == "old"
    bad = {"a b": "bad-name", "gitteam": "bad-name", "old/x": "name-taken", "fix": "name-taken"}
    for branch, rule in (bad | {"v1": "unknown-revision"}).items():
        assert project.refusal("spawn", "web", "--branch", branch, code=2) == [rule]

    project.gitteam("remove", "api", "api-2", "web").passes()
    assert branches(project) == ["gitteam/ledger", "old", "trunk"]


def test_a_branch_in_the_way_of_the_ledger_is_named_with_its_remedy(project):
    project.git("branch", "gitteam")

    for arguments in (["init"], ["doctor"], ["spawn", "web"]):
        result = project.gitteam(*arguments)
        assert result.code and "git branch -m gitteam NEW_NAME" in result.stdout + result.stderr


def test_teardown_runs_only_for_a_removal_that_goes_ahead_and_a_failure_keeps_the_worktree(make_project, home):
    project = make_project(TEAM + "worktree: {teardown: 'cat src/api/app.py >>~/log; test -e ~/works'}\n")
    api, web = project.spawn("api"), project.spawn("web")
    api.write({"src/api/app.py": "draft\n"})

    assert project.refusal("remove", "api") == ["uncommitted-work"]
    assert not (home / "log").exists()
    assert project.refusal("remove", "web") == ["teardown-failed"]
    assert "worktree.teardown exited with 1" in project.gitteam("remove", "api", "--force").passes().stderr
    (home / "works").touch()
    project.gitteam("remove", "web").passes()

    assert (home / "log").read_text() == "PORT = 1\ndraft\nPORT = 1\n"
    assert not api.path.exists() and not web.path.exists()


def test_teardown_may_stop_the_service_that_keeps_a_worktree_in_use(make_project, home):
    stop = "kill $(cat ~/pid); while test -e /proc/$(cat ~/pid)/cwd; do sleep 0.05; done"
    project = make_project(TEAM + f"worktree: {{teardown: '{stop}'}}\n")
    api = project.spawn("api")
    with subprocess.Popen(["sleep", "20"], cwd=api.path) as service:
        (home / "pid").write_text(str(service.pid))

        project.gitteam("remove", "api").passes()

    assert service.returncode < 0
