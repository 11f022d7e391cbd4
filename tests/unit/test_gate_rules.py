"""The gates that read a task's facts. The commit "same" is the change at hand; "other" is not."""

import pytest

from gitteam.model.task import Completion, Decision, FileNote, Step, Task, Uncertainty, Verdict
from gitteam.rules import completion, review
from gitteam.rules.path_matching import PathFolding
from gitteam.team.parse import parse_team

DOUBT = Uncertainty("U1", "Sure?")
SETTLED = Uncertainty("U1", "Sure?", "I checked")


def team_with(role_keys="", top=""):
    team = parse_team(f"roles: [{{name: api, {role_keys}}}, {{name: reviewer}}]\n{top}".encode(), "team.yaml")
    return team, team.roles[0]


def task_with(**facts):
    finished = {
        "intent": "Add x",
        "reason": "Small",
        "plan": [Step("Write it", "finished")],
        "code_view": [FileNote("/src/", "all of it")],
        "completions": [Completion("same", "now")],
    }
    return Task("api-1", "api", "api", "Add x", "team/api", "base", "now", **finished | facts)


def decided(kind, subject="same", **more):
    return Decision(kind, "test@example.com", "now", subject, **more)


def scored(score, commit="same", judge="reviewer", covers=()):
    return Verdict(commit, "now", judge, score, covers=list(covers))


PLAN = task_with().plan_digest


@pytest.mark.parametrize(
    ("role_keys", "facts", "expected"),
    [
        ("", {}, []),
        ("", {"intent": ""}, ["undeclared"]),
        ("", {"plan": []}, ["undeclared"]),
        ("", {"plan": [Step("a"), Step("b", "dropped", "no need")]}, ["unfinished-plan"]),
        ("", {"code_view": [FileNote("/docs/", "elsewhere")]}, ["undescribed-change"]),
        ("", {"uncertainties": [DOUBT]}, ["open-uncertainty"]),
        ("", {"uncertainties": [SETTLED]}, []),
        ("resolve_by: human", {"uncertainties": [SETTLED]}, ["open-uncertainty"]),
        ("resolve_by: human", {"uncertainties": [DOUBT], "decisions": [decided("answer", "U1")]}, []),
        ("", {"uncertainties": [DOUBT], "decisions": [decided("answer", "U1", counts=False)]}, ["open-uncertainty"]),
        ("approve_plan: true", {}, ["unapproved-plan"]),
        ("approve_plan: true", {"decisions": [decided("approve-plan", PLAN)]}, []),
        ("approve_plan: true", {"decisions": [decided("approve-plan", PLAN)], "intent": "More"}, ["unapproved-plan"]),
        ("approve_plan: true", {"decisions": [decided("reject", PLAN)]}, ["rejected-plan"]),
    ],
)
def test_what_a_teammate_declares(role_keys, facts, expected):
    findings = completion.unfinished(*team_with(role_keys), task_with(**facts), ["src/x.py"], PathFolding())

    assert [finding.rule for finding in findings] == expected


def test_only_what_is_required_is_asked_for():
    task = task_with(intent="", plan=[Step("a")], code_view=[], uncertainties=[DOUBT])

    findings = completion.unfinished(*team_with(top="require: plan"), task, ["src/x.py"], PathFolding())

    assert [finding.rule for finding in findings] == ["unfinished-plan"]


@pytest.mark.parametrize(
    ("role_keys", "facts", "expected"),
    [
        ("", {}, []),
        ("", {"completions": []}, ["not-done"]),
        ("", {"completions": [Completion("other", "now")]}, ["not-done"]),
        ("", {"completions": [Completion("same", "now", returned="it clashes")]}, ["not-done"]),
        ("judge: reviewer", {}, ["no-verdict"]),
        ("judge: reviewer", {"verdicts": [scored(7)]}, []),
        ("judge: reviewer", {"verdicts": [scored(6.5)]}, ["low-score"]),
        ("judge: reviewer", {"verdicts": [scored(9, commit="other")]}, ["no-verdict"]),
        ("judge: reviewer", {"verdicts": [scored(9, judge="api")]}, ["no-verdict"]),
        ("judge: reviewer, resolve_by: judge", {"verdicts": [scored(9)], "uncertainties": [SETTLED]}, ["no-verdict"]),
        (
            "judge: reviewer, resolve_by: judge",
            {"verdicts": [scored(9, covers=["U1"])], "uncertainties": [SETTLED]},
            [],
        ),
        ("approve: true", {}, ["unapproved"]),
        ("approve: true", {"decisions": [decided("approve")]}, []),
        ("approve: true", {"decisions": [decided("approve", "other")]}, ["unapproved"]),
        ("approve: true", {"decisions": [decided("approve", counts=False)]}, ["unapproved"]),
        ("approve: true", {"decisions": [decided("approve"), decided("reject")]}, ["unapproved"]),
        ("", {"decisions": [decided("reject")]}, ["unapproved"]),
    ],
)
def test_what_others_say_of_a_change(role_keys, facts, expected):
    findings = review.review_findings(*team_with(role_keys), task_with(**facts), lambda commit: commit == "same")

    assert [finding.rule for finding in findings] == expected


def test_a_branch_without_a_task_has_neither_a_verdict_nor_an_approval():
    findings = review.unreviewable(*team_with("judge: reviewer, approve: true"), "qa/x")

    assert [finding.rule for finding in findings] == ["no-verdict", "unapproved"]
