"""With the real husky, lefthook and pre-commit."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.project import FILES, TEAM, Project

NOTE_A_RUN = "sh -c 'echo ran >>$HOME/ran'"
CONFIGS = {
    "husky": {".husky/pre-commit": f"{NOTE_A_RUN}\n"},
    "lefthook": {"lefthook.yml": f"pre-commit:\n  commands:\n    note:\n      run: {NOTE_A_RUN}\n"},
    "pre-commit": {
        ".pre-commit-config.yaml": "repos:\n- repo: local\n  hooks:\n  - id: note\n    name: note\n"
        f"    entry: {NOTE_A_RUN}\n    language: system\n    pass_filenames: false\n"
    },
}
# As it is before any test empties it: npm needs its own settings.
OUTSIDE = dict(os.environ)


@pytest.fixture(scope="session")
def husky(tmp_path_factory):
    npm, node = (shutil.which(name, path=OUTSIDE["PATH"]) for name in ("npm", "node"))
    if not (npm and node):
        pytest.skip("husky needs node and npm")
    folder = tmp_path_factory.mktemp("husky")
    options = ["--prefix", folder, "--no-audit", "--no-fund", "--prefer-offline", "--fetch-retries=0"]
    done = subprocess.run([npm, "install", *options, "husky@9.1.7"], env=OUTSIDE, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"npm could not fetch husky: {done.stderr[:200]}")
    return [node, str(folder / "node_modules/husky/bin.js")]


@pytest.fixture(params=CONFIGS)
def manager(request):
    """Its config files, and the command that installs its hooks."""
    name = request.param
    if name != "husky" and not shutil.which(name):
        pytest.skip(f"{name} is not installed; it is in the test extra")
    return CONFIGS[name], request.getfixturevalue("husky") if name == "husky" else [name, "install"]


def runs_during(action):
    log = Path.home() / "ran"
    log.write_text("")
    action()
    return log.read_text().count("ran")


def both_hooks_run_once(teammate, name):
    def refused():
        assert teammate.try_commit({"src/web/a.ts": "mine\n"}).stderr.count("[foreign-path]") == 1

    assert runs_during(refused) == 1
    teammate.git("restore", "--staged", "--worktree", "src/web/a.ts")
    assert runs_during(lambda: teammate.commit({f"src/api/{name}.py": ""})) == 1


@pytest.mark.slow
def test_a_manager_works_from_before_init_until_after_uninstall(tmp_path, manager):
    files, install = manager
    project = Project.plain(tmp_path.resolve() / "repo", FILES | files | {".gitteam/team.yaml": TEAM})
    project.run(*install).passes()
    project.gitteam("init").passes()
    api, other = project.spawn("api"), project.spawn("web")
    both_hooks_run_once(api, "first")

    project.run(*install).passes()
    # pre-commit refuses to install under a hooksPath; the others go ahead.
    other.run(*install)
    project.gitteam("remove", "web").passes()
    both_hooks_run_once(api, "second")
    assert project.json("status")["problems"] == []
    assert project.json("status")["teammates"][0]["hooks_active"]

    project.gitteam("uninstall").passes()
    assert runs_during(lambda: project.commit({"README.md": "mine\n"})) == 1


@pytest.mark.slow
def test_a_manager_that_setup_installs_works_after_that_worktree_is_gone(make_project, manager):
    files, install = manager
    project = make_project(TEAM + f"worktree: {{setup: {' '.join(install)}}}\n", files)
    assert "hook-manager" in project.gitteam("doctor", "--json").stdout
    project.spawn("web")
    api = project.spawn("api")

    project.gitteam("remove", "web").passes()

    both_hooks_run_once(api, "first")
    assert project.json("status")["problems"] == []


def test_spawn_says_when_a_managers_hooks_cannot_run(make_project):
    warning = make_project(TEAM, CONFIGS["pre-commit"]).gitteam("spawn", "api").passes().stderr

    assert "set up for pre-commit, whose hooks are not installed" in warning
