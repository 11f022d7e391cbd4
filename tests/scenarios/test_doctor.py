import json
import threading

import pytest

from gitteam.api import Team

from support.project import TEAM, Project

SETTINGS = ".claude/settings.local.json"


@pytest.fixture(autouse=True)
def quick(request, monkeypatch):
    """Only the tests about Claude Code's version start it."""
    if "version" not in request.node.name:
        monkeypatch.setattr("gitteam.agent_clis.claude_health.claude_version", lambda: ("", []))


@pytest.fixture
def project(make_project):
    return make_project(TEAM + "gates: ['true']\n")


def not_ok(project, **options):
    checks = project.gitteam("doctor", "--json", **options).json["checks"]
    return {one["name"]: [finding["rule"] for finding in one["findings"]] for one in checks if one["result"] != "ok"}


def traces(project):
    asked = (["for-each-ref"], ["worktree", "list"], ["status", "--porcelain", "--ignored"], ["config", "--list"])
    return [project.git(*words) for words in asked], (project.path / ".git/ORIG_HEAD").exists()


def test_it_proves_each_guard_finds_claudes_version_and_leaves_no_trace(project, home):
    project.start("api")
    project.write({".git/hooks/pre-commit": '#!/bin/sh\ntouch "$HOME/ran"\n'})
    before = traces(project)

    checks = {one["name"]: one for one in project.json("doctor")["checks"]}

    assert {one["result"] for one in checks.values()} == {"ok"}
    assert [checks[f"{kind} guard"]["summary"] for kind in ("commit", "write", "merge")] == [
        "refused a probe commit",
        "refused a probe write",
        "refused a probe merge",
    ]
    assert checks["Claude Code"]["summary"].startswith("2.")
    assert (traces(project), (home / "ran").exists()) == (before, False)


def test_it_names_a_slow_check_while_that_runs(project, monkeypatch):
    named = threading.Event()
    monkeypatch.setattr("gitteam.work.setup.doctor._QUIET_SECONDS", 0.01)
    monkeypatch.setattr("gitteam.work.setup.doctor._managers", lambda repo: (f"named: {named.wait(10)}", []))

    team = Team(project.path, on_message=lambda line: line.startswith("checking hook managers") and named.set())

    assert "named: True" in [one["summary"] for one in team.doctor()["checks"]]


@pytest.mark.parametrize(("version", "code", "least"), [("2.1.283", 0, "2.1.358"), ("2.0.300", 1, "2.1.211")])
def test_an_untested_version_of_claude_is_a_warning_and_one_too_old_a_problem(
    project, home, tools, version, code, least
):
    Project(home).write({"bin/claude": f"#!/bin/sh\necho '{version} (Claude Code)'\n"})

    result = project.gitteam("doctor", env={"PATH": f"{home}/bin:{tools}:/usr/bin:/bin"})

    assert result.code == code
    assert f"Claude Code {version} is older than {least}" in result.stdout + result.stderr


def test_the_first_doctor_tries_the_hook_of_a_codex_that_was_never_launched(make_project, monkeypatch):
    project = make_project("version: 2\nroles: [{name: dev, cli: codex}]\ngates: ['true']\n")
    monkeypatch.setattr("gitteam.agent_clis.codex_health.examine", lambda *_: ("", []))
    monkeypatch.setattr(
        "gitteam.agent_clis.codex_settings.install_hook_script",
        lambda _: project.write({".git/gitteam/codex-hook": "#!/bin/sh\n"}),
    )

    assert not_ok(project) == {"write guard": ["probe-failed"], "Claude Code": []}


def test_hooks_that_look_right_but_do_nothing_fail_their_probes(project):
    for script in ("gitteam/hooks/pre-commit", "hooks/reference-transaction", "gitteam/claude-hook"):
        project.write({f".git/{script}": "".join(project.read(f".git/{script}").splitlines(True)[:2])})

    assert not_ok(project) == {f"{kind} guard": ["probe-failed"] for kind in ("commit", "write", "merge")}
    assert project.gitteam("doctor").code == 1

    project.gitteam("init").passes()
    assert not_ok(project) == {}


@pytest.mark.slow
def test_a_repointed_hooks_path_is_seen_and_land_still_refuses(project):
    api = project.start("api").finish({"src/api/x.py": ""})
    project.git("config", "core.hooksPath", ".git/elsewhere")
    assert "warning: the merge guard is inactive" in project.gitteam("status").stdout
    assert not_ok(project) == {"hooks": ["hooks-inactive"], "merge guard": ["probe-failed"]}

    project.write({".git/config": project.read(".git/config") + "[core]\nhooksPath = .git/later\n"})
    assert project.json("status")["teammates"][0]["hooks_active"] is True
    project.gitteam("init").passes()
    assert not_ok(project) == {}

    api.git("config", "--worktree", "core.hooksPath", "/dev/null")
    api.commit({"src/web/a.ts": "mine\n"})
    assert "warning: api: git hooks are inactive" in project.gitteam("status").stdout
    assert "foreign-path" in project.refusal("land", "api")
    fix = project.gitteam("doctor", "--json").json["findings"][0]["hint"].removeprefix("run ")
    project.run("sh", "-c", fix).passes()
    assert not_ok(project) == {}


def test_claude_hooks_that_are_gone_or_switched_off_are_flagged(project):
    project.write({SETTINGS: json.dumps(json.loads(project.read(SETTINGS)) | {"disableAllHooks": True})})
    assert "sets disableAllHooks" in project.json("status")["problems"][0]["message"]

    project.write({SETTINGS: "{}"})
    assert not_ok(project) == {"hooks": ["hooks-inactive"]}


def test_an_agent_definition_counts_once_it_is_committed(make_project):
    project = make_project(TEAM.replace("read_only: true", "agent: critic") + "gates: ['true']\n")
    definition = {".claude/agents/review.md": "\ufeff---\r\nname: critic\r\ndescription: Reviews\r\n---\r\nBe strict."}
    project.write(definition)
    assert "hint: commit its file in .claude/agents/ on trunk" in project.gitteam("doctor").stderr

    project.commit(definition)
    assert not_ok(project) == {}


def test_an_edit_of_the_team_file_that_does_not_count_yet_is_pointed_out(make_project):
    team = TEAM + "gates: ['true']\n"
    project = make_project(team)
    project.write({".gitteam/team.yaml": team.replace("\n", "\r\n")})
    assert "warning" not in project.gitteam("land", "--ready").stderr

    project.write({".gitteam/team.yaml": team.replace("'true'", "'false'")})
    assert not_ok(project) == {"team file": ["uncommitted-team-file"]}
    assert "do not count until they are committed on 'trunk'" in project.gitteam("land", "--ready").stderr


def test_a_broken_team_file_or_ledger_is_reported_and_no_guard_is_called_sound(project):
    project.commit({".gitteam/team.yaml": "roles: 7\n"})
    project.git("branch", "gitteam/ledger", "trunk")

    assert not_ok(project) == {"team file": ["bad-team-file"], "ledger": ["bad-ledger"], "guards": []}


def test_with_gates_it_finds_a_command_that_would_fail_for_everyone(make_project):
    project = make_project(TEAM + "gates: ['cat needed.txt']\n")

    assert project.refusal("doctor", "--gates") == ["target-broken"]
    project.commit({"needed.txt": ""})
    assert "1 pass on trunk" in project.gitteam("doctor", "--gates").passes().stdout
