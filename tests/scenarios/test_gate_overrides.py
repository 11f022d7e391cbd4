"""An override of a failing gate covers the gates that the person saw fail, and no other."""

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.task import Decision

from support.person import decide, ssh_key
from support.project import TEAM

GATES = """\
gates:
  - {name: style, run: 'test ! -e src/api/untidy'}
  - {name: unit, run: 'test ! -e ~/broken'}
"""


def untidy(project):
    api = project.start("api")
    api.commit({"src/api/untidy": "1\n"})
    api.gitteam("step", "1").passes()
    return api


def waived_by(project, *rules):
    result = decide(project, "approve", "api", *(f"--override={rule}" for rule in rules), "--why=Fine", "--json")
    return {one["rule"]: one["paths"] for one in result.json["decisions"]}


def test_a_gate_that_fails_only_later_still_refuses_and_each_waived_one_is_named(make_project, home):
    key, approver = ssh_key(home, "ada@example.com")
    project = make_project(f"{TEAM}{GATES}approvers: ['{approver}']\n")
    api, sign = untidy(project), ("approve", "api", "--override=gate-failed", "--why=Fine", f"--sign-key={key}")
    assert api.refusal("done") == ["gate-failed"]

    # Nobody has seen `unit` fail, and signing asks nothing.
    (home / "broken").touch()
    assert project.gitteam(*sign).passes().stderr.endswith("any other must pass:\n  style [gate-failed]\n")
    assert api.refusal("done") == ["gate-failed"]
    (home / "broken").unlink()
    assert "api passed the gates (commands: unit; failed but waived: style)" in api.gitteam("done").passes().stdout
    checked = project.gitteam("check", "--head", api.branch, "--gates").passes()
    assert "overridden by a person: gate 'style'" in checked.stdout + checked.stderr

    (home / "broken").touch()
    assert project.refusal("land", "api") == ["target-broken"]
    assert project.gitteam(*sign).passes().stderr.endswith("any other must pass:\n  unit [gate-failed]\n")
    warnings = project.json("land", "api")["warnings"]
    assert [(one["rule"], one["message"].split()[1]) for one in warnings] == [
        ("waived-gate", "'style'"),
        ("waived-gate", "'unit'"),
    ]


def test_with_no_refusal_of_this_change_the_gates_are_run_and_a_gate_can_be_named(make_project, home):
    project = make_project(TEAM + GATES)
    api = untidy(project)
    (home / "broken").touch()
    assert api.refusal("done") == ["gate-failed", "gate-failed"]
    (home / "broken").unlink()
    api.commit({"src/api/untidy": "2\n"})

    assert waived_by(project, "gate-failed", "gate-unchecked") == {
        "gate-failed": ["style"],
        "gate-unchecked": ["(no gate)"],
    }
    assert project.refusal("approve", "api", "--override=gate-failed:unti", "--why=x") == ["not-overridable"]
    assert waived_by(project, "gate-failed:unit") == {"gate-failed": ["unit"]}
    (home / "broken").touch()
    assert api.json("done")["waived"] == ["style", "unit"]


@pytest.mark.slow
def test_a_gate_that_gives_no_answer_is_waived_alone(make_project, home):
    gates = "gates: [{name: docs, run: 'exit 127'}, {name: unit, run: 'test ! -e ~/gone || exit 127'}]\n"
    project = make_project(TEAM + gates)
    api = untidy(project)

    assert waived_by(project, "gate-unchecked") == {"gate-unchecked": ["docs"]}
    assert api.json("done")["waived"] == ["docs"]
    (home / "gone").touch()
    assert project.refusal("land", "api", code=3) == ["gate-unchecked"]


@pytest.mark.slow
def test_an_override_that_the_first_release_stored_covers_every_gate(make_project, home):
    project = make_project(TEAM + GATES)
    api = untidy(project)
    (home / "broken").touch()

    def store(snapshot):
        task = snapshot.state.named("api")
        task.decisions.append(Decision("override", "ada", now(), api.git("rev-parse", "HEAD"), "Fine", "gate-failed"))
        return Event(EventKind.OVERRIDE, task, "ada overrode gate-failed")

    transact(Repo.open(str(project.path)), store)

    assert api.json("done")["waived"] == ["style", "unit"]
