"""A team that release 0.1.0 left mid-work goes on after an upgrade in place, with no new `init`."""

import json
import venv
from pathlib import Path

import pytest
import yaml

import gitteam

from support.person import ssh_key
from support.project import FILES, Place, Project, Teammate
from support.remote import LEDGER, Forge

RELEASE = "454aed9"
TODAY = Path(gitteam.__file__).parents[1]
DEPENDENCIES = Path(yaml.__file__).parents[1]
TEAM = """\
roles:
  - {name: api, owns_files: [/src/api/]}
  - {name: web, owns_files: [/src/web/], command: ['false']}
gates: [{name: tests, run: test -f README.md}]
"""
PLAN = ("--intent=Work", "--confidence=high", "--reason=Small", "--step=Write", "--file=**:the task")


class Installation:
    """An interpreter of its own. Hooks start it isolated, so only its site-packages decide which gitteam they get."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python, self.packages = folder / "bin/python", next(folder.glob("lib/*/site-packages"))

    def use(self, source):
        (self.packages / "source.pth").write_text(f"{source}\n{DEPENDENCIES}\n")
        found = Place(self.packages).run(self.python, "-I", "-c", "import gitteam; print(gitteam.__file__)")
        assert found.passes().stdout == f"{source}/gitteam/__init__.py\n"

    def run(self, place, *args):
        return place.run(self.python, "-I", "-m", "gitteam", *args, "--json")

    def passes(self, place, *args):
        return self.run(place, *args).passes().json

    def refusal(self, place, *args):
        result = self.run(place, *args)
        return result.code, [finding["rule"] for finding in result.json["findings"]]


@pytest.fixture
def release(tmp_path):
    archive, folder = tmp_path / "release.tar", tmp_path.resolve() / "release"
    if Place(Path(__file__).parents[2]).run("git", "cat-file", "-e", f"{RELEASE}^{{commit}}").code:
        pytest.skip(f"this copy of the project lacks the release's commit {RELEASE}")
    Place(Path(__file__).parents[2]).git("archive", "--output", archive, RELEASE)
    folder.mkdir()
    Place(folder).run("tar", "-xf", archive).passes()
    return folder


def installed_hooks(project):
    patterns = (".git/hooks/reference-transaction", ".git/gitteam/claude-hook", ".git/gitteam/hooks/pre-commit")
    return [project.read(name) for name in patterns], json.loads(project.read(".claude/settings.local.json"))["hooks"]


@pytest.mark.slow
def test_a_team_left_mid_work_by_the_release_lands_through_the_hooks_that_it_installed(tmp_path, release):
    tool = Installation(tmp_path.resolve() / "env")
    tool.use(release)
    project = Project.plain(tmp_path.resolve() / "repo", FILES | {".gitteam/team.yaml": TEAM})
    tool.passes(project, "init")
    api, web = (Teammate(tool.passes(project, "spawn", role, f"Task of {role}")) for role in ("api", "web"))
    tool.passes(api, "declare", *PLAN)
    api.commit({"src/api/app.py": "PORT = 2\n"})
    tool.passes(api, "step", "1")
    tool.passes(api, "done")
    tool.passes(web, "declare", *PLAN, "--file=notes.txt:my notes")
    web.commit({"src/web/a.ts": "half\n"})
    web.write({"notes.txt": "not committed\n"})
    tool.passes(web, "doubt", "Is it UTC?")
    assert tool.refusal(project, "run", "web") == (3, ["agent-failed"])
    # So that the release's guard leaves its cache behind.
    assert project.write_denial(web, "src/web/b.ts") is None
    hooks, start = installed_hooks(project), project.head()

    tool.use(TODAY)

    assert "[foreign-path]" in project.write_denial(web, "src/api/app.py")
    assert "[claimed-path]" in project.write_denial(api, "notes.txt")
    assert project.write_denial(web, "src/web/b.ts") is None
    refused = web.try_commit({"src/api/app.py": "mine\n"})
    assert refused.code == 1 and "[foreign-path]" in refused.stderr
    web.git("restore", "--staged", "--worktree", "src/api/app.py")
    assert "[not-done]" in project.run("git", "merge", web.branch).stderr
    assert project.head() == start
    states = {row["name"]: row["state"] for row in tool.passes(project, "status")["teammates"]}
    assert states == {"api": "ready", "web": "needs-human"}
    assert "includeIf" not in project.read(".git/config")
    assert project.git("check-ignore", "--no-index", api.record_path) == api.record_path
    assert "claude-hook" in web.read(".claude/settings.local.json")

    web.git("add", "notes.txt")
    web.commit({"src/web/a.ts": "whole\n"})
    assert f"Gitteam-Task: {web.task_id}" in project.trailers(web.branch)
    tool.passes(web, "step", "1")
    assert tool.refusal(web, "done") == (1, ["open-uncertainty"])
    tool.passes(web, "resolve", "U1", "--evidence", "The schema says so")
    tool.passes(web, "done")
    assert tool.passes(project, "inbox")["items"] == []
    for name in ("api", "web"):
        tool.passes(project, "land", name)

    assert [row["state"] for row in tool.passes(project, "status")["teammates"]] == ["landed", "landed"]
    landed = [project.read(name) for name in ("src/api/app.py", "src/web/a.ts", "notes.txt")]
    assert landed == ["PORT = 2\n", "whole\n", "not committed\n"]
    tool.passes(project, "check", "--base", start, "--head", project.head())
    assert installed_hooks(project) == hooks


@pytest.mark.slow
def test_sync_frees_a_clone_that_the_release_jammed_with_a_commit_that_the_remote_refuses(tmp_path, release):
    tool = Installation(tmp_path.resolve() / "env")
    tool.use(release)
    project = Project.plain(tmp_path.resolve() / "repo", FILES | {".gitteam/team.yaml": TEAM})
    forge = Forge.behind(project)
    refuse = "git rev-list --objects $(cut -d' ' -f2) --not --all | grep dump.bin && exit 1"
    forge.write({"hooks/pre-receive": f"#!/bin/sh\n{refuse}\nexit 0\n"})
    tool.passes(project, "init")
    tool.passes(project, "sync")
    api = Teammate(tool.passes(project, "spawn", "api", "Task of api"))
    tool.passes(api, "declare", *PLAN)
    api.commit({"src/api/dump.bin": "huge"})
    tool.passes(api, "step", "1")
    tool.passes(api, "done")
    assert tool.refusal(project, "spawn", "web", "Task of web") == (3, ["push-refused"])
    other = forge.clone("other")
    tool.passes(other, "init")
    tool.passes(other, "spawn", "web", "Task of another machine")

    tool.use(TODAY)
    tool.passes(project, "sync")

    assert forge.head(LEDGER) == project.head(LEDGER)
    assert project.state("api") == "ready"
    tool.use(release)
    tool.passes(other, "sync")
    events = [(one["teammate"], one["event"]) for one in tool.passes(other, "log")["events"]]
    assert [event for name, event in events if name == "api"] == ["spawn", "declare", "claim", "step", "done"]


@pytest.mark.slow
def test_the_release_checks_todays_signed_work_until_its_commits_are_rewritten(tmp_path, release, make_project):
    key, line = ssh_key(tmp_path, "ana@example.com")
    project = make_project(f"roles: [{{name: api, approve: true}}]\napprovers: {json.dumps([line])}\n")
    forge, tool = Forge.behind(project), Installation(tmp_path.resolve() / "env")
    tool.use(release)
    project.gitteam("sync").passes()
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.gitteam("approve", "api", "--sign-key", key).passes()
    project.gitteam("pr", "api").passes()
    tool.passes(forge.clone("first"), "check", "--head", "origin/team/api")

    forge.git("update-ref", "refs/heads/team/api", forge.merge_commit("trunk", "team/api", squash=True))

    job = forge.clone("second")
    assert tool.refusal(job, "check", "--head", "origin/team/api") == (1, ["not-done", "unapproved"])
    job.gitteam("check", "--head", "origin/team/api").passes()
