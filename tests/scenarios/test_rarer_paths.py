"""Answers that the main stories never reach: bad usage, odd set-ups, and things that go wrong."""

import os
import shutil
from unittest import mock

from support.project import TEAM, Place, Project

TEAMS_ON = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
IN_PROCESS_API = {"agent_id": "aapi-0123456789abcdef", "agent_type": "api"}


def test_help_and_json_before_the_command(project):
    overview = project.gitteam().passes().stdout

    assert overview.index("set up:") < overview.index("  spawn ") < overview.index("CI:")
    assert "usage: gitteam land" in project.gitteam_process("help", "land").passes().stdout
    assert project.gitteam("--json", "status").json["teammates"] == []
    assert "did you mean 'status'?" in project.gitteam("stauts").stderr


def test_a_crash_is_could_not_check_and_never_a_traceback(project):
    for error, rule in [(KeyError("x"), "internal-error"), (PermissionError(13, "denied"), "system-error")]:
        with mock.patch("gitteam.git.repo.Repo.open", side_effect=error):
            assert project.refusal("log", code=3, env={"GITTEAM_TRACEBACK": ""}) == [rule]


def test_an_in_process_teammate_is_spared_prompts_only_for_plain_files_of_its_own_worktree(project):
    api = project.start("api")
    assert project.denial(project, "Agent", {"name": "api", "prompt": "Go"}, env=TEAMS_ON) is None

    def allowed(path, **payload):
        call = {"tool_name": "Write", "tool_input": {"file_path": str(path)}}
        return '"allow"' in project.hook("PermissionRequest", **call, **payload).passes().stdout

    assert allowed(api.path / "src/api/x.py", **IN_PROCESS_API)
    assert not allowed(api.path / "src/api/x.py")
    assert not allowed(api.path / ".mcp.json", **IN_PROCESS_API)
    assert not allowed(project.path / "src/api/x.py", **IN_PROCESS_API)


def test_a_failed_agent_call_frees_its_slot_and_a_background_one_keeps_it(make_project):
    project = make_project(TEAM + "limits: {subagents: 1}\n")
    api = project.start("api")
    call = {"tool_name": "Agent", "tool_input": {"prompt": "Help"}, "tool_use_id": "call-1"}
    project.hook("PreToolUse", api, **call).passes()

    project.hook("PostToolUse", api, **call, tool_response={"status": "async_launched"}).passes()
    assert "[subagent-limit]" in project.denial(api, "Agent", {"prompt": "More"})
    project.hook("PostToolUseFailure", api, **call).passes()
    assert project.denial(api, "Agent", {"prompt": "More"}) is None


def test_a_persons_plain_subagent_and_a_workflow_without_a_limit_are_left_alone(project):
    api = project.start("api")

    assert project.denial(project, "Agent", {"prompt": "Look"}) is None
    assert project.hook("PostToolUse", tool_name="Agent", tool_input={"prompt": "Look"}).passes().stdout == ""
    assert project.denial(api, "Workflow", {}) is None
    assert "[skipped-hooks]" in project.shell_denial(api, "HUSKY=0 bash -e -c 'git commit -m x'; env")


def test_asking_twice_adds_nothing_and_asking_for_a_free_file_is_refused(make_project):
    api = make_project(TEAM + "notify: 'false'\n").start("api")

    assert "warning: notify failed" in api.gitteam("ask", "Which port?").passes().stderr
    assert api.json("ask", "Which port?")["id"] == "Q1"
    assert api.refusal("ask", "May I?", "--path", "notes.txt") == ["nothing-to-grant"]


def test_spawn_init_and_judge_refuse_what_makes_no_sense(project):
    api = project.start("api")
    os.mkdir(f"{project.path}.team/occupied")

    assert project.refusal("spawn", "web", "--branch", "x", "--from", "trunk", code=2) == ["bad-usage"]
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


def test_a_workflow_is_pinned_and_holds_no_password(project):
    def init(source):
        return project.gitteam("init", "--ci", "github", "--ci-source", source)

    assert init("git+https://user:secret@example.com/gitteam.git").code == 2
    assert "names no commit or hash" in init("git+https://example.com/gitteam.git").passes().stderr
    once = project.read(".github/workflows/gitteam.yml")
    init("git+https://example.com/gitteam.git").passes()
    assert project.read(".github/workflows/gitteam.yml") == once


def test_a_failing_post_merge_hook_is_a_warning_and_a_later_change_needs_a_new_done(project):
    project.write({".git/hooks/post-merge": "#!/bin/sh\necho no good >&2; exit 1\n"})
    api = project.start("api").finish({"src/api/x.py": "one\n"})

    assert "post-merge hook failed:\nno good" in project.gitteam("land", "api").passes().stderr
    api.commit({"src/api/x.py": "two\n"})
    assert project.refusal("spawn", "api", "Next", "--name", "api") == ["name-taken"]
    assert "not-done" in project.refusal("land", "api")


def test_a_doubt_raised_while_land_runs_the_gates_stops_the_landing(make_project, tmp_path):
    project = make_project(TEAM + f"gates: ['! test -e LATE || (cd {tmp_path}/repo && gitteam doubt Late --as api)']\n")
    project.start("api").finish({"src/api/x.py": ""})
    before = project.commit({"LATE": ""})

    assert "open-uncertainty" in project.refusal("land", "api")
    assert project.head() == before


def test_check_of_nothing_of_a_role_and_of_a_removed_task(project):
    api = project.start("api").finish({"src/api/x.py": ""})
    head = api.head()
    project.gitteam("check", "--head", "trunk").passes()
    assert project.refusal("check", "--head", head, "--role", "nobody", code=2) == ["unknown-role"]

    project.gitteam("remove", "api", "--force").passes()

    assert project.refusal("check", "--head", head) == ["removed-task"]


def test_status_flags_launchers_that_are_gone(project):
    project.spawn("api")
    shutil.rmtree(project.path / ".git/gitteam/bin")
    os.remove(project.path / ".git/gitteam/claude-hook")

    assert "launchers are missing" in project.gitteam("status").stdout


def test_sync_leaves_a_target_that_is_ahead_diverged_or_not_on_the_remote(project):
    project.git("init", "--bare", "../remote.git")
    project.git("remote", "add", "origin", "../remote.git")
    project.spawn("api")

    def said():
        result = project.gitteam("sync")
        return result.stdout + result.stderr

    assert "has no branch 'trunk'" in said()
    pushed = project.commit({"a": ""})
    project.git("push", "origin", "trunk")
    project.commit({"b": ""})
    assert "'trunk' has 1 commit" in said()
    project.git("reset", "--hard", f"{pushed}~")
    own = project.commit({"c": ""})
    assert "git pull --no-rebase" in said()
    assert project.head() == own
