"""A real Gitea on loopback."""

import base64
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from support.forges.hosted import PATH, USERS, WRITERS, Hosted, Pull

_NOBODY = 65534
_PASSWORD = "only-for-tests"
# No more than the manual asks for.
_SCOPES = ["write:repository", "write:issue", "read:user", "read:organization"]
_SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[mirror]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(probe, what, seconds=60):
    """Gitea does much of its work in queues."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.2)
    return found


class GiteaServer:
    def __init__(self):
        self.process = self.folder = None
        self.tokens, self.names = {}, (f"shop{number}" for number in itertools.count(1))

    def start(self):
        if self.process:
            return
        if not (program := shutil.which("gitea", path=PATH)):
            pytest.skip("gitea is not installed; conda-forge has it")
        # Gitea refuses to run as root, and another user may not reach pytest's folders or the program.
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-", dir="/tmp"))
        self.program = shutil.copy(program, self.folder)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.root = f"http://127.0.0.1:{port}"
        (self.folder / "custom/conf").mkdir(parents=True)
        (self.folder / "custom/conf/app.ini").write_text(_SETTINGS.format(port=port))
        env = {"GITEA_WORK_DIR": str(self.folder), "HOME": str(self.folder), "PATH": "/usr/bin:/bin"}
        self._options = {"cwd": self.folder, "env": env}
        if os.getuid() == 0:
            self._options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, _NOBODY, _NOBODY)
        self._run("migrate")
        account = ["--username=boss", f"--password={_PASSWORD}", "--email=boss@example.com", "--admin"]
        self._run("admin", "user", "create", *account, "--must-change-password=false")
        with open(self.folder / "web.log", "wb") as log:
            self.process = subprocess.Popen([self.program, "web"], stdout=log, stderr=log, **self._options)
        eventually(self._is_up, "Gitea to start")
        for user in USERS:
            if user != "boss":
                account = {"username": user, "password": _PASSWORD, "email": f"{user}@example.com"}
                self.call("boss", "POST", "admin/users", account | {"must_change_password": False})
            made = self.call(
                user, "POST", f"users/{user}/tokens", {"name": "test", "scopes": _SCOPES if user == "dev" else ["all"]}
            )
            self.tokens[user] = made["sha1"]
        self.call("boss", "POST", "orgs", {"username": "acme"})

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def call(self, by, method, path, body=None):
        secret = base64.b64encode(f"{by}:{self.tokens.get(by, _PASSWORD)}".encode()).decode()
        headers = {"Authorization": f"Basic {secret}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            with _direct.open(
                urllib.request.Request(f"{self.root}/api/v1/{path}", data, headers, method=method)
            ) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            error.msg = f"{method} {path}: {error.read().decode()}"
            raise

    def _run(self, *arguments):
        done = subprocess.run([self.program, *arguments], capture_output=True, text=True, **self._options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "web.log").read_text()
        try:
            return self.call("boss", "GET", "version")
        except OSError:
            return None


class GiteaRepository(Hosted):
    name = "gitea"

    def __init__(self, server):
        server.start()
        self.server, self.path = server, f"acme/{next(server.names)}"
        self.url, self.token = f"{server.root}/{self.path}.git", server.tokens["dev"]
        server.call("boss", "POST", "orgs/acme/repos", {"name": self.path.partition("/")[2], "default_branch": "trunk"})
        for user in WRITERS[1:]:
            self.call("boss", "PUT", f"collaborators/{user}", {"permission": "write"})

    def call(self, by, method, path, body=None):
        return self.server.call(by, method, f"repos/{self.path}/{path}", body)

    def sign_in(self, project, home):
        # git has a secret of its own, so that a test can look everywhere for the token.
        helper = f"!printf 'username=dev\\npassword={_PASSWORD}\\n' #"
        project.git("config", "--global", f"credential.{self.server.root}.helper", helper)
        return {"GITEA_TOKEN": self.token}

    def adopt(self, project, monkeypatch):
        super().adopt(project, monkeypatch)
        eventually(lambda: not self.server.call("boss", "GET", f"repos/{self.path}")["empty"], "the first push")

    def protect(self, check="gitteam", approvals=1):
        rule = {"rule_name": "trunk", "enable_push": False, "required_approvals": approvals}
        rule |= {"enable_status_check": True, "status_check_contexts": [check], "block_on_rejected_reviews": True}
        self.call("boss", "POST", "branch_protections", rule)

    def add_label(self, name):
        self.call("boss", "POST", "labels", {"name": name, "color": "#336699"})

    def open_issue(self, title, body, by="reviewer"):
        return self.call(by, "POST", "issues", {"title": title, "body": body})["number"]

    def issue_is_open(self, number):
        return self.call("boss", "GET", f"issues/{number}")["state"] == "open"

    def pulls(self, branch):
        return [
            Pull(
                row["number"],
                row["html_url"],
                "merged" if row["merged"] else row["state"],
                row["head"]["sha"],
                row["base"]["ref"],
                row["title"],
                row["body"],
                row["draft"],
                [label["name"] for label in row["labels"]],
                [user["login"] for user in row["requested_reviewers"] or ()],
            )
            for row in self.call("boss", "GET", "pulls?state=all&sort=oldest")
            if row["head"]["label"] == branch
        ]

    def said_by(self, number, user="dev"):
        rows = self.call("boss", "GET", f"issues/{number}/comments")
        for review in self.call("boss", "GET", f"pulls/{number}/reviews"):
            rows += self.call("boss", "GET", f"pulls/{number}/reviews/{review['id']}/comments")
        return [row["body"] for row in sorted(rows, key=lambda row: row["id"]) if row["user"]["login"] == user]

    def comment(self, number, text, by="reviewer"):
        self.call(by, "POST", f"issues/{number}/comments", {"body": text})

    def comment_on_line(self, number, path, line, text, by="reviewer"):
        self._review(number, by, event="COMMENT", comments=[{"path": path, "new_position": line, "body": text}])

    def request_changes(self, number, text, by="reviewer"):
        self._review(number, by, event="REQUEST_CHANGES", body=text)

    def approve(self, number, by="reviewer"):
        self._review(number, by, event="APPROVED")

    def dismiss(self, number, of="reviewer"):
        *_, last = (row for row in self.call("boss", "GET", f"pulls/{number}/reviews") if row["user"]["login"] == of)
        self.call("boss", "POST", f"pulls/{number}/reviews/{last['id']}/dismissals", {"message": "No longer"})

    def set_check(self, commit, name, state, output=""):
        state = {"passed": "success", "failed": "failure", "pending": "pending"}[state]
        self.call("boss", "POST", f"statuses/{commit}", {"context": name, "state": state, "description": output})

    def update_branch(self, number, style="merge"):
        self._settled(number)
        self.call("reviewer", "POST", f"pulls/{number}/update?style={style}")

    def merge(self, number, style="merge", delete_branch=False):
        def press():
            try:
                self.call("reviewer", "POST", f"pulls/{number}/merge", fields)
            except urllib.error.HTTPError as error:
                assert error.code in (405, 409), error.msg
                # It is still looking for conflicts.
                return None if "try again later" in error.msg else "refused"
            return "merged"

        fields = {"Do": style, "delete_branch_after_merge": delete_branch, "head_commit_id": self._settled(number)}
        return eventually(press, "Gitea to find the pull request mergeable") == "merged"

    def close(self, number):
        self.call("reviewer", "PATCH", f"pulls/{number}", {"state": "closed"})

    def _review(self, number, by, **fields):
        self.call(by, "POST", f"pulls/{number}/reviews", {"commit_id": self._settled(number), **fields})

    def _settled(self, number):
        """The pull request's head, once it has caught up with its branch."""

        def head():
            row = self.call("boss", "GET", f"pulls/{number}")["head"]
            [ref] = self.call("boss", "GET", f"git/refs/pull/{number}/head")
            return row["sha"] if ref["object"]["sha"] == row["sha"] == self.tip(row["label"]) else None

        return eventually(head, "the pull request to follow its branch")
