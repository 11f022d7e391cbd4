"""`report`, and `show` once a teammate is removed."""

import time
from unittest import mock

import pytest

from gitteam.api import Team

from support.agents import commits, write_tasks


def rows_of(report):
    return {row["name"]: row for row in report["tasks"]}


def commands_in(report):
    return {row["name"]: need["command"] for row in report["tasks"] for need in row["needs"]}


def test_a_report_has_what_landed_what_needs_a_person_and_totals(project):
    api = project.start("api", task="Move the port")
    api.gitteam("doubt", "Is port 2 free?").passes()
    api.gitteam("resolve", "U1", "--evidence", "Nothing listens").passes()
    api.commit({"src/api/app.py": "PORT = 2\n", "src/api/new.py": "a\nb\n"})
    api.gitteam("done", "--steps=all", "--summary=It is port 2 now").passes()
    project.gitteam("land", "api").passes()
    project.gitteam("remove", "api").passes()
    project.start("web").finish({"src/web/a.ts": None})
    project.spawn("api", "--name", "asks").gitteam("ask", "Which [bold]port?").passes()

    report, text = project.json("report"), project.gitteam("report", "--since", "12h").passes().stdout

    landed = rows_of(report)["api"]
    assert (landed["outcome"], landed["commit"], landed["summary"]) == ("landed", project.head(), "It is port 2 now")
    assert landed["diffstat"] == {"files": ["src/api/app.py", "src/api/new.py"], "added": 3, "removed": 1}
    assert rows_of(report)["web"]["diffstat"] == {"files": ["src/web/a.ts"], "added": 0, "removed": 1}
    assert commands_in(report) == {"web": "gitteam land web", "asks": "gitteam answer asks Q1 TEXT"}
    assert ": 1 landed, 2 need you\n+3 -1 in 2 files on trunk\n" in text
    assert "    ! Q1: Which [bold]port?  gitteam answer asks Q1 TEXT\n" in text
    assert "    | It is port 2 now\n    ? Is port 2 free? (evidence: Nothing listens)\n" in text
    with mock.patch("time.time", return_value=time.time() + 7200):
        assert set(rows_of(Team(project.path).report(since=3600))) == {"web", "asks"}


def test_a_conflict_adds_no_lines_to_a_tasks_count(project):
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.commit({"src/api/app.py": "PORT = 3\n"})

    assert rows_of(project.json("report"))["api"]["diffstat"] == {"files": ["src/api/app.py"], "added": 1, "removed": 1}


def test_with_no_team_at_work_it_says_so_and_a_bad_time_is_refused(project):
    assert project.gitteam("report").passes().stdout.startswith("Nothing has happened since ")
    assert [project.refusal("report", f"--since={given}", code=2) for given in ("yesterday", "0h")] == [
        ["bad-usage"]
    ] * 2


def test_the_last_of_many_namesakes_is_shown_however_fast_they_were_removed(project):
    for number in range(5):
        project.spawn("api", "--name", "api", task=f"Try {number}")
        project.gitteam("remove", "api").passes()

        assert project.show("api")["task"] == f"Try {number}"


def test_show_finds_a_removed_teammate_by_name_and_an_earlier_namesake_by_id(project):
    first = project.start("api", task="The first").finish({"src/api/app.py": "PORT = 2\n"})
    project.gitteam("land", "api").passes()
    project.gitteam("remove", "api").passes()

    shown = project.show("api")

    assert (shown["state"], shown["task"], shown["worktree"], shown["ports"]) == ("landed", "The first", None, None)
    assert project.gitteam("show", "api", "--output").code == 0
    project.spawn("api", "--name", "api", task="The second")
    project.gitteam("remove", "api").passes()
    assert (project.show("api")["task"], project.state("api")) == ("The second", "removed")
    assert project.show(first.task_id)["task"] == "The first"
    assert sorted(row["outcome"] for row in project.json("report")["tasks"]) == ["dropped", "landed"]


@pytest.mark.slow
def test_after_a_run_it_has_each_closing_message_and_verdict_and_the_entries_that_never_started(make_team, home):
    project = make_team("judge: reviewer")
    (home / "verdict").write_text("echo 'VERDICT: 8/10'; echo '- a.txt:1: Terse'")
    tasks = write_tasks(
        home,
        ("one", f"{commits('a.txt')}; echo 'Done. I did not try Windows.'", {}),
        ("asks", "gitteam ask Why", {}),
        ("later", commits("b.txt"), {"after": ["asks"]}),
    )
    assert project.gitteam("run", "--tasks", tasks, "--land").code == 1
    project.gitteam("remove", "--landed").passes()

    report, text = project.json("report"), project.gitteam("report").stdout

    rows = rows_of(report)
    assert {name: row["outcome"] for name, row in rows.items()} == {
        "one": "landed",
        "asks": "needs-you",
        "later": "under-way",
    }
    assert (rows["one"]["verdict"]["score"], rows["one"]["spend"]["usd"]) == (8, None)
    assert rows["later"].keys() == rows["one"].keys()
    assert report["totals"]["seconds"] == pytest.approx(rows["one"]["seconds"] + rows["asks"]["seconds"], abs=0.01)
    assert "    | Done. I did not try Windows.\n    * judge: a.txt:1: Terse\n" in text
    assert "> queued: waits for asks to land" in text
    assert "spend unknown" in text
