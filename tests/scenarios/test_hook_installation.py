"""Where the hooks are turned on, what that leaves alone, and what is said when they are off."""

import json
import os

import pytest

from support.modes import NEWER_GIT
from support.project import FILES, TEAM, Place, Project
from support.remote import Forge

SETTINGS = ".claude/settings.local.json"
START = FILES | {".gitteam/team.yaml": TEAM}
IN_A_SESSION = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "session-1"}


def problems(project):
    return [problem["message"] for row in project.json("status")["teammates"] for problem in row["problems"]]


def is_guarded(teammate):
    return "[foreign-path]" in teammate.try_commit({"src/web/a.ts": "mine\n"}).stderr


def test_a_worktree_added_from_a_teammates_is_plain_and_uninstall_cleans_it_too(project, tmp_path):
    project.write({".git/hooks/pre-commit": '#!/bin/sh\necho ran >>"$HOME/ran"\n'})
    api, side = project.start("api"), Place(tmp_path / "side")
    api.git("worktree", "add", "--quiet", "--detach", side.path)

    side.commit({"src/web/a.ts": "a person's\n"})

    assert (tmp_path / "home/ran").read_text() == "ran\n"
    assert "includeif" not in project.git("config", "--list")
    project.gitteam("uninstall").passes()
    assert [place.run("git", "config", "core.hooksPath").stdout for place in (api, side)] == ["", ""]
    assert "worktreeconfig" not in project.git("config", "--list")
    assert not (api.path / ".claude").exists()


def test_the_start_of_any_session_replaces_an_include(project):
    api = project.start("api")
    project.write({".git/gitteam/teammate.config": project.read(".git/worktrees/api/config.worktree")})
    project.write({".git/worktrees/api/config.worktree": None})
    project.git("config", "--unset", "extensions.worktreeConfig")
    project.git("config", "includeIf.gitdir:./worktrees/api.path", "gitteam/teammate.config")

    project.hook("SessionStart").passes()

    assert "includeIf" not in project.read(".git/config")
    assert is_guarded(api)


def test_the_extension_stays_on_for_a_person_who_has_come_to_use_it(project):
    project.start("api")
    project.git("config", "--worktree", "user.name", "Only Here")

    project.gitteam("uninstall").passes()

    assert project.git("config", "user.name") == "Only Here"


def test_a_bare_clone_that_git_must_be_told_of_works_and_gets_its_config_back(tmp_path):
    bare, main = (
        Project.plain(tmp_path.resolve() / "source", START).clone("b.git", "--bare"),
        Project(tmp_path / "main"),
    )
    bare.git("worktree", "add", "--quiet", main.path, "trunk")
    before = bare.read("config")
    main.git("config", "--global", "safe.bareRepository", "explicit")
    main.gitteam("init").passes()

    api = main.spawn("api").declare()

    assert is_guarded(api)
    assert main.git("rev-parse", "--is-bare-repository") == "false"
    assert bare.git("--git-dir=.", "rev-parse", "--is-bare-repository") == "true"
    main.gitteam("sync").passes()
    assert Place(tmp_path / "source").git("branch", "--list", "gitteam/ledger")
    main.gitteam("uninstall").passes()
    assert (bare.read("config"), (bare.path / "config.worktree").exists()) == (before, False)


def test_a_submodule_keeps_its_worktrees_through_an_update(tmp_path):
    source, outer = Project.plain(tmp_path.resolve() / "source", START), Project.plain(tmp_path / "outer", FILES)
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", source.path, "libs/shop")
    shop = Project(outer.path / "libs/shop")
    shop.gitteam("init").passes()
    api = shop.spawn("api").declare()

    outer.git("submodule", "update")

    assert (api.git("status", "--porcelain"), problems(shop)) == ("", [])
    assert is_guarded(api)
    api.write({SETTINGS: None})
    assert "the main checkout's do not apply there" in problems(shop)[0]
    shop.gitteam("init").passes()
    assert problems(shop) == []


def test_under_another_owner_a_worktree_without_hooks_of_its_own_is_reported(project, monkeypatch):
    api = project.spawn("api")
    assert "claude-hook" in api.read(SETTINGS)
    api.write({SETTINGS: None})
    assert problems(project) == []

    monkeypatch.setattr("os.geteuid", lambda: project.path.stat().st_uid + 1)

    assert "the main checkout's do not apply there" in problems(project)[0]
    project.gitteam("init").passes()
    assert problems(project) == []


def test_committed_local_settings_stay_as_they_are_and_spawn_says_if_that_leaves_no_guard(make_project, tmp_path):
    project = make_project(files={SETTINGS: "{}"}, init_options=[f"--separate-git-dir={tmp_path}/elsewhere"])

    spawned = project.gitteam("spawn", "api", "A task", "--json").passes()

    assert "Claude Code hooks are inactive in sessions started by hand" in spawned.stderr
    assert Place(spawned.json["worktree"]).git("status", "--porcelain") == ""


@pytest.mark.parametrize("leads_to", ["tools/claude", "../shared-claude"])
def test_a_linked_claude_folder_leaves_each_checkout_clean(tmp_path, leads_to):
    project = Project.plain(
        tmp_path.resolve() / "repo", START | {".gitteam/team.yaml": "roles: [{name: api, agent: b}]"}
    )
    project.write({f"{leads_to}/agents/b.md": "---\nname: b\n---\n"})
    (project.path / ".claude").symlink_to(leads_to)
    project.git("add", "--all")
    project.git("commit", "--quiet", "-m", "Link it")
    project.gitteam("init").passes()

    api = project.spawn("api")

    assert [place.git("status", "--porcelain") for place in (project, api)] == ["", ""]
    assert not (api.path.parent / "shared-claude").exists()
    assert problems(project) == []
    assert project.json("remove", "api")["removed"][0]["saved"] == []
    project.gitteam("uninstall").passes()
    assert os.listdir(project.path / leads_to) == ["agents"]


def test_init_does_not_keep_a_claude_submodule_from_being_cloned(tmp_path):
    rules, source = Project.plain(tmp_path / "rules", {"a.md": ""}), Project.plain(tmp_path / "source", START)
    source.git("config", "--global", "protocol.file.allow", "always")
    source.git("submodule", "add", "--quiet", rules.path, ".claude")
    source.commit({})
    project = source.clone("clone")

    assert "git submodule update --init .claude" in project.gitteam("init").passes().stderr

    project.git("submodule", "update", "--init")
    project.gitteam("init").passes()
    assert (project.git("status", "--porcelain"), project.json("status")["problems"]) == ("", [])
    project.gitteam("uninstall").passes()
    assert "gitteam" not in project.read(".git/modules/.claude/info/exclude")


def test_an_agent_that_commits_with_no_hook_fired_is_flagged_until_one_fires(project):
    api = project.start("api")
    api.commit({"src/api/by_a_person.py": ""})
    assert problems(project) == []

    said = api.run("git", "commit", "--allow-empty", "-m", "By an agent", env=IN_A_SESSION).passes().stderr

    assert "no Claude Code hook has ever fired" in said
    assert "no Claude Code hook has ever fired" in problems(project)[0]
    project.hook("SessionStart", api).passes()
    assert problems(project) == []
    assert "warning" not in api.run("git", "commit", "--allow-empty", "-m", "Again", env=IN_A_SESSION).passes().stderr


def test_setups_hooks_hold_in_its_worktree_and_the_main_checkout_keeps_its_own(make_project, home):
    install = """#!/bin/sh
mkdir -p made.log && printf '#!/bin/sh\\necho setup >>~/ran\\n' >made.log/pre-commit && chmod +x made.log/pre-commit
rm -f "$(git rev-parse --git-common-dir)/hooks/reference-transaction"
git config core.hooksPath made.log
"""
    project = make_project(TEAM + "worktree: {setup: ./install}\ngates: ['true']\n", {"install": install})
    project.write({".git/hooks/pre-commit": "#!/bin/sh\necho own >>~/ran\n"})
    api = project.start("api")

    api.commit({"src/api/x.py": ""})
    project.commit({"README.md": "Edited.\n"})

    assert (home / "ran").read_text().split() == ["setup", "own"]
    # The gates run the setup again.
    api.finish()
    assert project.run("git", "config", "core.hooksPath").stdout == ""
    assert project.json("status")["problems"] == []


@pytest.mark.slow
def test_setups_that_overlap_leave_the_hooks_path_as_it_was(make_project):
    setup = 'git config core.hooksPath "$PWD/h"; touch ~/${PWD##*/}; until [ -e ~/api -a -e ~/web ]; do sleep .1; done'
    project = make_project(TEAM + f"worktree: {{setup: {json.dumps(setup)}}}\n")
    project.git("config", "core.hooksPath", ".git/own")

    project.run(
        "sh", "-ec", "gitteam spawn api A & until [ -e ~/api ]; do sleep .1; done; gitteam spawn web B; wait $!"
    ).passes()

    assert project.git("config", "--get-all", "core.hooksPath") == ".git/own"


def test_a_teammate_gets_the_persons_local_instructions(make_project):
    project = make_project(files={".gitignore": "*.local.md\n"})
    project.write({"CLAUDE.local.md": "Answer in French.\n"})

    assert project.spawn("web").read("CLAUDE.local.md") == "Answer in French.\n"


@pytest.mark.slow
@pytest.mark.skipif(not NEWER_GIT, reason="GITTEAM_TEST_NEWER_GIT names no second git")
def test_hooks_set_in_the_config_run_for_a_teammates_commit_and_not_for_gitteam(make_project, home, monkeypatch):
    (home / "git").symlink_to(NEWER_GIT)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    project = make_project(TEAM + "gates: ['true']\n")
    Forge.behind(project)
    project.git("config", "hook.lint.event", "pre-commit")
    project.git("config", "hook.lint.command", "echo lint >>~/ran")
    api = project.start("api").finish({"src/api/x.py": ""})
    assert "lint" in (home / "ran").read_text()
    (home / "ran").unlink()
    for event in ("reference-transaction", "pre-push", "post-checkout"):
        project.git("config", "--add", "hook.lint.event", event)

    for command in (["sync"], ["doctor"], ["land", api.name]):
        project.gitteam(*command).passes()

    assert not (home / "ran").exists()
