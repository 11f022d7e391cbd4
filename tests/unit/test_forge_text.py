from types import SimpleNamespace

import pytest

from gitteam.compat.forge import compare_link
from gitteam.errors import Finding
from gitteam.forges import description, github_actions
from gitteam.forges.markdown import code, prose
from gitteam.git.remote import without_credentials
from gitteam.ledger.amendments import Amendment
from gitteam.model.task import FileNote, Step, Task, Uncertainty
from gitteam.rules.joining import merged
from gitteam.rules.policy import Policy
from gitteam.team.parse import parse_team


def test_an_annotation_cannot_be_broken_out_of():
    finding = Finding("rule", "50%\n::error::fake ##[error]x", path="a,b::c\n.py", line=3)

    assert github_actions.annotations("error", github_actions.defused_copies([finding])) == [
        "::error file=a%2Cb%3A%3Ac%0A.py,line=3,title=gitteam%3A rule::50%25%0A::error::fake ## [error]x"
    ]


def test_output_stays_within_githubs_limits_and_says_what_it_left_out():
    findings = [Finding("rule", "\U0001f600" * 900, "hint")] * 5000
    lines = github_actions.annotations("error", findings)

    assert (len(lines), "and 4991 more" in lines[-1]) == (10, True)
    assert len(github_actions.summary("refused", ["x"] * 99_999, findings, findings, findings).encode()) < 1024 * 1024


def test_the_largest_task_fits_a_pull_request(monkeypatch):
    long, team = "@#" * 5000, parse_team(b"roles: [{name: a}]", "team.yaml")
    task = Task("a-1", "a", "a", long, "team/a", "", "", intent=long, confidence="low", reason=long)
    task.plan, task.code_view = [Step(long)] * 99, [FileNote("x", long)] * 99
    task.uncertainties = [Uncertainty("U1", long, long)] * 99
    many = [Finding("rule", long)] * 99
    change = SimpleNamespace(head="1", target="2")
    report = SimpleNamespace(role="a", change=change, work_paths=["x" * 99] * 999, gates=[], still_valid=bool)
    report.findings = report.warnings = many
    monkeypatch.setattr(description, "summary_of", lambda *_: long)
    monkeypatch.setattr(description, "is_by_a_person", lambda *_: True)
    monkeypatch.setattr(description, "amendments_of", lambda *_: [Amendment("answer", long, long, "Q1", long)] * 99)
    monkeypatch.setattr(description.history, "messages", lambda *_: {f"{n:040}": f"Fixes #{n}" for n in range(999)})
    snapshot = SimpleNamespace(policy=Policy.compile(team), role=team.role, repo=None, state=SimpleNamespace(oid=None))

    text = description.body(snapshot, task, report)

    assert len(text) < description.MOST_BODY_CHARACTERS
    assert "**Verdict:**" in text and text.endswith("</details>\n\n<!-- gitteam:end -->\n")


def test_prose_has_no_markup_mentions_or_closing_links():
    text = prose("Fixes #1 @ana\n# [x](https://a.invalid) <!-- gitteam:end -->")

    assert not any(live in text for live in ("#1", "@ana", "\n", "://", " [x]", "<!--"))
    assert code("a``b") == "``` a``b ```"


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("git@forge.invalid:org/repo.git", "https://forge.invalid/org/repo/compare/main...team/a%231?expand=1"),
        ("ssh://git@gitlab.invalid:22/a/b/repo", "https://gitlab.invalid/a/b/repo/-/compare/main...team/a%231"),
        ("https://ana:p@ss@forge.invalid/o/r?token=x", "https://forge.invalid/o/r/compare/main...team/a%231?expand=1"),
        ("file:///srv/repo.git", None),
        ("../repo.git", None),
    ],
)
def test_compare_links(url, link):
    assert compare_link(without_credentials(url), "main", "team/a#1") == link


def test_a_join_keeps_both_sides_of_any_field():
    base = {"paths": ["a", "b"], "plan": [{"state": "open"}] * 2, "seconds": 1, "spend": {}, "hold": {"why": "x"}}
    ours = base | {"paths": ["b", "c"], "plan": [{"state": "finished"}, {"state": "open"}], "seconds": 3, "new": "x"}
    theirs = base | {"paths": ["a", "b", "d"], "plan": [{"state": "open"}, {"state": "dropped"}, {"state": "open"}]}

    assert merged(base, ours | {"spend": {"s1": 1}}, theirs | {"seconds": 5, "spend": {"s2": None}, "hold": None}) == {
        "paths": ["b", "d", "c"],
        "plan": [{"state": "finished"}, {"state": "dropped"}, {"state": "open"}],
        "seconds": 7,
        "spend": {"s1": 1, "s2": None},
        "hold": None,
        "new": "x",
    }
