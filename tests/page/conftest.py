import contextlib
import re

import pytest

from support.agents import AGENT, JUDGE
from support.page import CHROMIUM, Terminal, chromium

# Only a test that has already failed waits this long.
PATIENCE_MS = 120_000


# Not for the session: while Playwright runs, no other test of this worker could start an event loop.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as started:
        yield started


@pytest.fixture
def open_page(browser):
    """Opens a tab on the Team view. A script's error, a breach of the policy or a request elsewhere fails the test."""
    faults = []

    def on_message(message):
        # A tab that has no key yet is answered 401.
        if message.type == "error" and "status of 401" not in message.text:
            faults.append(message.text)

    def start(place, *words):
        terminal = stack.enter_context(Terminal(place.path, *(words or ["ui"])))
        stack.callback(lambda: faults.extend(re.findall("Traceback.*", terminal.text, re.DOTALL)))
        page = stack.enter_context(browser.new_context(base_url=terminal.origin)).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", on_message)
        page.on("request", lambda request: request.url.startswith(terminal.origin) or faults.append(request.url))
        page.goto(terminal.address)
        page.wait_for_selector("#team")
        page.terminal = terminal
        return page

    with contextlib.ExitStack() as stack:
        yield start
    assert faults == []


@pytest.fixture
def make_scripted(make_project):
    """A repository in which the programs ./agent, ./judge and ./planner are scripts. Its agents end with the test."""
    made = []

    def make(team_file, files=None):
        scripts = {"agent": AGENT, "judge": JUDGE, "planner": "#!/bin/sh\ncat >/dev/null; . ~/plan\n"}
        made.append(make_project(team_file, scripts | (files or {})))
        return made[-1]

    yield make
    for project in made:
        project.gitteam("stop", "--all")
