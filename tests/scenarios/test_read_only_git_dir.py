"""Commands and agents in a sandbox that gitteam does not know, made here with bubblewrap."""

import shutil
import subprocess

import pytest

from support.agents import DECLARE, commits, prompts
from support.project import TEAM

READ_ONLY = ["bwrap", "--dev-bind", "/", "/", "--ro-bind"]


@pytest.fixture(autouse=True)
def bubblewrap():
    if not shutil.which("bwrap") or subprocess.run([*READ_ONLY, "/", "/", "true"], capture_output=True).returncode:
        pytest.skip("it needs bwrap, and the right to make a namespace")


def rules(result):
    return [finding["rule"] for finding in result.json["findings"]]


@pytest.mark.slow
def test_looking_works_and_writing_names_the_sandbox(make_project):
    project = make_project(TEAM + "gates: ['true']\n")
    api = project.start("api").finish({"src/api/b.py": "B = 1\n"})
    web = project.start("web")
    web.write({"src/web/a.ts": "edited\n"})
    project.commit({"README.md": "The target has moved, so looking needs a merge.\n"})
    git_dir, local = project.path / ".git", project.path / ".git/gitteam"

    status = api.run(*READ_ONLY, git_dir, git_dir, "gitteam", "status", "--json").passes()
    assert [row["state"] for row in status.json["teammates"]] == ["ready", "working"]
    assert status.stderr == ""
    review = api.run(*READ_ONLY, git_dir, git_dir, "gitteam", "review", "api", env={"OPENCODE": "1"})
    assert "+B = 1" in review.passes().stdout
    doubted = web.run(*READ_ONLY, git_dir, git_dir, "gitteam", "doubt", "Hm", "--json")
    assert (doubted.code, rules(doubted)[-1]) == (3, "sandboxed")
    committed = web.run(*READ_ONLY, local, local, "git", "commit", "-am", "Work")
    assert "keeps the git dir read-only" in committed.stderr
    assert "Traceback" not in committed.stderr

    landed = project.run(*READ_ONLY, api.path.parent, api.path.parent, "gitteam", "land", "api", "--json")
    assert (landed.code, rules(landed), project.state("api")) == (3, ["sandboxed"], "ready")
    project.gitteam("land", "api").passes()


def test_a_sandboxs_placeholders_are_no_work_but_real_files_are(project):
    api = project.start("api")
    api.commit({"src/api/b.py": "B = 1\n"})
    api.write({"src/api/__init__.py": "", "src/api/.keep": "", "src/api/.key": "secret\n"})
    (api.path / "src/api/.key").chmod(0o444)
    masks = [word for name in (".bashrc", "README.md") for word in ("--ro-bind", "/dev/null", api.path / name)]

    inside = api.run(*READ_ONLY[:-1], *masks, "gitteam", "done", "--steps", "all", "--json")

    real = ["src/api/.keep", "src/api/.key", "src/api/__init__.py"]
    assert [finding["path"] for finding in inside.json["findings"]] == real
    api.write(dict.fromkeys(real))
    assert api.git("status", "--short") == "?? .bashrc"
    api.gitteam("done").passes()


@pytest.mark.slow
def test_run_stops_at_once_at_a_command_that_cannot_write_the_git_dir(make_team, home):
    project = make_team()
    git_dir = project.path / ".git"
    (home / "work").write_text(f"{DECLARE}; {commits('a.txt')}; exit 0")
    project.spawn("dev", task=f"<<{' '.join(READ_ONLY)} {git_dir} {git_dir} sh ~/work>>")

    assert project.refusal("run", code=3) == ["cannot-commit"]

    assert "the sandbox of its command keeps the git dir read-only" in project.gitteam("inbox", "--list").stdout
    assert len(prompts(home, "dev")) == 1
