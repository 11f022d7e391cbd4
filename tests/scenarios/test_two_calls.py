"""A task takes one `declare` and one `done`."""

import pytest

from gitteam.api import Team

PLAN = ["--intent", "Serve it", "--confidence", "high", "--reason", "Small", "--step", "Write", "Test", "Polish"]


@pytest.fixture
def api(project):
    teammate = project.spawn("api")
    teammate.gitteam("declare", *PLAN).passes()
    teammate.commit({"src/api/app.py": "PORT = 2\n"})
    return teammate


def test_done_closes_steps_describes_files_and_sums_up_with_one_commit_of_its_own(project, api):
    api.gitteam("step", "3", "--drop", "It shines").passes()
    api.gitteam("doubt", "Is 2 free?").passes()
    api.gitteam("resolve", "U1", "--evidence", "It is").passes()
    summary = "Moved the port.\n\nGitteam-Approved-By: nobody"

    api.gitteam("done", "--steps", "all", "--file", "src/api/*:the port", "--summary", summary).passes()

    shown = project.show("api")
    assert [step["state"] for step in shown["plan"]] == ["finished", "finished", "dropped"]
    assert shown["code_view"] == [{"files": "src/api/*", "why": "the port"}]
    assert shown["summary"] == project.json("review", "api")["summary"] == summary
    assert "summary:\n  Moved the port." in project.gitteam("show", "api").stdout
    assert "Summary, as the teammate wrote it:\n  Moved the port." in project.gitteam("review", "api").stdout
    assert api.git("log", "--format=%s", "trunk..").splitlines() == ["Complete the task of api", "Work"]
    assert project.trailers(api.branch)[3:] == ["Gitteam-Uncertainty: U1 Is 2 free?", "Gitteam-Resolved: U1 It is"]
    assert "Approved-By" not in project.git("log", "--all", "--format=%(trailers)")

    before = project.json("review", "api")
    project.gitteam("land", "api").passes()
    after = project.json("review", "api")
    assert (after["files"], after["diff"], after["findings"]) == (before["files"], before["diff"], [])
    assert after["text"].startswith(f"api (api) landed at {project.head()[:12]}")
    assert "take it back with gitteam undo api" in project.gitteam("reject", "api", "No").stderr
    project.gitteam("remove", "api").passes()
    assert project.json("review", "api")["diff"] == before["diff"]


def test_a_refusal_teaches_the_single_call(api):
    *steps, file = (finding["hint"] for finding in api.gitteam("done", "--json").json["findings"])

    whole = "gitteam done --as api --steps all --file 'PATTERN:WHY' --summary 'WHAT YOU DID'"
    assert [whole in hint for hint in steps] == [True, True, True]
    assert file == "add --file /src/api/app.py:WHY to gitteam done --as api"


def test_what_done_was_told_is_kept_when_it_refuses_and_a_mistake_records_nothing(project, api):
    assert api.refusal("done", "--steps", "1", "4", "--summary", "Lost", code=2) == ["unknown-step"]
    assert api.refusal("done", "--steps", "most", code=2) == ["bad-usage"]
    assert api.refusal("done", "--file", "src/api/app.py", code=2) == ["bad-usage"]
    assert (project.show("api")["summary"], project.show("api")["plan"][0]["state"]) == ("", "open")

    assert api.refusal("done", "--steps", "1", "2", "--summary", "Kept") == ["unfinished-plan", "undescribed-change"]
    Team(api.path).done(steps=3, files="**:the port")
    assert project.show("api")["summary"] == "Kept"

    project.gitteam("land", "api").passes()
    assert project.show("api")["summary"] == "Kept"
    api.commit({"src/api/app.py": "PORT = 3\n"})
    api.gitteam("done").passes()
    assert project.show("api")["summary"] == ""


def test_a_summary_needs_no_newer_ledger_and_reaches_the_pull_request(project, forge):
    project.gitteam("sync").passes()
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"})

    api.gitteam("done", "--steps", "all", "--summary", "Moved the port").passes()

    assert project.git("show", "gitteam/ledger:version") == "1"
    assert "Moved the port" not in api.read(api.record_path)
    assert "<!-- gitteam:start -->\n\nMoved the port" in project.json("pr", "api")["body"]


def test_the_brief_tells_a_role_without_paths_what_it_may_write(make_project):
    brief = make_project("roles: [{name: dev}]").spawn("dev").json("brief")["brief"]

    assert "You may write: any file that nobody owns or has claimed. Protected paths" in brief


def test_a_lock_file_needs_no_reason_but_a_file_beside_it_does(project, api):
    api.commit({"src/api/pnpm-lock.yaml": "a: 1\n", "src/api/lock.py": ""})

    refused = api.gitteam("done", "--steps", "all", "--file", "app.py:the port", "--json").json["findings"]

    assert [(one["rule"], one["path"]) for one in refused] == [("undescribed-change", "src/api/lock.py")]
    assert {"files": "/src/api/pnpm-lock.yaml", "why": "lock file"} in project.show("api")["code_view"]


@pytest.mark.parametrize(
    ("team", "taught"),
    [
        ("roles: [{name: dev}]", ["gitteam declare", "--steps all", "--file 'PATTERN", "gitteam doubt"]),
        ("roles: [{name: dev}]\nrequire: [code_view]", ["--file 'PATTERN"]),
        ("roles: [{name: dev, approve_plan: true}]\nrequire: []", ["gitteam declare"]),
    ],
)
def test_the_brief_demands_only_what_the_team_requires(make_project, team, taught):
    brief = make_project(team).spawn("dev").json("brief")["brief"]

    demands = ["gitteam declare", "--steps all", "--file 'PATTERN", "gitteam doubt"]
    assert [words for words in demands if words in brief] == taught
    assert "--summary" in brief
