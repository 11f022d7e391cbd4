"""gitteam inside the sandboxes that Claude Code and Codex put around their own shells."""

import json
import shutil

import pytest

from support.agents import DECLARE
from support.codex import shell
from support.model import bash, run_claude
from support.project import TEAM

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("loopback_only")]
# The sandboxes let no command write there, so this gate passes only outside them.
GATED = TEAM + "gates: ['echo ran >>~/gate']\n"
WORK = "echo 1 >src/api/b.py && git add -A && git commit -qm Work"


@pytest.fixture
def sandboxed(make_project):
    if not shutil.which("socat"):
        pytest.skip("Claude Code's sandbox needs socat")
    return make_project(GATED, {".claude/settings.json": json.dumps({"sandbox": {"enabled": True}})})


def test_claude_codes_teammate_finishes_and_its_lead_is_shown_the_way_out(sandboxed, model, home):
    api = sandboxed.spawn("api")
    sandboxed.commit({"README.md": "New.\n", ".vscode/settings.json": "{}\n"})
    steps = [bash(DECLARE), bash(f"{WORK} && gitteam status"), bash("gitteam update"), bash("gitteam done --steps all")]

    run_claude(api, model, model.script("api", *steps))

    _, status, update, done = model.results("api")
    assert "api   working" in status
    assert "warning" not in status
    assert f"Claude Code's sandbox keeps '{api.path}/.vscode/settings.json' read-only [sandboxed]" in update
    assert "ran gitteam update for you" in model.heard("api") and api.read(".vscode/settings.json") == "{}\n"
    assert "[sandboxed]\nhint: nothing else is missing, so end your turn" in done
    assert (sandboxed.state("api"), (home / "gate").read_text()) == ("ready", "ran\n")

    before = sandboxed.git("for-each-ref")
    run_claude(sandboxed, model, model.script("lead", bash("gitteam spawn web Task; gitteam run api --land")))
    assert model.results("lead")[0].count("[sandboxed]\nhint: a person can run it in a terminal of their own, or") == 2
    assert sandboxed.git("for-each-ref") == before

    (home / ".claude/settings.json").write_text(json.dumps({"sandbox": {"excludedCommands": ["gitteam *"]}}))
    run_claude(sandboxed, model, model.script("freed", bash("gitteam land api")))
    assert sandboxed.state("api") == "landed"


def test_codex_by_hand_or_as_a_command_is_shown_the_way_out_and_takes_no_decision(make_project, codex):
    project = make_project(GATED.replace("roles:\n", "roles:\n  - {name: plain, command: [codex, exec, '{prompt}']}\n"))
    api = project.spawn("api")

    def by_hand(name, *steps):
        options = ["-s", "workspace-write", "-c", "allow_login_shell=false"]
        api.run("codex", "exec", *options, codex.script(name, *steps), env=codex.env).passes()
        return codex.results(name)

    looked, declared, spawned = by_hand("confined", *map(shell, ["gitteam status", DECLARE, "gitteam spawn web Task"]))
    assert "exited with code 0" in looked and "1 teammate" in looked
    assert "Codex's sandbox keeps the git dir read-only" in declared
    assert "in Codex's sandbox, gitteam cannot manage worktrees" in spawned

    (codex.home / "rules").mkdir()
    (codex.home / "rules/default.rules").write_text(
        'prefix_rule(pattern=["gitteam"], decision="allow")\n'
        'prefix_rule(pattern=["git", ["add", "commit"]], decision="allow")\n'
    )
    steps = [DECLARE, "echo 1 >src/api/b.py", "git add src/api/b.py", "git commit -m Work", "gitteam done --steps all"]
    *_, granted = by_hand("freed", *map(shell, steps), shell("gitteam grant api src/web/a.ts", tty=True))
    assert "[human-only]" in granted
    assert project.state("api") == "ready"

    project.spawn("plain", task=codex.script("plain", shell(WORK)))
    assert project.refusal("run", "plain", code=3, env=codex.env) == ["cannot-commit"]
    assert "replace its command with cli: codex" in project.gitteam("inbox", "--list").stdout
    assert project.events("plain").count("launch") == 1
