from textwrap import dedent

import pytest

from support.project import TEAM


def test_a_task_goes_from_spawn_to_the_target_with_its_story_in_trailers(project):
    api = project.start("api", task="Add a health check")
    api.commit({"src/api/health.py": "OK = True\n"})
    api.gitteam("doubt", "Is the path taken?").passes()
    api.gitteam("resolve", "U1", "--evidence", "grep finds no other use").passes()
    api.finish()

    project.gitteam("land", "api").passes()

    assert project.read("src/api/health.py") == "OK = True\n"
    assert project.git("status", "--porcelain") == ""
    assert project.git("log", "-1", "--format=%s") == "Land api: Add a health check"
    assert project.trailers() == [
        "Gitteam-Teammate: api",
        "Gitteam-Role: api",
        f"Gitteam-Task: {api.task_id}",
        "Gitteam-Claim: src/api/health.py",
        "Gitteam-Uncertainty: U1 Is the path taken?",
        "Gitteam-Resolved: U1 grep finds no other use",
    ]
    assert project.events() == ["spawn", "declare", "claim", "doubt", "resolve", "step", "done", "landed"]
    assert project.state("api") == "landed"
    assert project.gitteam("land", "api").passes().stdout.startswith("already landed")


def test_landing_refuses_a_foreign_path_that_skipped_the_hooks(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.commit({"src/web/a.ts": "mine now\n"}, skip_hooks=True)
    before = project.head()

    result = project.gitteam("land", "api")

    assert (result.code, result.stdout) == (1, "")
    assert result.stderr == dedent("""\
        error: cannot land 'api'
        cause: 'src/web/a.ts' belongs to role 'web' (/src/web/ at .gitteam/team.yaml:5) [foreign-path]
        hint: leave it as it is on 'trunk', or ask for it: gitteam ask --as api WHY --path src/web/a.ts
        cause: the work of 'api' has changed since it passed gitteam done [not-done]
        hint: run gitteam done --as api
    """)
    assert project.head() == before

    api.git("restore", "--source=trunk", "src/web/a.ts")
    api.git("commit", "-am", "Put it back")
    project.gitteam("land", "api").passes()


def test_a_squash_landing_is_one_commit_and_the_teammate_can_go_on(make_project):
    project = make_project(TEAM + "landing: squash\n")
    api = project.start("api").finish({"src/api/x.py": "one\n"})
    before = project.head()
    project.gitteam("land", "api").passes()
    assert project.git("log", "-1", "--format=%P") == before

    api.gitteam("update").passes()
    api.commit({"src/api/x.py": "two\n"})
    assert project.state("api") == "working"
    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()

    assert project.read("src/api/x.py") == "two\n"
    assert project.state("api") == "landed"


def test_done_reports_every_cheap_finding_at_once(project):
    api = project.spawn("api")
    api.gitteam("declare", "--intent=i", "--confidence=low", "--reason=r", "--step=s").passes()
    api.commit({"src/api/x.py": "x\n", "src/web/a.ts": "y\n"}, skip_hooks=True)
    api.gitteam("doubt", "Sure?").passes()
    api.write({"src/api/forgotten.py": "", "src/api/__pycache__/x.pyc": ""})

    assert api.refusal("done") == [
        "uncommitted-work",
        "foreign-path",
        "unfinished-plan",
        "undescribed-change",
        "open-uncertainty",
    ]


def test_a_completion_survives_a_rebase_and_a_landing_in_a_shared_file(project):
    changelog = project.read("CHANGELOG.md")
    api = project.start("api").finish({"CHANGELOG.md": changelog.replace("one", "api")})
    project.start("web").finish({"CHANGELOG.md": changelog.replace("five", "web")})
    project.gitteam("land", "web").passes()
    api.git("rebase", "trunk")

    project.gitteam("land", "api").passes()

    assert project.read("CHANGELOG.md") == changelog.replace("one", "api").replace("five", "web")


def test_a_merge_that_drops_the_targets_work_voids_the_completion(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.commit({"CHANGELOG.md": "a person's line\n"})
    api.git("merge", "-s", "ours", "--no-edit", "trunk")

    assert project.refusal("land", "api") == ["not-done"]


def test_a_branch_is_judged_by_the_targets_team_file(project):
    api = project.start("api")
    widened = TEAM.replace("[/src/api/]", "[/src/]").replace("[/src/web/]", "[]")
    api.commit({".gitteam/team.yaml": widened, "src/web/a.ts": "mine\n"}, skip_hooks=True)
    api.gitteam("step", "1").passes()

    assert api.refusal("done") == ["protected-path", "foreign-path"]


def test_an_edited_record_is_stale_until_done_rewrites_it(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    record = api.read(api.record_path)
    api.commit({api.record_path: "# reformatted\r\n" + record.replace("\n", "\r\n")})
    assert project.state("api") == "ready"
    api.commit({api.record_path: record.replace("grants: []", "grants: [src/web/a.ts]")})
    assert project.refusal("land", "api") == ["stale-record"]

    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()


@pytest.mark.parametrize(("key", "rule"), [("judge: reviewer", "no-verdict"), ("approve: true", "unapproved")])
def test_a_role_that_needs_review_does_not_land_on_its_own_word(make_project, key, rule):
    project = make_project(TEAM.replace("[/src/api/]", f"[/src/api/]\n    {key}"))
    project.start("api").finish({"src/api/x.py": "x\n"})

    assert project.refusal("land", "api") == [rule]


def test_a_task_lands_only_after_the_one_it_follows(project):
    api = project.start("api")
    web = project.start("web", "--after", "api")
    web.commit({"src/web/b.ts": "b\n"})
    assert project.state("web") == "waiting"
    assert web.refusal("done") == ["unlanded-dependency"]

    api.finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    web.finish()
    project.gitteam("land", "web").passes()


@pytest.mark.slow
def test_a_conflict_goes_back_to_its_author_and_no_side_is_dropped(project):
    project.start("api").finish({"CHANGELOG.md": "api\n"})
    web = project.start("web").finish({"CHANGELOG.md": "web\n"})
    project.gitteam("land", "api").passes()
    assert "conflict" in project.refusal("land", "web")

    assert web.refusal("update") == ["conflict"]
    web.gitteam("doubt", "Which goes first?").passes()
    web.commit({"CHANGELOG.md": "api\nweb\n"})
    web.gitteam("resolve", "U1", "--evidence", "They are in the order of landing").passes()
    web.gitteam("done").passes()
    project.gitteam("land", "web").passes()

    assert project.read("CHANGELOG.md") == "api\nweb\n"


@pytest.mark.parametrize("landing", ["merge", "squash"])
def test_a_landing_that_was_reset_away_is_not_called_landed_and_can_be_made_again(make_project, landing):
    project = make_project(TEAM + f"landing: {landing}\n")
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    project.git("reset", "--hard", "HEAD~")

    assert [item["kind"] for item in project.json("inbox")["items"]] == ["landing-undone"]
    assert project.refusal("land", "api") == ["landing-undone"]
    assert project.refusal("remove", "api") == ["unlanded-commits"]
    assert project.json("remove", "--landed", "--force")["removed"] == []
    assert project.refusal("spawn", "api", "Next", "--name", "api") == ["name-taken"]

    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()
    assert (project.read("src/api/x.py"), project.state("api")) == ("x\n", "landed")


def test_an_update_that_the_projects_hook_refuses_can_be_finished_by_hand(project):
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"})
    project.commit({"src/web/a.ts": "moved on\n"})
    project.write({".git/hooks/commit-msg": '#!/bin/sh\ngrep -q TICKET "$1" || { echo no ticket; exit 1; }\n'})

    result = api.gitteam("update")

    assert (result.code, "| no ticket" in result.stderr, "git commit -m MESSAGE" in result.stderr) == (1, True, True)
    api.git("commit", "-m", "TICKET-1 Merge trunk")
    api.finish()


def test_a_teammate_whose_role_is_renamed_is_pointed_out_with_a_way_forward(project):
    project.start("api")
    project.commit({".gitteam/team.yaml": TEAM.replace("name: api", "name: backend")})

    assert "'api' works in role 'api'" in project.gitteam("validate").passes().stderr
    assert [item["command"] for item in project.json("inbox")["items"]] == ["gitteam remove api --force"]
    project.gitteam("remove", "api", "--force").passes()


def test_a_failing_post_merge_hook_is_a_warning_and_a_later_change_needs_a_new_done(project):
    project.write({".git/hooks/post-merge": "#!/bin/sh\necho no good >&2; exit 1\n"})
    api = project.start("api").finish({"src/api/x.py": "one\n"})

    assert "post-merge hook failed:\nno good" in project.gitteam("land", "api").passes().stderr
    api.commit({"src/api/x.py": "two\n"})
    assert project.refusal("spawn", "api", "Next", "--name", "api") == ["name-taken"]
    assert "not-done" in project.refusal("land", "api")
