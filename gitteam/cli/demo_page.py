"""`gitteam demo --ui`: the page, on a scripted team whose work has come to wait for the visitor."""

import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gitteam.api import CouldNotCheck, Finding, Team
from gitteam.cli import demo_shop
from gitteam.cli.demo_story import PERSON, Demo, new_folder
from gitteam.narration import say
from gitteam.runner.worker import python
from gitteam.ui.server import require_terminal, serve

_WAITING_FOR_THE_VISITOR = {"question", "judge-rounds", "approval"}
_PATIENCE_SECONDS = 180


def visit(folder: str | None, *, port: int | None, opens_browser: bool) -> None:
    require_terminal()
    with team_at_work(folder) as repository:
        serve(repository, port=port, opens_browser=opens_browser, farewell="Ctrl-C ends the demo")


@contextmanager
def team_at_work(folder: str | None) -> Iterator[str]:
    """Yield the repository. Meanwhile this process has the demo's environment, in which `claude` is a script."""
    top, earlier = new_folder(folder), dict(os.environ)
    demo = Demo(top, say)
    team = Team(demo.repo)
    os.environ.clear()
    os.environ.update(demo.env)
    try:
        say("The agents here are scripts, and their costs are made up. Git, the hooks and the gates are real.")
        _start(demo, team, top)
        try:
            _wait_until_they_need_a_person(team)
            yield str(demo.repo)
        finally:
            team.stop(everything=True)
    finally:
        os.environ.clear()
        os.environ.update(earlier)
        if folder:
            say(f"the repository stays in {demo.repo}; a run that you start there would use the real Claude Code")
        else:
            shutil.rmtree(top, ignore_errors=True)


def _start(demo: Demo, team: Team, top: Path) -> None:
    for name, argv in {"claude": python("gitteam.cli.demo_agent"), "python3": [sys.executable]}.items():
        (top / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        (top / "bin" / name).chmod(0o755)
    demo.create(demo_shop.FILES)
    demo.run(PERSON, "gitteam init", quiet=True)
    entries = [
        {"id": name, "role": one.role, "task": one.task, "after": one.after} for name, one in demo_shop.TASKS.items()
    ]
    (top / "tasks.json").write_text(json.dumps(entries))
    team.run(tasks=top / "tasks.json", land=True, budget=25, detach=True)
    say(f"{len(entries)} tasks are handed out; the page opens once some of them need you")


def _wait_until_they_need_a_person(team: Team) -> None:
    seen: set[str] = set()
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        time.sleep(1)
        items = team.inbox()["items"]
        for item in (item for item in items if item["kind"] not in seen):
            say(f"  {item['name']}: {item['message']}")
        seen = {item["kind"] for item in items}
        if seen - _WAITING_FOR_THE_VISITOR:
            break
        if seen == _WAITING_FOR_THE_VISITOR and any(one["conflicts"] for one in team.status()["overlaps"]):
            return
    message = "the scripted team did not get to where the demo begins"
    hint = "run it again with --dir FOLDER, and see gitteam status there"
    raise CouldNotCheck("start the demo", Finding("demo-failed", message, hint, unchecked=True))
