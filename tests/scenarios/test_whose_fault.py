"""A failure goes to whoever can fix it: the agent for what its branch broke, and a person for the rest."""

import json

import pytest

from support.agents import commits, prompts
from support.person import decide
from support.project import TEAM

NEEDS_SERVICE = "gates: [{name: tests, run: 'test ! -e ~/down || { echo no database; exit 1; }', retries: 0}]\n"
NOT_BOTH = """\
worktree: {setup: '! { test -e a.txt && test -e b.txt && echo two versions of one package; }'}
gates: [{name: tests, run: 'true'}]
"""


def inbox(project):
    return [(item["kind"], item["command"]) for item in project.json("inbox")["items"]]


def first_then(first, then):
    return f"<<if test -e ~/once; then {then}; else touch ~/once; {first}; fi>>"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("team", "said"),
    [
        ("worktree: {setup: '! cat stale.lock'}\ngates: [{name: tests, run: 'true'}]\n", "left over"),
        ("gates: [{name: tests, run: 'test ! -e stale.lock || no-such-tool'}]\n", "no-such-tool"),
    ],
)
def test_what_only_the_branch_cannot_run_goes_back_to_its_agent(make_team, home, team, said):
    project = make_team(more=team)
    fix = f"git rm -q stale.lock && {commits('a.txt')}"
    project.spawn("dev", task=first_then(commits("stale.lock", "left over"), fix))

    project.gitteam("run", "--land").passes()

    feedback = prompts(home, "dev")[1].partition("Your work does not pass yet")[2]
    assert said in feedback and "trunk alone does not fail so" in feedback
    assert (project.state("dev"), (home / "notified").exists()) == ("landed", False)


@pytest.mark.slow
def test_a_setup_that_two_branches_break_together_goes_back_to_the_later_one(make_team):
    project = make_team(more=NOT_BOTH)
    for name in "ab":
        teammate = project.spawn("dev", "--name", name)
        teammate.commit({f"{name}.txt": ""})
        teammate.gitteam("done").passes()

    result = project.gitteam("land", "a", "b", "--json")

    [finding] = result.json["findings"]
    assert (result.code, finding["rule"], finding["output"]) == (1, "setup-failed", "two versions of one package")
    assert finding["message"].endswith("together with a")
    assert (project.state("a"), project.events("b").count("returned"), inbox(project)) == ("landed", 1, [])


@pytest.mark.slow
def test_a_broken_target_goes_to_a_person_and_costs_no_further_launch(make_team, home):
    project = make_team(more=NEEDS_SERVICE)
    # The pass that this leaves behind must not put the blame on the branch.
    project.gitteam("doctor", "--gates").passes()
    (home / "down").touch()
    project.spawn("dev", task=f"<<{commits('a.txt')}>>")

    for _ in range(2):
        assert project.refusal("run", "dev") == ["target-broken"]
        assert inbox(project) == [("target-broken", "gitteam run dev")]
    assert "no database" in project.gitteam("inbox", "--list").stdout
    (home / "down").unlink()
    project.gitteam("run", "dev", "--land").passes()

    assert (project.state("dev"), len(prompts(home, "dev"))) == ("landed", 1)


@pytest.mark.slow
def test_an_agent_can_be_told_to_fix_the_target_and_its_landing_frees_the_others(make_team, home):
    project = make_team(more="gates: [{name: tests, run: test -e fix.txt, retries: 0}]\n")
    project.spawn("dev", task=first_then(commits("a.txt"), commits("fix.txt")))
    project.spawn("dev", "--name", "other", task=f"<<{commits('b.txt')}>>")
    project.gitteam("run")
    assert [kind for kind, _ in inbox(project)] == ["target-broken"] * 2

    decide(project, "tell", "dev", "Fix the tests too")
    project.gitteam("run", "dev", "--land")

    assert (project.state("dev"), inbox(project)) == ("landed", [])
    project.gitteam("run", "other", "--land")
    assert (project.state("other"), len(prompts(home, "other"))) == ("landed", 1)


@pytest.mark.slow
def test_a_missing_signing_program_is_named_by_doctor_and_after_one_launch(make_team, home):
    project = make_team()
    project.spawn("dev", task=f"<<{commits('a.txt')}; true>>")
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "no-such-signer")

    said = "git signs each commit with 'no-such-signer', which was not found"
    assert said in project.gitteam("doctor").stdout
    project.gitteam("run")

    assert (inbox(project), len(prompts(home, "dev"))) == ([("cannot-commit", "gitteam run dev")], 1)
    assert said in project.json("inbox")["items"][0]["message"]


def test_doctor_names_each_setting_that_keeps_a_role_from_committing(make_project, home, monkeypatch):
    monkeypatch.setattr("gitteam.agent_clis.claude_health.claude_version", lambda: ("", []))
    team = """\
        roles:
          - {name: writer, agent: editor, judge: critic}
          - {name: critic, agent: editor}
          - {name: careful, disallowed_tools: ["Bash(gitteam *)", "Bash(git push *)"]}
          - {name: bare, env_allow: [PATH]}
        """
    project = make_project(team, {".claude/agents/e.md": "---\nname: editor\ntools: Read, Edit\n---\n"})
    project.git("config", "user.useConfigOnly", "true")
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": {"ask": ["Bash(git add:*)", "Bash(rm *)"]}}))

    [check] = [one for one in project.json("doctor")["checks"] if one["name"] == "committing"]

    assert check["result"] == "warning"
    assert [finding["message"] for finding in check["findings"]] == [
        f"the permission rule 'Bash(git add:*)' in '{home}/.claude/settings.json' needs a person to allow git add",
        "role 'writer' has no Bash tool, as '.claude/agents/e.md' does not give it one",
        "the permission rule 'Bash(gitteam *)' in the disallowed_tools of role 'careful' (.gitteam/team.yaml:4)"
        " denies gitteam declare",
        "git has no name and address to commit with in the environment of role 'bare'",
    ]


@pytest.mark.slow
def test_blame_on_the_target_names_the_earlier_gate_that_the_run_skipped(make_project):
    gates = """\
gates:
  - {name: bundle, run: 'touch bundle.js', paths: [/src/web/]}
  - {name: smoke, run: 'test ! -e src/web/entry.ts || test -e bundle.js'}
  - {name: size, run: 'true', paths: [/src/web/]}
"""
    project = make_project(TEAM + gates)
    project.start("web").finish({"src/web/entry.ts": "1\n"})
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.gitteam("land", "web").passes()

    [finding] = project.gitteam("land", "api", "--json").json["findings"]

    assert finding["rule"] == "target-broken"
    assert finding["message"].endswith("with no branch merged, in a run that skips the earlier 'bundle'")
    assert finding["hint"].startswith("if it needs what 'bundle' makes, widen the paths or roles there")
