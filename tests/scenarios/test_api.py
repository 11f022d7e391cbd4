"""`gitteam.api.Team`: the same documents, errors and permissions as the command line, and no output."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gitteam.api import BadInput, CouldNotCheck, Refusal, Team
from gitteam.cli.parser import command_names

from support.person import ssh_key, typing
from support.project import TEAM


def rules_of(raised):
    return [finding.rule for finding in raised.value.findings]


def test_each_command_has_a_method():
    assert [name for name in command_names() if not hasattr(Team, name)] == ["completion", "demo", "ui"]


def test_a_method_returns_what_json_prints(project):
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    team = Team(project.path)

    assert team.status() == project.json("status")
    assert team.show("api") == project.json("show", "api")
    assert team.review("api") == project.json("review", "api")
    assert team.log(last=2) == project.json("log", "-n2")
    assert team.owner("src/web/a.ts") == project.json("owner", "src/web/a.ts")
    assert team.check(head="team/api") == project.json("check", "--head", "team/api")
    assert team.inbox() == project.json("inbox")


def test_a_task_goes_from_spawn_to_landing_with_no_output(make_project, capfd):
    project, messages = make_project(TEAM + "gates: ['echo noise; echo more >&2']"), []
    team = Team(project.path, on_message=messages.append)

    worktree = Path(team.spawn("api", "Change the port")["worktree"])
    Team(worktree / "src").declare(intent="Do it", confidence="high", reason="Small", steps="Edit", files="**:port")
    (worktree / "src/api/app.py").write_text("PORT = 2\n")
    project.git("-C", worktree, "commit", "-qam", "Change the port")
    team.step(1, name="api")
    team.done(name="api")
    landed = Team(project.path).land("api")

    assert landed["landed"][0]["commit"] == project.head()
    assert any(message.startswith("gate ") for message in messages)
    assert capfd.readouterr() == ("", "")


def test_a_partial_failure_raises_with_what_did_happen(project):
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.start("web")

    with pytest.raises(Refusal) as raised:
        Team(project.path).land("api", "web")

    assert [one["name"] for one in raised.value.data["landed"]] == ["api"]
    assert "not-done" in rules_of(raised)
    assert raised.value.as_json()["refused"] == project.gitteam("land", "web", "--json").json["refused"]


def test_bad_arguments_and_failures_raise_the_other_two_errors(project, tmp_path):
    for call in (
        lambda: Team(tmp_path / "nowhere").status(),
        lambda: Team(project.path).show("nobody"),
        lambda: Team(project.path).run(budget=-1),
        lambda: Team(project.path).init(ci="nothing"),
    ):
        with pytest.raises(BadInput):
            call()
    project.spawn("api")
    with pytest.raises(CouldNotCheck):
        Team(project.path).wait("api", timeout=0)


def test_a_decision_needs_a_key_even_at_a_terminal(project, home):
    project.start("api")
    team, (key, _) = Team(project.path / "src"), ssh_key(home, "person@example.com")

    with typing("y\n"), pytest.raises(Refusal) as raised:
        team.grant("api", "web/a.ts")

    assert rules_of(raised) == ["human-only"]
    assert team.grant("api", "web/a.ts", sign_key=key)["decisions"][0]["paths"] == ["src/web/a.ts"]


@pytest.mark.parametrize("variable", ["GITTEAM_TEAMMATE", "GITTEAM_JUDGE"])
def test_an_agent_gets_one_rule_id_from_the_hook_the_command_and_the_api(project, monkeypatch, variable):
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    before = project.head()
    monkeypatch.setenv(variable, "api")
    expected = {"land api": "lead-only", "pr api": "lead-only", "remove api": "lead-only", "stop api": "lead-only"}
    expected |= {"run": "teammate-spawns", "spawn web": "teammate-spawns", "init": "human-only"}
    expected |= {"uninstall": "human-only", "approve api": "human-only"}

    for words, rule in expected.items():
        command, *arguments = words.split()
        with pytest.raises(Refusal) as raised:
            getattr(Team(api.path), command)(*arguments)
        assert rules_of(raised) == api.refusal(command, *arguments) == [rule]
        assert f"[{rule}]" in project.shell_denial(api, f"gitteam {words}")
    assert project.head() == before


def test_a_message_names_who_sent_it(project, monkeypatch):
    project.start("api")
    senders = {"": "a person", "CLAUDE_CODE_CHILD_SESSION": "an agent of the team", "GITTEAM_JUDGE": "the judge"}

    for variable, sender in senders.items():
        project.gitteam("tell", "api", "Hello", env={variable: "1"} if variable else {}).passes()

        assert Team(project.path).log(last=1)["events"][0]["summary"] == f"message from {sender}: Hello"


def test_threads_share_a_team_and_hear_only_their_own_calls(make_project):
    project = make_project("roles: [{name: coder}]\nrequire: []\nworktree: {setup: 'true'}\ngates: ['true']")
    shared, folder = Team(project.path), os.getcwd()

    def work(name):
        messages = []
        worktree = Path(Team(project.path, on_message=messages.append).spawn("coder", name, name=name)["worktree"])
        (worktree / name).write_text(name)
        project.git("-C", worktree, "add", name)
        project.git("-C", worktree, "commit", "-qm", name)
        shared.done(name=name)
        return messages, shared.land(name)["landed"][0]["name"]

    names = ["one", "two", "three", "four"]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, names))

    assert [landed for _, landed in results] == [project.read(name) for name in names] == names
    assert [re.findall(r"setting up .*/(\w+):", "\n".join(heard)) for heard, _ in results] == [[one] for one in names]
    assert os.getcwd() == folder


def test_the_example_in_the_docs_runs(project):
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.start("web")
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL)

    printed = project.run(sys.executable, "-I", "-c", example[1]).passes().stdout

    assert sorted(printed.splitlines()) == [
        f"api landed at {project.head()[:12]}",
        "warning: .gitteam/team.yaml has no gate, so work lands untested",
        "web is working; next: gitteam show web",
    ]
