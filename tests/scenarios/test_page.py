"""`gitteam ui`, as a program meets it: who gets in, and what each view says. tests/page has the browser's side."""

import json
import os
import re
import socket
import sys
import zipfile
from pathlib import Path

import pytest

from support.page import Terminal
from support.project import TEAM, Place
from support.remote import FakeGh, Forge

ROOT = Path(__file__).parents[2]
TELL = json.dumps({"name": ["api"], "text": ["Hello"]})


class Visitor:
    def __init__(self, terminal):
        self.terminal, self.key = terminal, terminal.sign_in()

    def reads(self, address):
        response = self.terminal.request(f"/api/view{address}", Authorization=self.key)
        assert response.status == 200, self.terminal.text
        return words(json.loads(response.text)["html"])

    def does(self, action, **fields):
        body = json.dumps({name: value if isinstance(value, list) else [value] for name, value in fields.items()})
        last = json.loads(self.terminal.request(f"/api/do/{action}", body, Authorization=self.key).text.split("\n")[-2])
        return last.get("ask") or words(last["html"])


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).replace("&#39;", "'").split())


def test_a_request_with_no_key_a_wrong_host_or_a_foreign_origin_gets_nothing(project):
    project.spawn("api", task="A secret task")
    with Terminal(project.path, "ui") as page:
        code, port = page.address.partition("#code=")[2], int(page.origin.rpartition(":")[2])
        assert page.request("/api/key", code, Origin=f"http://127.0.0.1:{port + 1}").status == 403
        assert page.request("/api/key", "a guess").status == 401
        key = f"Bearer {page.request('/api/key', code).text}"
        assert page.request("/api/key", code).status == 401
        wrong = [
            (401, {"Authorization": None}),
            (401, {"Authorization": f"Bearer {code}"}),
            (401, {"Authorization": None, "Cookie": f"key={key.split()[1]}"}),
            (421, {"Host": f"rebound.example:{port}"}),
            (421, {"Host": f"localhost:{port}"}),
            (403, {"Origin": "https://other.example"}),
            (403, {"Origin": f"http://127.0.0.1:{port + 1}"}),
            (403, {"Origin": "null"}),
            (403, {"Sec_Fetch_Site": "same-site"}),
        ]

        for status, headers in wrong:
            for path, body in [("/api/view/", None), ("/api/frame", None), ("/api/wait", None), ("/api/do/tell", TELL)]:
                response = page.request(path, body, **{"Authorization": key} | headers)
                assert (response.status, "secret" in response.text) == (status, False), (path, headers)
                assert response.getheader("Access-Control-Allow-Origin") is None
        assert page.request("/api/do/tell", TELL, Authorization=key, Origin=None).status == 403
        assert page.request("/api/do/tell", "", Authorization=key, Content_Length=str(2**21 + 1)).status == 413
        assert page.request("/api/do/tell", '{"name": 1}', Authorization=key).status == 400
        assert "secret" not in page.request("/teammates/api").text
        assert page.request("/static/../server.py").status == 404
        assert "tell" not in project.events()

        shown = page.request("/api/view/", Authorization=key)
        assert "A secret task" in shown.text
        assert shown.getheader("Content-Security-Policy").startswith("default-src 'none'; script-src 'self';")
        page.request("/api/do/tell", TELL, Authorization=key)
        assert "tell" in project.events()
    assert page.process.returncode == 0
    assert "that address had been used already" in page.text


def test_the_page_starts_only_in_a_persons_terminal(project, monkeypatch):
    for command in (["ui"], ["demo", "--ui"]):
        assert project.refusal(*command, "--no-open") == ["human-only"]
    monkeypatch.setattr("gitteam.ui.server.require_terminal", lambda: None)

    for sign in ("CLAUDE_CODE_SESSION_ID", "GITTEAM_TEAMMATE"):
        assert project.refusal("ui", "--no-open", "--port", "0", env={sign: "api"}) == ["human-only"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = project.gitteam("ui", "--no-open", "--port", str(taken.getsockname()[1]))
    assert refused.code == 2
    assert "address already in use" in refused.stderr


def test_each_view_shows_a_team_and_its_awkward_files(project):
    project.commit({"src/api/old.py": "".join(f"line = {number}\n" for number in range(20))})
    api = project.start("api", task="Move things")
    api.git("mv", "src/api/old.py", "src/api/new.py")
    api.finish(
        {
            "src/api/app.py": None,
            "src/api/logo.png": b"\0\xff" * 99,
            b"src/api/caf\xe9".decode(errors="surrogateescape"): "x\r\n",
        }
    )
    project.start("web").finish({"src/web/a.ts": "export const a = 2"})
    with Terminal(project.path, "ui") as page:
        visitor = Visitor(page)
        assert "Land the 2 that are ready" in visitor.reads("/")
        change = visitor.reads("/review/api?split=1")
        for part in ("src/api/old.py → src/api/new.py", "src/api/app.py deleted", "it is binary", "caf\\"):
            assert part in change
        assert "no newline at its end" in visitor.reads("/review/web")
        assert "Waiting for you 2" in visitor.reads("/review")
        assert "new.py api" in visitor.reads("/map")
        assert "unknown-teammate" in visitor.reads("/teammates/nobody")
        assert "no such view" in visitor.reads("/nowhere")
        assert "no plan has the id" in visitor.reads("/plans/..")
        assert "bad-usage" in visitor.does("reject", name="api", shown=api.head(), comments='[{"line": "one"}]')

        visitor.does("land", name=["api", "web"])
        api.write({"src/api/notes.txt": "unsaved\n"})
        assert re.search("Removed web api stays: .*notes.txt", visitor.does("remove", landed="1", shown=["api", "web"]))
        assert "Landed 2 of 2" in visitor.reads("/timeline")
        assert "src/web/a.ts" in visitor.reads("/review/web")
        assert "Move things" in visitor.reads("/teammates/api")


@pytest.mark.slow
def test_a_failed_gate_is_overridden_and_the_work_pushed_for_review(make_project, tmp_path, monkeypatch):
    project = make_project(TEAM + "landing: pr\ngates: [{name: tests, run: 'echo 1 failed; false'}]\n")
    forge = Forge.behind(project)
    monkeypatch.setenv("PATH", f"{FakeGh(tmp_path / 'gh').folder}:{os.environ['PATH']}")
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"})
    assert api.refusal("done", "--steps", "all") == ["gate-failed"]
    with Terminal(project.path, "ui") as page:
        visitor = Visitor(page)
        assert re.search("Failed tests .* 1 failed", visitor.reads("/teammates/api"))
        assert "gate-failed:tests" in visitor.reads("/review/api")

        visitor.does("override", name="api", shown=api.head(), rule="gate-failed:tests", why="Known")
        assert "Run the gates" in visitor.reads("/review/api")
        assert "Push for review" in visitor.does("done", name="api")
        assert "/pull/1" in visitor.does("pr", name="api")

        assert forge.head("team/api") == api.head()
        assert re.search("Pull request .* api Ready .* Link pushed", visitor.reads("/"))


@pytest.mark.slow
def test_a_grant_that_takes_anothers_file_asks_first(project):
    project.start("api")
    project.start("web", claims=["src/web/a.ts"])
    with Terminal(project.path, "ui") as page:
        visitor = Visitor(page)
        asked = visitor.does("grant", name="api", path="src/web/a.ts")
        assert "This takes src/web/a.ts from web" in asked["shown"]
        assert "grant" not in project.events()
        assert "moved from web" in visitor.does("grant", name="api", path="src/web/a.ts", agreed=asked["shown"])


def test_other_commands_load_none_of_the_pages_libraries(project):
    loaded = project.run(sys.executable, "-X", "importtime", "-m", "gitteam", "status").passes().stderr

    assert "gitteam.cli.main" in loaded
    assert re.findall(r"starlette|uvicorn|jinja2|gitteam\.ui", loaded) == []


def test_the_wheel_holds_the_pages_files(tmp_path):
    Place(ROOT).run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path).passes()

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    files = {
        str(path.relative_to(ROOT)) for kind in ("static", "templates") for path in ROOT.glob(f"gitteam/ui/{kind}/*")
    }
    assert "gitteam/ui/static/page.html" in files
    assert files - packed == set()
