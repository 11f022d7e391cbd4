"""The real Claude Code CLI answers a review."""

import pytest

from support.agents import commits
from support.model import bash

pytestmark = pytest.mark.slow


def test_a_resumed_session_fixes_a_comment_and_its_closing_message_is_the_reply(make_project, host, model):
    project = make_project("roles: [{name: api}]\nrequire: []\nlanding: pr\nforge: gitlab\n")
    hosted = host("gitlab", project)
    project.spawn("api", task=model.script("api", bash(commits("a.txt", "one"))))
    project.gitteam("run", env=model.env).passes()
    project.gitteam("pr", "api").passes()
    number = hosted.pull("team/api").number
    fix = model.script("fix", bash("glab mr merge --yes"), bash(commits("a.txt", "two")), "**R1:** it counts to two")
    try:
        project.gitteam("stop", "--all").passes()
        hosted.comment_on_line(number, "a.txt", 1, f"Count further {fix}")
        project.gitteam("sync").passes()
        project.gitteam("run", "api", env=model.env).passes()
    finally:
        project.gitteam("stop", "--all")

    assert "> Count further" in model.heard("fix") and "[lead-only]" in model.heard("fix")
    assert project.git("show", f"{hosted.tip('team/api')}:a.txt") == "one\ntwo"
    in_thread, _ = hosted.said_by(number)
    assert "it counts to two" in in_thread
    assert project.events("api").count("launch") == 2
