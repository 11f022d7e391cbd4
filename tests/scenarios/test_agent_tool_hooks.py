"""The Claude Code hooks around subagents and in-process teammates."""

import json

from support.project import TEAM

TEAMS_ON = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
IN_PROCESS_API = {"agent_id": "aapi-0123456789abcdef", "agent_type": "api"}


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
    (api.path / ".yarn").symlink_to("src")
    for kept in ("src/api/.pnpmfile.cjs", "tools/Maven-Wrapper.properties", ".yarn/api/x.py"):
        assert not allowed(api.path / kept, **IN_PROCESS_API)
    project.write({".claude/settings.json": '{"permissions": {"ask": ["Edit(**/x.py)"]}}'})
    assert not allowed(api.path / "src/api/x.py", **IN_PROCESS_API)


def test_the_allow_rules_for_a_native_teammate_open_nothing_beside_the_worktrees(project):
    api = project.start("api")
    (api.path.parent / "taxes").mkdir()

    assert project.denial(project, "Agent", {"name": "api", "prompt": "Go"}, env=TEAMS_ON) is None

    rules = json.loads(project.read(".claude/settings.local.json"))["permissions"]["allow"]
    assert rules == [f"Read(/{api.path}/**)", f"Edit(/{api.path}/**)"]


def test_powershell_is_guarded_and_settings_that_lack_it_still_count(project):
    api, settings = project.start("api"), ".claude/settings.local.json"
    assert "[foreign-path]" in project.denial(api, "PowerShell", {"command": "Set-Location src; 1 > web\\a.ts"})
    assert "[skipped-hooks]" in project.denial(api, "PowerShell", {"command": "git commit `\n --no-verify"})

    hooks = json.loads(project.read(settings).replace("|PowerShell", ""))["hooks"]
    del hooks["UserPromptSubmit"]
    hooks["PermissionRequest"][0]["matcher"] = "Read|Glob|Grep|Write|Edit|NotebookEdit"
    project.write({settings: json.dumps({"hooks": hooks})})
    assert project.hook("ConfigChange", api, file_path=str(project.path / settings)).code == 0
    assert project.gitteam("status", "--json").json["problems"] == []
    hooks["PreToolUse"][0]["matcher"] = "Write"
    project.write({settings: json.dumps({"hooks": hooks})})
    assert project.hook("ConfigChange", api, file_path=str(project.path / settings)).code == 2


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
