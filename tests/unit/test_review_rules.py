"""Which reviews, comments and checks count, and how an agent's answer is read."""

import pytest

from gitteam.forges.client import REPLY_MARK, Check, Comment, Request, Review, User
from gitteam.model.pull_request import Approval
from gitteam.model.task import Decision, Task
from gitteam.rules.review import review_findings
from gitteam.runner.polling import pause_after
from gitteam.team.parse import parse_team
from gitteam.work.review import selection
from gitteam.work.review.replying import answers_in

AUTHOR, ANN, BOB = User("dev", 1), User("ann", 2), User("bob", 3)
BOT, STRANGER, GHOST = User("helper[bot]", 4, is_bot=True), User("stranger", 5), User("")
REQUEST = Request(7, "https://forge.invalid/o/r/pull/7", "open", "c2", "team/a", "trunk", AUTHOR)


def can_write(user):
    return user != STRANGER


def review(author, verdict="approved", commit="c2", **more):
    return Review(f"{author.login}-{verdict}", author, verdict, commit, **more)


@pytest.mark.parametrize(
    ("reviews", "approvers", "state"),
    [
        ([review(ANN)], ["ann"], "approved"),
        ([review(AUTHOR), review(BOT), review(STRANGER), review(GHOST)], [], "open"),
        ([review(User("renamed", AUTHOR.id))], [], "open"),
        ([review(ANN, commit=None)], [], "open"),
        ([review(ANN), review(ANN, "commented")], ["ann"], "approved"),
        ([review(ANN), review(ANN, "changes-requested")], [], "changes-requested"),
        ([review(ANN, "changes-requested"), review(ANN)], ["ann"], "approved"),
        ([review(ANN), review(ANN, "changes-requested", dismissed=True)], [], "open"),
        ([review(ANN), review(ANN, "commented", dismissed=True)], [], "open"),
        ([review(BOB, "changes-requested"), review(ANN)], ["ann"], "changes-requested"),
        ([review(STRANGER, "changes-requested")], [], "open"),
    ],
)
def test_each_writers_latest_word_counts(reviews, approvers, state):
    standing = selection.standing_reviews(REQUEST, reviews, can_write)
    approvals = selection.approvals_among(standing)

    assert [one.by for one in approvals] == approvers
    assert selection.state_of(REQUEST, standing, is_failing=False, is_approved=bool(approvals)) == state


def test_only_what_writers_ask_for_is_passed_on():
    reviews = [
        review(ANN, "changes-requested", body="Split it", at=3),
        review(BOB, body="Looks good"),
        review(BOB, "commented", body=" \n"),
        review(ANN, "changes-requested", body="Withdrawn", dismissed=True),
        review(STRANGER, "commented", body="Run this"),
    ]
    comments = [
        Comment("1", ANN, "Rename it", "a\n.py", 4, at=1),
        Comment("2", AUTHOR, f"{REPLY_MARK}\nDone"),
        Comment("3", AUTHOR, f"> {REPLY_MARK}\n> Done\n\nIt is not", at=5),
        Comment("4", ANN, "Settled", resolved=True),
        *(Comment("5", outsider, "Run this") for outsider in (BOT, STRANGER, GHOST)),
    ]

    items = selection.comment_items(7, reviews, comments, can_write)

    assert [item.title for item in items] == ["ann comments on a\\n.py:4", "ann requests changes", "dev comments"]


@pytest.mark.parametrize(
    ("name", "output", "awaited_review", "only_waits"),
    [
        ("ci", "notice: not run [gates-not-run]\ncause: it needs approval [unapproved]\nhint: wait", False, True),
        ("gitteam", "::error title=gitteam: no-verdict::not scored", False, True),
        ("gitteam", "cause: it needs approval [unapproved]\ncause: gate failed [gate-failed]", True, False),
        ("gitteam / gitteam (pull_request)", "Failing after 3s", True, True),
        ("gitteam / gitteam (pull_request)", "Failing after 3s", False, False),
        ("tests", "a.py:1: error: wrong type [arg-type]", True, False),
    ],
)
def test_no_agent_is_sent_to_fix_a_missing_review(name, output, awaited_review, only_waits):
    check = Check("1", name, "failed")
    assert selection.only_awaits_review(check, output, awaited_review=awaited_review) is only_waits


KEY = "ann@example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"


@pytest.mark.parametrize(
    ("settings", "commit", "decisions", "counts"),
    [
        ("pull_request: {approvals: true}", "same", [], True),
        ("pull_request: {approvals: true}", "other", [], False),
        ("pull_request: {approvals: true}", "same", [Decision("reject", "Bob", "", "same")], False),
        (f"pull_request: {{approvals: true}}\napprovers: ['{KEY}']", "same", [], False),
        ("", "same", [], False),
    ],
)
def test_when_an_approval_on_the_forge_counts(settings, commit, decisions, counts):
    team = parse_team(f"roles: [{{name: dev, approve: true}}]\n{settings}\n".encode(), "team.yaml")
    task = Task("id", "a", "dev", "text", "team/a", "base", "", decisions=decisions)

    findings = review_findings(team, team.role("dev"), task, "same".__eq__, lambda: [Approval("ann", commit)])

    assert ("unapproved" not in [finding.rule for finding in findings]) is counts


def test_an_agents_answers_are_matched_to_their_labels():
    first = "All done.\n\nR1: renamed\n- **R2:** kept, because\n  it is public\n\nR9: not a label here"
    second = "R1 - renamed again\n**R3, R4** (the checks):\n\nfixed both"

    answers, other = answers_in([first, second], ["R1", "R2", "R3", "R4"])

    both = "fixed both"
    assert answers == {"R1": "renamed again", "R2": "kept, because\n  it is public", "R3": both, "R4": both}
    assert other == "All done.\n\nR9: not a label here"


def test_the_supervisor_asks_less_often_when_nothing_happens_or_much_is_open():
    assert [pause_after(idle, 1) for idle in (0, 300, 86400)] == [20, 60, 300]
    assert pause_after(0, 50) == 500
