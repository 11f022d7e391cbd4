"""The write and shell checks, called as any agent CLI's adapter would call them, and what the hooks load."""

import json
import os
import subprocess
import sys
import time

import pytest

from gitteam.git.layout import find_checkout
from gitteam.git.repo import Repo
from gitteam.guards.after_shell import check_after_shell
from gitteam.guards.caller import Caller
from gitteam.guards.shell_check import check_shell
from gitteam.guards.write_check import check_write
from gitteam.work.identity import Teammate


def caller(teammate, started_in=None):
    actor = Teammate(find_checkout(str(teammate.path)), teammate.name, teammate.task_id, False)
    return Caller(Repo(find_checkout(str((started_in or teammate).path))), actor, str(teammate.path))


def rules(findings):
    return [finding.rule for finding in findings]


def test_the_checks_return_findings_and_claim_what_passes(project):
    api, rival = project.start("api"), project.start("api", "--name", "rival")

    assert rules(check_write(caller(api), ["src/web/a.ts"]).findings) == ["foreign-path"]
    assert check_shell(caller(api), "echo 1 > src/api/new.py").findings == []
    assert rules(check_write(caller(rival), ["src/api/new.py"]).findings) == ["claimed-path"]


def test_a_hint_names_the_teammate_only_outside_its_worktree(project):
    api = project.start("api")
    odd = "src/web/gitteam ask me.ts"

    [at_home] = check_write(caller(api), [odd]).findings
    [away] = check_write(caller(api, started_in=project), [odd]).findings

    assert at_home.hint.endswith(f"gitteam ask WHY --path '{odd}'")
    assert away.hint.endswith(f"gitteam ask --as api WHY --path '{odd}'")
    assert "need --as api" in project.shell_denial(project, "gitteam spawn web x", env={"GITTEAM_TEAMMATE": "api"})


def test_repeated_refusals_after_a_command_reach_the_inbox(project):
    api = project.start("api")
    for _ in range(3):
        started = time.time()
        api.write({"src/web/b.ts": "1\n", "src/api/b.py": "1\n"})
        [finding] = check_after_shell(caller(api, started_in=project), "make", started, "shell").own_doing
        assert "gitteam ask --as api" in finding.hint
        api.write({"src/web/b.ts": None, "src/api/b.py": None})
        assert check_after_shell(caller(api), "make clean", started, "shell").with_advice() == []

    assert "src/web/b.ts" in project.gitteam("inbox", "--list").stdout


def test_a_teammates_branch_is_the_one_in_its_task(project):
    for branch in ("fix/login", "restyle", "spare"):
        project.git("branch", branch)
    api = project.start("api", "--branch", "fix/login")
    project.spawn("web", "--branch", "restyle")
    expected = {
        "git switch fix/login": [],
        "git checkout -B fix/login": [],
        "git branch -D spare": [],
        "git switch -c team/api": ["wrong-branch"],
        "git branch -m fix/login other": ["wrong-branch"],
        "git branch -f restyle HEAD": ["protected-branch"],
        "git push origin HEAD:restyle": ["protected-branch"],
        "git update-ref refs/heads/trunk HEAD": ["protected-branch"],
    }

    assert {command: rules(check_shell(caller(api), command).findings) for command in expected} == expected


def test_the_merge_guard_knows_an_adopted_branch_by_its_task(project):
    for branch in ("restyle", "mine"):
        project.git("switch", "--quiet", "--create", branch, "trunk")
        project.commit({f"src/api/{branch}.py": "1\n"})
    project.git("switch", "--quiet", "trunk")
    web = project.spawn("web", "--branch", "restyle")
    # With no record and no trailer, only the branch shows whose work it is.
    web.git("reset", "--quiet", "--hard", project.git("log", "-1", "--format=%H", "restyle", "--", "src"))
    before = project.head()

    assert "[foreign-path]" in project.run("git", "merge", "restyle").stderr
    assert project.head() == before
    project.git("merge", "mine")


ALWAYS_LOADED = """
    deadline errors importer narration text git git.cache git.layout git.repo
    guards guards.caller guards.claude guards.claude.entry guards.claude.payload guards.claude.tools
    ledger ledger.guard_cache ledger.local model model.actor model.names
    rules rules.ownership rules.path_matching rules.policy sandbox sandbox.client work work.identity
"""
LOADED_FOR_A_WRITE = "guards.contention guards.write_check guards.writes"
LOADED_FOR_A_COMMAND = "guards.shell guards.shell.screen"


@pytest.mark.parametrize(
    ("tool", "tool_input", "more"),
    [
        ("Write", {"file_path": "src/api/app.py"}, LOADED_FOR_A_WRITE),
        ("Bash", {"command": "git status"}, LOADED_FOR_A_COMMAND),
    ],
    ids=["claimed write", "harmless command"],
)
def test_the_hot_path_loads_only_the_listed_modules(project, tool, tool_input, more):
    api = project.start("api", claims=["src/api/app.py"])
    assert project.denial(api, tool, tool_input) is None
    code = "from gitteam.guards.claude.entry import main; main(); import sys; print(*sys.modules)"

    loaded = subprocess.check_output(
        [sys.executable, "-I", "-c", code, project.path / ".git"],
        input=json.dumps({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": tool_input}),
        text=True,
        cwd=api.path,
        env={name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")},
    ).split()

    ours = {name.removeprefix("gitteam.") for name in loaded if name.startswith("gitteam.")}
    assert ours == {*ALWAYS_LOADED.split(), *more.split()}


def test_a_local_landing_imports_no_forge():
    code = "import sys, gitteam.work.landing.deliver; print(*sys.modules)"

    assert "gitteam.forges" not in subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
