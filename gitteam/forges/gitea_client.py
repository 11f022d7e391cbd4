"""A repository on Gitea or Forgejo."""

import re
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import quote

from gitteam.forges.client import (
    Check,
    CheckState,
    Comment,
    ForgeFailed,
    NotFound,
    Proposal,
    Request,
    Review,
    User,
    Verdict,
)
from gitteam.forges.gitea_http import GiteaHttp
from gitteam.forges.github_style import GitHubStyleClient, Readers
from gitteam.forges.rest import Rest, as_warning, moment, with_log
from gitteam.forges.site import Site
from gitteam.narration import warn
from gitteam.team.model import PullRequestOptions
from gitteam.text import listed, quoted

_VERDICTS: dict[str, Verdict] = {"APPROVED": "approved", "REQUEST_CHANGES": "changes-requested", "COMMENT": "commented"}
_STATES: dict[str, CheckState] = {"failure": "failed", "error": "failed", "pending": "pending"}
_WRITES = ("write", "admin", "owner")
# The list cannot be narrowed to one branch, so only the latest closed pull requests are searched.
_CLOSED_TO_SEARCH = 100


class GiteaClient(GitHubStyleClient):
    def __init__(self, site: Site) -> None:
        # Gitea may be served below a path.
        root, owner, name = site.page.rsplit("/", 2)
        rest = Rest(GiteaHttp(root), {"limit": 50})
        super().__init__(rest, f"repos/{owner}/{name}", Readers(_user, _request, _review))

    def find(self, branch: str) -> Request | None:
        for state, most in (("open", None), ("closed", _CLOSED_TO_SEARCH)):
            requests = self._rest.each(f"{self._repo}/pulls", _request, state=state, sort="recentupdate")
            if found := [one for one in islice(requests, most) if one.branch == branch and not one.from_fork]:
                return max(found)
        return None

    def open(self, proposal: Proposal, options: PullRequestOptions) -> Request:
        title = f"WIP: {proposal.title}" if options.draft else proposal.title
        fields = {"head": proposal.branch, "base": proposal.base, "title": title, "body": proposal.body}
        made = self._rest.ask("POST", f"{self._repo}/pulls", fields, _request)
        if options.labels:
            with as_warning("add the labels"):
                path, wanted = f"{self._repo}/issues/{made.number}/labels", {"labels": options.labels}
                added = self._rest.ask("POST", path, wanted, lambda rows: [row["name"] for row in rows])
                if unknown := [label for label in options.labels if label not in added]:
                    warn(f"could not add {listed(unknown)}: the repository has no such label")
        self._ask_for_reviews(made.number, options.reviewers)
        return made

    def comments(self, number: int) -> list[Comment]:
        found = [*self._rest.each(f"{self._repo}/issues/{number}/comments", _comment)]
        reviews = f"{self._repo}/pulls/{number}/reviews"
        with_lines = self._rest.each(
            reviews, lambda row: row["state"] in _VERDICTS and row["comments_count"] and row["id"]
        )
        for review in filter(None, with_lines):
            found += self._rest.each(f"{reviews}/{review}/comments", _comment)
        return sorted(found, key=lambda one: one.at)

    def checks(self, commit: str) -> list[Check]:
        every = self._rest.each(f"{self._repo}/commits/{commit}/statuses", _check)
        return [*{one.name: one for one in sorted(every, key=lambda one: int(one.id))}.values()]

    def output_of(self, check: Check) -> str:
        if not (page := re.search(r"/actions/runs/\d+/jobs/\d+$", check.url)):
            return check.summary

        def read_log() -> str:
            # A status names its job only by the job's page.
            jobs = self._rest.each(
                f"{self._repo}/actions/jobs",
                lambda row: row["html_url"].endswith(page[0]) and row["id"],
                "jobs",
                status="failure",
            )
            job = next(filter(None, jobs), None)
            return self._rest.send("GET", f"{self._repo}/actions/jobs/{job}/logs").text if job else ""

        return with_log(check.summary, read_log)

    def _has_write_access(self, user: User) -> bool:
        if user.id <= 0:
            return False
        try:
            path = f"{self._repo}/collaborators/{quote(user.login, safe='')}/permission"
            return self._rest.get(path, lambda row: row["permission"] in _WRITES)
        except NotFound:
            return False
        except ForgeFailed as error:
            if error.status != 403:
                raise
        # Only an administrator may ask that. Those who can be assigned are the writers, and the teams that only read.
        if user.id not in self._assignable:
            return False
        membership = [(writes, self._is_member(user, team)) for team, writes in self._teams]
        if (True, True) in membership or all(is_member is False for writes, is_member in membership if not writes):
            return True
        if (False, True) not in membership:
            warn(f"{quoted(user.login)} counts as a reader: only a repository administrator's token can tell")
        return False

    @cached_property
    def _assignable(self) -> set[int]:
        return {one.id for one in self._rest.each(f"{self._repo}/assignees", _user)}

    @cached_property
    def _teams(self) -> list[tuple[int, bool]]:
        """Each team of the repository, and whether it may write code."""
        try:
            return [*self._rest.each(f"{self._repo}/teams", lambda row: (row["id"], _team_writes(row)))]
        except ForgeFailed as error:
            # The repository belongs to a person.
            if error.status == 405:
                return []
            raise

    def _is_member(self, user: User, team: int) -> bool | None:
        """True if the user is in the team. None if this token may not know."""
        try:
            return user.id in {one.id for one in self._rest.each(f"teams/{team}/members", _user)}
        except ForgeFailed as error:
            if error.status in (403, 404):
                return None
            raise


def _team_writes(row: Any) -> bool:
    return row["permission"] in ("admin", "owner") or (row["units_map"] or {}).get("repo.code") in _WRITES


def _user(row: Any) -> User:
    # The API does not mark bots. Gitea's own have ids below zero, and others are told by their names.
    if not row or row["id"] == -1:
        return User("")
    return User(row["login"], row["id"], row["id"] < 0 or bool(re.search(r"(?i)(^|[-_.])bot($|[-_.])", row["login"])))


def _request(row: Any) -> Request:
    head, base = row["head"], row["base"]
    return Request(
        number=int(row["number"]),
        url=row["html_url"],
        state="merged" if row["merged"] else "open" if row["state"] == "open" else "closed",
        head=head["sha"],
        # `ref` turns into refs/pull/N/head when the branch is deleted.
        branch=head["label"],
        base=base["ref"],
        author=_user(row["user"]),
        body=row["body"] or "",
        from_fork=head["repo_id"] != base["repo_id"],
    )


def _review(row: Any) -> Review | None:
    if row["state"] not in _VERDICTS:
        return None
    return Review(
        f"review-{row['id']}",
        _user(row["user"]),
        _VERDICTS[row["state"]],
        row["commit_id"] or None,
        row["body"] or "",
        row["dismissed"],
        moment(row["submitted_at"]),
        row["html_url"],
    )


def _comment(row: Any) -> Comment:
    return Comment(
        f"comment-{row['id']}",
        _user(row["user"]),
        row["body"] or "",
        path=row.get("path") or None,
        line=row.get("position") or row.get("original_position") or None,
        resolved=bool(row.get("resolver")),
        at=moment(row["created_at"]),
        url=row["html_url"],
    )


def _check(row: Any) -> Check:
    state = _STATES.get(row["status"], "passed")
    return Check(str(int(row["id"])), row["context"], state, row["description"] or "", row["target_url"] or "")
