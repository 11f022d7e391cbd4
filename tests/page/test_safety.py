"""What a browser lets other pages and agents' text do, and whether everyone can use the page."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.agents import DECLARE
from support.page import click
from support.project import Place

pytestmark = pytest.mark.slow

AXE = os.environ.get("GITTEAM_TEST_AXE")
MARKUP = '"><img class=injected src=x onerror=alert(1)>'
WRITES_MARKUP = f"""\
#!/bin/sh
{DECLARE} --intent '{MARKUP}' --step '{MARKUP}' --file '*.html:{MARKUP}'
echo '</pre>{MARKUP}'
echo '</td>{MARKUP}<script>alert(1)</script>' | tee page.html >'{MARKUP}.txt'
git add . && git commit -qm Work && gitteam doubt '{MARKUP}' && gitteam ask '</textarea>{MARKUP}'
"""
# What a page can try with the visitor's browser, even if it had the key.
TRIES = """async ([origin, key]) => {
  const body = JSON.stringify({ name: ["api"], text: ["from another page"] });
  const tried = await Promise.allSettled([
    fetch(`${origin}/api/view/`, { headers: { Authorization: key } }),
    fetch(`${origin}/api/do/tell`, { method: "POST", body, headers: { Authorization: key } }),
    fetch(`${origin}/api/do/tell`, { method: "POST", body, mode: "no-cors", credentials: "include" }),
  ]);
  const frame = Object.assign(document.createElement("iframe"), { src: origin });
  await new Promise((loaded) => (document.body.appendChild(frame).onload = loaded));
  return { read: tried.filter((one) => one.value?.ok).length, stored: localStorage.length, cookie: document.cookie };
}"""


class DevServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.headers.append(str(self.headers))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<body>A teammate's app</body>")


def test_markup_in_a_task_a_file_name_a_diff_and_an_agents_output_stays_text(make_scripted, open_page):
    project = make_scripted("roles: [{name: dev, command: [./work]}]\n", {"work": WRITES_MARKUP})
    project.spawn("dev", task=f"Fix {MARKUP}")
    project.gitteam("run", "dev")
    page = open_page(project)
    shown = {
        "/": {"#needs .words": f"</textarea>{MARKUP}", ".doing": MARKUP},
        "/teammates/dev": {"#task": f"Fix {MARKUP}", "#log": f"</pre>{MARKUP}", ".steps": MARKUP, "#doubts": MARKUP},
        "/map": {"#folders": MARKUP[1:]},
        "/timeline": {"#lanes": "dev"},
        "/review/dev": {"#tree": MARKUP[1:], ".reason": MARKUP, ".code": f"</td>{MARKUP}<script>alert(1)</script>"},
    }

    for address, texts in shown.items():
        page.goto(address)
        for selector, text in texts.items():
            expect(page.locator(selector).last).to_contain_text(text)
        expect(page.locator(".injected, main script")).to_have_count(0)
    page.locator("td.n").nth(1).click()
    page.keyboard.type(MARKUP)
    page.get_by_role("button", name="Request changes").click()
    expect(page.locator("[data-comment-list] .words")).to_have_text(MARKUP)
    expect(page.locator(".injected")).to_have_count(0)


def test_a_dev_server_on_another_port_can_neither_get_nor_use_the_key(project, open_page, browser, tmp_path):
    project.spawn("api")
    page = open_page(project)
    origin, key = page.terminal.origin, page.evaluate("localStorage['gitteam.key']")
    assert page.url == f"{origin}/"
    assert page.context.cookies() == []

    with ThreadingHTTPServer(("127.0.0.1", 0), DevServer) as server:
        server.headers = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        other = page.context.new_page()
        other.goto(f"http://127.0.0.1:{server.server_port}/")
        got = other.evaluate(TRIES, [origin, f"Bearer {key}"])
        server.shutdown()

    assert got == {"read": 0, "stored": 0, "cookie": ""}
    assert not other.frames[1].url.startswith(origin)
    assert server.headers and key not in "".join(server.headers)
    assert "tell" not in project.events()
    assert key not in page.terminal.text
    assert [path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []

    with browser.new_context() as second:
        late = second.new_page()
        late.goto(page.terminal.address)
        expect(late.locator("main")).to_contain_text("This page needs a new address")
        late.goto(page.terminal.new_address())
        expect(late.locator("#teammates")).to_contain_text("api")


def test_the_demo_waits_for_its_visitor_and_axe_finds_nothing_serious_in_any_view(open_page, home):
    if not AXE:
        pytest.skip("GITTEAM_TEST_AXE does not name axe-core's axe.min.js")
    page = open_page(Place(home), "demo", "--ui")
    assert sorted(page.locator("#needs .tag").all_inner_texts()) == ["Approval", "Low score", "Question"]
    expect(page.locator("#conflicts")).to_contain_text("will conflict web/cart.js")
    expect(page.locator("#totals")).to_contain_text("of the $25.00 budget")
    page.evaluate(Path(AXE).read_text())
    problems = []

    def check(shown):
        page.wait_for_selector(shown)
        # What differs between the themes is their contrast, and between the widths whether it fits.
        for theme, width, options in [("dark", 400, {"runOnly": ["color-contrast"]}), ("light", 1280, {})]:
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_selector("main:not([aria-busy])")
            found = page.evaluate("options => axe.run({ ...options, resultTypes: ['violations'] })", options)
            serious = [one for one in found["violations"] if one["impact"] in ("serious", "critical")]
            problems.extend((shown, theme, one["id"], node["html"]) for one in serious for node in one["nodes"])
            assert page.evaluate("document.documentElement.scrollWidth") <= width, shown

    check("#team")
    click(page.locator("#teammates"), "login-limit", "link")
    check("#verdicts")
    click(page, "Map", "link")
    check("#map")
    page.locator(".has-conflict .tag").first.click()
    check("#conflict")
    click(page, "Timeline", "link")
    check("#spend .edge")
    click(page.locator("#views"), "Review", "link")
    check("#reviews")
    click(page, "Read bulk-discount", "link")
    page.locator(".add td.n").first.click()
    check(".remark.own")
    click(page, "Team 3", "link")
    click(page, "Plan a goal")
    page.keyboard.type("Export orders")
    check("dialog[open]")
    page.keyboard.press("Control+Enter")
    check("[data-list]")
    assert problems == []

    page.close()
    assert page.terminal.close() == 0
    assert list((home / "tmp").glob("gitteam-demo-*")) == []
