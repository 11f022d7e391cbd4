import itertools
import os
import sys
import time

import psutil
import pytest

from gitteam.git import advance, runner

from support.branches import OPEN_TEAM, finish_without_worktrees

CHANGE = {"README.md": "new\n", "added/file": "new\n"}


class Killed(BaseException):
    pass


@pytest.fixture
def team(make_project):
    project = make_project(OPEN_TEAM)
    finish_without_worktrees(project, {"a": CHANGE})
    project.write({"src/api/app.py": "a person's edit\n"})
    return project


def status(project):
    return project.git("status", "--porcelain")


def test_a_persons_edit_holds_up_only_the_branch_that_would_overwrite_it(team):
    finish_without_worktrees(team, {"b": {"src/api/app.py": "b\n"}, "c": {"notes.log": ""}, "d": {"out.log/x": ""}})
    team.write({"notes.log": "ignored, and mine\n", "out.log": "mine too\n", "CHANGELOG.md": "staged\n"})
    team.git("add", "CHANGELOG.md")

    findings = team.gitteam("land", "--ready", "--json").json["findings"]

    assert [one["rule"] for one in findings] == ["target-dirty"] * 3
    assert [one["message"].rpartition(": ")[2] for one in findings] == ["src/api/app.py", "notes.log", "out.log"]

    assert (team.read("README.md"), team.read("notes.log")) == ("new\n", "ignored, and mine\n")
    assert status(team) == "M  CHANGELOG.md\n M src/api/app.py"


def test_a_file_that_was_only_touched_is_not_in_the_way(team):
    os.utime(team.path / "README.md", (0, 0))

    team.gitteam("land", "a").passes()

    assert (team.read("README.md"), status(team)) == ("new\n", " M src/api/app.py")


def test_the_projects_post_merge_hook_sees_what_came_in(team, home):
    team.write({".git/hooks/post-merge": '#!/bin/sh\ngit diff --name-only ORIG_HEAD HEAD -- added >"$HOME/seen"\n'})

    team.gitteam("land", "a").passes()

    assert (home / "seen").read_text() == "added/file\n"


def test_it_waits_for_a_persons_index_lock_and_never_deletes_it(team, monkeypatch):
    lock, before = team.path / ".git/index.lock", team.head()
    lock.touch()
    with monkeypatch.context() as patch:
        patch.setattr(advance, "LOCK_PATIENCE_SECONDS", 0)
        assert team.refusal("land", "a", code=3) == ["target-busy"]
    assert (lock.exists(), team.head()) == (True, before)

    monkeypatch.setattr(advance.time, "sleep", lambda _: lock.unlink(missing_ok=True))
    team.gitteam("land", "a").passes()


def with_filter(project, script):
    """Has git run `script` as it writes added/file, which is after README.md."""
    project.write({".git/info/attributes": "added/file filter=slow\n", ".git/filter": f"#!/bin/sh\n{script}\n"})
    for key, value in (("smudge", f"{project.path}/.git/filter"), ("clean", "cat"), ("required", "true")):
        project.git("config", f"filter.slow.{key}", value)


def test_files_written_before_git_fails_are_taken_back(team):
    with_filter(team, "exit 1")
    before = team.head()

    assert team.refusal("land", "a", code=3) == ["git-failed"]

    assert (team.head(), status(team)) == (before, " M src/api/app.py")


def test_no_commit_can_slip_in_between_the_files_and_the_branch(team, home):
    with_filter(team, 'git update-ref HEAD $(git commit-tree -m Mine -p HEAD HEAD^{tree}); echo $? >"$HOME/code"; cat')

    team.gitteam("land", "a").passes()

    assert (home / "code").read_text() != "0\n"
    assert status(team) == " M src/api/app.py"


def test_a_move_that_died_with_its_files_staged_is_finished_by_the_next(team, monkeypatch):
    def dies_half_way(*args):
        real(*args)
        team.git("update-ref", "refs/heads/trunk", args[4])
        (team.path / ".git/gitteam/advance/under-way").write_text("\0".join([str(team.path), *args[3:6]]))
        monkeypatch.setattr(advance, "undo_half_move", lambda _: None)
        raise Killed

    real = advance._move_with_files
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(advance, "_move_with_files", dies_half_way)
        team.gitteam("land", "a")
    assert "A  added/file" in status(team)

    assert "taking back a half-done landing" in team.gitteam("land", "a").passes().stderr
    assert (team.read("added/file"), status(team)) == ("new\n", " M src/api/app.py")


BIG = "".join(f"line {number}\n" for number in range(20_000))


def test_a_file_that_does_not_fit_on_the_disk_is_taken_back(team):
    finish_without_worktrees(team, {"b": {"CHANGELOG.md": BIG, "a.log": "ignored, yet committed\n", "z/new": BIG}})
    before = team.read("CHANGELOG.md")

    result = team.run("sh", "-c", 'ulimit -f 128; exec "$@"', "sh", sys.executable, "-m", "gitteam", "land", "b")

    assert (result.code, "unable to write file" in result.stderr) == (3, True), result.stderr
    assert team.git("status", "--porcelain", "--ignored") == " M src/api/app.py\n!! .claude/"
    assert team.read("CHANGELOG.md") == before
    team.gitteam("land", "b").passes()


def cut_off(team, monkeypatch, *, branch_moved):
    """Land b as far as a power cut lets it: the files are written, and the journal is still there."""

    def dies(*args):
        started = time.time() - 1
        real(*args)
        if not branch_moved:
            team.git("update-ref", "refs/heads/trunk", args[4])
            team.git("read-tree", args[4])
        journal = team.path / ".git/gitteam/advance/under-way"
        journal.write_text("\0".join([str(team.path), *args[3:6]]))
        os.utime(journal, (started, started))
        patch.setattr(advance, "undo_half_move", lambda _: None)
        patch.setattr(advance, "_delete_unfinished_now", lambda *_: None)
        raise Killed

    finish_without_worktrees(team, {"b": {"CHANGELOG.md": BIG, "one": BIG, "two": BIG}})
    real = advance._move_with_files
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(advance, "_move_with_files", dies)
        team.gitteam("land", "b")


@pytest.mark.parametrize("branch_moved", [False, True])
def test_the_files_that_a_power_cut_left_unfinished_are_put_right(team, monkeypatch, branch_moved):
    cut_off(team, monkeypatch, branch_moved=branch_moved)
    team.write({"CHANGELOG.md": BIG[:8192], "one": BIG[:4096].ljust(len(BIG), "\0"), "two": ""})
    monkeypatch.setattr(psutil, "boot_time", time.time)
    assert [problem["rule"] for problem in team.json("status")["problems"]] == ["target-dirty"]

    assert "half-done landing" in team.gitteam("land", "b").passes().stderr

    assert [team.read(name) == BIG for name in ("CHANGELOG.md", "one", "two")] == [True] * 3
    assert status(team) == " M src/api/app.py"


def test_edits_after_an_interrupted_landing_are_not_taken_for_unfinished_files(team, monkeypatch):
    cut_off(team, monkeypatch, branch_moved=False)
    edits = {"CHANGELOG.md": "line 0\nline 1\n", "one": "x" + BIG[1:4096], "two": ""}
    team.write(edits)

    assert team.refusal("land", "b") == ["target-dirty"]

    assert {name: team.read(name) for name in edits} == edits


def test_a_file_that_a_person_empties_just_before_the_move_stays_empty(team, monkeypatch):
    def after_an_edit(*args):
        write(*args)
        if args[0].endswith("under-way"):
            team.write({"README.md": ""})

    write = advance.write_file
    monkeypatch.setattr(advance, "write_file", after_an_edit)

    assert team.refusal("land", "a") == ["target-dirty"]
    assert team.read("README.md") == ""


@pytest.mark.slow
def test_killed_after_any_git_call_the_target_is_wholly_old_or_new_and_a_rerun_finishes(team, monkeypatch):
    old, real = team.head(), runner._run
    for last_call in itertools.count(1):
        calls = itertools.count(1)

        def run(*args, calls=calls, last_call=last_call):
            if (number := next(calls)) <= last_call:
                output = real(*args)
            if number >= last_call:
                raise Killed
            return output

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(runner, "_run", run)
            team.gitteam("land", "a")
        assert status(team) == " M src/api/app.py"
        assert (team.read("README.md") == "new\n") == (team.head() != old) == os.path.exists(team.path / "added")
        if team.head() != old:
            break

    assert last_call > 20
    assert team.gitteam("land", "a").passes().stdout.startswith("already landed")
    assert team.events()[-1] == "landed"
