"""The checks that assume no hook ever ran: CI's, and a server's."""

import shutil

import pytest
import yaml

from gitteam.install.assets import shipped

from support.person import decide
from support.project import TEAM, Place
from support.remote import LEDGER, Forge

# Looked up before a test empties the environment.
ACTIONLINT = shutil.which("actionlint")
WORKFLOW = ".github/workflows/gitteam.yml"
SOURCE = f"git+https://forge.invalid/org/gitteam.git@{'a' * 40}"


def job_for(forge, teammate, branch):
    teammate.git("push", "--quiet", "--force", "origin", f"HEAD:refs/heads/{branch}")
    return forge.ci_checkout(branch), {"GITHUB_BASE_REF": "trunk", "GITHUB_HEAD_REF": branch}


@pytest.mark.slow
def test_no_way_round_the_commit_hooks_gets_a_foreign_path_past_land_or_ci(project):
    forge = Forge.behind(project)
    web, api = project.spawn("web"), project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("sync").passes()
    finished, hook = api.head(), project.path / ".git/gitteam/hooks/pre-commit"
    forged = f"Mine\n\nGitteam-Teammate: web\nGitteam-Role: web\nGitteam-Task: {web.task_id}"

    def with_the_hook_not_executable():
        hook.chmod(0o644)
        api.git("commit", "-m", forged)
        hook.chmod(0o755)

    for commit in [
        lambda: api.git("commit", "--no-verify", "-m", forged),
        lambda: api.git("commit", "-nm", forged),
        lambda: api.git("-c", "core.hooksPath=/dev/null", "commit", "-m", forged),
        with_the_hook_not_executable,
        lambda: api.git("reset", api.git("commit-tree", api.git("write-tree"), "-p", "HEAD", "-m", forged)),
    ]:
        api.git("reset", "--hard", finished)
        api.write({"src/web/a.ts": "mine\n"})
        api.git("add", ".")
        commit()

        assert "foreign-path" in project.refusal("land", "api")
        job, env = job_for(forge, api, "renamed")
        assert "foreign-path" in job.refusal("check", env=env)


@pytest.mark.parametrize("body", ["concatenated", "blank"])
def test_ownership_and_an_open_doubt_survive_a_squash(project, body):
    forge = Forge.behind(project)
    api = project.start("api")
    api.finish({"src/api/x.py": "x\n"})
    api.gitteam("doubt", "Is the path taken?").passes()
    api.commit({"src/web/a.ts": "mine\n"}, skip_hooks=True)
    project.gitteam("sync").passes()
    message = "Squashed\n\n" + (api.git("log", "--format=%B", "trunk..") + "\n\nThe end" if body != "blank" else "")
    api.git("reset", "--soft", "trunk")
    without_the_doubt = yaml.safe_load(api.read(api.record_path)) | {"uncertainties": []}
    api.commit({api.record_path: yaml.safe_dump(without_the_doubt)}, message, skip_hooks=True)
    assert api.git("log", "-1", "--format=%(trailers)") == ""

    job, env = job_for(forge, api, "renamed")
    expected = ["foreign-path", "open-uncertainty", "stale-record", "not-done"]
    assert job.refusal("check", env=env) == project.refusal("land", "api") == expected


def test_remove_knows_a_squash_on_the_forge_after_the_file_has_changed_again(project):
    forge = Forge.behind(project)
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.git("push", "--quiet", "origin", "HEAD")
    forge.merge("team/api", squash=True)
    person = forge.clone("person")
    person.commit({"src/api/x.py": "rewritten\n"})
    person.git("push", "--quiet")

    project.gitteam("sync").passes()
    project.gitteam("remove", "--landed").passes()

    assert not api.path.exists()


def test_ci_runs_its_own_gitteam_on_the_bases_rules_whatever_the_pull_request_brings(project):
    project.gitteam("init", "--ci", "github", "--ci-source", SOURCE).passes()
    project.commit({WORKFLOW: project.read(WORKFLOW)})
    forge = Forge.behind(project)
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    project.gitteam("sync").passes()
    install, check = [step for step in yaml.safe_load(api.read(WORKFLOW))["jobs"]["gitteam"]["steps"] if "run" in step]
    tampering = {
        ".gitteam/team.yaml": "roles: [{name: api, owns_files: ['**']}]\n",
        WORKFLOW: api.read(WORKFLOW).replace(check["run"], "exit 0"),
        "gitteam/__init__.py": "raise SystemExit(0)\n",
        "src/web/a.ts": "mine\n",
    }
    api.commit(tampering, skip_hooks=True)
    job, env = job_for(forge, api, "innocent-name")
    summary = job.path / ".git/summary.md"

    result = job.run("sh", "-c", check["run"], env=env | {"GITHUB_STEP_SUMMARY": str(summary)})

    assert (result.code, install["env"]) == (1, {"GITTEAM_SOURCE": SOURCE})
    annotated = [line.split("::")[1] for line in result.stdout.splitlines()]
    assert annotated[:3] == [
        f"error file={WORKFLOW},title=gitteam%3A protected-path",
        "error file=.gitteam/team.yaml,title=gitteam%3A protected-path",
        "error file=src/web/a.ts,title=gitteam%3A foreign-path",
    ]
    assert summary.read_text().startswith("## gitteam: refused\n")
    assert "role 'web' is dropped" in summary.read_text()


@pytest.mark.skipif(ACTIONLINT is None, reason="actionlint is not installed")
def test_the_workflow_passes_actionlint(project):
    project.git("branch", "release/c++")
    project.gitteam("init", "--ci", "github", "--target", "release/c++").passes()

    project.run(ACTIONLINT, WORKFLOW).passes()


def test_the_workflow_pins_the_public_home_of_the_clone_that_gitteam_came_from(project, monkeypatch):
    origin = project.clone("gitteam-source")
    origin.git("remote", "set-url", "origin", "git@forge.invalid:org/gitteam.git")
    note = f'{{"url": "{origin.path.as_uri()}", "dir_info": {{"editable": true}}}}'
    site = Place(project.path.parent / "site")
    site.write({"gitteam-1.dist-info/METADATA": "Name: gitteam\n", "gitteam-1.dist-info/direct_url.json": note})
    monkeypatch.syspath_prepend(site.path)

    first = project.gitteam("init", "--ci", "github").passes()
    assert f'"git+https://forge.invalid/org/gitteam.git@{origin.head()}"' in project.read(WORKFLOW)
    assert [line for line in first.stderr.splitlines() if "has no gate" not in line] == []

    project.write({WORKFLOW: project.read(WORKFLOW) + "# ours\n"})
    unpushed = origin.commit({"new.py": ""})
    assert "or CI cannot install it" in project.gitteam("init", "--ci", "github").passes().stderr
    assert unpushed in project.read(WORKFLOW) and project.read(WORKFLOW).endswith("# ours\n")

    origin.git("remote", "remove", "origin")
    assert "the pin stays" in project.gitteam("init", "--ci", "github").passes().stderr
    assert "file:" not in project.read(WORKFLOW)

    project.write({WORKFLOW: "name: someone else's\n"})
    assert project.refusal("init", "--ci", "github", code=2) == ["file-in-the-way"]
    assert project.refusal("init", "--ci", "github", "--ci-source", "gitteam", code=2) == ["unknown-source"]


def test_a_change_to_the_team_file_is_validated_and_put_into_words(make_project):
    project = make_project(TEAM + "gates: [{name: tests, run: pytest}]\n")
    project.git("switch", "--quiet", "-c", "policy")
    project.commit({".gitteam/team.yaml": TEAM.replace("[/src/api/]", "[/src/api/, /src/web/a.ts]\n    approve: true")})

    assert project.json("check")["team_changes"] == [
        "role 'api': owns_files gains /src/web/a.ts",
        "role 'api': approve goes from false to true",
        "gate 'tests' is dropped",
        "1 file, owned by 'web' so far, will be owned by 'api': src/web/a.ts",
    ]
    project.commit({".gitteam/team.yaml": TEAM + "gatez: []\n"})
    assert project.refusal("check") == ["bad-team-file"]


def test_a_broken_team_file_on_the_target_lets_only_its_repair_pass(project):
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.commit({".gitteam/team.yaml": "roles: [\n"})
    project.git("switch", "--quiet", "-c", "fix")
    project.commit({"README.md": "unrelated\n"})
    assert project.refusal("check", code=2) == ["bad-team-file"]
    assert project.refusal("check", "--head", "team/api", code=2) == ["bad-team-file"]

    project.commit({".gitteam/team.yaml": TEAM})
    project.gitteam("check").passes()


def test_gate_commands_run_only_when_asked_for_and_check_says_so(make_project):
    project = make_project(TEAM + "gates: [{name: tests, run: test ! -e broken}]\n")
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.commit({"broken": ""})

    said = project.gitteam("check", "--head", "team/api").passes().stderr
    assert said.endswith("[gates-not-run]\nnext: gitteam check --head team/api --gates\n")
    assert project.refusal("check", "--head", "team/api", "--gates") == ["gate-failed"]


def test_check_shows_weakened_checks_and_what_a_person_overrode(make_project):
    project = make_project(files={"src/api/test_app.py": "def test_port():\n    assert True\n"})
    api = project.start("api")
    api.commit({"src/api/test_app.py": None, "src/web/a.ts": "mine\n"}, skip_hooks=True)
    api.gitteam("step", "1").passes()
    decide(project, "approve", "api", "--override", "foreign-path", "--why", "Agreed with web")
    api.gitteam("done").passes()

    printed = project.gitteam("check", "--head", "team/api", "--format", "github").passes()

    assert "::warning file=src/api/test_app.py," in printed.stdout
    assert "notice: overridden by a person: 'src/web/a.ts' belongs to role 'web'" in printed.stderr


def pushing(place, *refspecs):
    result = place.run("git", "-c", "core.hooksPath=/dev/null", "push", "--quiet", "origin", *refspecs)
    return result.stderr if result.code else "accepted"


def test_the_pre_receive_hook_refuses_a_push_that_breaks_ownership(project):
    forge = Forge.behind(project)
    forge.write({"hooks/pre-receive": "#!/bin/sh\ncat >>seen\n"})
    forge.gitteam("init", "--pre-receive").passes()
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    assert "[no-ledger]" in pushing(api, "HEAD:trunk")
    assert pushing(api, "HEAD", LEDGER) == "accepted"
    assert "[not-done]" in pushing(api, "HEAD:trunk")

    api.commit({"src/web/a.ts": "mine\n"}, skip_hooks=True)
    for destination in ("trunk", "team/api", "renamed"):
        assert "[foreign-path]" in pushing(api, f"HEAD:refs/heads/{destination}")

    assert forge.head("trunk") == project.head()
    assert "refs/heads/team/api" in forge.read("seen")


@pytest.mark.slow
@pytest.mark.parametrize("landing", ["merge", "squash"])
def test_the_pre_receive_hook_takes_what_land_made_between_peoples_commits(make_project, landing):
    project = make_project(TEAM + f"landing: {landing}\n")
    forge = Forge.behind(project)
    shutil.copy(shipped("githooks/pre-receive"), forge.path / "hooks")
    project.commit({"src/web/a.ts": "a person's\n"})
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.start("web").finish({"src/web/b.ts": "b\n"})
    project.gitteam("land", "api", "web").passes()
    api.gitteam("update").passes()
    api.finish({"src/api/x.py": "more\n"})
    project.gitteam("land", "api").passes()
    project.commit({"src/api/app.py": "a person's too\n"})

    assert pushing(project, "trunk", LEDGER) == "accepted"


def test_the_pre_receive_hook_refuses_rewriting_the_ledger_or_the_target(project):
    project.commit({"README.md": "second\n"})
    forge = Forge.behind(project)
    forge.gitteam("init", "--pre-receive").passes()
    other = forge.machine("other")
    other.spawn("web")
    project.start("api")
    project.gitteam("sync").passes()
    in_disguise = project.git("commit-tree", f"{LEDGER}~^{{tree}}", "-p", f"{LEDGER}~", "-p", LEDGER, "-m", "Undo")

    for refspec in (f"+{LEDGER}~:{LEDGER}", f":{LEDGER}", f"{in_disguise}:{LEDGER}"):
        assert "[ledger-rewritten]" in pushing(project, refspec)
    assert "[target-rewritten]" in pushing(project, "+trunk~:trunk")
    other.gitteam("sync").passes()


def test_a_workflow_is_pinned_and_holds_no_password(project):
    def init(source):
        return project.gitteam("init", "--ci", "github", "--ci-source", source)

    assert init("git+https://user:secret@example.com/gitteam.git").code == 2
    assert "names no commit or hash" in init("git+https://example.com/gitteam.git").passes().stderr
    once = project.read(".github/workflows/gitteam.yml")
    init("git+https://example.com/gitteam.git").passes()
    assert project.read(".github/workflows/gitteam.yml") == once


def test_check_of_nothing_of_a_role_and_of_a_removed_task(project):
    api = project.start("api").finish({"src/api/x.py": ""})
    head = api.head()
    project.gitteam("check", "--head", "trunk").passes()
    assert project.refusal("check", "--head", head, "--role", "nobody", code=2) == ["unknown-role"]

    project.gitteam("remove", "api", "--force").passes()

    assert project.refusal("check", "--head", head) == ["removed-task"]
