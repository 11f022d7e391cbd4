"""Claude Code's own agent teams, which need an interactive session: it runs under a private tmux server."""

import json
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from support.model import API_KEY, bash, run_claude, tool, write
from support.project import TEAM

TEAMS_ON = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
IDENTITY_BLOCKS = ("[unassigned]", "[undeclared]", "[wrong-checkout]", "[wrong-teammate]", "[lead-delegates]")
PATIENCE_SECONDS = 150


@pytest.fixture
def terminal(model, home):
    """Starts the CLI in a project with a prompt, and waits for a condition."""
    if shutil.which("tmux") is None:
        pytest.skip("tmux is not installed")
    # A socket's path must be short, which pytest's folders are not.
    folder = tempfile.mkdtemp(dir="/tmp")
    tmux, started_in = ["tmux", "-S", f"{folder}/socket"], []

    def run(project, mode, prompt, until, folder=None):
        onboarded = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
            "projects": {str(project.path): {"hasTrustDialogAccepted": True}},
        }
        settings = {"permissions": {"allow": ["Bash"]}}
        project.write(
            {home / ".claude/.claude.json": json.dumps(onboarded), home / ".claude/settings.json": json.dumps(settings)}
        )
        claude = ["claude", "--teammate-mode", mode, "--permission-mode", "acceptEdits", prompt]
        started_in.append(project)
        env = model.env | TEAMS_ON | {"TERM": "xterm", "SHELL": "/bin/bash"}
        (folder or project).run(*tmux, "new-session", "-d", "-x", "200", "-y", "100", *claude, env=env).passes()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not until():
            assert time.monotonic() < deadline, project.run(*tmux, "capture-pane", "-p").stdout
            time.sleep(0.2)

    yield run
    for project in started_in:
        project.run(*tmux, "kill-server")
    shutil.rmtree(folder)


def teammate_script(project, model, name, own, foreign):
    """It gives up once with a step open, and never runs `done`."""
    worktree = f"{project.path}.team/{name}"
    return model.script(
        name,
        bash(
            f"gitteam declare --as {name} --intent Add --confidence high --reason Small --step Write --file {own}:new"
        ),
        tool("Read", file_path=f"{worktree}/README.md"),
        write(f"{worktree}/{foreign}", "not mine\n"),
        write(f"{worktree}/{own}", f"by {name}\n"),
        bash(f"cd {worktree} && git add {own} && git commit -m 'Add {own}'"),
        "I am stopping early.",
        bash(f"gitteam step 1 --as {name}"),
        "Finished.",
    )


@pytest.mark.parametrize("mode", ["in-process", "tmux"])
def test_a_lead_and_two_native_teammates_reach_two_landings(make_project, model, terminal, mode):
    definition = "---\nname: frontend\ndescription: Works on the web pages\n---\nYou build web pages.\n"
    team = TEAM.replace("[/src/web/]", "[/src/web/]\n    agent: frontend") + "lead: {delegate_only: true}\n"
    project = make_project(team, {".claude/agents/frontend.md": definition})
    api = teammate_script(project, model, "api", "src/api/x.py", "src/web/x.ts")
    pages = teammate_script(project, model, "pages", "src/web/y.ts", "src/api/y.py")
    lead = model.script(
        "lead",
        tool("Agent", name="api", description="The API", prompt=api),
        tool("Agent", name="pages", description="The pages", prompt=pages, subagent_type="frontend"),
        bash("gitteam wait >/dev/null 2>&1 && gitteam land api pages >/dev/null 2>&1"),
    )

    terminal(project, mode, lead, until=lambda: project.events().count("landed") == 2)

    assert (project.read("src/api/x.py"), project.read("src/web/y.ts")) == ("by api\n", "by pages\n")
    assert project.git("status", "--porcelain") == ""
    for name, role in [("api", "api"), ("pages", "web")]:
        assert f"You are {name}, a gitteam teammate in role {role}" in model.heard(name, request=0)
        assert "[foreign-path]" in model.results(name)[2]
        assert "[unfinished-plan]" in model.heard(name)
        assert not any(rule in model.heard(name) for rule in IDENTITY_BLOCKS)


@pytest.mark.slow
def test_an_agent_at_a_terminal_stops_to_ask_its_person(project, model, terminal):
    api = project.start("api")

    def waits_for():
        return project.gitteam("status", "--json").json["teammates"][0]["waits_for_person"]

    terminal(project, "in-process", model.script("api", bash("ls"), "Which port?"), lambda: waits_for() == "reply", api)

    assert len(model.requests["api"]) == 2


@pytest.mark.slow
def test_a_native_teammates_write_to_a_protected_path_waits_for_the_person(make_project, model, terminal):
    project = make_project("roles: [{name: api}]\nrequire: []\n")
    worktree = f"{project.path}.team/api"
    # The pause lets the session load the allow rules.
    api = model.script("api", write(f"{worktree}/a.py", ""), bash("sleep 4"), write(f"{worktree}/.npmrc", ""))
    lead = model.script("lead", tool("Agent", name="api", description="The API", prompt=api))

    def is_asked():
        rows = project.gitteam("status", "--json").json["teammates"]
        return [row["waits_for_person"] for row in rows] == ["permission"]

    terminal(project, "in-process", lead, until=is_asked)

    assert (Path(worktree, "a.py").exists(), Path(worktree, ".npmrc").exists()) == (True, False)
    assert len(model.requests["api"]) == 3


@pytest.mark.slow
def test_without_a_terminal_the_named_agent_is_a_subagent_and_still_gets_its_worktree(project, model):
    worktree = f"{project.path}.team/api"
    declare = "gitteam declare --as api --intent Add --confidence high --reason Small --step Write --file '**:new'"
    commit = f"cd {worktree} && echo x > src/api/x.py && git add . && git commit -m Add && gitteam step 1"
    api = model.script("api", bash("gitteam join api"), bash(declare), bash(commit))
    call = tool("Agent", name="api", description="The API", prompt=api, run_in_background=False)

    run_claude(project, model, model.script("lead", call, bash("gitteam land api")), env=TEAMS_ON)

    assert "first run: gitteam join api" in model.heard("api", request=0)
    assert project.read("src/api/x.py") == "x\n"
