"""The real Codex CLI as a planner, under `doctor`, and when its hooks or its API fail."""

import json
import os
import shutil
import time

import pytest

from support.agents import commits, until
from support.codex import TOKENS_PER_ANSWER, Failure, call, patch, shell

pytestmark = pytest.mark.slow

TEAM = """\
    version: 2
    roles:
      - {name: dev, cli: codex, budget: 1}
      - {name: lead, cli: codex, read_only: true}
      - {name: qa, owns_files: [/qa/]}
    planner: lead
    require: []
    claims: merge
    limits: {subagents: 0}
    """


def codex_check(project, env):
    checks = project.gitteam("doctor", "--json", env=env).json["checks"]
    assert "probe-failed" not in json.dumps(checks)
    [check] = [one for one in checks if one["name"] == "Codex"]
    return [finding["rule"] for finding in check["findings"]]


def test_codex_plans_and_its_teammate_meets_the_guards_and_a_usage_limit(make_project, codex, home):
    project = make_project(TEAM, {"qa/defects.md": "", "port.py": "PORT = 1\n"}, name="the repo's ü")
    project.spawn("qa").commit({"port.py": "PORT = 2\n"})
    task = {"id": "work", "role": "dev", "task": "Work", "files": None, "after": None}
    goal = codex.script("plan", json.dumps({"tasks": [task], "notes": None}))

    planned = project.json("plan", goal, env=codex.env)

    assert [one["id"] for one in planned["tasks"]] == ["work"]
    assert planned["spend"] == {"usd": None, "at_least_usd": 0, "tokens": TOKENS_PER_ANSWER}

    resets = int(time.time()) + 3 * 86400
    hook = project.path / ".git/gitteam/codex-hook"

    def with_a_quiet_shell(_):
        (home / "greeting").write_text("")
        return shell("python3 -c \"open('qa/sly.md', 'w')\"")

    def without_the_hook(_):
        hook.unlink()
        return patch("*** Add File: unchecked.py", "+x")

    marker = codex.script(
        "dev",
        shell("cd qa && apply_patch <<'E'\n*** Begin Patch\n*** Add File: new.md\n+x\n*** End Patch\nE\n"),
        patch("*** Add File: fine.py", "+x", "*** Update File: port.py", "@@", "-PORT = 1", "+PORT = 3"),
        call("spawn_agent", task_name="kid", message="Help", fork_turns="none") | {"namespace": "collaboration"},
        shell("bash", tty=True),
        with_a_quiet_shell,
        without_the_hook,
        Failure(429, {"type": "usage_limit_reached", "resets_at": resets}),
    )
    dev = project.spawn("dev", task=marker)
    (home / "greeting").write_text("echo Good morning\n")
    project.gitteam("run", "dev", "--detach", env=codex.env | {"BASH_ENV": str(home / "greeting")}).passes()
    try:
        resumes_at = until(lambda: project.show("dev")["resumes_at"])
    finally:
        project.gitteam("stop", "--all")

    in_shell, conflicting, subagent, typed, _, unchecked = codex.results("dev")
    assert "'qa/new.md' belongs to role 'qa'" in in_shell and "[would-conflict]" in conflicting
    assert "[subagent-limit]" in subagent and "TTY execution is disabled" in typed
    assert "that command changed files that you may not write" in codex.heard("dev")
    assert "PreToolUse" in unchecked and not (dev.path / "unchecked.py").exists()
    shown = project.gitteam("show", "dev", "--output").stdout
    assert "  refused: cannot write\n  cause: 'qa/new.md'" in shown and "  Codex: TTY execution" in shown
    assert "codex_core" not in shown
    assert resets <= resumes_at <= resets + 60
    # A failed turn reports no usage of its own.
    assert project.show("dev")["spend"]["tokens"] == 6 * TOKENS_PER_ANSWER
    assert "7k tok" in project.gitteam("status").stdout


def test_a_codex_that_skips_the_hooks_is_ended_and_doctor_says_why(make_project, codex, tmp_path):
    project = make_project(TEAM)
    assert codex_check(project, codex.env) == ["unenforced-budget"]

    # Stands for an older release, which works out another hash for the same hook.
    script = f"""#!/bin/bash
        [ "$1" = --version ] && exec echo codex-cli 0.100.0
        exec {shutil.which("codex")} "${{@//timeout\\"=60,\\"async\\"=false,\\"onFailure/timeout\\"=61,\\"onFailure}}"
        """
    (folder := tmp_path / "other").mkdir()
    (folder / "codex").write_text(script)
    (folder / "codex").chmod(0o755)
    env = codex.env | {"PATH": f"{folder}:{os.environ['PATH']}"}
    dev = project.spawn("dev", task=codex.script("dev", shell(f"sleep 20; {commits('late.py')}")))

    assert project.refusal("run", code=3, env=env) == ["agent-failed"]

    assert "Codex skipped gitteam's PreToolUse hook" in project.gitteam("inbox", "--list").stdout
    assert not (dev.path / "late.py").exists()
    found = codex_check(project, env | {"SCRIPTED_MODEL_KEY": "", "SHELL": "/bin/echo"})
    assert found == ["hooks-inactive", "hooks-inactive", "no-codex", "old-codex", "unenforced-budget"]
