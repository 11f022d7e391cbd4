"""Gates test their own checkout, although the person's Python has the main one installed editable."""

import os
import sys
import sysconfig

import pytest

from support.project import TEAM

SITE = sysconfig.get_path("purelib", "venv", {"base": ".venv"})


@pytest.fixture
def installed(make_project, monkeypatch):
    def make(gate, path="src"):
        files = {".gitignore": ".venv/\nbuild/\n", "src/api/__init__.py": "", "src/api/app.py": "import helper\n"}
        project = make_project(f"{TEAM}gates: [{gate!r}]\n", files)
        project.run(sys.executable, "-m", "venv", "--without-pip", ".venv").passes()
        runner = f"#!{project.path}/.venv/bin/python\nimport api.app\n"
        project.write(
            {f"{SITE}/api.pth": f"{project.path}/{path}\n", f"{SITE}/helper.py": "", ".venv/bin/runner": runner}
        )
        monkeypatch.setenv("PATH", f"{project.path}/.venv/bin:{os.environ['PATH']}")
        return project

    return make


def done_after(project, content):
    api = project.start("api")
    api.commit({"src/api/app.py": content})
    api.gitteam("step", "1").passes()
    return api.gitteam("done")


def test_a_gate_that_drops_pythonpath_still_tests_its_own_checkout(installed):
    ways = ["PYTHONPATH=. runner", "python -I -m api.app", "python3 -E -m api.app", "env -i PATH=$PATH runner"]
    project = installed("; ".join([*ways, "python -E $(command -v runner)"]))
    before = sorted(project.path.glob(".venv/**/*.pth"))

    result = done_after(project, "import helper\nraise SystemExit('broken here')\n")

    assert (result.code, result.stderr.count("  | broken here")) == (1, 5)
    assert "editable-install" not in result.stderr
    assert sorted(project.path.glob(".venv/**/*.pth")) == before


@pytest.mark.parametrize("kind", ["named by its path", "not virtual"])
def test_a_python_that_cannot_be_kept_to_the_checkout_is_warned_of(installed, monkeypatch, tmp_path, kind):
    monkeypatch.setattr("gitteam.agent_clis.claude_health.claude_version", lambda: ("", []))
    project = installed("true" if kind == "not virtual" else f"{tmp_path}/repo/.venv/bin/runner")
    if kind == "not virtual":
        (project.path / ".venv/pyvenv.cfg").rename(project.path / ".venv/conda-meta")

    for result in (done_after(project, ""), project.gitteam("doctor"), project.gitteam("land", "api")):
        assert f"has {project.path} installed editable" in result.passes().stdout + result.stderr


@pytest.mark.parametrize(
    ("package", "said"),
    [("api", "  | broken here"), ("other", "other is missing here, as its strict editable install")],
)
def test_a_strict_editable_install_is_redirected_or_named_as_the_cause(installed, package, said):
    project = installed(f"python -m {package}.app", links := "build/__editable__.api-1-py3-none-any")
    (project.path / links / package).mkdir(parents=True)
    for name in ("__init__.py", "app.py"):
        (project.path / links / package / name).symlink_to(project.path / "src/api" / name)

    result = done_after(project, "raise SystemExit('broken here')\n")

    assert result.code == 1 and said in result.stderr
