"""What the stand-ins for GitHub and GitLab share: a bare repository, its pull requests, and a server."""

import http.server
import itertools
import json
import os
import re
import shutil
import threading
import time
import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from support.forges.hosted import PATH, USERS, Hosted, Pull
from support.project import Place

IDS = {user: number for number, user in enumerate(USERS, 11)}
# Small, so that a story's lists run over several pages.
PAGE = 2


class Refused(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


@dataclass
class Change:
    """A pull request. `versions` has each head with its time, and `entries` its comments and reviews."""

    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    state: str = "open"
    merge_commit: str | None = None
    labels: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)
    versions: list = field(default_factory=list)
    entries: list = field(default_factory=list)

    @property
    def head(self):
        return self.versions[-1][0]


def stamp(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class StandIn(Hosted):
    """`requests` has each call so far. Put a status, headers and a body in `next_replies` to disturb the next."""

    token = "stand-in-token-0123456789"
    program: str

    def __init__(self):
        if not shutil.which(self.program, path=PATH):
            pytest.skip(f"{self.program} is not installed; conda-forge has it")
        self.changes, self.issues, self.checks, self.rule = {}, {}, [], None
        self.requests, self.next_replies, self.faults = [], [], []
        self._numbers, self._ids, self._clock = itertools.count(1), itertools.count(101), 0
        self._lock = threading.RLock()

    def serve(self, server_class, address):
        stand_in = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                status, headers, body = stand_in._answer(self.command, self.path, self.headers, self.read_body())
                text = body if isinstance(body, str) else json.dumps(body)
                kind = "text/plain" if isinstance(body, str) else "application/json; charset=utf-8"
                self.send_response(status)
                for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(text.encode())

            def read_body(self):
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                # Both programs pass their input on in chunks.
                while self.headers["Transfer-Encoding"] == "chunked":
                    size = int(self.rfile.readline(), 16)
                    data += self.rfile.read(size + 2)[:size]
                    if not size:
                        break
                return data

            do_GET = do_POST = do_PUT = do_PATCH = answer

            def log_message(self, *_):
                pass

        self.server = server_class(address, Handler)
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def go_down(self):
        self.server.shutdown()
        self.server.server_close()

    def stop(self):
        self.go_down()
        assert not self.faults, "\n".join(self.faults)

    def _answer(self, method, target, headers, data):
        url = urlsplit(target)
        with self._lock:
            self.requests.append(f"{method} {target}")
            if self.next_replies:
                return self.next_replies.pop(0)
            try:
                if self.token not in f"{headers['Authorization']} {headers['Private-Token']}":
                    raise Refused(401, "Bad credentials")
                assert not data or "json" in headers["Content-Type"], headers["Content-Type"]
                self._follow_branches()
                return self.answer(method, url.path, dict(parse_qsl(url.query)), json.loads(data) if data else None)
            except Refused as refusal:
                return refusal.status, {}, {"message": refusal.message}
            except Exception:
                self.faults.append(f"{method} {target}\n{traceback.format_exc()}")
                return 500, {}, {"message": self.faults[-1]}

    def route(self, routes, method, path):
        """The template that a call matches, and the values of its {parts}."""
        for call in routes:
            if match := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", call), f"{method} {path}"):
                return call, {name: unquote(value) for name, value in match.groupdict().items()}
        raise AssertionError("the stand-in knows no such call")

    def page_of(self, rows, query):
        """Those rows, and the number of the next page if there is one."""
        page = int(query.get("page", 1))
        return rows[(page - 1) * PAGE : page * PAGE], page + 1 if len(rows) > page * PAGE else None

    def sign_in(self, project, home):
        self.bare = Place(self.folder / f"{self.name}.git")
        project.git("init", "--quiet", "--bare", self.bare.path)
        project.git("config", "--global", f"url.file://{self.bare.path}.insteadOf", self.url)
        (home / "forge-bin").mkdir()
        (home / "forge-bin" / self.program).symlink_to(shutil.which(self.program, path=PATH))
        return {"PATH": f"{os.environ['PATH']}:{home / 'forge-bin'}"}

    def now(self):
        self._clock = max(time.time(), self._clock + 0.002)
        return self._clock

    def found(self, table, number):
        if int(number) not in table:
            raise Refused(404, "Not Found")
        return table[int(number)]

    def create(self, branch, base, title, body, draft):
        if any(one.branch == branch and one.state == "open" for one in self.changes.values()):
            raise Refused(409, "this branch has an open pull request")
        change = Change(next(self._numbers), branch, base, title, body, draft)
        change.versions.append((self.bare.head(branch), self.now()))
        self.changes[change.number] = change
        return change

    def add(self, number, by, text="", **fields):
        with self._lock:
            self._follow_branches()
            change, key = self.changes[number], next(self._ids)
            blank = {"verdict": None, "path": None, "line": None, "thread": key, "dismissed": False}
            entry = SimpleNamespace(id=key, by=by, text=text, at=self.now(), commit=change.head, **blank | fields)
            change.entries.append(entry)
            return entry

    def standing(self, change):
        """Each user's latest verdict."""
        latest = {one.by: one for one in change.entries if one.verdict}
        return {by: one.verdict for by, one in latest.items() if not one.dismissed}

    def latest_checks(self, commit):
        return [*{one.name: one for one in self.checks if one.commit == commit}.values()]

    def _follow_branches(self):
        rows = self.bare.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        tips = dict(row.split() for row in rows.splitlines())
        for change in self.changes.values():
            if change.state == "open" and tips.get(change.branch, change.head) != change.head:
                change.versions.append((tips[change.branch], self.now()))

    def protect(self, check="gitteam", approvals=1):
        self.rule = (check, approvals)
        self.bare.write({"hooks/update": '#!/bin/sh\n[ "$1" != refs/heads/trunk ] || ! echo "trunk is protected"\n'})

    def add_label(self, name):
        """Both forges make a label when it is first used."""

    def open_issue(self, title, body, by="reviewer"):
        number = next(self._numbers)
        self.issues[number] = SimpleNamespace(number=number, title=title, body=body, by=by, is_open=True)
        return number

    def issue_is_open(self, number):
        return self.issues[number].is_open

    def pulls(self, branch):
        with self._lock:
            self._follow_branches()
            return [
                Pull(
                    one.number,
                    self.page(one),
                    one.state,
                    one.head,
                    one.base,
                    one.title,
                    one.body,
                    one.draft,
                    one.labels,
                    one.reviewers,
                )
                for one in self.changes.values()
                if one.branch == branch
            ]

    def said_by(self, number, user="dev"):
        return [one.text for one in self.changes[number].entries if one.by == user and not one.verdict]

    def comment(self, number, text, by="reviewer"):
        self.add(number, by, text)

    def comment_on_line(self, number, path, line, text, by="reviewer"):
        self.add(number, by, text, path=path, line=line)

    def request_changes(self, number, text, by="reviewer"):
        self.add(number, by, text, verdict="changes-requested")

    def approve(self, number, by="reviewer"):
        self.add(number, by, verdict="approved")

    def dismiss(self, number, of="reviewer"):
        *_, last = (one for one in self.changes[number].entries if one.by == of and one.verdict)
        last.dismissed = True

    def set_check(self, commit, name, state, output=""):
        fields = {"commit": commit, "name": name, "state": state, "output": output}
        self.checks.append(SimpleNamespace(id=next(self._ids), at=self.now(), **fields))

    def run_again(self, job):
        earlier = self.found({one.id: one for one in self.checks}, job)
        self.set_check(earlier.commit, earlier.name, "pending")
        return {}

    def update_branch(self, number, style="merge"):
        with self._lock:
            change = self.changes[number]
            tip = self._rebased(change) if style == "rebase" else self._merged(change.branch, change.base, "Update")
            self.bare.git("update-ref", f"refs/heads/{change.branch}", tip)

    def merge(self, number, style="merge", delete_branch=False):
        with self._lock:
            self._follow_branches()
            change = self.changes[number]
            if change.state != "open" or change.draft or (change.base == "trunk" and not self._is_allowed(change)):
                return False
            subject = f"{change.title} (#{number})"
            tip = (
                self._rebased(change)
                if style == "rebase"
                else self._merged(change.base, change.branch, subject, style == "squash")
            )
            self.bare.git("update-ref", f"refs/heads/{change.base}", tip)
            change.state, change.merge_commit = "merged", tip
            for closed in re.findall(r"(?i)\b(?:closes|fixes) #(\d+)", change.body) if change.base == "trunk" else ():
                if int(closed) in self.issues:
                    self.issues[int(closed)].is_open = False
            if delete_branch:
                self.bare.git("update-ref", "-d", f"refs/heads/{change.branch}")
                for stacked in self.changes.values():
                    if stacked.state == "open" and stacked.base == change.branch:
                        stacked.base = change.base
            return True

    def close(self, number):
        self.changes[number].state = "closed"

    def _is_allowed(self, change):
        if not self.rule:
            return True
        verdicts = [verdict for by, verdict in self.standing(change).items() if by != "stranger"]
        is_green = (self.rule[0], "passed") in [(one.name, one.state) for one in self.latest_checks(change.head)]
        return is_green and verdicts.count("approved") >= self.rule[1] and "changes-requested" not in verdicts

    def _merged(self, onto, other, message, squash=False):
        tree = self.bare.git("merge-tree", "--write-tree", onto, other)
        return self.bare.git("commit-tree", tree, "-p", onto, *([] if squash else ["-p", other]), "-m", message)

    def _rebased(self, change):
        scratch = Place(self.folder / f"rebase-{next(self._ids)}")
        self.bare.git("worktree", "add", "--quiet", "--detach", scratch.path, change.branch)
        scratch.git("rebase", "--quiet", "--force-rebase", change.base, env={"GIT_COMMITTER_NAME": self.name})
        tip = scratch.head()
        self.bare.git("worktree", "remove", scratch.path)
        return tip
