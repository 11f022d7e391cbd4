"""When `land` may reuse the pass of `done`."""

import os

import pytest

from support.project import TEAM

REUSED = "passed earlier on this tree"


def ready(make_project, gate, more="", env=None, files=None):
    project = make_project(f"{TEAM}gates: ['{gate}']\n{more}", {".gitignore": "*.local\n.venv\n"})
    project.write(files or {})
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    api.gitteam("step", "1").passes()
    api.gitteam("done", env=env).passes()
    return project, api


@pytest.mark.parametrize(
    ("gate", "of_done", "of_land"),
    [
        ('test -n "$SKIP_SLOW"', {"SKIP_SLOW": "hunter2"}, {}),
        ('test -z "$SKIP_SLOW"', {}, {"SKIP_SLOW": "hunter2"}),
        ('test "$SKIP_SLOW" = yes', {"SKIP_SLOW": "yes"}, {"SKIP_SLOW": "hunter2"}),
    ],
)
def test_a_pass_does_not_stand_for_other_variables(make_project, gate, of_done, of_land):
    project, _ = ready(make_project, gate, env=of_done)
    assert not any(b"hunter2" in file.read_bytes() for file in project.path.glob(".git/gitteam/cache/gates-*"))
    before = project.head()

    result = project.gitteam("land", "api", env=of_land)

    assert (result.code, project.head()) == (1, before)
    assert "running the gates, as these differ from when this tree passed: " in result.stderr
    assert "hunter2" not in result.stderr


def test_a_pass_stands_in_another_terminal_and_checkout(make_project):
    more = "worktree: {setup: mkdir -p .venv/bin, copy: '*.local'}\n"
    project, api = ready(make_project, "true", more, files={"a.local": "1"})
    theirs = {"TMUX_PANE": "%7", "DATA": f"{api.path}/data", "VIRTUAL_ENV": f"{api.path}/.venv"}
    api.gitteam("done", env=theirs | {"PATH": f"{api.path}/.venv/bin:{os.environ['PATH']}"}).passes()
    project.write({"a.local": "1"})

    assert REUSED in project.gitteam("land", "api", env={"DATA": f"{project.path}/data"}).passes().stderr


@pytest.mark.parametrize("change", [{"a.local": "off"}, {"a.local": None}, {"b.local": ""}])
def test_a_pass_does_not_stand_for_other_copied_files(make_project, change):
    gate, more = "grep -q on a.local && ! test -e b.local", "worktree: {copy: '*.local'}\n"
    project, _ = ready(make_project, gate, more, files={"a.local": "on"})
    project.write(change)

    result = project.gitteam("land", "api")

    assert result.code == 1
    assert f"as these differ from when this tree passed: '{next(iter(change))}'\n" in result.stderr


def test_a_pass_is_not_kept_if_a_copied_file_changed_during_the_run(make_project, tmp_path):
    gate = f"grep -q on a.local && echo off >{tmp_path}/repo/a.local"
    project, _ = ready(make_project, gate, files={"a.local": "on", ".worktreeinclude": "*.local\n"})
    project.write({"a.local": "on"})

    assert REUSED not in project.gitteam("land", "api").passes().stderr


def test_a_pass_on_a_tree_that_has_failed_does_not_spare_land_its_run(make_project, tmp_path):
    project = make_project(f"{TEAM}gates: ['! test -e src/api/x.py || rm {tmp_path}/luck']\n")
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    api.gitteam("step", "1").passes()
    assert api.refusal("done") == ["gate-failed"]
    (tmp_path / "luck").touch()
    api.gitteam("done").passes()

    result = project.gitteam("land", "api")

    assert result.code == 1 and "[gate-failed]" in result.stderr
    assert "running the gates, as this tree has both failed and passed" in result.stderr
