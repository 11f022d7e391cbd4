"""The Claude Code hooks before and after a tool call, driven with payloads shaped like the CLI's."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import TEAM

TEAMS_ON = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
IN_PROCESS_API = {"agent_id": "aapi-0123456789abcdef", "agent_type": "api"}


def context(result):
    return result.passes().json["hookSpecificOutput"]["additionalContext"] if result.stdout else ""


def after_shell(project, place, command="make", **payload):
    return context(project.hook("PostToolUse", place, tool_name="Bash", tool_input={"command": command}, **payload))


def bind_in_process(project, name):
    call = {"name": name, "prompt": "Go", "subagent_type": "general-purpose"}
    assert project.denial(project, "Agent", call, env=TEAMS_ON) is None


def test_a_write_into_another_checkout_is_refused_with_the_right_path(project, home):
    api, web = project.start("api"), project.spawn("web")
    (api.path / "link").symlink_to(project.path)
    elsewhere = [project.path, web.path, api.path / "../web", api.path / "link"]

    for top in elsewhere:
        denial = project.write_denial(api, top / "src/api/x.py")
        assert f"[wrong-checkout]\nhint: use '{api.path}/src/api/x.py'" in denial
    for command in (f"cd {project.path} && git commit -m x", f"git -C {project.path} commit -m x", "echo x >.git"):
        assert "[wrong-checkout]" in project.shell_denial(api, command)
    assert "git's own files" in project.write_denial(api, project.path / ".git/config")
    assert project.write_denial(api, home / "tmp/scratch.txt") is None


def test_a_teammate_that_started_in_the_main_checkout_is_sent_to_its_worktree(project, home):
    api = project.start("api")
    launched = {"env": {"GITTEAM_TEAMMATE": "api"}}

    assert f"use '{api.path}/src/api/x.py'" in project.write_denial(project, "src/api/x.py", **launched)
    assert "[wrong-checkout]" in project.shell_denial(project, "git commit -m x", **launched)
    assert project.shell_denial(project, f"cd {api.path} && git commit -m x", **launched) is None
    assert project.shell_denial(project, f"git -C {api.path} commit -m x", **launched) is None
    assert project.shell_denial(project, f"cd {home} && git init x && git -C x stash", **launched) is None


def test_the_shared_stash_and_skipped_hooks_are_refused(project):
    api = project.start("api")

    assert "git add -A && git commit -m WIP" in project.shell_denial(api, "git stash && pytest; git stash pop")
    assert "[skipped-hooks]" in project.shell_denial(api, "git commit -nm x")
    assert "[protected-branch]" in project.shell_denial(api, "git branch -f trunk")
    assert project.shell_denial(api, "git stash list") is None
    assert project.shell_denial(project, "git stash && git commit --no-verify") is None


def test_a_teammate_neither_approves_nor_merges_through_a_forges_cli(project):
    api = project.start("api")

    assert "[human-only]" in project.shell_denial(api, "gh pr checks && gh pr review --approve")
    assert "[lead-only]" in project.shell_denial(api, "timeout 60 glab mr merge --yes")
    assert project.shell_denial(api, "gh run view --log-failed | tail") is None
    assert project.shell_denial(project, "gh pr merge 3") is None


def test_a_scripts_writes_are_reported_once_and_can_be_undone(project):
    api = project.start("api")
    for command in ("sed -i s/1/2/ src/web/a.ts", "echo | tee src/web/a.ts", "rm -r src", "git mv src/web/a.ts a.ts"):
        assert "[foreign-path]" in project.shell_denial(api, command)
    api.write({"src/web/a.ts": "formatted\n", "src/web/new.ts": "", "notes.txt": "", "x/__pycache__/a.pyc": ""})

    report = after_shell(project, api)

    assert report.count("[foreign-path]") == 2
    assert after_shell(project, api) == ""
    assert api.read("src/web/a.ts") == "formatted\n"
    assert project.show("api")["claims"] == ["notes.txt"]
    assert project.shell_denial(api, "git restore src/web/a.ts && rm src/web/new.ts") is None


def test_merging_the_target_is_not_reported_as_a_write(project):
    api = project.start("api")
    project.commit({"src/web/a.ts": "the target's\n", "README.md": "the target's\n"})
    api.git("merge", "--no-commit", "--no-ff", "trunk")

    assert after_shell(project, api) == ""
    assert project.show("api")["claims"] == []


def test_a_native_teammates_script_that_wrote_into_the_leads_checkout_is_reported(project):
    project.start("api")
    bind_in_process(project, "api")
    project.write({"README.md": "a person's earlier edit\n", "generated.txt": ""})
    time.sleep(1.1)
    assert after_shell(project, project, duration_ms=0, **IN_PROCESS_API) == ""
    # As tar or cp -p would leave it.
    os.utime(project.path / "generated.txt", (0, 0))

    report = after_shell(project, project, duration_ms=60_000, **IN_PROCESS_API)

    assert "generated.txt' is outside the worktree of 'api'" in report
    assert "do not restore or delete them" in report
    assert after_shell(project, project, "sleep 4; gitteam wait", duration_ms=60_000, **IN_PROCESS_API) == ""


def test_a_command_that_reaches_into_another_checkout_is_refused_or_reported(project):
    api, web = project.start("api"), project.spawn("web")
    visible = [
        f"cd {project.path} && for f in src/web/*; do sed -i s/a/b/ $f; done",
        f"find {web.path} -name '*.ts' -delete",
        f"git worktree remove {web.path}",
        "rm -rf ..",
    ]
    for command in visible:
        assert "[wrong-checkout]" in project.shell_denial(api, command)
    for command in ("git worktree remove /tmp/base", "cd $(mktemp -d) && git init && git checkout trunk", "claude -v"):
        assert project.shell_denial(api, command) is None
    project.write({"README.md": "formatted\n"})
    web.write({"README.md": None})

    assert after_shell(project, api, f"cd {api.path} && black .", duration_ms=60_000) == ""
    assert f"'{project.path}/README.md'" in after_shell(project, api, f"cd {project.path}; black .", duration_ms=60_000)
    assert f"'{web.path}/README.md'" in after_shell(project, api, "python clean.py ../web", duration_ms=60_000)


def test_the_claim_on_a_scratch_file_goes_with_the_file(project):
    api = project.start("api", claims=["planned.txt"])
    assert project.shell_denial(api, "pytest > out.txt; echo > kept.txt") is None
    api.write({"out.txt": "", "by-script.txt": ""})
    api.commit({"kept.txt": ""})
    after_shell(project, api)
    assert len(project.show("api")["claims"]) == 4

    api.write({"out.txt": None, "by-script.txt": None})
    after_shell(project, api)

    assert project.show("api")["claims"] == ["kept.txt", "planned.txt"]


def test_a_persons_own_agent_team_is_left_alone_while_no_teammate_exists(project):
    for call in ({"name": "web-search"}, {"name": "web", "subagent_type": "Explore"}):
        assert project.hook("PreToolUse", tool_name="Agent", tool_input=call, env=TEAMS_ON).passes().stdout == ""

    assert project.events() == []
    assert project.write_denial(project, "README.md", agent_id="afixer-0123456789abcdef", agent_type="fixer") is None


def test_policy_and_settings_are_out_of_a_teammates_reach(project, home):
    api = project.start("api")
    paths = [".gitteam/team.yaml", api.record_path, ".claude/settings.local.json", home / ".claude/settings.json"]

    for path in paths:
        assert "[protected-path]" in project.write_denial(api, path)
    for command in ("gitteam approve api", "git team grant api x", "uv run python -m gitteam extend api"):
        assert "[human-only]" in project.shell_denial(api, command)
    assert "[lead-only]" in project.shell_denial(api, "gitteam land api")
    assert project.shell_denial(api, "git commit -m 'gitteam approve api; git stash'") is None


def test_a_persons_session_is_refused_only_a_humans_commands_and_teammates_worktrees(project):
    api = project.start("api")

    assert project.write_denial(project, "src/api/app.py") is None
    assert project.write_denial(project, ".gitteam/team.yaml") is None
    assert project.hook("SessionStart", source="startup").passes().stdout == ""
    assert project.hook("Stop").passes().stdout == ""
    assert "gitteam tell api" in project.write_denial(project, api.path / "src/api/app.py")
    assert "[wrong-checkout]" in project.shell_denial(project, f"git -C {api.path} reset --hard")
    assert "[human-only]" in project.shell_denial(project, "gitteam approve api")


def test_a_delegating_lead_writes_only_what_it_may_and_nobody_holds(make_project):
    project = make_project(TEAM + "lead: {delegate_only: true, may_write: '*.md'}\n")
    project.gitteam("lead", env={"CLAUDE_CODE_SESSION_ID": "session-1"}).passes()
    assert project.write_denial(project, "src/api/app.py") is None
    project.start("api", claims=["README.md"])

    assert "gitteam spawn api" in project.write_denial(project, "src/api/notes.md")
    assert "gitteam tell api" in project.write_denial(project, "README.md")
    assert "[lead-delegates]" in project.shell_denial(project, "echo x > other.txt")
    assert "[protected-path]" in project.write_denial(project, ".claude/settings.local.json")
    assert "[wrong-checkout]" in project.write_denial(project, ".git/hooks/reference-transaction")
    assert project.write_denial(project, "PLAN.md") is project.write_denial(project, "debug.log") is None
    project.write({"src/api/app.py": "by script\n"})
    assert "[lead-delegates]" in after_shell(project, project, duration_ms=60_000)


def test_a_judge_and_an_unbound_teammate_may_only_read(project):
    api = project.start("api")
    stranger = {"agent_id": "astranger-0123456789abcdef", "agent_type": "stranger"}

    assert "[read-only]" in project.write_denial(api, "src/api/x.py", env={"GITTEAM_JUDGE": "1"})
    assert "[unassigned]" in project.write_denial(project, api.path / "src/api/x.py", **stranger)
    assert "[unassigned]" in project.shell_denial(project, "gitteam done --as api", **stranger)

    assert project.shell_denial(project, "gitteam join api", **stranger) is None
    project.gitteam("join", "api", env={"CLAUDE_CODE_SESSION_ID": "session-1"}).passes()
    assert project.write_denial(project, api.path / "src/api/x.py", **stranger) is None
    assert project.write_denial(project, "src/web/a.ts") is None


def test_join_binds_a_session_that_started_elsewhere(project):
    api = project.start("api")
    session = {"CLAUDE_CODE_SESSION_ID": "session-1"}

    assert str(api.path) in project.gitteam("join", "api", env=session).passes().stdout

    assert "[wrong-checkout]" in project.write_denial(project, "src/api/x.py")
    assert project.refusal("spawn", "web", env=session) == ["teammate-spawns"]
    assert project.refusal("join", "api", code=2) == ["no-session"]


def test_an_in_process_teammate_acts_only_for_itself_and_so_does_its_subagent(project):
    api, web = project.start("api"), project.start("web")
    bind_in_process(project, "api")

    for command in ("gitteam done --as web", f"cd {web.path} && gitteam done"):
        assert "[wrong-teammate]" in project.shell_denial(project, command, **IN_PROCESS_API)
    assert "[teammate-spawns]" in project.shell_denial(project, "gitteam spawn web x", **IN_PROCESS_API)
    assert "[wrong-checkout]" in project.denial(project, "EnterWorktree", {}, **IN_PROCESS_API)

    subagent = {"agent_id": "a0123456789abcdef", "agent_type": "general-purpose"}
    assert project.denial(project, "Agent", {"prompt": "Help"}, **IN_PROCESS_API) is None
    assert "You are a subagent of api" in context(project.hook("SubagentStart", **subagent))
    assert "[foreign-path]" in project.write_denial(project, api.path / "src/web/a.ts", **subagent)
    assert project.hook("SubagentStop", **subagent).code == 0


@pytest.mark.slow
def test_the_subagent_limit_holds_under_twenty_calls_at_once(make_project):
    project = make_project(TEAM + "limits: {subagents: 2}\n")
    api = project.start("api")
    subagent = {"agent_id": "a0123456789abcdef", "agent_type": "general-purpose"}

    def attempt(number):
        return project.denial(api, "Agent", {"prompt": "Help"}, tool_use_id=f"call-{number}")

    with ThreadPoolExecutor(20) as pool:
        denials = list(pool.map(attempt, range(20)))

    assert sum("[subagent-limit]" in (denial or "") for denial in denials) == 18
    project.hook("SubagentStart", api, **subagent).passes()
    assert "starts no subagents" in project.denial(api, "Agent", {"prompt": "Deeper"}, **subagent)
    project.hook("SubagentStop", api, **subagent).passes()
    assert [attempt(20) is None, attempt(21) is None] == [True, False]
    assert "[teammate-spawns]" in project.denial(api, "Agent", {"name": "web"}, env=TEAMS_ON)
    assert "[teammate-spawns]" in project.shell_denial(api, "claude --bare -p 'do it'")


def test_agents_that_could_not_be_counted_or_placed_are_refused(make_project):
    project = make_project(TEAM + "limits: {subagents: 2}\n")
    api = project.start("api")
    project.gitteam("lead", env={"CLAUDE_CODE_SESSION_ID": "session-1"}).passes()

    assert "[subagent-limit]" in project.denial(api, "Workflow", {})
    assert "[subagent-limit]" in project.denial(api, "Agent", {"prompt": "Help"}, env={"GITTEAM_JUDGE": "1"})
    assert "[wrong-checkout]" in project.denial(api, "Agent", {"prompt": "Help", "isolation": "worktree"})
    assert "[lead-delegates]" in project.shell_denial(project, "gitteam join api")
    assert "[unassigned]" in context(project.hook("SubagentStart", **IN_PROCESS_API))


def test_a_command_past_the_size_limit_is_refused_and_half_an_emoji_is_not(project):
    api = project.start("api")

    assert "[too-large]" in project.shell_denial(api, "echo > src/api/x " + "x" * 1_000_000)
    assert project.shell_denial(api, "echo \ud83d > src/api/x") is None


@pytest.mark.slow
def test_the_teammate_limit_holds_under_twenty_spawns_at_once(make_project):
    project = make_project(TEAM + "limits: {teammates: 3}\n")

    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(lambda number: project.gitteam_process("spawn", "api", f"Task {number}"), range(20)))

    assert sorted(result.code for result in results) == [0] * 3 + [1] * 17
    assert len(os.listdir(f"{project.path}.team")) == 3
    assert "[team-full]" in project.denial(project, "Agent", {"name": "web", "prompt": "Go"}, env=TEAMS_ON)


def hang_git(project, home):
    project.write({home / "slow/git": "#!/bin/sh\nexec sleep 60\n"})
    return {"PATH": f"{home}/slow:{os.environ['PATH']}", "GITTEAM_HOOK_DEADLINE": "0.5"}


def break_team_file(project, _):
    project.commit({".gitteam/team.yaml": "roles: [\n"})


def break_ledger(project, _):
    project.git("branch", "--force", "gitteam/ledger", "trunk")


@pytest.mark.parametrize("sabotage", [hang_git, break_team_file, break_ledger])
def test_an_error_refuses_a_teammates_writes_but_not_reading_stopping_or_a_person(make_project, home, sabotage):
    project = make_project(name="a folder with spaces")
    api = project.start("api")
    assert project.write_denial(api, "src/api/app.py") is None
    env = sabotage(project, home)

    assert "\nhint: " in project.write_denial(api, "src/api/new.py", env=env)
    assert "\nhint: " in project.shell_denial(api, "echo x > src/api/new.py", env=env)
    assert project.shell_denial(api, "cat README.md", env=env) is None
    assert "gitteam: " in project.hook("Stop", api, env=env).passes().json["systemMessage"]
    assert project.write_denial(project, ".gitteam/team.yaml", env=env) is None


def test_a_missing_gitteam_is_a_visible_failure_that_blocks_only_teammates(project):
    api = project.start("api")
    for script in (".git/gitteam/claude-hook", ".git/gitteam/hooks/pre-commit"):
        project.write({script: project.read(script).replace(sys.executable, "/gone/python")})

    for place, event, code in [(api, "PreToolUse", 2), (api, "Stop", 1), (project, "PreToolUse", 1)]:
        result = project.hook(event, place)
        assert (result.code, "install gitteam again" in result.stderr) == (code, True)
    assert "gitteam's Python is gone" in api.try_commit({"src/api/x.py": ""}).stderr


def test_unreadable_input_refuses_only_a_teammate_and_says_why(project):
    api = project.start("api")
    script = project.path / ".git/gitteam/claude-hook"

    for place, text, code in [(api, '{"cwd": "/sr', 2), (api, "[]", 2), (api, "{}", 2), (project, "", 1)]:
        result = place.run(script, "PreToolUse", stdin=text)
        assert result.code == code
        assert result.stderr.startswith("gitteam: cannot read the hook's input: ")


@pytest.mark.parametrize("settings", [{"disableAllHooks": True}, {"env": {"GITTEAM_TEAMMATE": "web"}}, {"hooks": {}}])
def test_a_settings_change_that_turns_the_guard_off_is_kept_out_of_the_session(project, settings):
    api = project.start("api")
    name = ".claude/settings.local.json"
    change = {"source": "local_settings", "file_path": str(project.path / name)}
    installed = json.loads(project.read(name))
    project.write({name: json.dumps(installed | {"model": "opus"})})
    assert project.hook("ConfigChange", api, **change).code == 0

    project.write({name: json.dumps(installed | settings)})

    assert project.hook("ConfigChange", api, **change).code == 2
    assert project.hook("ConfigChange", project, **change).code == 0


def test_the_cache_can_be_deleted_at_any_time(project):
    api = project.start("api")
    assert project.write_denial(api, "src/web/a.ts")
    shutil.rmtree(project.path / ".git/gitteam/cache")

    assert project.write_denial(api, "src/web/a.ts")
    assert project.write_denial(api, "src/api/app.py") is None


@pytest.mark.parametrize("call", [("Write", {"file_path": "src/api/app.py"}), ("Bash", {"command": "git status"})])
def test_the_hot_path_imports_nothing_heavy(project, call):
    api = project.start("api", claims=["src/api/app.py"])
    assert project.denial(api, *call) is None
    payload = {"hook_event_name": "PreToolUse", "tool_name": call[0], "tool_input": call[1]}
    # Under coverage, start-up has imported half the library already.
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    code = "from gitteam.guards.claude.entry import main; main(); import sys; print(*sys.modules)"

    printed = subprocess.check_output(
        [sys.executable, "-I", "-c", code, project.path / ".git"],
        input=json.dumps(payload),
        text=True,
        cwd=api.path,
        env=env,
    )

    heavy = "collections dataclasses enum git json pathlib psutil pygit2 re rich subprocess tree_sitter typing yaml"
    assert "gitteam.rules.ownership" in printed.split()
    assert set(printed.split()) & set(heavy.split()) == set()


@pytest.mark.slow
def test_a_native_teammate_may_change_nothing_in_a_folder_that_could_be_the_leads(project):
    api = project.start("api")
    bind_in_process(project, "api")
    unsure = [
        'cd "$WT" && echo > src/api/x.py',
        'cd "$GITTEAM_WORKTREE" && sed -i s/a/b/ src/api/app.py',
        'git -C "$WT" commit -am x',
        'cd "$(git rev-parse --show-toplevel)" && git checkout -- .',
    ]
    sure = [
        f'WT={api.path}; cd "$WT/src" && cd "$(git rev-parse --show-toplevel)" && git commit -am x',
        f'cd {api.path} && cd "$(dirname "$F")" && echo > x',
        'cd "$WT" && git log >/tmp/log; echo > "$TMPDIR/x"',
        f"find {project.path} -exec grep -i port {{}} + | sort; git apply --check x.diff",
    ]

    for command in unsure:
        assert "[wrong-checkout]" in project.shell_denial(project, command, **IN_PROCESS_API)
    assert [project.shell_denial(project, command, **IN_PROCESS_API) for command in sure] == [None] * len(sure)
    assert "gitteam ask --as api WHY" in project.write_denial(project, api.path / "src/web/a.ts", **IN_PROCESS_API)
    project.write({"README.md": "a person saves a file\n"})
    assert after_shell(project, project, f"cd {api.path} && pytest", duration_ms=60_000, **IN_PROCESS_API) == ""


def test_undoing_is_advised_only_for_what_the_command_itself_changed(project):
    api, web = project.start("api"), project.spawn("web")
    api.write({"src/web/a.ts": "a person's edit of a while ago\n"})
    time.sleep(1.1)
    web.write({"src/web/a.ts": "its own, before it has declared\n"})

    for report, rule in [(after_shell(project, api), "foreign-path"), (after_shell(project, web), "undeclared")]:
        assert f"[{rule}]" in report and "Undo it" not in report
    api.write({"src/web/b.ts": ""})
    assert "Undo it" in after_shell(project, api, duration_ms=60_000)


def test_a_lead_has_its_limits_only_while_a_task_is_live(make_project):
    project = make_project(TEAM + "lead: {delegate_only: true}\n")
    project.gitteam("lead", env={"CLAUDE_CODE_SESSION_ID": "session-1"}).passes()
    project.start("api").finish({"src/api/x.py": "x\n"})
    assert "[shared-stash]" in project.shell_denial(project, "git stash")
    project.write({"src/web/a.ts": "patched\n"})
    assert "[lead-delegates]" in after_shell(project, project, "git apply fix.diff", duration_ms=60_000)

    project.gitteam("land", "api").passes()

    assert project.shell_denial(project, "git stash") is project.write_denial(project, ".git/info/exclude") is None


def test_commits_that_no_hook_saw_are_reported_once_and_the_targets_own_are_not(project):
    api = project.start("api")
    project.git("switch", "-c", "spike")
    project.commit({"src/web/spike.ts": "", "src/api/spike.py": ""})
    project.git("switch", "trunk")
    project.commit({"src/web/landed.ts": ""})
    api.git("merge", "trunk")
    api.git("switch", "--detach", "spike")
    assert after_shell(project, api) == ""
    api.git("switch", "-")
    assert after_shell(project, api) == ""

    api.git("cherry-pick", "spike")
    report = after_shell(project, api)

    assert "new commits on your branch" in report and report.count("[foreign-path]") == 1 and "spike.ts" in report
    assert "git merge-base HEAD trunk)" in report
    assert project.show("api")["claims"] == ["src/api/spike.py"]
    assert after_shell(project, api) == ""
    api.git("restore", "--staged", "--worktree", "--source", "trunk", "src/web/spike.ts")
    api.git("commit", "-m", "Put it back")
    assert after_shell(project, api) == ""


def test_a_nested_repository_and_a_fresh_index_are_the_teammates_own_business(project):
    api = project.start("api")
    api.git("init", "src/api/sample")
    free = [
        "git -C src/api/sample stash",
        "git clone ../x.git src/api/y; cd src/api/y/lib; git switch -c trunk",
        "git rm -rq --cached src && git add -A",
    ]
    refused = {
        "git init && git switch -c other": "wrong-branch",
        "git init src/api/z; git -C src/api stash": "shared-stash",
        "git rm -r --cached src/web": "foreign-path",
        "( " * 900 + " rm x " + " )" * 900: "too-large",
    }

    assert [project.shell_denial(api, command) for command in free] == [None] * len(free)
    for command, rule in refused.items():
        assert f"[{rule}]" in project.shell_denial(api, command)
