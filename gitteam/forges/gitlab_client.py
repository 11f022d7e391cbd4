"""A project on GitLab, through `glab`."""

from typing import Any, NamedTuple
from urllib.parse import quote

from gitteam.forges.client import (
    Check,
    CheckState,
    Comment,
    Issue,
    NotFound,
    Proposal,
    Request,
    Review,
    State,
    User,
    Verdict,
    marked_reply,
)
from gitteam.forges.programs import Program
from gitteam.forges.rest import Rest, as_warning, moment, with_log
from gitteam.forges.site import Site
from gitteam.git.remote import Remote
from gitteam.narration import warn
from gitteam.team.model import PullRequestOptions
from gitteam.text import quoted

_DEVELOPER = 30
# "locked" lasts while a merge is under way.
_REQUEST_STATES: dict[str, State] = {"opened": "open", "locked": "open", "merged": "merged", "closed": "closed"}
_CHECK_STATES: dict[str, CheckState] = {"success": "passed", "skipped": "passed", "failed": "failed"}
# GitLab has no record of a review but the note that it writes itself.
_NOTES: dict[Verdict, str] = {"approved": "approved this merge request", "changes-requested": "requested changes"}


class _Note(NamedTuple):
    comment: Comment
    is_system: bool
    is_internal: bool


class GitLabClient:
    def __init__(self, remote: Remote, site: Site | None) -> None:
        self._rest = Rest(Program("glab", "GitLab", remote, site), {"per_page": 100})
        # glab fills in :fullpath.
        self._project = f"projects/{quote(site.path, safe='') if site else ':fullpath'}"
        self._requests = f"{self._project}/merge_requests"
        self._writers: dict[int, bool] = {}
        self._bots: dict[int, bool] = {}
        self._pages: dict[int, str] = {}
        # For a head, the commit that its merge request's latest pipeline ran on.
        self._tested_as: dict[str, str] = {}

    def me(self) -> User:
        return self._rest.get("user", _user)

    def can_write(self, user: User) -> bool:
        if user.id not in self._writers:
            try:
                self._writers[user.id] = self._rest.get(f"{self._project}/members/all/{user.id}", _is_developer)
            except NotFound:
                self._writers[user.id] = False
        return self._writers[user.id]

    def find(self, branch: str) -> Request | None:
        every = self._rest.each(self._requests, _request, state="all", source_branch=branch)
        ours = [(one.state == "open", one.number) for one in every if one.branch == branch and not one.from_fork]
        return self.request(max(ours)[1]) if ours else None

    def request(self, number: int) -> Request:
        found, tested = self._rest.get(
            f"{self._requests}/{number}", lambda row: (_request(row), (row.get("head_pipeline") or {}).get("sha"))
        )
        self._pages[number], self._tested_as[found.head] = found.url, tested or found.head
        return found

    def open(self, proposal: Proposal, options: PullRequestOptions) -> Request:
        fields: dict[str, object] = {
            "source_branch": proposal.branch,
            "target_branch": proposal.base,
            "title": f"Draft: {proposal.title}" if options.draft else proposal.title,
            "description": proposal.body,
        }
        if options.labels:
            fields["labels"] = ",".join(options.labels)
        if reviewers := [number for name in options.reviewers for number in self._user_ids(name)]:
            fields["reviewer_ids"] = reviewers
        return self._rest.ask("POST", self._requests, fields, _request)

    def edit(self, number: int, *, body: str | None = None, base: str | None = None) -> None:
        fields = {key: value for key, value in (("description", body), ("target_branch", base)) if value is not None}
        self._rest.send("PUT", f"{self._requests}/{number}", fields)

    def reviews(self, number: int) -> list[Review]:
        path = f"{self._requests}/{number}"
        notes = [note.comment for note in self._notes(number) if note.is_system]
        given = [(note, verdict) for note in notes for verdict, text in _NOTES.items() if note.body == text]
        if not given:
            return []
        standing = {
            "approved": self._rest.get(
                f"{path}/approvals", lambda row: [one["user"]["id"] for one in row["approved_by"]]
            ),
            "changes-requested": [
                *self._rest.each(
                    f"{path}/reviewers", lambda row: row["state"] == "requested_changes" and row["user"]["id"]
                )
            ],
        }
        # An approval names no commit. It was given to the version that the page showed at the time.
        versions = sorted(
            self._rest.each(f"{path}/versions", lambda row: (moment(row["created_at"]), str(row["head_commit_sha"])))
        )
        latest = {note.author.id: note for note, _ in given}
        return [
            Review(
                note.id,
                self._looked_up(note.author),
                verdict,
                next((commit for at, commit in reversed(versions) if at < note.at), None),
                dismissed=latest[note.author.id] is not note or note.author.id not in standing[verdict],
                at=note.at,
                url=note.url,
            )
            for note, verdict in given
        ]

    def comments(self, number: int) -> list[Comment]:
        """Internal notes are left out, since an agent's answer to one could make it public."""
        written = [note.comment for note in self._notes(number) if not (note.is_system or note.is_internal)]
        return [one._replace(author=self._looked_up(one.author)) for one in written]

    def reply(self, number: int, markdown: str, to: Comment | None = None) -> None:
        path = f"{self._requests}/{number}"
        if to and to.thread:
            try:
                thread = quote(to.thread, safe="")
                self._rest.send("POST", f"{path}/discussions/{thread}/notes", {"body": marked_reply(markdown)})
                return
            except NotFound:
                pass
        self._rest.send("POST", f"{path}/notes", {"body": marked_reply(markdown, to)})

    def checks(self, commit: str) -> list[Check]:
        """A pipeline for merged results runs on a merge of the commit. Only `find` and `request` learn of that."""
        commits, tested = [commit], self._tested_as.get(commit, commit)
        path = f"{self._project}/repository/commits"
        if tested != commit and self._rest.get(f"{path}/{tested}", lambda row: commit in row["parent_ids"][1:]):
            commits.append(tested)
        every = [check for one in commits for check in self._rest.each(f"{path}/{one}/statuses", _check)]
        return [*{one.name: one for one in sorted(every, key=lambda one: int(one.id))}.values()]

    def output_of(self, check: Check) -> str:
        return with_log(check.summary, lambda: self._rest.send("GET", f"{self._project}/jobs/{check.job}/trace").text)

    def check_again(self, commit: str, approved_at: float) -> None:
        for check in self.checks(commit):
            if (check.name, check.state) == ("gitteam", "failed") and check.started < approved_at:
                with as_warning("run the job gitteam again"):
                    self._rest.send("POST", f"{self._project}/jobs/{check.job}/retry")

    def issue(self, number: int) -> Issue:
        found = self._rest.get(f"{self._project}/issues/{number}", _issue)
        return found._replace(author=self._looked_up(found.author))

    def _notes(self, number: int) -> list[_Note]:
        page = self._pages.get(number) or self.request(number).url
        threads = self._rest.each(
            f"{self._requests}/{number}/discussions", lambda row: [_note(one, row, page) for one in row["notes"]]
        )
        return sorted((note for thread in threads for note in thread), key=lambda note: note.comment.at)

    def _looked_up(self, user: User) -> User:
        """Fill in whether the user is a bot, which only the user's own record says."""
        if user.id not in self._bots:
            try:
                self._bots[user.id] = self._rest.get(f"users/{user.id}", _user).is_bot
            except NotFound:
                self._bots[user.id] = True
        return user._replace(is_bot=self._bots[user.id])

    def _user_ids(self, name: str) -> list[int]:
        found: list[int] = []
        with as_warning(f"ask {quoted(name)} for a review"):
            found += (user.id for user in self._rest.each("users", _user, username=name.lstrip("@")))
            if not found:
                warn(f"could not ask {quoted(name)} for a review: there is no such user")
        return found


def _user(row: Any) -> User:
    return User(row["username"], int(row["id"]), bool(row.get("bot"))) if row else User("")


def _is_developer(row: Any) -> bool:
    return bool(
        row["access_level"] >= _DEVELOPER and row["state"] == "active" and row.get("membership_state") != "awaiting"
    )


def _request(row: Any) -> Request:
    return Request(
        number=int(row["iid"]),
        url=row["web_url"],
        state=_REQUEST_STATES[row["state"]],
        head=row["sha"] or "",
        branch=row["source_branch"],
        base=row["target_branch"],
        author=_user(row["author"]),
        body=row["description"] or "",
        from_fork=row["source_project_id"] != row["target_project_id"],
    )


def _note(row: Any, thread: Any, page: str) -> _Note:
    place = row.get("position") or {}
    comment = Comment(
        f"note-{row['id']}",
        _user(row["author"]),
        row["body"] or "",
        path=place.get("new_path") or place.get("old_path"),
        line=place.get("new_line") or place.get("old_line"),
        # An answer would turn a single comment into a thread, which may block the merge until it is resolved.
        thread=None if thread["individual_note"] else thread["id"],
        resolved=bool(row.get("resolved")),
        at=moment(row["created_at"]),
        url=f"{page}#note_{row['id']}",
    )
    return _Note(comment, row["system"], bool(row.get("internal") or row.get("confidential")))


def _check(row: Any) -> Check:
    is_optional = row["allow_failure"] and row["status"] in ("failed", "manual")
    state = "passed" if is_optional else _CHECK_STATES.get(row["status"], "pending")
    job, started = int(row["id"]), moment(row["started_at"] or row["created_at"])
    return Check(str(job), row["name"], state, row["description"] or "", row["target_url"] or "", job, started)


def _issue(row: Any) -> Issue:
    return Issue(
        row["iid"],
        row["web_url"],
        row["title"],
        row["description"] or "",
        _user(row["author"]),
        row["state"] == "opened",
    )
