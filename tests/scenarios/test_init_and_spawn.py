"""`init`, `validate`, `spawn`, and bad input to each."""

import json
import os

import pytest

from support.person import decide
from support.project import FILES, TEAM, Place, Project


@pytest.fixture
def fresh(tmp_path):
    return Project.plain(tmp_path / "fresh", FILES)


def test_init_then_a_forgotten_commit_then_a_first_spawn(fresh):
    assert "git add .gitteam/team.yaml" in fresh.gitteam("init").passes().stdout
    assert fresh.git("status", "--porcelain") == "?? .gitteam/"

    forgot = fresh.gitteam("spawn", "coder")
    assert (forgot.code, "is not committed on 'trunk'" in forgot.stderr) == (2, True)

    assert fresh.run("sh", "-c", forgot.stderr.partition("run ")[2]).code == 0
    spawned = fresh.json("spawn", "coder", "Do it")
    assert (spawned["branch"], spawned["worktree"]) == ("team/coder", f"{fresh.path}.team/coder")
    assert fresh.json("spawn", "coder", "Do more")["name"] == "coder-2"


def test_the_commit_that_init_suggests_follows_the_projects_rules_and_takes_nothing_else(fresh):
    for name in (".gitignore", "a.txt"):
        fresh.commit({name: ".*\n!.gitignore\n"}, "fix: hide it\n\nSigned-off-by: A <a@example.com>")
    fresh.write({".git/hooks/commit-msg": "#!/bin/sh\ngrep -q ^chore: $1 && grep -q ^Signed-off-by $1", "b.txt": ""})
    fresh.git("add", "b.txt")

    fresh.run("sh", "-c", fresh.json("init")["commit_command"]).passes()

    assert fresh.git("show", "--format=%s", "--name-only") == "chore: add the team\n\n.gitteam/team.yaml"
    assert (fresh.git("status", "--porcelain"), fresh.json("init")["commit_command"]) == ("A  b.txt", None)


def test_init_commits_the_team_file_only_on_the_target_and_through_the_projects_hooks(fresh):
    fresh.git("switch", "--quiet", "--create", "topic")
    assert fresh.refusal("init", "--commit", code=2) == ["bad-usage"]
    assert fresh.git("status", "--porcelain") == ""
    fresh.git("switch", "--quiet", "trunk")
    fresh.write({".git/hooks/pre-commit": "#!/bin/sh\necho Not today; exit 1", "b.txt": ""})
    fresh.git("add", "b.txt")
    assert "Not today" in fresh.gitteam("init", "--commit").stderr
    fresh.write({".git/hooks/pre-commit": None})

    assert fresh.json("init", "--commit")["committed"] is True

    assert fresh.git("show", "--format=%s", "--name-only") == "Add the team\n\n.gitteam/team.yaml"
    assert (fresh.git("status", "--porcelain"), fresh.json("spawn", "Do it")["role"]) == ("A  b.txt", "coder")


def test_the_starter_has_one_role_that_may_write_everything_unprotected(tmp_path):
    repo = Project.plain(tmp_path / "repo", dict.fromkeys(["go.mod", "web/a.ts", "007/a.ts", "docs/a.md"], ""))
    repo.gitteam("init").passes()

    assert [repo.json("validate")[key] for key in ("roles", "gates")] == [["coder"], ["tests"]]
    assert {one["owner"] for one in repo.json("owner")["paths"]} == {None}


def test_init_says_what_it_found_and_what_is_missing(tmp_path):
    tested = Project.plain(tmp_path / "tested", {"Makefile": "check:\n\ttest -e Makefile\n"})
    untested = Project.plain(tmp_path / "untested", {"package.json": "{}"})

    assert "\ngate: make check\n" in tested.gitteam("init").passes().stdout
    assert '\nmissing: package.json has no "test" script' in untested.gitteam("init").passes().stdout
    assert untested.json("init")["starter"] is None


def test_init_keeps_what_is_there_and_is_safe_to_repeat(fresh, tmp_path):
    own_hook = {"hooks": [{"type": "command", "command": "say done"}]}
    fresh.write(
        {
            ".claude/settings.local.json": json.dumps({"model": "opus", "hooks": {"Stop": [own_hook]}}),
            ".git/hooks/reference-transaction": f"#!/bin/sh\ncat >>{tmp_path}/seen\n",
            ".gitteam/team.yaml": TEAM,
        }
    )
    fresh.gitteam("init").passes()
    once = fresh.read(".claude/settings.local.json"), fresh.read(".git/info/exclude"), fresh.read(".git/config")
    fresh.gitteam("init").passes()
    fresh.git("branch", "new")

    assert (
        fresh.read(".claude/settings.local.json"),
        fresh.read(".git/info/exclude"),
        fresh.read(".git/config"),
    ) == once
    assert (json.loads(once[0])["model"], json.loads(once[0])["hooks"]["Stop"][0]) == ("opus", own_hook)
    assert fresh.read(".gitteam/team.yaml") == TEAM
    assert "refs/heads/new" in (tmp_path / "seen").read_text()


def test_init_writes_nothing_while_the_settings_are_unreadable(fresh):
    fresh.write({".claude/settings.local.json": "{oops"})

    assert fresh.refusal("init", code=2) == ["bad-settings"]
    assert not (fresh.path / ".gitteam").exists()


def test_a_fresh_clone_takes_its_target_from_the_team_file(fresh):
    fresh.commit({".gitteam/team.yaml": TEAM + "target: stable\n"})
    fresh.git("branch", "stable")

    assert fresh.clone("clone").json("init")["target"] == "stable"


def test_team_json_works_too_but_not_beside_team_yaml(fresh):
    fresh.commit({".claude/team.json": '{"roles": [{"name": "qa"}]}'})
    fresh.gitteam("init").passes()
    fresh.spawn("qa")
    fresh.commit({".gitteam/team.yaml": TEAM})

    assert fresh.refusal("validate", code=2) == fresh.refusal("spawn", "qa", code=2) == ["bad-team-file"]


def test_validate_names_both_lines_of_a_contested_path(project):
    project.write({".gitteam/team.yaml": TEAM.replace("[/src/web/]", "['*.py']")})

    result = project.gitteam("validate")

    assert result.code == 1
    assert (
        "role 'api' (/src/api/ at .gitteam/team.yaml:3) and role 'web' (*.py at .gitteam/team.yaml:5)" in result.stderr
    )


def test_no_repository_no_commits_no_init_and_an_old_git(tmp_path, fresh):
    empty = Place(tmp_path / "empty")
    empty.path.mkdir()
    assert empty.refusal("status", code=2) == ["no-repository"]
    (empty.path / ".git").write_text(f"gitdir: {tmp_path}/hidden\n")
    assert "is missing or hidden" in empty.gitteam("status").stderr
    (empty.path / ".git").unlink()
    empty.git("init")
    assert empty.refusal("init", code=2) == ["no-commits"]
    assert os.listdir(empty.path) == [".git"]

    assert fresh.refusal("spawn", "api", code=2) == ["not-set-up"]
    assert fresh.refusal("init", "--target", "nowhere", code=2) == ["no-target"]
    empty.write({"bin/git": "#!/bin/sh\necho git version 2.34.1\n"})
    assert fresh.refusal("init", code=2, env={"PATH": str(empty.path / "bin")}) == ["git-too-old"]
    assert fresh.refusal("init", code=3, env={"PATH": str(empty.path)}) == ["git-failed"]


def test_bad_input_to_spawn_leaves_nothing_half_made(project):
    project.git("branch", "team/taken")
    attempts = {
        ("apj",): (2, "unknown-role"),
        ("api", "--name", "a..b"): (2, "bad-name"),
        ("api", "--name", "../up"): (2, "bad-name"),
        ("api", "--name", "taken"): (1, "name-taken"),
        ("api", "--from", "nowhere"): (2, "unknown-revision"),
        ("api", "--after", "nobody"): (2, "unknown-teammate"),
        ("api", "--branch", "trunk"): (2, "bad-name"),
        ("api", "--task-file", "missing.md"): (2, "bad-usage"),
        ("api", "x" * 100_001): (2, "too-large"),
        ("api", "--bogus"): (2, "bad-usage"),
    }

    for arguments, (code, rule) in attempts.items():
        assert project.refusal("spawn", *arguments, code=code) == [rule]
    assert project.git("branch", "--format=%(refname:short)").split() == ["team/taken", "trunk"]
    assert not os.path.exists(f"{project.path}.team")


def test_a_broken_team_file_stops_teammates_but_not_the_person_who_mends_it(project):
    api = project.start("api").finish({"src/api/x.py": ""})
    project.commit({".gitteam/team.yaml": TEAM + "gates: {oops: 1}\n"})

    assert set(project.refusal("land", "api", code=2)) == {"bad-team-file"}
    assert "[bad-team-file]" in api.try_commit({"src/api/y.py": ""}).stderr

    project.commit({".gitteam/team.yaml": TEAM})
    project.gitteam("land", "api").passes()


def test_a_task_file_as_people_save_it_and_a_declaration_on_stdin(project):
    project.write({"task.md": "\ufeffAdd x\r\n\r\nwith care\r\n"})
    project.json("spawn", "api", "--task-file", "task.md")

    declaration = "intent: Add x\nconfidence: low\nreason: New\nsteps: [One, Two]\nfiles: {src/api/x.py: new}\n"
    project.gitteam("declare", "-", "--as", "api", stdin=declaration).passes()
    project.gitteam("step", "2", "--drop", "Not needed", "--as", "api").passes()

    shown = project.show("api")
    assert (shown["task"], shown["claims"]) == ("Add x\n\nwith care", ["src/api/x.py"])
    assert shown["plan"][1] == {"step": "Two", "state": "dropped", "why": "Not needed"}


def test_a_teammates_commands_act_for_one_teammate_only(project):
    api, _ = project.start("api"), project.spawn("web")

    assert api.refusal("step", "1", "--as", "web") == ["wrong-teammate"]
    assert project.refusal("step", "1", code=2) == ["unassigned"]
    assert api.refusal("step", "2", code=2) == ["unknown-step"]
    assert api.refusal("resolve", "U1", "--evidence", "x", code=2) == ["unknown-uncertainty"]
    assert project.refusal("declare", "--intent", "x", "--as", "web", code=2) == ["undeclared"]


def test_the_record_commit_leaves_staged_and_unstaged_work_as_it_is(project):
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    finished = api.head()
    api.write({"src/api/app.py": "staged\n"})
    api.git("add", ".")
    api.write({"src/api/app.py": "unstaged\n"})

    decide(project, "grant", "api", "src/web/a.ts")

    assert api.git("diff", "--name-only", finished, "HEAD") == api.record_path
    assert (api.git("status", "--porcelain"), api.git("show", ":src/api/app.py")) == ("MM src/api/app.py", "staged")


def test_a_landed_teammate_takes_its_next_task_in_the_same_worktree(project):
    first = project.start("api").finish({"src/api/x.py": "one\n"})
    assert project.refusal("spawn", "api", "Next", "--name", "api") == ["name-taken"]
    project.gitteam("land", "api").passes()

    second = project.start("api", "--name", "api").finish({"src/api/x.py": "two\n"})
    project.gitteam("land", "api").passes()

    assert (second.path, project.read("src/api/x.py")) == (first.path, "two\n")
    assert second.task_id != first.task_id


def test_spawn_init_and_judge_refuse_what_makes_no_sense(project):
    api = project.start("api")
    os.mkdir(f"{project.path}.team/occupied")

    assert project.refusal("spawn", "web", "--branch", api.branch, "--from", "trunk", code=2) == ["bad-usage"]
    assert project.refusal("spawn", "web", "--branch", api.branch) == ["name-taken"]
    assert project.refusal("spawn", "web", "--name", "occupied") == ["name-taken"]
    assert api.refusal("init", code=2) == ["bad-usage"]
    assert project.refusal("judge", "api", code=2) == ["no-judge"]
    assert "nobody is ready" in project.gitteam("land", "--ready").passes().stdout


def test_init_says_what_it_cannot_do(tmp_path):
    repo = Project.plain(tmp_path / "repo", {"x": ""}, ["--initial-branch=develop"])
    repo.git("switch", "--detach")
    assert repo.refusal("init", code=2) == ["no-target"]

    repo.git("config", "core.hooksPath", tmp_path / "everyones-hooks")
    assert "a plain git merge is not guarded" in repo.gitteam("init", "--target", "develop").passes().stderr
    assert not (tmp_path / "everyones-hooks").exists()

    repo.git("init", "--bare", tmp_path / "server.git")
    server = Place(tmp_path / "server.git")
    assert server.refusal("init", "--pre-receive", code=2) == ["no-target"]
    server.gitteam("init", "--pre-receive", "--target", "main").passes()
    assert "nothing was checked" in repo.run("git", "push", server.path, "develop").passes().stderr


def test_the_settings_are_in_the_projects_style_in_every_checkout(make_project):
    project = make_project(files={".prettierrc": "useTabs: true\n"})

    for place in (project, project.spawn("api")):
        assert '\t"args": ["Stop"],\n' in place.read(".claude/settings.local.json")


def test_init_names_check_manifest_until_it_ignores_the_team(project):
    project.commit({"tox.ini": "[testenv]\ncommands = check-manifest\n", "setup.cfg": "[metadata]\n"})
    assert "add .gitteam/** to ignore under [check-manifest] in setup.cfg" in project.gitteam("init").passes().stderr

    project.commit({"pyproject.toml": '[tool.check-manifest]\nignore = ["a"]\n'})
    assert "[tool.check-manifest] in pyproject.toml" in project.gitteam("init").passes().stderr

    project.commit({"pyproject.toml": '[tool.check-manifest]\nignore = [".gitteam/**"]\n'})
    assert "check-manifest" not in project.gitteam("init").passes().stderr
