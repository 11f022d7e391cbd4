"""What `check` refuses in CI, `done`, `land` and a plain merge refuse too."""

from support.person import decide
from support.project import TEAM


def test_a_trailer_that_names_another_teammate_is_refused_everywhere(project):
    web, api = project.spawn("web"), project.start("api").finish({"src/api/x.py": "x\n"})
    api.git("-c", "core.hooksPath=/dev/null", "commit", "--amend", "-m", f"Work\n\nGitteam-Task: {web.task_id}")

    assert api.refusal("done") == project.refusal("land", "api") == api.refusal("check") == ["identity-mismatch"]

    api.git("commit", "--amend", "-m", "Work")
    project.gitteam("land", "api").passes()


def test_a_teammate_that_was_granted_the_team_file_cannot_land_a_broken_one(project):
    api = project.start("api")
    decide(project, "grant", "api", ".gitteam/team.yaml")
    api.finish({".gitteam/team.yaml": TEAM + "unowned: refuse\n"})
    api.commit({".gitteam/team.yaml": TEAM + "unowed: refuse\n"})

    assert api.refusal("done") == ["bad-team-file"]
    assert project.refusal("land", "api") == api.refusal("check") == ["bad-team-file", "not-done"]
    assert "[bad-team-file]" in project.run("git", "merge", "team/api").stderr
    assert project.refusal("approve", "api", "--override=bad-team-file", "--why=x") == ["not-overridable"]


def test_a_refused_path_needs_describing_only_once_its_refusal_is_overridden(project):
    api = project.spawn("api")
    api.gitteam("declare", "--intent=i", "--confidence=low", "--reason=r", "--step=s").passes()
    api.gitteam("step", "1").passes()
    api.commit({"src/web/a.ts": "mine\n"}, skip_hooks=True)
    assert api.refusal("done") == ["foreign-path"]

    decide(project, "approve", "api", "--override=foreign-path", "--why=Just this once")

    assert api.refusal("done") == ["undescribed-change"]
    api.gitteam("declare", "--file=/src/web/a.ts:It had to change").passes()
    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()
