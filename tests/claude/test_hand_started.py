import json

import pytest

from support.model import bash, run_claude, tool, write

SETTINGS = ".claude/settings.local.json"


def test_a_session_started_in_a_worktree_is_refused_a_foreign_write_and_commits_its_own(project, model):
    api = project.start("api")
    prompt = model.script(
        "api",
        write(api.path / "src/web/new.ts", "stolen\n"),
        write(api.path / "src/api/new.py", "mine\n"),
        bash("git add src/api/new.py && git commit -m 'Add new.py'"),
        bash("gitteam step 1 && gitteam done"),
    )

    result = run_claude(api, model, prompt)

    assert "'src/web/new.ts' belongs to role 'web' (/src/web/ at .gitteam/team.yaml:5)" in model.results("api")[0]
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["Write"]
    assert not (api.path / "src/web/new.ts").exists()
    assert api.git("show", "HEAD:src/api/new.py") == "mine"
    assert "Gitteam-Claim: src/api/new.py" in project.trailers("team/api~1")
    assert project.state("api") == "ready"


@pytest.mark.slow
def test_a_worktree_is_guarded_although_the_main_checkouts_settings_are_invalid(project, model):
    api = project.start("api")
    project.write({SETTINGS: json.dumps(json.loads(project.read(SETTINGS)) | {"cleanupPeriodDays": "never"})})

    run_claude(api, model, model.script("api", write(api.path / "src/web/new.ts", "")))

    assert "[foreign-path]" in model.results("api")[0]


@pytest.mark.slow
def test_an_event_is_handled_once_although_two_settings_files_name_the_hook(project, model, home):
    api = project.start("api")
    project.write({".git/gitteam/claude-hook": '#!/bin/sh\necho "$1" >>"$HOME/events"\n'})

    run_claude(api, model, model.script("api", bash("true")))

    assert all("claude-hook" in place.read(SETTINGS) for place in (project, api))
    events = (home / "events").read_text().split()
    assert events == ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]


@pytest.mark.slow
def test_a_session_without_hooks_is_flagged_at_its_commit(project, model):
    api = project.start("api")

    run_claude(api, model, model.script("api", bash("git commit --allow-empty -m Work")), "--setting-sources=")

    assert "no Claude Code hook has ever fired" in project.gitteam("status").stdout


@pytest.mark.slow
def test_claudes_own_worktrees_work_while_a_teammate_exists(project, model):
    project.start("api")
    model.script("helper", bash("git rev-parse --show-toplevel"))
    helper = tool("Agent", description="Look", prompt="@@helper@@", isolation="worktree", run_in_background=False)

    run_claude(project, model, model.script("own", bash("pwd")), "--worktree", "mine")
    run_claude(project, model, model.script("lead", helper), allowed="Bash,Agent")

    assert "/.claude/worktrees/mine" in model.results("own")[0]
    assert "/.claude/worktrees/agent-" in model.results("helper")[0]
    board = project.json("status")
    assert (board["problems"], board["teammates"][0]["hooks_active"]) == ([], True)
