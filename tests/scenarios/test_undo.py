import os

import pytest

from support.agents import commits, prompts, write_tasks
from support.person import decide
from support.project import TEAM, Teammate
from support.remote import FakeGh, Forge

WORK = {"src/api/app.py": "PORT = 2\n", "src/api/new.py": "new\n"}
PARTS = [{name: content} for name, content in WORK.items()]


def tree(project, revision="trunk"):
    """The files of a commit with their blobs, records apart."""
    return [row for row in project.git("ls-tree", "-r", revision).splitlines() if ".gitteam/tasks/" not in row]


def landed(project, files=WORK, role="api", *options):
    teammate = project.start(role, *options).finish(files)
    project.gitteam("land", teammate.name).passes()
    return teammate


def lands_again(project, name="api"):
    project.gitteam("done", "--as", name).passes()
    project.gitteam("land", name).passes()


def by_land(project, api):
    project.gitteam("land", "api").passes()


def by_git_merge(project, api):
    project.git("merge", "--no-ff", "-m", "Take it", api.branch)


def by_fast_forward(project, api):
    api.gitteam("update").passes()
    project.git("merge", "--ff-only", api.branch)


def by_rebase(project, api):
    project.git("cherry-pick", f"trunk..{api.branch}")


def by_pull(project, api):
    """It landed on another copy of the target, together with a commit that is here too by now."""
    project.git("switch", "--quiet", "--create", "elsewhere", "trunk~")
    project.git("cherry-pick", "trunk")
    project.git("merge", "--squash", api.branch)
    project.git("commit", "--quiet", "-m", "Squashed")
    project.commit({"NOTES.md": "theirs\n"})
    project.git("switch", "--quiet", "trunk")
    project.git("-c", "core.hooksPath=/dev/null", "merge", "--no-ff", "--no-edit", "elsewhere")


slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("landing", "land"),
    [
        ("merge", by_land),
        pytest.param("squash", by_land, marks=slow),
        *(pytest.param("merge", way, marks=slow) for way in (by_git_merge, by_fast_forward, by_rebase, by_pull)),
    ],
)
def test_undo_takes_out_only_the_tasks_work_and_it_lands_again_whole(make_project, landing, land):
    project = make_project(TEAM + f"landing: {landing}\n")
    api = project.start("api")
    api.commit(PARTS[0], "First")
    api.finish(PARTS[1])
    project.commit({"README.md": "before\n"}, "Mine")
    land(project, api)
    project.commit({"src/web/a.ts": "after\n"})
    project.write({"README.md": "not committed\n"})
    whole, tip = tree(project), project.head()

    undone = project.json("undo", "api", "--why", "It breaks the login")

    assert (undone["outcome"], undone["commit"], undone["files"]) == ("reverted", project.head(), sorted(WORK))
    assert project.head("trunk~") == tip
    assert project.git("diff", "--name-only", tip, "trunk").split() == [api.record_path, *sorted(WORK)]
    assert (project.read("src/api/app.py"), project.read("README.md")) == ("PORT = 1\n", "not committed\n")
    assert (tree(api, "HEAD"), api.git("status", "--porcelain")) == (whole, "")
    [item] = project.json("inbox")["items"]
    assert (item["kind"], item["command"]) == ("landing-undone", "gitteam tell api TEXT")
    assert item["message"] == f"its landing was undone by {project.head()[:12]}: It breaks the login"
    assert project.json("land", "--ready")["landed"] == []
    assert "not-done" in project.refusal("land", "api")
    assert project.refusal("undo", "api") == ["not-landed"]
    assert project.refusal("remove", "api") == ["unlanded-commits"]

    lands_again(project)

    assert (tree(project), project.state("api"), project.show("api")["reverted_by"]) == (whole, "landed", None)
    project.gitteam("check", "--base", tip, "--head", "trunk").passes()
    assert project.json("undo", "api")["files"] == sorted(WORK)


@slow
def test_undo_takes_one_task_out_of_a_batch_and_what_builds_on_it_waits(project):
    project.start("api").finish(WORK)
    project.start("web").finish({"src/web/a.ts": "new\n"})
    project.gitteam("land", "api", "web").passes()
    project.spawn("web", "--name", "later", "--after", "api")

    project.gitteam("undo", "api").passes()

    assert (project.read("src/api/app.py"), project.read("src/web/a.ts")) == ("PORT = 1\n", "new\n")
    assert [project.state(name) for name in ("api", "web", "later")] == ["needs-human", "landed", "waiting"]


@slow
def test_undo_never_overwrites_later_work_and_names_the_ways_on(project):
    landed(project)
    landed(project, {"src/api/app.py": "PORT = 3\n"}, "api", "--name", "later")
    tip = project.head()

    result = project.gitteam("undo", "api")

    assert (result.code, project.head(), project.state("api")) == (1, tip, "landed")
    assert "src/api/app.py: changed since by later, which a revert would overwrite [conflict]" in result.stderr
    assert "gitteam undo later; or run git revert -m 1 " in result.stderr
    project.gitteam("undo", "later").passes()
    project.write({"src/api/new.py": "my edit\n"})
    assert project.refusal("undo", "api") == ["target-dirty"]
    project.git("restore", "src/api/new.py")
    project.gitteam("undo", "api").passes()
    assert project.read("src/api/app.py") == "PORT = 1\n"


def test_a_revert_that_fails_the_gates_changes_nothing(make_project):
    project = make_project(TEAM + "gates: [{name: tests, run: 'test ! -e uses-new || test -e src/api/new.py'}]\n")
    landed(project)
    tip = project.commit({"uses-new": ""})

    assert project.refusal("undo", "api") == ["gate-failed"]

    assert (project.head(), project.state("api")) == (tip, "landed")


def test_undo_never_takes_another_tasks_record_for_its_own_renamed(make_project):
    project = make_project(TEAM + "landing: squash\n")
    api = project.start("api").finish(PARTS[0])
    api.commit(PARTS[1])
    landed(project, {"src/web/a.ts": "new\n"}, "web")
    lands_again(project)

    assert project.json("undo", "api")["conflicts"] == []

    assert project.git("diff", "--name-only", "trunk", api.branch).split() == sorted(WORK)


@slow
@pytest.mark.parametrize("landing", ["merge", "squash"])
def test_undo_keeps_what_the_teammate_has_done_since(make_project, landing):
    project = make_project(TEAM + f"landing: {landing}\n")
    api = landed(project)
    api.commit({"src/api/app.py": "PORT = 22\n"})
    api.write({"src/api/new.py": "still typing\n"})

    assert project.json("undo", "api")["conflicts"] == []

    assert api.git("status", "--porcelain") == " M src/api/new.py"
    api.commit({"src/api/new.py": "still typing\n"})
    lands_again(project)
    assert (project.read("src/api/app.py"), project.read("src/api/new.py")) == ("PORT = 22\n", "still typing\n")


@slow
def test_an_undo_that_cannot_reopen_the_task_is_finished_by_running_it_again(project):
    api = landed(project)
    project.commit({"README.md": "moved on\n"})
    api.write({"README.md": "in the way\n"})

    assert project.refusal("undo", "api") == ["target-dirty"]

    revert = project.head()
    assert (project.show("api")["reverted_by"], api.read("README.md")) == (revert, "in the way\n")
    api.git("restore", "README.md")
    assert (project.json("undo", "api")["outcome"], project.head()) == ("reopened", revert)


@slow
def test_undo_brings_back_a_removed_teammate_with_its_grants_even_if_its_name_is_taken(project):
    api = project.start("api")
    decide(project, "grant", "api", "src/web/a.ts").passes()
    api.finish(WORK | {"src/web/a.ts": "granted\n"})
    project.gitteam("land", "api").passes()
    whole = tree(project)
    project.gitteam("remove", "--landed").passes()
    project.gitteam("undo", "api").passes()
    lands_again(project)
    project.gitteam("remove", "--landed").passes()
    namesake = project.spawn("api", "--name", "api")
    assert f"gitteam undo {api.task_id}" in project.gitteam("undo", "api").stderr

    again = Teammate(project.json("undo", api.task_id))

    assert (again.name, again.task_id, project.show("api")["task_id"]) == ("api-2", api.task_id, namesake.task_id)
    assert (project.read("src/web/a.ts"), again.read("src/web/a.ts")) == ("export const a = 1\n", "granted\n")
    lands_again(project, "api-2")
    assert tree(project) == whole


def revert_the_landing(project, api):
    project.git("revert", "--no-edit", "-m", "1", "HEAD")


def revert_in_other_words(project, api):
    project.git("revert", "--no-commit", "-m", "1", "HEAD")
    project.git("commit", "--quiet", "-m", "Back out")


def revert_the_work_alone(project, api):
    project.git("revert", "--no-edit", f"{api.branch}~")


@pytest.mark.parametrize(
    "revert",
    [revert_the_landing, *(pytest.param(way, marks=slow) for way in (revert_in_other_words, revert_the_work_alone))],
)
def test_a_landing_reverted_by_hand_says_so_and_undo_only_reopens_it(project, revert):
    api = landed(project)
    project.spawn("web", "--after", "api")
    revert(project, api)
    reverted = project.head()
    project.commit({"README.md": "moved on\n"})

    shown = project.show("api")

    assert (shown["state"], shown["reverted_by"]) == ("landed", reverted)
    assert f"reverted by {reverted[:12]}" in project.gitteam("status").stdout
    assert [(one["name"], one["command"]) for one in project.json("inbox")["items"]] == [("web", "gitteam undo api")]
    assert project.refusal("tell", "api", "Try again") == ["landing-undone"]
    api.gitteam("update").passes()
    tip = project.head()
    assert (project.json("undo", "api")["outcome"], project.head()) == ("reopened", tip)
    lands_again(project)
    assert [project.read(name) for name in WORK] == list(WORK.values())


@slow
@pytest.mark.parametrize("keeps_the_work", [True, False])
def test_a_fix_on_top_of_reverted_work_never_lands_alone_unasked(project, keeps_the_work):
    api = landed(project)
    revert_the_work_alone(project, api)
    api.commit({"src/api/fix.py": "fix\n"})

    assert api.refusal("done", "--land") == ["landing-undone"]

    assert [item["command"] for item in project.json("inbox")["items"]] == ["gitteam undo api"]
    api.gitteam(*(["undo", "api"] if keeps_the_work else ["update"])).passes()
    assert project.state("api") == ("needs-human" if keeps_the_work else "working")
    api.gitteam("done", "--land").passes()
    assert (project.read("src/api/fix.py"), (project.path / "src/api/new.py").exists()) == ("fix\n", keeps_the_work)
    assert project.show("api")["reverted_by"] is None


@slow
def test_work_that_is_back_or_only_lost_its_record_is_not_called_reverted(project):
    api = landed(project)
    project.git("revert", "--no-edit", "-m", "1", "HEAD")
    project.git("revert", "--no-edit", "HEAD")
    project.commit({"src/api/app.py": "PORT = 3\n"})
    assert project.show("api")["reverted_by"] is None

    project.commit({api.record_path: None, "src/api/app.py": "PORT = 4\n"})
    assert project.show("api")["reverted_by"] is None


@slow
def test_work_that_meets_a_later_change_is_reopened_with_markers_and_cannot_land_so(project):
    api = landed(project)
    revert_the_landing(project, api)
    project.commit({"src/api/app.py": "PORT = 3\n"})

    assert project.json("undo", "api")["conflicts"] == ["src/api/app.py"]

    assert {"PORT = 2", "PORT = 3"} <= set(api.read("src/api/app.py").splitlines())
    assert api.refusal("done") == ["conflict-markers"]


@slow
@pytest.mark.parametrize("squash", [False, True])
def test_under_pull_requests_the_revert_passes_ci_and_sync_reopens_the_task(
    make_project, monkeypatch, tmp_path, squash
):
    gh = FakeGh(tmp_path / "gh")
    monkeypatch.setenv("PATH", f"{gh.folder}:{os.environ['PATH']}")
    project = make_project(TEAM + "landing: pr\nci: {unattributed: refuse}\n")
    forge = Forge.behind(project)
    api = landed(project)
    forge.merge(api.branch, squash=squash)
    project.gitteam("sync").passes()
    whole, tip, branch = tree(project), project.head(), f"revert-{api.task_id}"

    def ci(name):
        return forge.ci_checkout(name).gitteam("check", "--base", "trunk", "--branch", name, env={"CI": "1"})

    opened = project.json("undo", "api", "--why", "Too slow")

    assert (opened["outcome"], opened["revert_branch"], project.head()) == ("opened", branch, tip)
    assert "> Too slow" in gh.load()["requests"][-1]["body"]
    assert project.show("api")["detail"] == f"its revert is up for review at {opened['url']}"
    assert project.json("remove", "--landed")["removed"] == []
    assert project.json("undo", "api")["outcome"] == "updated"
    ci(branch).passes()
    stranger = forge.clone("stranger", "--branch", branch)
    stranger.commit({"README.md": "smuggled\n"})
    stranger.git("push", "--quiet", "origin", "HEAD:refs/heads/more")
    assert "[unattributed]" in ci("more").stderr

    forge.merge(branch, squash=squash)
    assert project.json("sync")["reopened"] == ["api"]

    assert project.json("inbox")["items"][0]["message"].endswith(": Too slow")
    lands_again(project)
    ci(api.branch).passes()
    forge.merge(api.branch, squash=squash)
    project.gitteam("sync").passes()
    assert (tree(project), project.state("api")) == (whole, "landed")


@slow
def test_the_revert_suits_the_commit_msg_hook_and_a_server_accepts_it(make_project):
    project = make_project(TEAM + "ci: {unattributed: refuse}\n")
    forge = Forge.behind(project)
    forge.gitteam("init", "--pre-receive").passes()
    project.gitteam("sync").passes()
    landed(project)
    project.git("push", "--quiet")
    project.write({".git/hooks/commit-msg": "#!/bin/sh\nhead -1 \"$1\" | grep -Eq '^(chore|revert): '\n"})

    project.gitteam("undo", "api").passes()

    assert project.git("log", "-1", "--format=%s") == "revert: undo the work of api"
    lands_again(project)
    project.git("push", "--quiet")


@slow
def test_no_run_takes_an_undone_task_up_until_a_person_has_said_what_must_change(make_team, home):
    project, tasks = make_team(), write_tasks(home, ("one", commits("a.txt", "line"), {}))
    project.gitteam("run", "--land", "--tasks", tasks).passes()
    revert = project.json("undo", "one", "--why", "Too short")["commit"]

    project.gitteam("tell", "one", "Make it longer").passes()

    assert [item["command"] for item in project.json("inbox")["items"]] == ["gitteam run one --land"]
    assert (project.head(), len(prompts(home, "one"))) == (revert, 1)
    project.gitteam("run", "one", "--land").passes()
    assert project.read("a.txt") == "line\nline\n"
    assert all(text in prompts(home, "one")[1] for text in ("Too short", "Make it longer"))
    project.gitteam("undo", "one").passes()
    assert project.refusal("run", "--land", "--tasks", tasks) == ["landing-undone"]


def test_only_a_person_undoes_and_only_what_has_landed(project):
    project.start("api")

    assert project.refusal("undo", "api", env={"GITTEAM_TEAMMATE": "api"}) == ["human-only"]
    assert project.refusal("undo", "api") == ["not-landed"]
    assert project.refusal("undo", "nobody", code=2) == ["unknown-teammate"]
