import json
import os

import pytest

from gitteam.agent_clis import claude_settings
from gitteam.git.layout import find_checkout
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles

from support.project import FILES, TEAM, Project

SETTINGS = ".claude/settings.local.json"
OWN_SETUP = {
    SETTINGS: '{ "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},\r\n\t"model": "x" }',
    ".git/hooks/reference-transaction": "#!/bin/sh\ncat >/dev/null\n",
    ".git/info/exclude": "no-final-newline",
}


@pytest.fixture
def plain(tmp_path):
    return Project.plain(tmp_path.resolve() / "repo", FILES | {".gitteam/team.yaml": TEAM + "gates: ['true']\n"})


def setup_of(project):
    """Every file and folder that `init` or `spawn` might touch."""
    paths = [path for pattern in (".claude/**/*", ".git/hooks/*", ".git/info/*") for path in project.path.glob(pattern)]
    paths += [
        project.path / name for name in (".claude", ".git/config", ".git/gitteam", ".git/worktrees", "../repo.team")
    ]
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in paths if path.exists()}


@pytest.mark.parametrize("own", [{}, OWN_SETUP], ids=["bare setup", "own setup"])
def test_after_a_days_work_everything_is_back_byte_for_byte(plain, own):
    plain.write(own)
    before = setup_of(plain)
    plain.gitteam("init").passes()
    plain.gitteam("init").passes()
    claude_settings.allow_worktrees(find_checkout(str(plain.path)), f"{plain.path}.team")
    plain.start("api").finish({"src/api/x.py": "x\n"})
    plain.gitteam("land", "api").passes()
    plain.gitteam("remove", "--landed").passes()

    refs = ["refs/gitteam/reviewed", "refs/heads/gitteam/ledger"]
    assert plain.json("uninstall")["kept"] == {"worktrees": [], "refs": refs}
    assert setup_of(plain) == before

    plain.gitteam("uninstall").passes()
    assert setup_of(plain) == before


def test_a_persons_later_edits_stay(plain):
    plain.gitteam("init").passes()
    settings, mine = json.loads(plain.read(SETTINGS)), {"type": "command", "command": "mine"}
    settings["hooks"]["PreToolUse"][0]["hooks"].append(mine)
    plain.write({SETTINGS: json.dumps(settings | {"model": "x"}), ".git/hooks/reference-transaction": "#!/bin/sh\n"})
    plain.write({".git/info/exclude": plain.read(".git/info/exclude") + "mine\n"})
    plain.git("config", "alias.st", "status")

    plain.gitteam("uninstall").passes()

    matcher = settings["hooks"]["PreToolUse"][0]["matcher"]
    assert json.loads(plain.read(SETTINGS)) == {
        "hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [mine]}]},
        "model": "x",
    }
    assert plain.read(".git/hooks/reference-transaction") == "#!/bin/sh\n"
    assert plain.read(".git/info/exclude").endswith("\nmine\n")
    assert "gitteam" not in plain.read(".git/info/exclude") + plain.read(".git/config")
    assert plain.git("config", "alias.st") == "status"


def test_a_teammates_worktree_stays_as_a_plain_one_until_the_next_init(project):
    api = project.start("api")
    api.write({"src/api/draft.py": "unsaved\n"})

    assert f"git worktree remove {api.path}" in project.gitteam("uninstall").passes().stdout
    api.commit({"src/web/a.ts": "no guard now\n"})
    assert api.read("src/api/draft.py") == "unsaved\n"

    project.gitteam("init").passes()
    assert "[foreign-path]" in api.try_commit({"src/web/a.ts": "guarded again\n"}).stderr


def test_neither_a_teammate_nor_anyone_while_an_agent_runs_takes_the_guards_out(project):
    api = project.start("api")
    assert api.refusal("uninstall") == ["wrong-teammate"]
    assert project.refusal("uninstall", env={"GITTEAM_TEAMMATE": "api"}) == ["human-only"]

    TaskFiles(Repo.open(str(project.path)), api.task_id).note_process(os.getpid())
    assert "is at work on 'api' [live-process]" in project.gitteam("uninstall").stderr


def test_a_server_gets_its_own_pre_receive_hook_back(plain):
    server = plain.clone("server.git", "--bare")
    server.write({"hooks/pre-receive": "#!/bin/sh\n"})
    before = server.read("config")
    server.gitteam("init", "--pre-receive").passes()

    server.gitteam("uninstall").passes()

    assert (server.read("hooks/pre-receive"), server.read("config")) == ("#!/bin/sh\n", before)


def test_the_printed_commands_also_clear_submodules_and_rescued_files(project, tmp_path):
    library = Project.plain(tmp_path / "library", {"a": "1\n"})
    api, web = project.spawn("api"), project.spawn("web")
    api.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.path, "lib")
    web.write({"debug.log": ""})
    project.gitteam("remove", "web", "--force").passes()

    for line in project.gitteam("uninstall").passes().stdout.splitlines():
        if line.startswith("  "):
            project.run("sh", "-c", line).passes()

    assert list(api.path.parent.iterdir()) == []
