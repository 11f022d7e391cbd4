"""Two machines number their doubts and questions apart. Each decision must stay with what it was given for."""

import json
from dataclasses import replace

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger import store, sync
from gitteam.ledger.state import to_json
from gitteam.model.task import Decision, Question, Task, Uncertainty, Verdict
from gitteam.rules import review

from support.person import ssh_key
from support.project import TEAM
from support.remote import Forge


def task(*doubts, **fields):
    numbered = [Uncertainty(f"U{number}", text) for number, text in enumerate(doubts, 1)]
    return Task("t-1", "t", "api", "", "team/t", "", "", uncertainties=numbered, **fields)


def answer(subject, text):
    return Decision("answer", "ana", "noon", subject, text, signature=f"signed {text}")


def answers(joined):
    found = ((item, joined.answer_to(item.id)) for item in [*joined.uncertainties, *joined.questions])
    return [(item.id, item.text, given and given.text) for item, given in found]


def test_answers_and_verdicts_follow_their_items():
    verdict = Verdict("c", "noon", "reviewer", 9, covers=["U1", "U3"])
    ours = task("old", "a", "b", questions=[Question("Q1", "p")], verdicts=[verdict])
    ours.decisions = [answer("U2", "to a"), answer("Q1", "to p"), answer("U1", "to old")]
    theirs = task("old", "x", questions=[Question("Q1", "q")], decisions=[answer("U2", "to x")])

    joined = sync._merged_task(task("old"), ours, theirs)

    assert answers(joined) == [
        ("U1", "old", "to old"),
        ("U2", "x", "to x"),
        ("U3", "a", "to a"),
        ("U4", "b", None),
        ("Q1", "q", None),
        ("Q2", "p", "to p"),
    ]
    assert joined.verdicts[0].covers == ["U1", "U4"]
    assert [one.as_signed() for one in joined.decisions] == [*theirs.decisions, *ours.decisions]


def test_an_answer_can_be_renumbered_twice_and_reach_a_clone_that_has_the_old_numbers():
    first = task("a", decisions=[answer("U1", "to a")])
    second = sync._merged_task(task(), first, task("x"))
    third = sync._merged_task(task("x"), second, task("x", "y"))
    behind = task("a", "b", decisions=[*first.decisions, answer("U2", "to b")])

    joined = sync._merged_task(first, behind, third)

    assert answers(joined) == [("U1", "x", None), ("U2", "y", None), ("U3", "a", "to a"), ("U4", "b", "to b")]
    assert [one.as_signed() for one in joined.decisions] == behind.decisions


def test_a_doubt_that_both_sides_raised_is_one_doubt():
    ours = task("mine", "same", decisions=[answer("U2", "yes")])
    theirs = task("same")
    theirs.uncertainties[0].evidence = "a test"

    joined = sync._merged_task(task(), ours, theirs)

    assert answers(joined) == [("U1", "same", "yes"), ("U2", "mine", None)]
    assert joined.uncertainties[0].evidence == "a test"


@pytest.mark.parametrize(("their_doubts", "lasts"), [((), True), (("x",), False)])
def test_an_override_never_waives_a_doubt_from_the_other_side(their_doubts, lasts):
    waiver = Decision("override", "ana", "noon", "c", rule="open-uncertainty", amounts={"uncertainties": 1})

    joined = sync._merged_task(task(), task("a", decisions=[waiver]), task(*their_doubts, seconds=1))

    assert review.current_overrides(joined, lambda _: True) == ([waiver] if lasts else [])


def test_only_an_answer_can_be_signed_for_another_subject():
    moved = answer("U1", "yes").following({"U1": "U2"})
    for other in (replace(moved, kind="approve"), replace(moved, subject="Q2")):
        assert other.as_signed() == other


def test_signed_answers_count_after_a_join_at_format_1(make_project, tmp_path):
    key, line = ssh_key(tmp_path, "ana@example.com")
    project = make_project(TEAM + f"approvers: {json.dumps([line])}\n")
    forge, api = Forge.behind(project), project.start("api")
    project.gitteam("sync").passes()
    other = forge.machine("other")
    other.gitteam("ask", "Which port?", "--as", "api").passes()
    other.gitteam("answer", "api", "Q1", "8080", "--sign-key", key).passes()
    project.gitteam("sync", "--off").passes()
    api.gitteam("ask", "Which host?").passes()
    project.gitteam("answer", "api", "Q1", "localhost", "--sign-key", key).passes()

    assert "Q1 is now Q2" in project.gitteam("sync").passes().stderr

    # An answer or evidence that is given while the join is still to come follows too.
    for theirs, ours, command in (
        ("Drop it?", "UTC?", ("answer", "api", "U1", "yes", "--sign-key", key)),
        ("Rename it?", "Metric?", ("resolve", "U3", "--evidence", "the spec", "--as", "api")),
    ):
        other.gitteam("doubt", theirs, "--as", "api").passes()
        project.git("config", "--unset", "gitteam.remote")
        api.gitteam("doubt", ours).passes()
        project.git("config", "gitteam.remote", "origin")
        project.gitteam(*command).passes()

    project.gitteam("sync").passes()
    other.gitteam("sync").passes()
    shown = other.show("api")
    assert [(one["subject"], one["text"], one["counts"]) for one in shown["decisions"]] == [
        ("Q1", "8080", True),
        ("Q2", "localhost", True),
        ("U2", "yes", True),
    ]
    repo = Repo.open(str(other.path))
    state = store.read(repo, store.tip(repo))
    assert state.version == 1
    assert [tuple(doubt.values()) for doubt in to_json(state.named("api"))["uncertainties"]] == [
        ("U1", "Drop it?", ""),
        ("U2", "UTC?", ""),
        ("U3", "Rename it?", ""),
        ("U4", "Metric?", "the spec"),
    ]
