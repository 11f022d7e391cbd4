"""A repository on GitHub, through `gh`."""

import re
from typing import Any
from urllib.parse import quote

from gitteam.forges.client import (
    Check,
    CheckState,
    Comment,
    ForgeDown,
    ForgeFailed,
    NotFound,
    Proposal,
    Request,
    Review,
    User,
    Verdict,
    marked_reply,
)
from gitteam.forges.github_style import GitHubStyleClient, Readers
from gitteam.forges.programs import Program
from gitteam.forges.rest import MOST_PAGES, Rest, as_warning, moment, with_log
from gitteam.forges.site import Site
from gitteam.git.remote import Remote
from gitteam.team.model import PullRequestOptions

_VERDICTS: dict[str, Verdict] = {"APPROVED": "approved", "CHANGES_REQUESTED": "changes-requested"}
# A run that was cancelled, or awaits a person, says nothing about the work.
_STATES: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
    "timed_out": "failed",
    "startup_failure": "failed",
}
_THREADS = """query ReviewThreads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    pageInfo { hasNextPage endCursor }
  } } }
}"""


class GitHubClient(GitHubStyleClient):
    def __init__(self, remote: Remote, site: Site | None) -> None:
        self._gh = Program("gh", "GitHub", remote, site)
        self._site = site
        # gh fills these in.
        repo = f"repos/{site.path if site else '{owner}/{repo}'}"
        super().__init__(Rest(self._gh, {"per_page": 100}), repo, Readers(_user, _request, _review))
        self._owner = ""

    def find(self, branch: str) -> Request | None:
        # The remote's URL may have the name of an earlier owner, by which no head is found.
        self._owner = self._owner or self._rest.get(self._repo, lambda row: str(row["owner"]["login"]))
        every = self._rest.each(f"{self._repo}/pulls", _request, state="all", head=f"{self._owner}:{branch}")
        ours = [one for one in every if one.branch == branch and not one.from_fork]
        return max(ours, key=lambda one: (one.state == "open", one.number), default=None)

    def open(self, proposal: Proposal, options: PullRequestOptions) -> Request:
        where = [f"--repo={self._site.host}/{self._site.path}"] if self._site else []
        done = self._gh.run(*create_arguments(proposal, options), *where, stdin=proposal.body)
        if done.returncode or not (link := re.search(r"/pull/(\d+)\s*$", done.stdout)):
            hint = "fix what gh reports, then run the command again"
            raise ForgeFailed(f"gh pr create opened nothing, with exit code {done.returncode}", hint, done.stderr)
        number = int(link[1])
        # As flags of `gh pr create`, one unknown name would keep the pull request from opening.
        if options.labels:
            with as_warning("add the labels"):
                self._rest.send("POST", f"{self._repo}/issues/{number}/labels", {"labels": options.labels})
        self._ask_for_reviews(number, options.reviewers)
        return self.request(number)

    def comments(self, number: int) -> list[Comment]:
        on_lines = [*self._rest.each(f"{self._repo}/pulls/{number}/comments", _line_comment)]
        resolved = self._resolved_threads(number) if on_lines else set()
        on_lines = [one._replace(resolved=one.thread in resolved) for one in on_lines]
        general = self._rest.each(f"{self._repo}/issues/{number}/comments", _comment)
        return sorted([*on_lines, *general], key=lambda one: one.at)

    def reply(self, number: int, markdown: str, to: Comment | None = None) -> None:
        if to and to.thread:
            try:
                path = f"{self._repo}/pulls/{number}/comments/{to.thread}/replies"
                self._rest.send("POST", path, {"body": marked_reply(markdown)})
                return
            except ForgeFailed as error:
                # The thread is deleted, or this user has a review under way.
                if error.status not in (404, 422):
                    raise
        super().reply(number, markdown, to)

    def checks(self, commit: str) -> list[Check]:
        runs = self._rest.each(f"{self._repo}/commits/{commit}/check-runs", _check_run, "check_runs")
        # Each event starts a suite of its own, so a commit may have a red run and a later green one.
        latest = {key: check for _, key, check in sorted(runs, key=lambda run: run[0])}
        return [*latest.values(), *self._rest.each(f"{self._repo}/commits/{commit}/status", _status, "statuses")]

    def output_of(self, check: Check) -> str:
        if check.job is None:
            return check.summary
        return with_log(
            check.summary, lambda: self._rest.send("GET", f"{self._repo}/actions/jobs/{check.job}/logs").text
        )

    def _resolved_threads(self, number: int) -> set[str]:
        """Ask GraphQL which threads are resolved. Where that is not allowed, every thread counts as open."""
        if self._site is None:
            return set()
        resolved: set[str] = set()
        owner, _, name = self._site.path.partition("/")
        variables = {"owner": owner, "name": name, "number": number, "after": None}
        for _page in range(MOST_PAGES):
            try:
                found, variables["after"] = self._rest.ask(
                    "POST", "graphql", {"query": _THREADS, "variables": variables}, _threads
                )
            except ForgeDown:
                raise
            except ForgeFailed:
                break
            resolved |= found
            if not variables["after"]:
                break
        return resolved

    def _has_write_access(self, user: User) -> bool:
        if not user.login:
            return False
        try:
            path = f"{self._repo}/collaborators/{quote(user.login, safe='')}/permission"
            return self._rest.get(path, lambda row: row["permission"] in ("write", "admin"))
        except NotFound:
            return False


def create_arguments(proposal: Proposal, options: PullRequestOptions) -> list[str]:
    """Return the arguments with which `gh` opens a pull request. It reads the description from its input."""
    named = [f"--base={proposal.base}", f"--head={proposal.branch}", f"--title={proposal.title}"]
    return ["pr", "create", *named, "--body-file=-", *(["--draft"] if options.draft else [])]


def _user(row: Any) -> User:
    return User(row["login"], row["id"], row["type"] == "Bot") if row else User("")


def _request(row: Any) -> Request:
    head, base = row["head"], row["base"]
    return Request(
        number=int(row["number"]),
        url=row["html_url"],
        state="merged" if row["merged_at"] else "open" if row["state"] == "open" else "closed",
        head=head["sha"],
        branch=head["ref"],
        base=base["ref"],
        author=_user(row["user"]),
        body=row["body"] or "",
        from_fork=(head["repo"] or {}).get("id") != base["repo"]["id"],
    )


def _review(row: Any) -> Review | None:
    if row["state"] == "PENDING":
        return None
    return Review(
        f"review-{row['id']}",
        _user(row["user"]),
        _VERDICTS.get(row["state"], "commented"),
        row["commit_id"],
        row["body"] or "",
        row["state"] == "DISMISSED",
        moment(row.get("submitted_at")),
        row["html_url"],
    )


def _comment(row: Any) -> Comment:
    at = moment(row["created_at"])
    return Comment(f"comment-{row['id']}", _user(row["user"]), row.get("body") or "", at=at, url=row["html_url"])


def _line_comment(row: Any) -> Comment:
    return _comment(row)._replace(
        id=f"line-{row['id']}",
        path=row["path"],
        line=row.get("line") or row.get("original_line"),
        # Only the first comment of a thread can be answered.
        thread=str(int(row.get("in_reply_to_id") or row["id"])),
    )


def _threads(reply: Any) -> tuple[set[str], str | None]:
    """The first comments of the resolved threads, and where the next page starts."""
    if reply.get("errors"):
        return set(), None
    threads = reply["data"]["repository"]["pullRequest"]["reviewThreads"]
    firsts = (first for one in threads["nodes"] if one["isResolved"] for first in one["comments"]["nodes"])
    page = threads["pageInfo"]
    return {str(first["fullDatabaseId"]) for first in firsts}, page["endCursor"] if page["hasNextPage"] else None


def _check_run(row: Any) -> tuple[int, tuple[str | None, str], Check]:
    """Its number, what it shares with other runs of the same check, and the check."""
    number, app = int(row["id"]), (row["app"] or {}).get("slug")
    summary = "\n\n".join(filter(None, (row["output"][key] for key in ("title", "summary", "text"))))
    state, job = _STATES.get(row["conclusion"], "pending"), number if app == "github-actions" else None
    return number, (app, row["name"]), Check(f"run-{number}", row["name"], state, summary, row["html_url"] or "", job)


def _status(row: Any) -> Check:
    state = _STATES.get(row["state"], "pending")
    return Check(f"status-{row['id']}", row["context"], state, row["description"] or "", row["target_url"] or "")
