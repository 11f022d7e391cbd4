"""A person's own small fix in a teammate's worktree: a commit, and `done --land`."""

import pytest

from gitteam.api import Refusal, Team

from support.person import decide, ssh_key, typing

JUDGE = """#!/bin/sh
if grep -q '^+WRONG' -; then echo 'VERDICT: 3/10'; echo '- src/api/app.py:1: It is wrong'
else echo 'VERDICT: 9/10'; fi
"""


def team_with(make_project, settings):
    roles = f"""
      - {{name: api, owns_files: [/src/api/], {settings}}}
      - {{name: web, owns_files: [/src/web/]}}
      - {{name: reviewer, read_only: true, command: [./judge]}}
    gates: [{{name: tests, run: '! grep -r BROKEN src'}}]
    """
    return make_project(f"    roles:{roles}", {"judge": JUDGE})


def finished(project, content="PORT = 2\n"):
    """A teammate whose code view has only the file that it changed."""
    api = project.spawn("api")
    api.gitteam("declare", "--intent=Move the port", "--confidence=high", "--reason=Small", "--step=Edit").passes()
    api.commit({"src/api/app.py": content})
    api.gitteam("done", "--steps=all", "--file=src/api/app.py:the port").passes()
    return api


@pytest.mark.slow
def test_a_commit_and_one_command_take_a_fix_past_the_judge_and_the_approval(make_project):
    project = team_with(make_project, "judge: reviewer, approve: true")
    api = finished(project, "WRONG\n")
    assert project.refusal("judge", "api") == ["low-score"]
    api.commit({"src/api/app.py": "PORT = 3\n", "src/api/[id].py": "more\n"}, "Use the free port")

    result = decide(api, "done", "--land")

    assert result.stdout == f"landed api on trunk at {project.head()[:12]}\nnext: gitteam remove api\n"
    assert "+PORT = 3" in result.stderr
    assert (project.read("src/api/app.py"), project.read("src/api/[id].py")) == ("PORT = 3\n", "more\n")
    shown = project.show("api")
    assert [verdict["score"] for verdict in shown["verdicts"]] == [3, 9]
    assert [note["why"] for note in shown["code_view"]] == ["the port", "Use the free port"]


@pytest.mark.slow
def test_a_fix_skips_no_gate_no_judge_and_no_approval(make_project, tmp_path):
    project = team_with(make_project, "judge: reviewer, approve: true")
    api, tip = finished(project), project.head()

    assert api.refusal("done", "--land", env={"GITTEAM_TEAMMATE": "api"}) == ["lead-only"]
    api.commit({"src/api/app.py": "BROKEN\n"})
    assert api.refusal("done", "--land") == ["gate-failed"]
    api.commit({"src/api/app.py": "WRONG\n"})
    assert api.refusal("done", "--land") == ["low-score"]
    api.commit({"src/api/app.py": "PORT = 3\n"})
    assert "run gitteam done --as api --land" in api.gitteam("done").passes().stderr
    with pytest.raises(Refusal, match="unapproved"):
        Team(api.path).done(land=True)
    with typing("n\n"):
        assert api.refusal("done", "--land") == ["declined"]
    assert project.head() == tip

    landed = Team(project.path).done(name="api", land=True, sign_key=ssh_key(tmp_path, "ann")[0])

    assert (landed["state"], landed["landed"]) == ("landed", [{"name": "api", "commit": project.head()}])


@pytest.mark.slow
def test_another_roles_file_takes_a_grant_more_and_landed_work_can_be_fixed_too(make_project):
    project = team_with(make_project, "judge: reviewer")
    api = finished(project)

    decide(api, "grant", "api", "src/web/a.ts")
    api.commit({"src/web/a.ts": "port 2\n"}, "Follow the port")
    api.gitteam("done", "--land").passes()
    api.commit({"src/api/app.py": None, "src/api/port.py": "PORT = 2\n"}, "Rename it")
    api.gitteam("done", "--land").passes()

    assert project.git("ls-files", "src").split() == ["src/api/port.py", "src/web/a.ts"]
    assert (project.read("src/web/a.ts"), len(project.show("api")["verdicts"])) == ("port 2\n", 2)
