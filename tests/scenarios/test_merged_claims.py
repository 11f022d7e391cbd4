"""`claims: merge`: teammates share files, and are stopped only by what git could not merge."""

import json
import sys

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.queue import editing_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Job, Run
from gitteam.runner.task_list import parse_tasks, spawn_queued

from support.remote import Forge

TEAM = "roles: [{name: dev}]\nclaims: merge\nshared: [/NEWS]\n"
LINES = "".join(f"line {number}.\n" for number in range(1, 21))
FILES = {
    ".gitattributes": "NEWS merge=union\n*.bat text eol=crlf\n*.up filter=upper\n*.own merge=own\n*.lock -merge\n",
    "logo.png": "\0png",
    "db/0001_start.sql": "",
    **dict.fromkeys(["app.txt", "NEWS", "run.bat", "a.up", "a.own", "deps.lock"], LINES),
}


def changed(number, text):
    return LINES.replace(f"line {number}.", text)


@pytest.fixture
def team(make_project):
    project = make_project(TEAM, FILES)
    return project, project.start("dev", "--name", "ann"), project.start("dev", "--name", "bob")


def said(project, place, tool, event="PreToolUse", **tool_input):
    """All that the hook tells the agent."""
    result = project.hook(event, place, tool_name=tool, tool_input=tool_input).passes()
    output = result.json["hookSpecificOutput"] if result.stdout else {}
    return output.get("permissionDecisionReason", "") + output.get("additionalContext", "")


def write(project, place, path, content):
    return said(project, place, "Write", file_path=str(place.path / path), content=content)


def edit(project, place, path, old, new, **more):
    return said(project, place, "Edit", file_path=str(place.path / path), old_string=old, new_string=new, **more)


def test_a_conflict_with_uncommitted_work_is_refused_once_and_both_are_told(team):
    project, ann, bob = team
    ann.write({"app.txt": changed(3, "from ann")})

    assert edit(project, bob, "app.txt", "line 18.", "far away") == ""
    assert edit(project, bob, "app.txt", "line", "matches too often") == ""
    refusal = edit(project, bob, "app.txt", "line", "row", replace_all=True)

    assert "would conflict with teammate 'ann' (its intent: Do the task)" in refusal
    assert "[would-conflict]\n  | line 1.\n  | line 2.\n  | from ann\n" in refusal
    assert "gitteam update" not in refusal
    assert edit(project, bob, "app.txt", "line", "row", replace_all=True) == ""
    assert "bob is changing the same lines of app.txt" in said(project, ann, "Bash", command="true")
    assert project.json("inbox")["items"] == []
    assert not list(project.path.glob(".git/gitteam/scratch-objects/*"))


def test_one_who_went_ahead_does_not_get_the_conflict_back_as_news(team):
    project, ann, bob = team
    ann.write({"app.txt": changed(3, "from ann")})
    assert "[would-conflict]" in write(project, bob, "app.txt", changed(3, "from bob"))
    assert write(project, bob, "app.txt", changed(3, "from bob")) == ""
    bob.write({"app.txt": changed(3, "from bob")})

    assert "[would-conflict]" in ann.try_commit({"app.txt": changed(3, "from ann")}).passes().stderr
    assert said(project, bob, "Bash", command="true") == ""


def test_the_copy_that_the_stash_hint_offers_for_edits_may_be_edited(team):
    project, ann, _ = team
    copy = 'd=$(mktemp -d) && git archive COMMIT | tar -x -C "$d"'

    assert copy in said(project, ann, "Bash", command="git stash")
    assert said(project, ann, "Bash", command=f'{copy.replace("COMMIT", "HEAD")} && cd "$d" && echo x >>app.txt') == ""


def test_only_the_conflict_that_a_write_adds_counts(team):
    project, ann, bob = team
    ann.write({"app.txt": changed(3, "from ann").replace("line 10.", "ann again")})
    bob.write({"app.txt": changed(3, "from bob")})

    assert edit(project, bob, "app.txt", "line 18.", "far away") == ""
    assert "[would-conflict]" in edit(project, bob, "app.txt", "line 10.", "bob again")
    assert edit(project, bob, "app.txt", "line 10.", "reworded").startswith("warning: this change to 'app.txt' still")


def test_finished_work_lands_unhindered_and_the_second_is_sent_to_update(team):
    project, ann, bob = team
    ann.finish({"app.txt": changed(3, "from ann")})
    assert "[would-conflict]" in write(project, bob, "app.txt", changed(3, "from bob"))

    assert project.show("ann")["next"] == "gitteam land ann"
    assert project.hook("Stop", ann).code == 0
    project.gitteam("land", "ann").passes()

    refusal = write(project, bob, "app.txt", changed(4, "next to it"))
    assert "the target 'trunk'" in refusal and "run gitteam update" in refusal
    assert "[would-conflict]" in bob.try_commit({"app.txt": changed(3, "from bob")}).passes().stderr
    assert bob.refusal("update") == ["conflict"]
    assert write(project, bob, "app.txt", changed(3, "from both")) == ""
    assert bob.try_commit({"app.txt": changed(3, "from both")}).passes().stderr == ""


def test_new_deleted_and_renamed_files(team):
    project, ann, bob = team
    ann.write({"new.txt": "ann\n", "app.txt": None, "moved.txt": changed(3, "from ann"), "x.log": "ann\n"})
    ann.write({"README.md": None})

    assert write(project, bob, "new.txt", "ann\n") == ""
    assert "  | ann\n" in write(project, bob, "new.txt", "bob\n")
    assert write(project, bob, "x.log", "bob\n") == ""
    assert write(project, bob, "app.txt", changed(18, "far away")) == ""
    assert "  | from ann\n" in write(project, bob, "app.txt", changed(3, "from bob"))
    assert "has deleted the file" in write(project, bob, "README.md", "From bob.\n")


def test_line_endings_filters_and_merge_drivers_apply(team):
    project, ann, bob = team
    project.git("config", "filter.upper.clean", "tr A-Z a-z")
    project.git("config", "merge.own.driver", "true")
    ours = changed(3, "from ann")
    ann.write({"NEWS": ours, "a.own": ours, "run.bat": ours.replace("\n", "\r\n"), "a.up": ours.upper()})

    assert write(project, bob, "NEWS", changed(3, "from bob")) == ""
    assert write(project, bob, "a.own", changed(3, "from bob")) == ""
    assert write(project, bob, "a.up", changed(18, "far away")) == ""
    assert write(project, bob, "run.bat", changed(18, "far away")) == ""
    assert "  | from ann\n" in edit(project, bob, "run.bat", "line 2.\nline 3.", "line 2.\nfrom bob")


def test_a_conflict_made_in_the_shell_is_reported_once_and_again_at_the_commit(team):
    project, ann, bob = team
    ann.commit({"app.txt": changed(3, "from ann"), "a.up": changed(3, "from ann")})
    bob.write({"app.txt": changed(3, "from bob"), "a.up": None, "moved.up": LINES})

    report = said(project, bob, "Bash", "PostToolUse", command="make")

    assert report.count("[would-conflict]") == 1 and "  | from ann\n" in report
    assert said(project, bob, "Bash", "PostToolUse", command="make") == ""
    bob.git("add", "-A")
    assert bob.try_commit({}).passes().stderr.count("[would-conflict]") == 1
    assert project.events("ann").count("overlap") == 1


def test_a_conflict_in_a_commit_that_no_hook_saw_is_reported_after_the_command(team):
    project, ann, bob = team
    ann.write({"app.txt": changed(3, "from ann")})
    bob.write({"app.txt": changed(3, "from bob")})
    bob.git("commit", "--quiet", "--all", "--no-verify", "--message=Work")

    assert "  | from ann\n" in said(project, bob, "Bash", "PostToolUse", command="make")


def test_lines_that_an_update_brings_are_not_blamed_on_the_teammate(team):
    project, ann, bob = team
    ann.commit({"app.txt": changed(3, "from ann")})
    bob.commit({"app.txt": changed(18, "from bob")})
    project.commit({"app.txt": changed(3, "from trunk")})

    bob.git("merge", "--no-commit", "trunk")
    assert said(project, bob, "Bash", "PostToolUse", command="make") == ""
    assert bob.try_commit({}).passes().stderr == ""
    bob.write({"app.txt": bob.read("app.txt")})
    assert said(project, bob, "Bash", "PostToolUse", command="make") == ""


def test_a_file_that_git_cannot_merge_is_claimed_exclusively(team):
    project, ann, bob = team
    ann.commit({"logo.png": "\0ann", "deps.lock": changed(3, "ann"), "new.bin": "\0", "app.txt": changed(3, "ann")})

    for path in ("logo.png", "deps.lock", "new.bin"):
        assert bob.refusal("declare", f"--file={path}:why") == ["claimed-path"]
    assert "[claimed-path]" in write(project, bob, "deps.lock", changed(18, "far away"))
    assert bob.json("declare", "--file=app.txt:why")["claimed"] == ["app.txt"]


def test_a_write_that_nobody_contends_starts_no_git_and_loads_no_merging(team, tmp_path):
    project, ann, bob = team
    ann.write({"NEWS": "ann\n"})
    write(project, bob, "app.txt", changed(3, "from bob"))
    bob.write({"app.txt": changed(3, "from bob")})
    call = {"file_path": str(bob.path / "app.txt"), "content": ""}
    payload = {"hook_event_name": "PreToolUse", "cwd": str(bob.path), "tool_name": "Write", "tool_input": call}
    script = "import sys; from gitteam.guards.claude.entry import main; main(); print(*sys.modules)"
    env = {"GIT_TRACE": str(tmp_path / "trace"), "CLAUDE_PROJECT_DIR": str(bob.path)}

    loaded = bob.run(sys.executable, "-c", script, project.path / ".git", stdin=json.dumps(payload), env=env).passes()

    assert {"gitteam.guards.contention", "gitteam.git.file_merge"} & {*loaded.stdout.split()} == {
        "gitteam.guards.contention"
    }
    assert not (tmp_path / "trace").exists()


@pytest.mark.slow
def test_a_teammate_on_another_machine_is_compared_by_what_it_has_pushed(make_project):
    project = make_project(TEAM, FILES)
    forge = Forge.behind(project)
    ann = project.start("dev", "--name", "ann")
    project.gitteam("sync").passes()
    other = forge.machine("other")
    bob = other.start("dev", "--name", "bob")
    ann.commit({"app.txt": changed(3, "from ann")})
    ann.git("push", "--quiet", "origin", "HEAD")
    ann.commit({"app.txt": changed(3, "from ann").replace("line 18.", "not pushed")})

    assert write(other, bob, "app.txt", changed(18, "far away")) == ""
    assert "  | from ann\n" in write(other, bob, "app.txt", changed(3, "from bob"))
    synced = project.gitteam("sync").passes()
    assert "held by both" not in synced.stdout + synced.stderr
    assert "bob is changing the same lines" in said(project, ann, "Bash", command="true")


def test_listed_tasks_do_not_wait_for_files(team):
    project, ann, _ = team
    ann.commit({"app.txt": changed(3, "from ann")})
    snapshot = Snapshot.take(Repo.open(str(project.path)))
    [entry] = parse_tasks(b"[{id: cy, role: dev, task: Go, files: [app.txt]}]", "tasks.yaml", snapshot.team)
    with editing_queue(snapshot.repo) as queue:
        queue.runs["run"], queue.jobs[entry.key] = Run([entry.key]), Job("cy", "dev", "run", entry=entry)

    spawn_queued(snapshot.repo, entry.key)

    assert project.state("cy") == "working"


def test_the_forecast_sees_uncommitted_edits_and_clashing_numbers(team):
    project, ann, bob = team
    ann.finish({"app.txt": changed(3, "from ann"), "db/0002_ann.sql": "a", "2024-01-02-a.md": "a"})
    bob.write({"app.txt": changed(18, "from bob"), "db/0002_bob.sql": "b", "2024-01-02-b.md": "b"})
    board = project.gitteam("status").stdout
    assert "overlap: ann and bob in app.txt, merging cleanly\n" in board
    assert "numbering: ann and bob take one number: db/0002_ann.sql, db/0002_bob.sql\n" in board
    assert board.count("numbering:") == 1

    bob.write({"app.txt": changed(3, "from bob!")})
    assert "conflict: ann and bob in app.txt\n" in project.gitteam("status").stdout

    project.gitteam("land", "ann").passes()
    board = project.gitteam("status").stdout
    assert "conflict: bob and trunk in app.txt" in board
    assert "numbering: bob and trunk take one number: db/0002_ann.sql, db/0002_bob.sql\n" in board


def test_under_exclusive_claims_a_freed_file_comes_with_the_advice_to_update(project):
    api, web = project.start("api", claims=["README.md"]), project.start("web")
    api.finish({"README.md": "From api.\n"})
    project.gitteam("land", "api").passes()

    assert "run gitteam update --as web first" in web.gitteam("declare", "--file=README.md:why").passes().stderr
    assert "run gitteam update first" in write(project, web, "README.md", "From web.\n")
    assert write(project, web, "src/web/a.ts", "") == ""
