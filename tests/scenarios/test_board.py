import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from types import SimpleNamespace

import pytest
from rich.console import Console

from gitteam.api import Team
from gitteam.cli.board_view import draw
from gitteam.git import runner
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event
from gitteam.model.task import Verdict
from gitteam.reports.board import board, board_document
from gitteam.rules.progress import deadlocks

from support.branches import OPEN_TEAM, finish_without_worktrees


def rows(project):
    return {row["name"]: row for row in project.json("status")["teammates"]}


def at_80_columns(project):
    current = board(Repo.open(str(project.path)))
    for row in current.rows:
        row.last_seen = row.last_seen and 1000
    console = Console(width=80)
    with console.capture() as screen:
        console.print(draw(board_document(current), 1130, 80))
    return screen.get()


def set_fields(project, teammate, **fields):
    def edit(snapshot):
        vars(task := snapshot.task(teammate.task_id)).update(fields)
        return Event("spend", task, "spent")

    transact(Repo.open(str(project.path)), edit)


def test_the_board_fits_80_columns_and_never_shows_unknown_spend_as_zero(project):
    api = project.start("api", task="Add [bold]a\x1b[2J health check that is quick").finish({"src/api/x.py": ""})
    web = project.start("web", task="Restyle", claims=["src/web/a.ts"])
    web.gitteam("doubt", "Which blue?").passes()
    reviewer = project.spawn("reviewer", "--name", "writer", task="Look")
    set_fields(project, api, spend={"a": 1.0, "b": 0.25}, verdicts=[Verdict(api.head(), "", "reviewer", 8)])
    set_fields(project, web, spend={"a": None})

    assert at_80_columns(project) == dedent(f"""\
        trunk at {project.head()[:12]}, 3 teammates: 1 ready

        NAME    STATE     PLAN  CLAIMS  DOUBTS  SCORE  SPEND    SEEN    TASK
        api     ready     1/1   1       0       8/10   $1.25    2m ago  Add [bold]a\\x1b…
          gitteam land api
        web     working   0/1   1       1       -      unknown  2m ago  Restyle
          gitteam show web
        writer  assigned  -     0       0       -      -        -       Look
          gitteam run writer
    """)
    set_fields(project, reviewer, spend={"a": 2.0, "b": None})
    piped = project.gitteam("status").passes().stdout
    assert "$2.00+?" in piped
    assert "\x1b" not in piped
    assert [(row["spend"], row["spend_unknown"]) for _, row in sorted(rows(project).items())] == [
        (1.25, False),
        (None, True),
        (2.0, True),
    ]


def test_landed_teammates_share_a_line_and_take_no_git_process_each(make_project, tmp_path):
    project = make_project(OPEN_TEAM)

    def count_processes(trace):
        project.gitteam("status", env={"GIT_TRACE": str(trace)}).passes()
        return trace.read_text().count("built-in")

    def land_and_count_processes(names):
        finish_without_worktrees(project, {name: {name: name} for name in names})
        project.gitteam("land", *names).passes()
        project.commit({"README.md": names})
        return count_processes(tmp_path / names)

    assert land_and_count_processes("ab") == land_and_count_processes("cdefg") > count_processes(tmp_path / "again") > 0
    project.git("revert", "--no-edit", "--mainline=1", "trunk^")
    lines = at_80_columns(project).splitlines()

    assert lines[0].endswith(", 7 teammates")
    assert lines[1] == "landed: f, e, d and 3 more; clear them away with gitteam remove --landed"
    assert [line.split()[0] for line in lines[3:6]] == ["NAME", "g", "reverted"]
    assert len(rows(project)) == 7
    folded = Team(project.path).status(most_landed=5)
    assert (folded["landed"], [row["name"] for row in folded["teammates"]]) == (list("abcdef"), ["g"])


def test_a_dead_process_is_stopped(project):
    api = project.start("api")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        files = TaskFiles(Repo.open(str(project.path)), api.task_id)
        files.note_process(agent.pid)
        assert rows(project)["api"]["state"] == "working"
        # As at a first launch, and then at one that resumes it.
        files.forget_check_in()
        assert rows(project)["api"]["state"] == "assigned"
        files.note_hook_fired()
        assert rows(project)["api"]["state"] == "working"

    assert (rows(project)["api"]["state"], rows(project)["api"]["next"]) == ("stopped", "gitteam run api")


def test_a_check_in_that_another_process_forgets_meanwhile_is_no_error(tmp_path, monkeypatch):
    files = TaskFiles(SimpleNamespace(local_dir=tmp_path), "api-1")
    with monkeypatch.context() as patch:
        patch.setattr("os.path.exists", lambda _: True)
        files.forget_check_in()
        assert files.last_seen() is None


def test_teammates_that_wait_for_each_other_are_shown(project):
    api, web = project.start("api", claims=["a.txt"]), project.start("web", claims=["b.txt"])
    api.gitteam("ask", "I need it", "--path", "b.txt").passes()
    web.gitteam("ask", "I need it", "--path", "a.txt").passes()

    assert "deadlock: api and web wait for each other" in project.gitteam("status").stdout


def test_only_rings_count_as_deadlocks():
    waits = {"a": ["b"], "b": ["a"], "c": ["a"], "d": ["e"], "e": ["f"], "f": ["d"]}

    assert sorted(deadlocks(waits)) == [["a", "b"], ["d", "e", "f"]]


def test_an_overlap_in_a_shared_file_is_forecast_and_the_conflict_goes_back(project):
    changelog = project.read("CHANGELOG.md")
    project.start("api").finish({"CHANGELOG.md": changelog.replace("one", "api")})
    web = project.start("web").finish({"CHANGELOG.md": changelog.replace("five", "web")})
    assert "overlap: api and web in CHANGELOG.md, merging cleanly\n" in project.gitteam("status").stdout

    web.finish({"CHANGELOG.md": changelog.replace("one", "web")})
    assert "conflict: api and web in CHANGELOG.md\n" in project.gitteam("status").stdout

    assert "conflict" in project.refusal("land", "api", "web")
    assert "conflict: web and trunk in CHANGELOG.md; gitteam update --as web\n" in project.gitteam("status").stdout
    assert project.events("web")[-3:].count("returned") == 1
    assert web.refusal("update") == ["conflict"]
    web.finish({"CHANGELOG.md": changelog.replace("one", "api\nweb")})
    project.gitteam("land", "--ready").passes()
    assert "api\nweb" in project.read("CHANGELOG.md")


def test_a_stacked_task_does_not_overlap_its_base_in_what_it_only_inherited(project):
    changelog = project.read("CHANGELOG.md").replace("one", "api")
    api = project.start("api").finish({"CHANGELOG.md": changelog, "src/api/x.py": "1\n"})
    web = project.spawn("web", "--from", "team/api")
    assert project.json("status")["overlaps"] == []

    api.commit({"CHANGELOG.md": changelog.replace("api", "revised"), "src/api/x.py": "2\n"})
    web.write({"CHANGELOG.md": changelog.replace("five", "web")})
    overlap = {"between": ["api", "web"], "paths": ["CHANGELOG.md"], "conflicts": []}
    assert project.json("status")["overlaps"] == [overlap]


@pytest.mark.parametrize("has_stdin", [True, False], ids=["git 2.39", "git 2.38"])
def test_only_branches_that_share_a_path_are_merged_and_only_once(make_project, monkeypatch, has_stdin):
    project = make_project(OPEN_TEAM)
    files = {name: {"CHANGELOG.md" if name in "ab" else name: name} for name in "abcdef"}
    finish_without_worktrees(project, files)
    real, pairs, target = runner._run, [], project.head()

    def run(argv, stdin, *rest):
        if "merge-tree" in argv and "--stdin" in argv and not has_stdin:
            return runner.Output(129, b"", b"unknown option")
        if "merge-tree" in argv and target not in argv:
            pairs.append(stdin.decode().split() or argv[-2:])
        return real(argv, stdin, *rest)

    monkeypatch.setattr(runner, "_run", run)
    for _ in range(2):
        overlap = {"between": ["a", "b"], "paths": ["CHANGELOG.md"], "conflicts": ["CHANGELOG.md"]}
        assert project.json("status")["overlaps"] == [overlap]
    assert pairs == [[project.head("team/a"), project.head("team/b")]]


def test_it_still_shows_the_team_while_the_team_file_is_broken(project):
    project.start("api", claims=["src/api/x.py"])
    project.commit({".gitteam/team.yaml": "roles: [{name: api, owns: x}]\n"})

    assert "warning: .gitteam/team.yaml:1: unknown key 'owns'" in project.gitteam("status").passes().stdout
    assert (rows(project)["api"]["claims"], rows(project)["api"]["next"]) == (["src/api/x.py"], "gitteam validate")


def test_it_takes_no_lock_and_disturbs_no_commit(project):
    api = project.start("api").finish({"src/api/x.py": "0\n"})
    project.gitteam("land", "api").passes()
    with team_lock(Repo.open(str(project.path))):
        project.gitteam("status").passes()

    with ThreadPoolExecutor() as pool:
        commits = pool.submit(lambda: [api.commit({"src/api/x.py": f"{n}\n"}, skip_hooks=True) for n in range(1, 25)])
        while not commits.done():
            board(Repo.open(str(project.path)))
        assert len(commits.result()) == 24


@pytest.mark.parametrize("options", [["--json"], []])
def test_watch_prints_each_change_into_a_pipe(project, options):
    argv = [sys.executable, "-m", "gitteam", "status", "--watch", *options]
    with subprocess.Popen(argv, cwd=project.path, stdout=subprocess.PIPE, text=True) as watch:
        try:
            first = watch.stdout.readline()
            project.spawn("api")
            second = next(line for line in watch.stdout if "1 teammate" in line or '"api"' in line)
        finally:
            watch.terminate()
            watch.communicate()

    assert watch.returncode == 0
    assert json.loads(first)["teammates"] == [] if options else first.endswith("no teammates yet\n")
    assert second != first


def test_the_log_holds_refusals_and_refuses_a_name_it_has_never_seen(project):
    project.start("api")
    project.gitteam("land", "api")

    assert "refused at land: 'api' has not passed gitteam done [not-done]" in project.gitteam("log", "api").stdout
    assert project.refusal("log", "apo", code=2) == ["unknown-teammate"]


def test_status_flags_launchers_that_are_gone(project):
    project.spawn("api")
    shutil.rmtree(project.path / ".git/gitteam/bin")
    os.remove(project.path / ".git/gitteam/claude-hook")

    assert "launchers are missing" in project.gitteam("status").stdout
