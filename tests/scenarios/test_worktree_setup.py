import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest

from gitteam import narration
from gitteam.git.layout import find_checkout
from gitteam.git.repo import Repo
from gitteam.workspace import processes
from gitteam.workspace.preparation import worktree_variables

from support.project import TEAM, Project

IGNORES = {".gitignore": "*.log\n.env\nlocal/\n.venv/\nnode_modules/\n"}


def variables(teammate):
    return worktree_variables(Repo.open(str(teammate.path)), find_checkout(str(teammate.path)))


def test_each_spawn_gets_its_files_one_setup_run_and_ports_of_its_own(make_project):
    team = TEAM.replace("read_only: true", "read_only: true\n    env_allow: [PATH]")
    setup = "echo $GITTEAM_PORT $GITTEAM_PROJECT >>setup.log"
    project = make_project(f"{team}worktree: {{copy: [.env, draft.txt], setup: {setup}}}\n", IGNORES)
    project.write(
        {".env": "KEY=1\n", "local/db": "rows\n", ".worktreeinclude": "# mine\r\nlocal/\r\n", "draft.txt": ""}
    )
    project.write({"node_modules/a/.env": "", "other.log": ""})

    api, web, reviewer = teammates = [project.spawn(role) for role in ("api", "web", "reviewer")]

    assert api.read(".env") == web.read(".env") == "KEY=1\n"
    assert [teammate.read("local/db") for teammate in teammates] == ["rows\n"] * 3
    assert not (reviewer.path / ".env").exists()
    assert api.git("status", "--porcelain", "--ignored").split()[1::2] == [".claude/", ".env", "local/", "setup.log"]
    ports, names = zip(*(teammate.read("setup.log").split() for teammate in teammates), strict=True)
    assert len({int(port) // 10 for port in ports}) == len(set(names)) == 3
    project.gitteam("remove", "api").passes()
    assert (variables(web)["GITTEAM_PORT"], variables(web)["COMPOSE_PROJECT_NAME"]) == (ports[1], names[1])


def test_two_worktrees_that_would_start_at_one_port_get_different_ranges(project, monkeypatch):
    monkeypatch.setattr("zlib.crc32", lambda _: 0)

    assert [variables(project.spawn(role))["GITTEAM_PORT"] for role in ("api", "web")] == ["20000", "20010"]


def test_a_failed_setup_can_be_retried_and_never_sees_gitteams_hooks_path(make_project, home):
    project = make_project(TEAM + "worktree: {setup: 'test -e $HOME/mended && ! git config core.hooksPath'}\n")
    assert project.refusal("spawn", "api", "Task", code=3) == ["setup-failed"]

    (home / "mended").touch()

    assert project.spawn("api", task="Task").name == "api"
    assert project.json("status")["teammates"][0]["hooks_active"]


def test_a_slow_step_says_that_it_still_runs_and_what_it_printed_last(tmp_path, monkeypatch):
    def hear(line):
        if line.endswith(": fetching"):
            (tmp_path / "heard").write_text(line)

    monkeypatch.setattr(processes, "_FIRST_PROGRESS_SECONDS", 0.01)
    narration.listen(hear)
    script = "echo fetching; until [ -e heard ]; do sleep 0.01; done"

    assert processes.run_shell(script, str(tmp_path), os.environ, timeout=60, label="setup").code == 0
    assert (tmp_path / "heard").read_text().startswith("setup: still running after")


def activate_environment(project, monkeypatch, site_files):
    """A person's virtual environment in the main checkout, active in their shell."""
    project.run(sys.executable, "-m", "venv", "--without-pip", ".venv").passes()
    site = sysconfig.get_path("purelib", "venv", {"base": ".venv"})
    project.write({f"{site}/{name}": content for name, content in site_files.items()})
    monkeypatch.setenv("VIRTUAL_ENV", f"{project.path}/.venv")
    monkeypatch.setenv("PATH", f"{project.path}/.venv/bin:{os.environ['PATH']}")


def test_setup_cannot_reach_the_persons_environment_but_keeps_its_tools(make_project, monkeypatch):
    script = """#!/bin/sh
        tool >tool.log; command -v pip >pip.log; echo "$VIRTUAL_ENV,$PIP_REQUIRE_VIRTUALENV" >env.log
        python3 -m venv --without-pip .venv && python -c 'import sys; print(sys.prefix)' >prefix.log
    """
    project = make_project(TEAM + "worktree: {setup: ./setup, copy: .venv}\n", IGNORES | {"setup": script})
    activate_environment(project, monkeypatch, {})
    project.write({".venv/bin/pip": "#!/bin/sh\n", ".venv/bin/tool": "#!/bin/sh\necho found\n"})

    api = project.spawn("api")

    assert (api.read("tool.log"), api.read("env.log")) == ("found\n", ",1\n")
    assert api.read("prefix.log") == f"{api.path}/.venv\n"
    assert ".venv" not in api.read("pip.log")
    assert not (api.path / ".venv/bin/pip").exists()


IMPORT_HOOK = """
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "api":
            return importlib.util.spec_from_file_location(name, "{source}/api/__init__.py")
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize(
    "editable",
    [{"api.pth": "{source}\n"}, {"api.pth": "import __editable___api\n", "__editable___api.py": IMPORT_HOOK}],
    ids=["path file", "import hook"],
)
def test_a_gate_tests_the_merged_tree_and_not_an_editable_install(make_project, monkeypatch, editable):
    check = "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import api.app'], check=True)\n"
    project = make_project(
        TEAM + "gates: [python check.py]\n", IGNORES | {"check.py": check, "src/api/__init__.py": ""}
    )
    source = project.path / "src"
    activate_environment(project, monkeypatch, {name: text.format(source=source) for name, text in editable.items()})
    api = project.start("api").finish()

    api.commit({"src/api/app.py": "raise SystemExit('broken here')\n"})
    api.run("python", "check.py").passes()
    assert "  | broken here" in api.gitteam("done").stderr

    api.write({"src/api/app.py": "MENDED = True\n"})
    assert api.refusal("done") == ["uncommitted-work"]
    assert "not-done" in project.refusal("land", "api")

    api.commit({"src/api/app.py": None, "src/api/__init__.py": None})
    assert "No module named 'api'" in api.gitteam("done").stderr


def test_the_projects_own_sitecustomize_still_runs(make_project):
    gate = "gates: [\"python -c 'import sitecustomize; sitecustomize.MINE'\"]\n"
    api = make_project(TEAM + gate, {"lib/sitecustomize.py": "MINE = 1\n"}).start("api")
    api.gitteam("step", "1").passes()

    api.gitteam("done", env={"PYTHONPATH": "lib"}).passes()


@pytest.mark.slow
def test_twelve_spawns_at_once_from_a_remote_tracking_base_all_succeed(project):
    clone = project.clone("clone")
    clone.gitteam("init").passes()

    def spawn(number):
        return clone.gitteam_process("spawn", "api", f"Task {number}", "--from", "origin/trunk", "--json").passes().json

    with ThreadPoolExecutor(12) as pool:
        spawned = [Project(answer["worktree"]) for answer in pool.map(spawn, range(12))]

    assert [row["hooks_active"] for row in clone.json("status")["teammates"]] == [True] * 12
    assert len({variables(teammate)["GITTEAM_PORT"] for teammate in spawned}) == 12


@pytest.mark.parametrize("call", ["worktree add", "read-tree"])
def test_a_spawn_that_git_fails_leaves_nothing_half_made(project, tools, home, call):
    Project(home).write({"bin/git": f'#!/bin/sh\ncase "$*" in *"{call}"*) exit 1 ;; esac\nexec {tools}/git "$@"\n'})

    assert project.refusal("spawn", "api", env={"PATH": f"{home}/bin:{os.environ['PATH']}"}, code=3) == ["git-failed"]

    assert (project.json("status")["teammates"], project.git("branch", "--list", "team/*")) == ([], "")
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.spawn("api").name == "api"


def test_work_starts_from_the_target_and_lands_there_whatever_the_person_has_checked_out(project):
    clone = project.clone("clone")
    clone.gitteam("init").passes()
    project.commit({"README.md": "newer\n"})
    clone.git("fetch")
    clone.git("switch", "-c", "develop")
    base, unpushed = clone.head("trunk"), clone.commit({"mine.txt": ""})

    spawned = clone.gitteam("spawn", "web", "Task").passes()
    assert f"from trunk at {base[:12]}" in spawned.stdout
    assert "'trunk' is 1 commit behind 'origin/trunk'" in spawned.stderr

    clone.start("api").finish({"src/api/x.py": ""})
    clone.gitteam("land", "api").passes()
    assert (clone.head("trunk^"), clone.head(), clone.git("status", "--porcelain")) == (base, unpushed, "")


@pytest.mark.slow
def test_a_filtered_roles_gates_see_neither_its_secrets_nor_the_copied_env_even_in_a_batch(make_project, home):
    team = TEAM.replace("[/src/web/]", "[/src/web/]\n    env_deny: [TOKEN]")
    gate = "echo $(ls src/*/new) $TOKEN $(cat .env 2>/dev/null) >>$HOME/seen"
    project = make_project(f"{team}worktree: {{copy: .env}}\ngates: ['{gate}']\n", IGNORES)
    project.write({".env": "KEY\n"})
    for role in ("api", "web"):
        project.start(role).finish({f"src/{role}/new": ""})
    project.commit({"README.md": "so that the gates run again\n"})
    (home / "seen").unlink()

    project.gitteam("land", "api", "web", env={"TOKEN": "token"}).passes()

    assert (home / "seen").read_text() == "src/api/new token KEY\nsrc/api/new src/web/new\n"


def test_a_copy_that_does_not_fit_on_the_disk_leaves_no_half_file(make_project):
    project = make_project(TEAM + "worktree: {copy: [seed.log]}\n")
    project.write({"seed.log": "row\n" * 100_000})
    spawn = (sys.executable, "-m", "gitteam", "spawn", "api", "Load the rows")

    result = project.run("sh", "-c", 'ulimit -f 256; exec "$@"', "sh", *spawn, env={"GITTEAM_TRACEBACK": ""})

    assert (result.code, "File too large" in result.stderr) == (3, True), result.stderr
    assert list(project.path.parent.glob("repo.team/api/seed*")) == []
    assert project.spawn("api", task="Load the rows").read("seed.log") == project.read("seed.log")
