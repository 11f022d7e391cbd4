"""A stand-in for GitLab, for the real `glab`. Its calls, parameters and fields are those of GitLab's API manual."""

import http.server

from support.forges.hosted import WRITERS
from support.forges.stand_in import IDS, Refused, StandIn, stamp

_PROJECT = "/projects/{id}"
_REQUEST = _PROJECT + "/merge_requests/{iid}"
_PAGES = "page per_page"
_NOTES = {"approved": "approved this merge request", "changes-requested": "requested changes"}
_STATUSES = {"passed": "success", "failed": "failed", "pending": "running"}
_LOGINS = {number: login for login, number in IDS.items()}


def _user(login):
    """As it is inside other records, which do not say who is a bot."""
    return {"id": IDS[login], "username": login, "name": login, "state": "active"}


def _whole_user(login):
    return _user(login) | {"bot": login.endswith("-bot")}


class GitLabStandIn(StandIn):
    name, program = "gitlab", "glab"
    path = "acme/backend/shop"

    def __init__(self):
        super().__init__()
        self.serve(http.server.ThreadingHTTPServer, ("127.0.0.1", 0))
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.site = f"http://{self.host}/{self.path}"
        self.url = f"{self.site}.git"
        # Each call's answer, the parameters that it requires, and the others that it takes.
        self._routes = {
            "GET /user": (lambda **_: _whole_user("dev"), "", ""),
            "GET /users": (lambda username, **_: [_user(username)] if username in IDS else [], "username", _PAGES),
            "GET /users/{user}": (lambda user: _whole_user(self.found(_LOGINS, user)), "", ""),
            f"GET {_PROJECT}/members/all/{{user}}": (self._member, "", ""),
            f"GET {_PROJECT}/issues/{{number}}": (self._issue, "", ""),
            f"GET {_PROJECT}/merge_requests": (self._list, "", f"state source_branch {_PAGES}"),
            f"POST {_PROJECT}/merge_requests": (
                self._open,
                "source_branch target_branch title",
                "description labels reviewer_ids",
            ),
            f"GET {_REQUEST}": (self._request, "", ""),
            f"PUT {_REQUEST}": (self._edit, "", "description target_branch"),
            f"GET {_REQUEST}/approvals": (self._approvals, "", ""),
            f"GET {_REQUEST}/reviewers": (self._reviewers, "", _PAGES),
            f"GET {_REQUEST}/versions": (self._versions, "", _PAGES),
            f"GET {_REQUEST}/discussions": (self._discussions, "", _PAGES),
            f"POST {_REQUEST}/discussions/{{thread}}/notes": (self._reply, "body", ""),
            f"POST {_REQUEST}/notes": (
                lambda change, body: self._note(self.add(change.number, "dev", body)),
                "body",
                "",
            ),
            f"GET {_PROJECT}/repository/commits/{{sha}}/statuses": (self._statuses, "", _PAGES),
            f"GET {_PROJECT}/jobs/{{job}}/trace": (self._trace, "", ""),
            f"POST {_PROJECT}/jobs/{{job}}/retry": (self.run_again, "", ""),
        }

    def sign_in(self, project, home):
        settings = home / ".config/glab-cli/config.yml"
        settings.parent.mkdir(parents=True)
        own = f"host: {self.host}\nhosts:\n  {self.host}:\n    api_protocol: http\n    api_host: {self.host}\n"
        settings.write_text(f"check_update: false\ntelemetry: false\n{own}")
        settings.chmod(0o600)
        quiet = {"GLAB_CHECK_UPDATE": "false", "GLAB_SEND_TELEMETRY": "false"}
        return super().sign_in(project, home) | {"GITLAB_TOKEN": self.token} | quiet

    def page(self, change):
        return f"{self.site}/-/merge_requests/{change.number}"

    def request_changes(self, number, text, by="reviewer"):
        """A review's summary is an ordinary note."""
        self.comment(number, text, by)
        super().request_changes(number, "", by)

    def answer(self, method, path, query, body):
        assert path.startswith("/api/v4/")
        call, parts = self.route(self._routes, method, path.removeprefix("/api/v4"))
        (handler, required, optional), given = self._routes[call], query | (body or {})
        assert set(required.split()) <= given.keys() <= set(f"{required} {optional}".split()), given
        if parts.pop("id", self.path) != self.path:
            raise Refused(404, "404 Project Not Found")
        if "iid" in parts:
            parts["change"] = self.found(self.changes, parts.pop("iid"))
        reply, headers = handler(**parts, **given), {}
        if isinstance(reply, list):
            reply, following = self.page_of(reply, query)
            headers = {"X-Next-Page": following or ""}
        return 201 if method == "POST" else 200, headers, reply

    def _member(self, user):
        members = {IDS[login]: _user(login) | {"access_level": 50 if login == "boss" else 30} for login in WRITERS}
        return self.found(members, user)

    def _issue(self, number):
        issue = self.found(self.issues, number)
        fields = {
            "iid": issue.number,
            "title": issue.title,
            "description": issue.body or None,
            "author": _user(issue.by),
        }
        return fields | {"state": "opened" if issue.is_open else "closed", "web_url": f"{self.site}/-/issues/{number}"}

    def _list(self, state, source_branch, **_):
        assert state == "all"
        return [self._request(one) for one in reversed(self.changes.values()) if one.branch == source_branch]

    def _open(self, source_branch, target_branch, title, description="", labels="", reviewer_ids=()):
        change = self.create(source_branch, target_branch, title, description.strip(), title.startswith("Draft:"))
        change.labels, change.reviewers = labels.split(",") if labels else [], [_LOGINS[one] for one in reviewer_ids]
        return self._request(change)

    def _edit(self, change, description=None, target_branch=None):
        change.body, change.base = (description or change.body).strip(), target_branch or change.base
        return self._request(change)

    def _request(self, change):
        return {
            "iid": change.number,
            "web_url": self.page(change),
            "state": "opened" if change.state == "open" else change.state,
            "title": change.title,
            "description": change.body or None,
            "draft": change.draft,
            "author": _user("dev"),
            "sha": change.head,
            "source_branch": change.branch,
            "target_branch": change.base,
            "source_project_id": 1,
            "target_project_id": 1,
            "merge_commit_sha": change.merge_commit,
            "squash_commit_sha": None,
        }

    def _approvals(self, change):
        return {
            "approved_by": [
                {"user": _user(by)} for by, verdict in self.standing(change).items() if verdict == "approved"
            ]
        }

    def _reviewers(self, change, **_):
        states = dict.fromkeys(change.reviewers, "unreviewed") | self.standing(change)
        return [
            {"user": _user(by), "state": state.replace("changes-requested", "requested_changes")}
            for by, state in states.items()
        ]

    def _versions(self, change, **_):
        return [{"head_commit_sha": commit, "created_at": stamp(at)} for commit, at in reversed(change.versions)]

    def _discussions(self, change, **_):
        return [
            {
                "id": f"{first.id:040}",
                "individual_note": not first.path,
                "notes": [self._note(one) for one in change.entries if one.thread == first.id],
            }
            for first in change.entries
            if first.thread == first.id
        ]

    def _note(self, entry):
        note = {"id": entry.id, "body": _NOTES.get(entry.verdict, entry.text), "system": bool(entry.verdict)}
        note |= {"author": _user(entry.by), "created_at": stamp(entry.at), "resolvable": bool(entry.path)}
        place = {"old_path": entry.path, "new_path": entry.path, "old_line": None, "new_line": entry.line}
        return note | ({"type": "DiffNote", "position": place, "resolved": False} if entry.path else {"type": None})

    def _reply(self, change, thread, body):
        first = self.found({one.id: one for one in change.entries}, thread)
        return self._note(self.add(change.number, "dev", body, path=first.path, line=first.line, thread=first.id))

    def _statuses(self, sha, **_):
        blank = {"description": None, "target_url": None, "allow_failure": False, "started_at": None}
        return [
            blank | {"id": one.id, "name": one.name, "status": _STATUSES[one.state], "created_at": stamp(one.at)}
            for one in self.latest_checks(sha)
        ]

    def _trace(self, job):
        output = self.found({one.id: one for one in self.checks}, job).output
        return f"section_start:1:step_script\r\x1b[0K\x1b[31;1m{output}\x1b[0;m\nsection_end:2:step_script\r\x1b[0K"
