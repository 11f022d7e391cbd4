"""A task's state, its needs and deadlocks, decided from facts alone."""

from dataclasses import replace

import pytest

from gitteam.errors import Finding
from gitteam.model.state import Need
from gitteam.model.task import Block, Completion, Decision, Question, Step, Task, Uncertainty, Verdict
from gitteam.rules.progress import Activity, Facts, deadlocks, low_verdict, progress_from
from gitteam.team.parse import parse_team

TEAM = parse_team(b"version: 1\nroles: [{name: dev}]\n", "team.yaml")
ROLE = TEAM.role("dev")
QUESTION, REQUEST = Question("Q1", "UTC?"), Question("Q1", "I need it", ["a.txt"])
BUDGET, FAILED = Block("budget", "spent"), Block("agent-failed", "crashed")
REJECTION = Decision("reject", "Ann", "", "c1")


def task(**fields):
    return Task("id", "a", "dev", "text", "team/a", "base", "", **fields)


def facts(*, gates=None, unread=False, claimed=False, agent=None, others=None, **fields):
    findings = None if gates is None else [Finding(rule, rule, "") for rule in gates]
    plain = Facts(
        TEAM,
        ROLE,
        task(),
        [],
        [],
        findings,
        still_valid=lambda _: True,
        has_unread_message=lambda: unread,
        only_claimed=lambda _: claimed,
        awaited_by=lambda name: (others or {}).get(name, []),
        activity=lambda: agent or Activity(),
    )
    return replace(plain, **fields)


@pytest.mark.parametrize(
    ("given", "state", "next_command", "needs"),
    [
        (facts(), "assigned", "run a", []),
        (facts(agent=Activity(True, True, False)), "assigned", "show a --output", []),
        (facts(agent=Activity(True, True, True)), "working", "show a", []),
        (facts(task=task(claims=["a.txt"])), "working", "show a", []),
        (facts(agent=Activity(True, False, True)), "stopped", "run a", []),
        (facts(task=task(block=BUDGET)), "needs-human", "extend a", ["budget"]),
        (facts(task=task(block=FAILED)), "needs-human", "run a", ["agent-failed"]),
        (facts(open_questions=[QUESTION]), "needs-human", "answer a Q1 TEXT", ["question"]),
        (facts(open_questions=[REQUEST]), "needs-human", "grant a a.txt", ["grant"]),
        (facts(open_questions=[REQUEST], claimed=True, waits_for=["b"]), "waiting", "show b", ["grant"]),
        (
            facts(open_questions=[REQUEST], claimed=True, waits_for=["b"], others={"b": ["a"]}),
            "waiting",
            "grant a a.txt",
            ["grant"],
        ),
        (facts(waits_for=["b"], others={"b": ["c"], "c": ["a"]}), "waiting", "inbox", []),
        (facts(waits_for=["b"], others={"b": ["c"], "c": ["b"]}), "waiting", "show b", []),
        (
            facts(role=ROLE._replace(resolve_by="human"), task=task(uncertainties=[Uncertainty("U1", "?")])),
            "needs-human",
            "answer a U1 TEXT",
            ["uncertainty"],
        ),
        (
            facts(role=ROLE._replace(approve_plan=True), task=task(intent="i", reason="r", plan=[Step("s")])),
            "needs-human",
            "approve a",
            ["plan"],
        ),
        (facts(gates=["no-verdict"]), "done", "judge a", []),
        (facts(gates=["no-verdict", "unapproved"]), "done", "judge a", []),
        (facts(gates=["conflict", "no-verdict"], task=task(intent="i")), "working", "show a", []),
        (facts(gates=["unapproved"]), "needs-human", "approve a", ["approval"]),
        (facts(gates=["unapproved"], task=task(intent="i", decisions=[REJECTION])), "working", "show a", []),
        (facts(gates=[]), "ready", "land a", []),
        (facts(gates=[], unread=True), "ready", "run a", []),
        (facts(gates=[], task=task(block=BUDGET)), "ready", "land a", []),
        (facts(gates=[], task=task(block=BUDGET), unread=True), "needs-human", "extend a", ["budget"]),
        (facts(gates=[], task=task(block=FAILED)), "ready", "land a", ["agent-failed"]),
        (facts(gates=[], task=task(block=Block("could-not-check", "no push"))), "ready", "run a", ["could-not-check"]),
        (facts(gates=[], open_questions=[QUESTION]), "needs-human", "answer a Q1 TEXT", ["question"]),
        (facts(gates=[], open_questions=[REQUEST]), "ready", "land a", ["grant"]),
    ],
)
def test_state(given, state, next_command, needs):
    now = progress_from(given)

    assert (now.state, now.next_command, [need.kind for need in now.needs]) == (state, f"gitteam {next_command}", needs)


def test_a_blocked_task_costs_no_further_look_up():
    def look_up(*_):
        pytest.fail("looked up")

    lazy = dict.fromkeys(["has_unread_message", "only_claimed", "awaited_by", "activity", "still_valid"], look_up)

    assert progress_from(facts(task=task(block=BUDGET), **lazy)).cause.kind == "budget"


@pytest.mark.parametrize(
    ("kind", "decision", "rule"),
    [
        ("question", "answer", "question"),
        ("uncertainty", "answer", "open-uncertainty"),
        ("grant", "grant", "grant"),
        ("plan", "approve", "unapproved-plan"),
        ("approval", "approve", "unapproved"),
        ("stuck", "extend", "stuck"),
        ("could-not-check", None, "could-not-check"),
        ("landing-undone", None, "landing-undone"),
        ("unknown-role", None, "unknown-role"),
    ],
)
def test_what_settles_a_need(kind, decision, rule):
    need = Need(kind, "", "")

    assert (need.decision, need.rule) == (decision, rule)


def test_a_teammate_on_two_cycles_hides_neither():
    assert deadlocks({"a": ["b"], "b": ["a", "c"], "c": ["b"], "d": ["gone"]}) == [["a", "b"], ["b", "c"]]


LOW, HIGH = Verdict("c1", "", "qa", 3), Verdict("c2", "", "qa", 9)
OVERRIDE = Decision("override", "Ann", "", "c1", rule="low-score")


@pytest.mark.parametrize(
    ("head", "done_at", "fields", "expected"),
    [
        ("c1", "c1", {"verdicts": [LOW]}, LOW),
        ("c2", "c1", {"verdicts": [LOW]}, LOW),
        ("c2", "c2", {"verdicts": [LOW]}, None),
        ("c3", "c2", {"verdicts": [LOW, HIGH]}, None),
        ("c1", "c2", {"verdicts": [LOW, HIGH]}, LOW),
        ("c1", "c1", {"verdicts": [LOW], "decisions": [OVERRIDE]}, None),
    ],
    ids=["unchanged", "being fixed", "done again", "passed since", "fix reverted", "overridden"],
)
def test_which_low_score_stands(head, done_at, fields, expected):
    judged = task(completions=[Completion(done_at, "")], **fields)

    assert low_verdict(ROLE._replace(judge="qa"), judged, lambda commit: commit == head) == expected
