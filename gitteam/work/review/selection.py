"""Decide which of a pull request's reviews, comments and checks count. Nothing here asks the forge itself."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gitteam.forges.client import Check, Comment, Request, Review, User
from gitteam.model.pull_request import Approval, RequestState
from gitteam.model.rules import RULES
from gitteam.text import one_line, shown

CanWrite = Callable[[User], bool]
# `check` prints these beside its findings.
_ONLY_NOTICES = ("gates-not-run", "team-change", "weakened-checks", "waived-gate", "unattributed")


class Item(NamedTuple):
    """A comment or a failed check. `key` is the same each time that it is read, and `title` is one line."""

    key: str
    title: str
    text: str


def is_trusted(user: User, can_write: CanWrite) -> bool:
    """True for a person with write access. Anyone else's words must not steer an agent, or approve its work."""
    return bool(user.login) and not user.is_bot and can_write(user)


def standing_reviews(request: Request, reviews: Sequence[Review], can_write: CanWrite) -> list[Review]:
    """Find each reviewer's latest approval or request for changes. A dismissed one brings no earlier one back."""
    latest = {one.author.id or one.author.login: one for one in reviews if one.verdict != "commented" or one.dismissed}
    standing = (one for one in latest.values() if not one.dismissed and is_trusted(one.author, can_write))
    return [one for one in standing if one.verdict != "approved" or not _is_same(one.author, request.author)]


def approvals_among(standing: Sequence[Review]) -> list[Approval]:
    return [Approval(one.author.login, one.commit) for one in standing if one.verdict == "approved" and one.commit]


def state_of(request: Request, standing: Sequence[Review], *, is_failing: bool, is_approved: bool) -> RequestState:
    if request.state != "open":
        return RequestState(request.state)
    if any(one.verdict == "changes-requested" for one in standing):
        return RequestState.CHANGES_REQUESTED
    if is_failing:
        return RequestState.CHECKS_FAILING
    return RequestState.APPROVED if is_approved else RequestState.OPEN


def comment_items(
    number: int, reviews: Sequence[Review], comments: Sequence[Comment], can_write: CanWrite
) -> list[Item]:
    """List what a teammate is to act on, oldest first. The text of an approval asks for no work, and is left out."""
    found: list[tuple[float, User, Item]] = []
    for review in reviews:
        if review.verdict != "approved" and not review.dismissed:
            verb = "requests changes" if review.verdict == "changes-requested" else "writes in a review"
            title = f"{one_line(review.author.login)} {verb}"
            found.append((review.at, review.author, Item(key_of(number, review.id), title, review.body)))
    for comment in comments:
        if not (comment.from_gitteam or comment.resolved):
            title = f"{one_line(comment.author.login)} comments{place_of(comment)}"
            found.append((comment.at, comment.author, Item(key_of(number, comment.id), title, comment.body)))
    found.sort(key=lambda one: one[0])
    return [item for _, author, item in found if item.text.strip() and is_trusted(author, can_write)]


def key_of(number: int, comment_id: str) -> str:
    return f"{number}/{one_line(comment_id)}"


def check_key(commit: str, check: Check) -> str:
    """Return a key that stays the same when the check is run again on this commit, so that it is passed on once."""
    return f"check/{commit}/{one_line(check.name)}"


def place_of(comment: Comment) -> str:
    return f" on {shown(comment.path)}{f':{comment.line}' if comment.line else ''}" if comment.path else ""


def only_awaits_review(check: Check, output: str, *, awaited_review: bool) -> bool:
    """True if a failed check is `gitteam check` waiting for a verdict or an approval, which no agent can fix.

    Its output names the rules that refuse. Where a forge gives none, its name has to do.
    """
    named = re.findall(r"\[([a-z-]+)\]\s*$|gitteam: ([a-z-]+)", output, re.MULTILINE)
    refusing = [RULES[rule] for rule in map("".join, named) if rule in RULES and rule not in _ONLY_NOTICES]
    if refusing:
        return all(rule.awaits_review for rule in refusing)
    return awaited_review and "gitteam" in check.name.lower()


def _is_same(one: User, other: User) -> bool:
    return one.id == other.id if one.id and other.id else one.login.lower() == other.login.lower()
