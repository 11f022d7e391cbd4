"""The calls that GitHub and Gitea share, as Gitea's API follows GitHub's."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gitteam.forges.client import Comment, Issue, Request, Review, User, marked_reply, not_an_issue
from gitteam.forges.rest import Rest, as_warning
from gitteam.text import quoted


class Readers(NamedTuple):
    """How a forge's rows become records. None leaves a row out."""

    user: Callable[[Any], User]
    request: Callable[[Any], Request]
    review: Callable[[Any], Review | None]


class GitHubStyleClient:
    def __init__(self, rest: Rest, repo: str, readers: Readers) -> None:
        self._rest, self._repo, self._read = rest, repo, readers
        self._writers: dict[User, bool] = {}

    def me(self) -> User:
        return self._rest.get("user", self._read.user)

    def can_write(self, user: User) -> bool:
        if user not in self._writers:
            self._writers[user] = self._has_write_access(user)
        return self._writers[user]

    def request(self, number: int) -> Request:
        return self._rest.get(f"{self._repo}/pulls/{number}", self._read.request)

    def edit(self, number: int, *, body: str | None = None, base: str | None = None) -> None:
        fields = {key: value for key, value in (("body", body), ("base", base)) if value is not None}
        self._rest.send("PATCH", f"{self._repo}/pulls/{number}", fields)

    def reviews(self, number: int) -> list[Review]:
        found = filter(None, self._rest.each(f"{self._repo}/pulls/{number}/reviews", self._read.review))
        return sorted(found, key=lambda one: one.at)

    def reply(self, number: int, markdown: str, to: Comment | None = None) -> None:
        """Answer in a general comment. Gitea has no call that answers in a thread."""
        self._rest.send("POST", f"{self._repo}/issues/{number}/comments", {"body": marked_reply(markdown, to)})

    def check_again(self, commit: str, approved_at: float) -> None:
        """The review itself starts the job."""

    def issue(self, number: int) -> Issue:
        if found := self._rest.get(f"{self._repo}/issues/{number}", self._issue):
            return found
        raise not_an_issue(number)

    @abstractmethod
    def _has_write_access(self, user: User) -> bool: ...

    def _issue(self, row: Any) -> Issue | None:
        if row.get("pull_request") is not None:
            return None
        author, is_open = self._read.user(row["user"]), row["state"] == "open"
        return Issue(row["number"], row["html_url"], row["title"], row.get("body") or "", author, is_open)

    def _ask_for_reviews(self, number: int, reviewers: Sequence[str]) -> None:
        for reviewer in reviewers:
            _, is_team, name = reviewer.lstrip("@").rpartition("/")
            with as_warning(f"ask {quoted(reviewer)} for a review"):
                asked = {"team_reviewers" if is_team else "reviewers": [name]}
                self._rest.send("POST", f"{self._repo}/pulls/{number}/requested_reviewers", asked)
