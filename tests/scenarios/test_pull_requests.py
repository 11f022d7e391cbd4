import os
import re
import shutil
import subprocess

import pytest

from support.person import decide
from support.project import TEAM
from support.remote import LEDGER, FakeGh, Forge

# Looked up before a test empties the environment.
REAL_GH = shutil.which("gh")


@pytest.fixture
def gh(tmp_path, monkeypatch):
    fake = FakeGh(tmp_path / "gh")
    monkeypatch.setenv("PATH", f"{fake.folder}:{os.environ['PATH']}")
    return fake


def test_pr_pushes_the_branch_with_the_ledger_and_tells_a_reviewer_the_story(make_project, gh):
    project = make_project(TEAM + "gates: [{name: tests, run: 'true'}]\n")
    forge = Forge.behind(project)
    api = project.start("api", task="Add a health check")
    api.gitteam("doubt", "Is the path taken?").passes()
    api.gitteam("resolve", "U1", "--evidence", "grep finds no other use").passes()
    api.finish({"src/api/health.py": "OK = True\n", "CHANGELOG.md": "health\n"})

    opened = project.json("pr", "api")

    assert (opened["outcome"], opened["url"]) == ("opened", "https://forge.invalid/org/repo/pull/1")
    assert (forge.head("team/api"), forge.head(LEDGER)) == (api.head(), project.head(LEDGER))
    [request] = gh.load()["requests"]
    assert (request["title"], request["base"]) == ("api: Add a health check", "trunk")
    for part in [
        "**Task**\n\n> Add a health check",
        "-->\n\nDo the task\n",
        "- Write it\n",
        "- shared: `CHANGELOG.md`\n- api: `src/api/health.py`",
        "- **Doubt:** Is the path taken?\n  - Evidence: grep finds no other use",
        "**Gates:** `tests` passed · **Verdict:** this role has no judge\n\n<details>",
    ]:
        assert part in request["body"]


@pytest.mark.slow
def test_a_second_pr_follows_a_rebase_and_keeps_what_people_wrote(project, gh):
    forge = Forge.behind(project)
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("pr", "api").passes()
    state = gh.load()
    state["requests"][0]["body"] = f"Closes #7\n\n{state['requests'][0]['body']}\nA reviewer's note"
    gh.save(state)
    project.commit({"README.md": "moved on\n"})
    project.git("push", "--quiet")
    api.git("rebase", "trunk")
    api.finish({"src/api/y.py": "y\n"})

    assert project.json("pr", "api")["outcome"] == "updated"

    [request] = gh.load()["requests"]
    assert request["body"].startswith("Closes #7\n") and request["body"].endswith("A reviewer's note")
    assert request["body"].count("src/api/y.py") == request["body"].count("src/api/x.py") == 1
    assert forge.head("team/api") == api.head()


@pytest.mark.slow
@pytest.mark.skipif(REAL_GH is None, reason="gh is not installed")
def test_the_real_gh_knows_every_flag_that_pr_uses(project, gh):
    Forge.behind(project)
    api = project.start("api")
    for name in ("x", "y"):
        api.finish({f"src/api/{name}.py": ""})
        project.gitteam("pr", "api").passes()

    flags = {verb: {word.partition("=")[0] for word in rest if word[0] == "-"} for _, verb, *rest in gh.load()["calls"]}
    assert set(flags) == {"list", "create", "edit"}
    for verb, used in flags.items():
        manual = subprocess.check_output([REAL_GH, "pr", verb, "--help"], text=True, env={"GH_TELEMETRY": "0"})
        assert used <= set(re.findall(r"--\S+", manual))


def test_pr_never_overwrites_someone_elses_commit(project, gh):
    forge = Forge.behind(project)
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("pr", "api").passes()
    reviewer = forge.clone("reviewer", "--branch", "team/api")
    suggestion = reviewer.commit({"src/api/x.py": "better\n"})
    reviewer.git("push", "--quiet")

    project.gitteam("pr", "api").passes()

    assert forge.git("merge-base", "team/api", suggestion) == suggestion
    assert (api.read("src/api/x.py"), api.head()) == ("better\n", forge.head("team/api"))


def test_under_landing_pr_land_opens_it_and_dependants_start_once_it_is_merged(make_project, gh):
    project = make_project(TEAM + "landing: pr\n")
    forge, before = Forge.behind(project), project.head()
    api = project.start("api")
    decide(project, "grant", "api", "src/web/a.ts")
    api.finish({"src/web/a.ts": "granted\n"})
    project.start("web", "--after", "api")

    [request] = project.json("land", "api")["pull_requests"]

    assert (request["outcome"], project.head(), forge.head("trunk")) == ("opened", before, before)
    assert "- **Granted:** `src/web/a.ts`, by " in gh.load()["requests"][0]["body"]
    forge.ci_checkout("team/api").gitteam("check").passes()
    assert project.state("web") == "waiting"

    forge.merge("team/api", squash=True)
    merged = forge.head("trunk")
    assert project.json("land", "api")["landed"] == [{"name": "api", "commit": merged}]
    assert (project.head(), project.state("web")) == (forge.head("trunk"), "working")


def test_a_refused_branch_leaves_the_ledger_unpushed_too(project, gh):
    forge = Forge.behind(project)
    forge.write({"hooks/update": '#!/bin/sh\n[ "$1" != refs/heads/team/api ]\n'})
    project.start("api").finish({"src/api/x.py": "x\n"})

    assert project.refusal("pr", "api", code=3) == ["push-refused"]
    assert (forge.branches(), gh.load()["calls"]) == (["trunk"], [])


def test_unfinished_work_is_not_pushed_but_work_that_awaits_approval_is(make_project, gh):
    project = make_project(TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true"))
    forge = Forge.behind(project)
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    assert "not-done" in project.refusal("pr", "api")
    assert forge.branches() == ["trunk"]

    api.finish()
    assert "**Approval:** required" in project.json("pr", "api")["body"]
    job = forge.ci_checkout("team/api")
    assert job.refusal("check", env={"CI": "true"}) == ["unapproved"]

    decide(project, "approve", "api")
    job.gitteam("check", env={"CI": "true"}).passes()


def test_without_gh_it_prints_the_body_and_a_link_with_no_password(project, monkeypatch):
    forge = Forge.behind(project)
    url = "https://ana:secret@forge.invalid/org/repo.git"
    project.git("config", f"url.file://{forge.path}.insteadOf", url)
    project.git("remote", "set-url", "origin", url)
    project.start("api").finish({"src/api/x.py": "x\n"})
    monkeypatch.setattr(shutil, "which", lambda _: None)

    printed = project.gitteam("pr", "api").passes().stdout

    assert "**Files by owner**" in printed
    assert printed.endswith("at https://forge.invalid/org/repo/compare/trunk...team/api?expand=1\n")
    assert "secret" not in project.git("log", "--patch", LEDGER)


def test_work_that_landed_here_can_still_go_by_pull_request(project, gh):
    forge = Forge.behind(project)
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()

    assert project.json("pr", "api")["outcome"] == "opened"
    forge.ci_checkout("team/api").gitteam("check").passes()


def test_the_projects_pre_push_hook_sees_the_work_that_is_pushed(project, gh):
    Forge.behind(project)
    project.write({".git/hooks/pre-push": "#!/bin/sh\ngrep -q good src/api/x.py\n"})
    api = project.start("api").finish({"src/api/x.py": "bad\n"})
    refused = project.gitteam("pr", "api", "--json")
    [finding] = refused.json["findings"]
    assert (refused.code, finding["rule"]) == (3, "push-refused")
    assert "pre-push hook" in finding["message"] and "gitteam tell api" in finding["hint"]

    api.finish({"src/api/x.py": "good\n"})
    project.gitteam("pr", "api").passes()


@pytest.mark.slow
@pytest.mark.parametrize("merged", [False, True])
def test_a_later_task_of_the_same_name_takes_the_remote_branch_only_if_that_has_landed(project, gh, merged):
    forge = Forge.behind(project)
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("pr", "api").passes()
    if merged:
        forge.merge("team/api", squash=True)
        project.gitteam("sync").passes()
        project.commit({"src/api/x.py": "edited since\n"})
        project.git("push", "--quiet")
    project.gitteam("remove", "api", "--force").passes()
    project.start("api").finish({"src/api/y.py": "y\n"})

    if not merged:
        assert project.refusal("pr", "api") == ["remote-ahead"]
        project.git("push", "--delete", "origin", "team/api")
    project.gitteam("pr", "api").passes()


def test_a_gh_that_prints_no_json_counts_as_missing(project, gh):
    Forge.behind(project)
    (gh.folder / "gh").write_text("#!/bin/sh\necho Welcome\n")
    project.start("api").finish({"src/api/x.py": "x\n"})

    assert project.json("pr", "api")["outcome"] == "pushed"
