"""A stand-in for GitHub, for the real `gh`. Every REST call and reply is checked against GitHub's description."""

import re
import shutil
import socketserver
import tempfile

from support.forges import openapi
from support.forges.hosted import WRITERS
from support.forges.stand_in import IDS, Refused, StandIn, stamp

_REPO = "/repos/{owner}/{repo}"
_PULL = _REPO + "/pulls/{pull_number}"
_ISSUE = _REPO + "/issues/{issue_number}"
_STATES = {"approved": "APPROVED", "changes-requested": "CHANGES_REQUESTED"}
_CONCLUSIONS = {"passed": "success", "failed": "failure", "pending": None}


def _user(login):
    return {"login": login, "id": IDS[login], "type": "Bot" if login.endswith("-bot") else "User"}


class GitHubStandIn(StandIn):
    """A check named ci/... is a commit status, and any other is a job of Actions."""

    name, program = "github", "gh"
    # gh speaks plain HTTP to this one host, and its settings send that to a socket.
    site = "http://github.localhost/acme/shop"
    url = f"{site}.git"

    def __init__(self):
        super().__init__()
        openapi.description()
        # The ids of the first comments of resolved threads.
        self.resolved, self.graphql_errors = set(), []
        # A socket's path must be short.
        self._sockets = tempfile.mkdtemp(prefix="gh-", dir="/tmp")
        self.serve(socketserver.ThreadingUnixStreamServer, f"{self._sockets}/api")
        self._routes = {
            "GET /user": lambda **_: _user("dev") | {"user_view_type": "public"},
            f"GET {_REPO}": lambda **_: {"id": 1, "owner": _user("boss") | {"login": "acme"}},
            f"GET {_REPO}/collaborators/{{username}}/permission": self._permission,
            f"GET {_REPO}/pulls": self._list,
            f"GET {_PULL}": lambda change, **_: self._pull(change),
            f"PATCH {_PULL}": self._edit,
            f"POST {_PULL}/requested_reviewers": self._ask,
            f"GET {_PULL}/reviews": lambda change, **_: [
                self._review(change, one) for one in change.entries if one.verdict
            ],
            f"GET {_PULL}/comments": lambda change, **_: [
                self._comment(change, one) for one in change.entries if one.path
            ],
            f"POST {_PULL}/comments/{{comment_id}}/replies": self._reply,
            f"GET {_ISSUE}": self._issue,
            f"POST {_ISSUE}/labels": self._label,
            f"GET {_ISSUE}/comments": lambda change, **_: [
                self._comment(change, one) for one in change.entries if not (one.path or one.verdict)
            ],
            f"POST {_ISSUE}/comments": lambda change, body, **_: self._comment(
                change, self.add(change.number, "dev", body["body"])
            ),
            f"GET {_REPO}/commits/{{ref}}/check-runs": self._check_runs,
            f"GET {_REPO}/commits/{{ref}}/status": self._statuses,
            f"GET {_REPO}/actions/jobs/{{job_id}}/logs": None,
            f"GET {_REPO}/actions/workflows/{{workflow_id}}/runs": self._workflow_runs,
            f"POST {_REPO}/actions/runs/{{run_id}}/rerun": lambda run_id, **_: self.run_again(run_id),
        }

    def sign_in(self, project, home):
        (home / ".config/gh").mkdir(parents=True)
        (home / ".config/gh/config.yml").write_text(f"version: 1\nhttp_unix_socket: {self._sockets}/api\n")
        return super().sign_in(project, home) | {"GH_TOKEN": self.token, "GH_TELEMETRY": "false"}

    def stop(self):
        shutil.rmtree(self._sockets)
        super().stop()

    def page(self, change):
        return f"{self.site}/pull/{change.number}"

    def answer(self, method, path, query, body):
        if path == "/graphql":
            if self.graphql_errors:
                return 200, {}, {"errors": self.graphql_errors}
            return 200, {}, {"data": self._graphql(body["query"], body.get("variables"))}
        if path.startswith("/logs/"):
            [check] = (one for one in self.checks if path == f"/logs/{one.id}")
            return 200, {}, "".join(f"{stamp(0)} \x1b[31m{line}\x1b[0m\n" for line in check.output.splitlines())
        call, parts = self.route(self._routes, method, path)
        openapi.check_request(call, parts | query, body)
        if (parts.get("owner", "acme"), parts.get("repo", "shop")) != ("acme", "shop"):
            raise Refused(404, "Not Found")
        if "job_id" in parts:
            return 302, {"Location": f"http://api.github.localhost/logs/{parts['job_id']}"}, ""
        if call != f"GET {_ISSUE}" and (number := parts.get("pull_number") or parts.get("issue_number")):
            parts["change"] = self.found(self.changes, number)
        reply, following = self._routes[call](body=body, query=query, **parts), None
        if method == "GET" and isinstance(reply, list):
            reply, following = self.page_of(reply, query)
        for key in {"check_runs", "statuses"} & set(reply if isinstance(reply, dict) else ()):
            reply["total_count"], (reply[key], following) = len(reply[key]), self.page_of(reply[key], query)
        status = 201 if method == "POST" and not call.endswith("/labels") else 200
        headers = {"Link": f'<http://api.github.localhost{path}?page={following}>; rel="next"'} if following else {}
        return status, headers, openapi.whole_reply(call, status, reply)

    def _graphql(self, query, variables):
        """As much as `gh pr create` and gitteam ask."""
        operation = re.search(r"(?:query|mutation) (\w+)", query)[1]
        if operation == "ReviewThreads":
            return {"repository": {"pullRequest": {"reviewThreads": self._threads(**variables)}}}
        if operation == "RepositoryInfo":
            fields = {"id": "R_1", "name": "shop", "owner": {"login": "acme"}, "viewerPermission": "WRITE"}
            return {"repository": fields | {"defaultBranchRef": {"name": "trunk"}}}
        if operation == "PullRequestForBranch":
            return {"repository": {"pullRequests": {"nodes": []}, "defaultBranchRef": {"name": "trunk"}}}
        assert operation == "PullRequestCreate", query
        given = variables["input"]
        change = self.create(*(given[key] for key in ("headRefName", "baseRefName", "title", "body", "draft")))
        return {"createPullRequest": {"pullRequest": {"id": f"PR_{change.number}", "url": self.page(change)}}}

    def _threads(self, owner, name, number, after):
        assert (owner, name) == ("acme", "shop")
        firsts = [one.id for one in self.changes[number].entries if one.path and one.thread == one.id]
        page, following = self.page_of(firsts, {"page": after or "1"})
        nodes = [
            {"isResolved": one in self.resolved, "comments": {"nodes": [{"fullDatabaseId": str(one)}]}} for one in page
        ]
        return {"nodes": nodes, "pageInfo": {"hasNextPage": bool(following), "endCursor": str(following)}}

    def _permission(self, username, **_):
        return {"permission": "admin" if username == "boss" else "write" if username in WRITERS else "read"}

    def _list(self, query, **_):
        assert query["state"] == "all"
        return [self._pull(one) for one in reversed(self.changes.values()) if query["head"] == f"acme:{one.branch}"]

    def _pull(self, change):
        return {
            "number": change.number,
            "html_url": self.page(change),
            "state": "open" if change.state == "open" else "closed",
            "title": change.title,
            "body": change.body or None,
            "draft": change.draft,
            "user": _user("dev"),
            "head": {"ref": change.branch, "sha": change.head, "repo": {"id": 1}},
            "base": {"ref": change.base, "repo": {"id": 1}},
            "merged_at": stamp(0) if change.state == "merged" else None,
            "merge_commit_sha": change.merge_commit,
        }

    def _edit(self, change, body, **_):
        change.body, change.base = body.get("body", change.body), body.get("base", change.base)
        return self._pull(change)

    def _ask(self, change, body, **_):
        if not set(body["reviewers"]) <= set(WRITERS):
            raise Refused(422, "Reviews may only be requested from collaborators.")
        change.reviewers += body["reviewers"]
        return self._pull(change)

    def _label(self, change, body, **_):
        change.labels += body["labels"]
        return [{"name": name} for name in change.labels]

    def _review(self, change, entry):
        state = "DISMISSED" if entry.dismissed else _STATES[entry.verdict]
        return self._entry(change, entry) | {"state": state, "commit_id": entry.commit, "submitted_at": stamp(entry.at)}

    def _comment(self, change, entry):
        place = {"path": entry.path, "line": entry.line} if entry.path else {}
        parent = {"in_reply_to_id": entry.thread} if entry.thread != entry.id else {}
        return self._entry(change, entry) | {"created_at": stamp(entry.at)} | place | parent

    def _entry(self, change, entry):
        return {
            "id": entry.id,
            "user": _user(entry.by),
            "body": entry.text,
            "html_url": f"{self.page(change)}#r{entry.id}",
        }

    def _reply(self, change, comment_id, body, **_):
        first = self.found({one.id: one for one in change.entries if one.path and one.thread == one.id}, comment_id)
        return self._comment(
            change, self.add(change.number, "dev", body["body"], path=first.path, line=first.line, thread=first.id)
        )

    def _issue(self, issue_number, **_):
        if change := self.changes.get(int(issue_number)):
            return {"number": change.number, "pull_request": {"html_url": self.page(change)}}
        issue = self.found(self.issues, issue_number)
        fields = {"number": issue.number, "title": issue.title, "body": issue.body or None, "user": _user(issue.by)}
        return fields | {
            "state": "open" if issue.is_open else "closed",
            "html_url": f"{self.site}/issues/{issue.number}",
        }

    def _check_runs(self, ref, **_):
        runs = [
            {
                "id": one.id,
                "name": one.name,
                "status": "in_progress" if one.state == "pending" else "completed",
                "conclusion": _CONCLUSIONS[one.state],
                "app": {"slug": "github-actions"},
            }
            for one in reversed(self.checks)
            if one.commit == ref and not one.name.startswith("ci/")
        ]
        return {"check_runs": runs}

    def _workflow_runs(self, workflow_id, query, **_):
        runs = [one for one in self.latest_checks(query["head_sha"]) if f"{one.name}.yml" == workflow_id]
        return {"workflow_runs": [{"id": one.id, "conclusion": _CONCLUSIONS[one.state]} for one in runs]}

    def _statuses(self, ref, **_):
        rows = [
            {
                "id": one.id,
                "context": one.name,
                "state": _CONCLUSIONS[one.state] or "pending",
                "description": one.output,
            }
            for one in self.latest_checks(ref)
            if one.name.startswith("ci/")
        ]
        return {"statuses": rows}
