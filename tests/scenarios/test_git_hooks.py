import pytest

from support.project import TEAM


def test_pre_commit_refuses_a_foreign_path_and_claims_nothing(project):
    api = project.start("api")

    result = api.try_commit({"src/web/a.ts": "mine\n", "notes.txt": "n\n"})

    assert result.code == 1
    assert "'src/web/a.ts' belongs to role 'web'" in result.stderr
    assert project.show("api")["claims"] == []
    assert api.read("src/web/a.ts") == "mine\n"


@pytest.mark.parametrize("how", [["-a"], ["src/web/a.ts"]])
def test_pre_commit_sees_gits_temporary_index(project, how):
    api = project.start("api")
    api.write({"src/web/a.ts": "mine\n"})

    assert "[foreign-path]" in api.run("git", "commit", "-m", "Work", *how).stderr


def test_a_teammates_commit_gets_trailers_once_and_a_persons_gets_none(project):
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"}, "Work\n\n---\nCo-Authored-By: Test User <test@example.com>")
    api.git("commit", "--amend", "--no-edit")
    project.commit({"src/web/a.ts": "a person may\n"})

    assert sorted(line for line in project.trailers("team/api") if line.startswith("Gitteam")) == [
        "Gitteam-Claim: src/api/x.py",
        "Gitteam-Role: api",
        f"Gitteam-Task: {api.task_id}",
        "Gitteam-Teammate: api",
    ]
    assert project.trailers() == []


def test_trailers_stay_apart_from_a_subject_typed_in_an_editor(project):
    api = project.start("api")
    api.write({"src/api/app.py": "x\n"})
    api.git("commit", "-a", env={"GIT_EDITOR": "sed -i.bak 1s/^/Typed/"})

    assert api.git("log", "-1", "--format=%s") == "Typed"
    assert "Gitteam-Role: api" in project.trailers("team/api")


def test_merging_the_target_by_hand_is_no_offence_but_hiding_an_edit_in_it_is(project):
    api = project.start("api")
    project.commit({"src/web/a.ts": "the target's\n"})
    api.git("merge", "--no-commit", "--no-ff", "trunk")
    project.commit({"src/web/a.ts": "the target moved on\n"})

    assert "[foreign-path]" in api.try_commit({"src/web/a.ts": "hidden\n"}).stderr
    api.commit({"src/web/a.ts": "the target's\n"})


def test_the_projects_own_hooks_run_once_in_a_teammates_worktree(project, tmp_path):
    for name in ("pre-commit", "commit-msg"):
        project.write({f".git/hooks/{name}": f"#!/bin/sh\necho {name} >>{tmp_path}/ran\n"})
    project.start("api").commit({"src/api/x.py": "x\n"})

    assert (tmp_path / "ran").read_text() == "pre-commit\ncommit-msg\n"


def test_pre_push_keeps_a_teammate_off_the_target(project):
    remote = project.clone("remote.git", "--bare")
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})

    assert "[protected-branch]" in api.run("git", "push", remote.path, "HEAD:trunk").stderr
    api.git("push", remote.path, "HEAD")
    assert remote.head("team/api") == api.head() != remote.head("trunk")


@pytest.mark.parametrize("how", [["--ff-only"], ["--no-ff", "--no-verify", "--no-edit"], ["--squash"]])
def test_a_plain_merge_meets_the_gates(project, how):
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    before = project.head()

    result = project.run("git", "merge", *how, "team/api")

    assert result.code != 0
    assert "[not-done]" in result.stderr
    assert (project.head(), project.git("status", "--porcelain")) == (before, "")

    api.finish()
    project.git("merge", *how, "team/api")
    project.git("commit", "--allow-empty", "-m", "Merged")
    assert (project.state("api"), project.show("api")["claims"]) == ("landed", [])


def test_a_plain_merge_runs_the_gate_commands(make_project):
    project = make_project(TEAM + "gates: [test ! -e BREAKS]\n")
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.commit({"BREAKS": ""})

    assert "[gate-failed]" in project.run("git", "merge", "--no-edit", "team/api").stderr


def test_a_persons_merges_and_pulls_go_on_as_before(project):
    colleague = project.clone("colleague")
    colleague.gitteam("init").passes()
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    colleague.git("pull", "--ff-only")

    colleague.git("switch", "-c", "mend")
    colleague.commit({"src/web/a.ts": "by hand\n"})
    colleague.git("switch", "trunk")
    colleague.commit({".gitteam/team.yaml": "roles: broken: ["})
    colleague.git("merge", "--no-edit", "mend")

    assert (colleague.read("src/api/x.py"), colleague.read("src/web/a.ts")) == ("x\n", "by hand\n")


def test_an_octopus_merge_is_refused_as_its_result_meets_no_gate(project):
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.start("web").finish({"src/web/b.ts": "b\n"})
    before = project.head()

    assert "[octopus-merge]" in project.run("git", "merge", "--no-edit", "team/api", "team/web").stderr
    assert (project.head(), project.git("status", "--porcelain")) == (before, "")
