import importlib.util
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import states  # noqa: E402
from support.agents import AGENT, JUDGE  # noqa: E402
from support.codex import codex  # noqa: E402, F401
from support.forges import gitea_server, host  # noqa: E402, F401
from support.game_report import pytest_report_header, pytest_terminal_summary  # noqa: E402, F401
from support.loopback import loopback_only, pytest_itemcollected  # noqa: E402, F401
from support.project import TEAM, Project  # noqa: E402
from support.remote import Forge  # noqa: E402

GIT = shutil.which("git")
MEMORY = Path("/dev/shm")
GITCONFIG = """\
[user]
    name = Test User
    email = test@example.com
[init]
    defaultBranch = trunk
[advice]
    detachedHead = false
[maintenance]
    auto = false
[core]
    fsync = none
"""


def pytest_configure():
    """Scratch repositories are quicker in memory, so they go there if it has room and lets hooks run."""
    if MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 2**31 and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, as tests of agents spend much of their time waiting."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """First on PATH, so that `claude` is always the one in the claude-agent-sdk wheel."""
    folder = tmp_path_factory.mktemp("bin")
    sdk = Path(importlib.util.find_spec("claude_agent_sdk").origin).parent
    (folder / "claude").symlink_to(sdk / "_bundled" / "claude")
    (folder / "git").symlink_to(GIT)
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path, tools, monkeypatch):
    """Every test starts from an empty environment and a home of its own."""
    folder = tmp_path / "home"
    (folder / "tmp").mkdir(parents=True)
    (folder / ".gitconfig").write_text(GITCONFIG)
    for name in [name for name in os.environ if not name.startswith(("COVERAGE_", "PYTEST_", "GITTEAM_TEST_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    monkeypatch.setenv("PATH", f"{tools}:{Path(sys.executable).parent}:/usr/bin:/bin")
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GITTEAM_TRACEBACK", "1")
    monkeypatch.chdir(tmp_path)
    # Otherwise tempfile keeps the folder of an earlier test, which is gone.
    tempfile.tempdir = None
    states.current = states.States(tmp_path, is_patched=lambda: bool(monkeypatch._setattr))
    yield folder
    states.current = tempfile.tempdir = None


@pytest.fixture
def make_project(tmp_path):
    """Builds a repository with a committed team file and `gitteam init` done."""

    def make(team_file=TEAM, files=None, name="repo", init_options=()):
        path = tmp_path.resolve() / name

        def build():
            Project.create(path, team_file, files, init_options)

        states.reuse(path, ["create", team_file, files, init_options], build)
        # What a team's own commands do, and the change times of what setup makes, cannot be copied.
        if re.search("worktree|gates|notify", team_file):
            states.current.build_the_rest()
        return Project(path)

    return make


@pytest.fixture
def project(make_project):
    return make_project()


@pytest.fixture
def forge(project):
    return Forge.behind(project)


@pytest.fixture
def make_team(make_project):
    """A repository whose roles dev and reviewer run the scripts of support.agents."""

    def make(dev="", more="", reviewer=""):
        roles = [
            f"{{name: dev, command: [./agent, '{{prompt}}'], {dev}}}",
            f"{{name: reviewer, command: [./judge], {reviewer}}}",
        ]
        team = f"roles: [{', '.join(roles)}]\nrequire: []\nnotify: echo >>~/notified\n{more}"
        return make_project(team, {"agent": AGENT, "judge": JUDGE})

    return make


@pytest.fixture
def model():
    from support.model import ScriptedModel

    with ScriptedModel() as scripted:
        yield scripted
