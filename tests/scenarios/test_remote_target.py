"""The target in a clone and the one on its remote are often not the same commit."""

import pytest

from support.agents import AGENT, commits, prompts
from support.person import decide
from support.project import TEAM
from support.remote import Forge


def colleague_pushes(forge, files):
    colleague = forge.clone("colleague")
    colleague.commit(files)
    colleague.git("push", "--quiet")
    return colleague


def test_a_colleagues_commits_in_an_adopted_branch_are_not_held_against_the_teammate(project, forge):
    cloud = colleague_pushes(forge, {"src/web/a.ts": "a colleague's\n", "README.md": "a colleague's\n"})
    cloud.commit({"src/api/x.py": "x\n"})
    cloud.git("push", "--quiet", "origin", "HEAD:cloud/fix")
    api = project.start("api", "--branch", "cloud/fix")
    api.gitteam("step", "1").passes()

    assert api.refusal("done", code=3) == project.refusal("land", "api", code=3) == ["target-behind"]
    assert project.show("api")["claims"] == []

    project.git("pull", "--quiet", "--no-rebase", "origin", "trunk")
    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()


def test_a_conflict_with_the_remotes_target_can_be_settled_by_following_the_hints(project, forge):
    api = project.start("api").finish({"CHANGELOG.md": "mine\n"})
    colleague_pushes(forge, {"CHANGELOG.md": "theirs\n"})

    assert "conflict" in project.refusal("pr", "api")
    assert api.refusal("update") == ["conflict"]

    api.finish({"CHANGELOG.md": "theirs\nmine\n"})
    project.gitteam("pr", "api").passes()


@pytest.mark.slow
def test_a_run_hands_a_conflict_with_the_remotes_target_to_the_agent(make_project, home):
    team = "roles: [{name: dev, command: [./agent, '{prompt}']}]\nrequire: []\nlanding: pr\n"
    project = make_project(team, {"agent": AGENT})
    forge = Forge.behind(project)
    settle = "gitteam update; echo both >a.txt; git commit -qam Settle"
    project.spawn("dev", task=f"<<if test -e a.txt; then {settle}; else {commits('a.txt')}; fi>>")
    colleague_pushes(forge, {"a.txt": "theirs\n"})

    project.gitteam("run", "dev", "--land").passes()

    assert "'a.txt' conflicts with 'trunk'" in prompts(home, "dev")[1]
    assert forge.git("show", "team/dev:a.txt") == "both"


def test_a_pull_request_does_not_publish_a_persons_unpushed_commits(make_project):
    project = make_project(TEAM + "landing: pr\n")
    forge = Forge.behind(project)
    project.commit({"README.md": "not for others yet\n"})
    api = project.start("api").finish({"src/api/x.py": "x\n"})

    assert project.refusal("pr", "api", code=3) == ["target-ahead"]
    assert "a person runs git push origin trunk first" in project.gitteam("pr", "api").stderr
    assert forge.branches() == ["trunk"]

    api.git("rebase", "--onto", "origin/trunk", "trunk")
    api.gitteam("done").passes()
    project.gitteam("pr", "api").passes()
    assert forge.git("show", "team/api:README.md") == "A project."


def test_pr_of_landed_work_asks_for_a_push_of_the_team_file_that_the_remote_lacks(project, forge):
    colleague = forge.clone("colleague")
    colleague.git("rm", "--quiet", ".gitteam/team.yaml")
    colleague.git("commit", "--quiet", "--message", "Drop the team")
    colleague.git("push", "--quiet")
    project.git("pull", "--quiet", "--ff-only")
    project.commit({".gitteam/team.yaml": TEAM})
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()

    assert "hint: a person runs git push origin trunk first" in project.gitteam("pr", "api").stderr
    assert forge.branches() == ["trunk"]


@pytest.mark.slow
def test_a_dependant_is_not_spawned_before_the_target_here_has_what_it_needs(make_project, home):
    project = make_project("roles: [{name: dev, command: [./agent, '{prompt}']}]\nrequire: []\n", {"agent": AGENT})
    forge = Forge.behind(project)
    first = f"- {{id: first, role: dev, task: '<<{commits('a.txt')}>>'}}\n"
    (home / "tasks.yaml").write_text(first + "- {id: next, role: dev, task: Go on, after: first}\n")
    project.gitteam("run", "--tasks", home / "tasks.yaml")
    project.gitteam("pr", "first").passes()
    forge.merge("team/first")
    project.write({"a.txt": "in the way\n"})
    project.gitteam("sync").passes()

    project.gitteam("run", "--tasks", home / "tasks.yaml")

    assert [row["name"] for row in project.json("status")["teammates"]] == ["first"]


@pytest.mark.slow
def test_a_server_takes_a_landing_whose_conflict_a_person_settled_while_pulling(project, forge):
    forge.gitteam("init", "--pre-receive", "--target", "trunk").passes()
    project.start("api").finish({"CHANGELOG.md": "mine\n"})
    project.gitteam("land", "api").passes()
    colleague_pushes(forge, {"CHANGELOG.md": "theirs\n"})
    assert project.run("git", "pull", "--no-rebase").code == 1
    project.commit({"CHANGELOG.md": "theirs\nmine\n"}, "Merge")

    project.git("push", "origin", "trunk", "gitteam/ledger")

    assert forge.head("trunk") == project.head()


@pytest.mark.slow
def test_work_that_was_rebased_off_unpushed_commits_is_approved_again_for_ci(make_project):
    project = make_project(TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true") + "landing: pr\n")
    forge = Forge.behind(project)
    project.commit({"README.md": "not for others yet\n"})
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    decide(project, "approve", "api")
    api.git("rebase", "--onto", "origin/trunk", "trunk")
    api.gitteam("done").passes()

    assert project.state("api") == "needs-human"
    decide(project, "approve", "api")
    project.gitteam("land", "api").passes()
    forge.ci_checkout("team/api").gitteam("check").passes()


@pytest.mark.slow
def test_what_was_reset_off_the_target_does_not_come_back_through_a_later_teammate(project):
    project.start("api").finish({"README.md": "regretted\n"})
    project.gitteam("land", "api").passes()
    web = project.start("web").finish({"src/web/b.ts": "b\n"})
    project.git("reset", "--hard", "HEAD~")

    [finding] = project.gitteam("land", "web", "--json").json["findings"]

    assert finding["rule"] == "stale-base"
    web.run(*finding["hint"].partition("run ")[2].partition(",")[0].split()).passes()
    web.gitteam("done").passes()
    project.gitteam("land", "web").passes()
    assert (project.read("README.md"), project.read("src/web/b.ts")) == ("A project.\n", "b\n")


def test_commit_dates_that_run_backwards_do_not_make_the_target_look_rewound(project):
    def commit(year):
        project.git("commit", "--allow-empty", "-qm", "Work", env={"GIT_COMMITTER_DATE": f"{year}-01-01 12:00"})

    commit(2010)
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"})
    project.commit({"src/api/app.py": "PORT = 3\n"})
    for _ in range(10):
        commit(2005)
    api.gitteam("step", "1").passes()

    assert api.refusal("done") == ["conflict"]


def test_a_rebased_target_holds_up_only_work_that_would_now_conflict(project, forge):
    project.commit({"src/api/app.py": "PORT = 2\n"})
    project.start("api").finish({"src/api/app.py": "PORT = 3\n"})
    project.start("web").finish({"src/web/b.ts": "b\n"})
    colleague_pushes(forge, {"NOTES.md": ""})
    project.git("pull", "--quiet", "--rebase")

    assert project.refusal("land", "api") == ["stale-base"]
    project.gitteam("land", "web").passes()


def test_commits_that_a_person_moved_off_the_target_can_be_given_to_a_teammate(project):
    moved = project.commit({"src/api/x.py": "meant for a branch\n"})
    project.git("reset", "--hard", "HEAD~")

    project.start("api", "--from", moved).finish()
    project.gitteam("land", "api").passes()


def test_a_landing_that_a_person_commits_again_without_its_record_stays_landed(project):
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    project.git("reset", "--hard", "HEAD~")
    project.commit({"src/api/x.py": "x\n"})

    assert project.state("api") == "landed"


def test_sync_leaves_a_target_that_is_ahead_diverged_or_not_on_the_remote(project):
    project.git("init", "--bare", "../remote.git")
    project.git("remote", "add", "origin", "../remote.git")
    project.spawn("api")

    def said():
        result = project.gitteam("sync")
        return result.stdout + result.stderr

    assert "has no branch 'trunk'" in said()
    pushed = project.commit({"a": ""})
    project.git("push", "origin", "trunk")
    project.commit({"b": ""})
    assert "'trunk' has 1 commit" in said()
    project.git("reset", "--hard", f"{pushed}~")
    own = project.commit({"c": ""})
    assert "git pull --no-rebase" in said()
    assert project.head() == own
