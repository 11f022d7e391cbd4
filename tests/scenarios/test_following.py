"""What people do to a pull request's branch is taken in, and loses nothing on either side."""

import re

import pytest

from gitteam.git.repo import Repo
from gitteam.model.queue import Job, Queue, Shift
from gitteam.work.landing import follow, pull_request
from gitteam.work.sync import sync

from support.person import decide
from support.project import TEAM
from support.remote import Forge, just_before

APP = "src/api/app.py"


@pytest.fixture
def in_review(make_project):
    """The teammate api has pushed its work, and a reviewer has that branch checked out."""
    project = make_project(TEAM + "landing: pr\n")
    forge = Forge.behind(project)
    api = project.start("api").finish({APP: "PORT = 2\n"})
    project.gitteam("pr", "api").passes()
    return project, forge, api, forge.clone("reviewer", "--branch", "team/api")


def suggest(reviewer, files):
    commit = reviewer.commit(files, "Apply a suggestion")
    reviewer.git("push", "--quiet")
    return commit


def move_trunk(reviewer, files):
    reviewer.git("switch", "--quiet", "trunk")
    commit = suggest(reviewer, files)
    reviewer.git("switch", "--quiet", "-")
    return commit


def test_a_suggestion_waits_for_an_edit_and_goes_to_the_teammate_if_it_conflicts(in_review, monkeypatch):
    project, forge, api, reviewer = in_review
    suggestion, before = suggest(reviewer, {APP: "PORT = 3\n"}), api.head()

    # Its worker has just ended. The supervisor would take a move of the branch for that worker's, and never push it.
    job = Job("api", "api", "run", task_id=api.task_id, shift=Shift(api.task_id, "", None, True, []))
    with monkeypatch.context() as patch:
        patch.setattr(follow, "read_queue", lambda _: Queue(jobs={"api": job}))
        sync(Repo.open(str(project.path)))
    assert api.head() == before

    api.write({APP: "PORT = 4\n"})

    assert "uncommitted changes to src/api/app.py" in project.gitteam("sync").passes().stderr
    assert (api.head(), api.read(APP)) == (before, "PORT = 4\n")

    own = api.commit({APP: "PORT = 4\n"})
    api.gitteam("done").passes()
    assert project.refusal("pr", "api") == ["conflict"]
    assert (forge.head("team/api"), api.git("status", "--porcelain")) == (suggestion, "")

    assert api.refusal("update") == ["conflict"]
    api.commit({APP: "PORT = 34\n"})
    api.gitteam("done").passes()
    project.gitteam("pr", "api").passes()
    assert {own, suggestion} <= set(forge.git("rev-list", "team/api").split())


@pytest.mark.slow
def test_a_suggestion_passes_no_gate_by_coming_from_the_forge_just_before_the_push(in_review, monkeypatch):
    project, forge, api, reviewer = in_review
    just_before(monkeypatch, pull_request, "_push", lambda: suggest(reviewer, {"src/web/a.ts": "not api's\n"}))

    assert "foreign-path" in project.refusal("pr", "api")
    assert (api.head(), forge.head("team/api")) == (reviewer.head(), reviewer.head())
    assert project.state("api") != "ready"


@pytest.mark.slow
def test_unpushed_work_is_replayed_on_a_rewritten_branch_and_what_that_dropped_is_saved(in_review):
    project, _, api, reviewer = in_review
    api.finish({"src/api/dropped.py": "x\n"})
    project.gitteam("pr", "api").passes()
    api.commit({"src/api/later.py": "y\n"}, "Go on")
    api.write({"src/api/draft.py": "z\n"})
    move_trunk(reviewer, {"README.md": "Moved.\n"})
    reviewer.git("rebase", "--quiet", "trunk")
    reviewer.git("push", "--quiet", "--force")

    told = project.gitteam("sync").passes().stderr

    assert (api.head("HEAD^"), api.git("log", "-1", "--format=%s")) == (reviewer.head(), "Go on")
    assert (api.read("src/api/later.py"), api.read("src/api/draft.py")) == ("y\n", "z\n")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--quiet", "--prune=now")
    earlier = re.search("to see the earlier commits: git (.*)", told)[1].split()
    assert "src/api/dropped.py" in project.git(*earlier, "--name-only")


@pytest.mark.slow
def test_a_merge_frees_its_claims_and_new_work_starts_from_it_with_no_sync(in_review):
    project, forge, _, _ = in_review
    other = forge.machine("other")
    early = other.start("api", "--name", "early")
    forge.merge("team/api", squash=True)

    assert "run gitteam update --as early" in other.write_denial(early, APP)
    early.declare(APP)
    assert other.show("early")["claims"] == [APP]
    assert project.spawn("web").head() == forge.head("trunk") == project.head()
    assert project.state("api") == "landed"


@pytest.mark.slow
def test_a_merge_never_overwrites_the_persons_edit(in_review):
    project, forge, _, _ = in_review
    forge.merge("team/api")
    project.write({APP: "mine\n"})

    assert "stays behind" in project.gitteam("spawn", "web", "Add a page").passes().stderr
    assert project.read(APP) == "mine\n"


@pytest.mark.slow
def test_a_merge_of_rejected_work_is_in_the_inbox(in_review):
    project, forge, _, _ = in_review
    decide(project, "reject", "api", "Not this way")
    forge.merge("team/api")

    assert "had rejected it: Not this way" in project.gitteam("sync").passes().stderr
    assert [item["kind"] for item in project.json("inbox")["items"]] == ["rejected-landing"]
    project.gitteam("remove", "api").passes()
    assert project.json("inbox")["items"] == []


@pytest.mark.slow
def test_a_stack_that_is_merged_from_the_top_has_a_way_back(in_review):
    project, forge, api, _ = in_review
    project.start("web", "--from", "team/api", "--after", "api").finish({"src/web/a.ts": "stacked\n"})
    project.gitteam("pr", "web").passes()
    too_early = forge.merge_commit("team/api", "team/web", squash=True)
    forge.git("update-ref", "refs/heads/team/api", too_early)

    told = project.gitteam("sync").passes().stderr
    assert (project.refusal("pr", "api"), project.state("web")) == (["remote-ahead"], "waiting")
    project.run(*re.search(r"git push [^;]+", told)[0].split()).passes()

    project.gitteam("sync").passes()
    assert (forge.head("team/api"), project.state("web")) == (api.head(), "ready")
    assert project.git("for-each-ref", f"--contains={too_early}", "refs/gitteam/rescue")
    assert "merge `team/api` first" in project.json("pr", "web")["body"]


@pytest.mark.slow
def test_a_stacked_task_keeps_its_own_commits_and_its_approval_when_its_base_is_rebased_and_squashed(make_project):
    team = TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true")
    project = make_project(f"{team}landing: pr\nclaims: merge\n")
    forge = Forge.behind(project)
    project.start("api").finish({APP: "A = 1\n\n\nB = 1\n"})
    project.gitteam("pr", "api").passes()
    reviewer = forge.clone("reviewer", "--branch", "team/api")
    # It changes a line that its base added, so git sees a conflict once that base is rewritten.
    top = project.start("api", "--name", "top", "--from", "team/api").finish({APP: "A = 1\n\n\nB = 2\n"})
    decide(project, "approve", "top")
    project.gitteam("pr", "top").passes()

    def follows(base):
        project.gitteam("sync").passes()
        project.gitteam("pr", "top").passes()
        assert forge.head("team/top~2") == forge.head(base)
        forge.ci_checkout("team/top").gitteam("check", "--base", base).passes()

    move_trunk(reviewer, {"README.md": "Moved.\n"})
    reviewer.git("rebase", "--quiet", "trunk")
    reviewer.git("push", "--quiet", "--force")
    follows("team/api")
    suggest(reviewer, {APP: "A = 2\n\n\nB = 1\n"})
    project.gitteam("pr", "api").passes()
    forge.merge("team/api", squash=True)
    follows("trunk")
    assert top.read(APP) == "A = 2\n\n\nB = 2\n"
    top.finish({APP: "A = 2\n\n\nB = 3\n"})
    assert project.state("top") == "needs-human"


@pytest.mark.slow
def test_work_that_a_squash_came_too_early_for_goes_into_a_new_pull_request(in_review):
    project, forge, api, _ = in_review
    api.finish({APP: "PORT = 9\n"})
    forge.merge("team/api", squash=True)

    project.gitteam("sync").passes()
    assert project.refusal("remove", "api") == ["unlanded-commits"]
    project.gitteam("pr", "api").passes()

    assert (forge.git("show", f"team/api:{APP}"), forge.git("merge-base", "trunk", "team/api")) == (
        "PORT = 9",
        forge.head("trunk"),
    )
    forge.ci_checkout("team/api").gitteam("check").passes()
