"""The shared ledger is pushed seldom, and never carries the project's commits."""

import json
import shutil

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.reviewed import fingerprint_of, reviewed_trailer
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event

from support.modes import slow
from support.person import decide, ssh_key
from support.project import TEAM, Project
from support.remote import LEDGER, Forge

APPROVED = TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true")
LINES = "".join(f"line {number}\n" for number in range(1, 12))
NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


def has(place, commit):
    return place.run("git", "cat-file", "-e", commit).code == 0


def edited(**lines):
    """`LINES`, with the line that each `lN` names replaced."""
    return {"src/api/app.py": "".join(f"{lines.get(f'l{n}', f'line {n}')}\n" for n in range(1, 12))}


def rebase_onto(project, teammate, files):
    project.commit(files)
    project.git("push", "--quiet")
    teammate.git(*NO_HOOKS, "rebase", "--quiet", "trunk")


@pytest.mark.parametrize("claims", ["merge", slow("warn")])
def test_a_five_file_task_takes_four_pushes_with_its_approval(make_project, claims):
    project = make_project(APPROVED + f"claims: {claims}\n")
    forge = Forge.behind(project)
    project.gitteam("sync").passes()
    forge.write({"hooks/post-receive": "#!/bin/sh\necho >>pushes\n"})
    api = project.spawn("api").declare()
    files = {f"src/api/{number}.py": "x\n" for number in range(5)}
    for path in files:
        api.gitteam("declare", f"--file={path}:new").passes()
    api.gitteam("doubt", "Which port?").passes()
    api.gitteam("resolve", "U1", "--evidence", "The usual one").passes()
    api.finish(files)
    decide(project, "approve", "api")

    assert forge.read("pushes").count("\n") == 4
    assert forge.head(LEDGER) == project.head(LEDGER)
    assert not has(forge, api.head("HEAD^"))


@pytest.mark.slow
def test_batched_events_of_two_machines_meet_and_a_binary_file_goes_to_one(make_project):
    project = make_project(TEAM + "claims: merge\n", {"src/api/logo.png": "\0"})
    forge = Forge.behind(project)
    project.gitteam("sync").passes()
    other = forge.machine("other")
    ours, theirs = (one.spawn("api", task=one.path.name).declare("src/api/app.py") for one in (project, other))
    shared = forge.head(LEDGER)
    for teammate in (ours, theirs):
        teammate.gitteam("step", "1").passes()
    assert forge.head(LEDGER) == shared

    ours.gitteam("declare", "--file", "src/api/logo.png:mine").passes()
    assert theirs.refusal("declare", "--file", "src/api/logo.png:mine") == ["claimed-path"]
    forge.go_offline()
    theirs.gitteam("declare", "--file", "src/api/new.py:it keeps nobody out").passes()
    theirs.gitteam("ask", "Which port?").passes()
    forge.come_back()
    theirs.gitteam("step", "1").passes()
    project.gitteam("sync").passes()

    assert project.events("api-2") == ["spawn", "declare", "step", "declare", "ask", "step"]
    everything = project.json("log")["events"]
    assert "join" in [event["event"] for event in everything]
    assert project.json("log", "-n", "4")["events"] == everything[-4:]


@pytest.mark.slow
def test_a_review_survives_a_rebase_in_a_clone_without_the_reviewed_commit(make_project):
    project = make_project(APPROVED, {"src/api/app.py": LINES})
    forge = Forge.behind(project)
    project.gitteam("sync").passes()
    api = project.start("api").finish(edited(l3="ours", l10="both"))
    decide(project, "approve", "api")
    reviewed, job = api.head(), forge.clone("job")

    def check():
        api.git(*NO_HOOKS, "push", "--quiet", "--force", "origin", "HEAD")
        job.git("fetch", "--quiet")
        found = job.gitteam("check", "--base", "origin/trunk", "--head", "origin/team/api", "--json").json
        return [finding["rule"] for finding in found.get("findings", [])]

    rebase_onto(project, api, {"README.md": "Newer.\n"})
    assert check() == []
    rebase_onto(project, api, edited(l5="theirs"))
    assert check() == []
    good = api.head()
    api.commit(edited(l3="ours", l10="both"), "Undo the target's line", skip_hooks=True)
    assert check() == ["not-done", "unapproved"]

    # Part of the change has reached the target by itself, which only the clone with the reviewed commit can tell.
    api.git("reset", "--quiet", "--hard", good)
    rebase_onto(project, api, edited(l5="theirs", l10="both"))
    assert check() == ["not-done", "unapproved"]
    project.gitteam("pr", "api").passes()
    assert check() == []
    assert not has(forge, reviewed)

    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--quiet", "--prune=now")
    assert has(project, reviewed)


@pytest.mark.slow
def test_a_signed_approval_survives_a_rebase_and_cannot_be_moved_to_other_work(make_project, tmp_path):
    key, line = ssh_key(tmp_path, "ana@example.com")
    project = make_project(APPROVED + f"approvers: {json.dumps([line])}\n")
    forge = Forge.behind(project)
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.gitteam("approve", "api", "--sign-key", key).passes()
    approved = api.head()
    rebase_onto(project, api, {"README.md": "Newer.\n"})
    project.gitteam("pr", "api").passes()
    forge.clone("first").gitteam("check", "--head", "origin/team/api").passes()

    api.finish({"src/api/app.py": "PORT = 666\n"})

    def pretend(snapshot):
        task = snapshot.task(api.task_id)
        other_work = fingerprint_of(snapshot.repo, task, api.head(), snapshot.target)
        task.decisions[0].signature = task.decisions[0].signature.replace(
            str(fingerprint_of(snapshot.repo, task, approved, snapshot.target)), str(other_work)
        )
        return Event("rebased", task, "pretended", trailers=[reviewed_trailer(approved, other_work)])

    transact(Repo.open(str(project.path)), pretend)
    project.gitteam("pr", "api").passes()
    assert forge.clone("second").refusal("check", "--head", "origin/team/api") == ["unapproved"]


def test_an_empty_ref_of_reviewed_commits_stops_nothing(project):
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"})
    project.write({".git/refs/gitteam/reviewed": ""})

    assert "to fix that, run rm -f" in api.gitteam("done", "--steps", "all").passes().stderr
    project.gitteam("land", "api").passes()


@pytest.mark.slow
def test_a_pushed_commit_passes_while_its_teammate_works_on(project, forge):
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    project.gitteam("pr", "api").passes()
    api.finish({"src/api/app.py": "PORT = 3\n"})

    forge.clone("first").gitteam("check", "--head", "origin/team/api").passes()

    api.gitteam("doubt", "Is either right?").passes()
    refused = forge.clone("second").gitteam("check", "--head", "origin/team/api")
    assert (refused.code, "[open-uncertainty]" in refused.stderr, "gitteam pr api" in refused.stderr) == (1, True, True)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_sync_leaves_behind_the_commits_that_the_first_release_put_into_its_ledger(tmp_path):
    project = Project.of_release(tmp_path / "old", "0.1.0")
    forge, work = Forge.behind(project), project.head("team/api")
    project.git("merge-base", "--is-ancestor", work, LEDGER)

    def story():
        events = [{**event, "commit": ""} for event in project.json("log")["events"]]
        return events, project.head(f"{LEDGER}^{{tree}}")

    before = story()
    project.gitteam("sync").passes()

    assert (story(), forge.head(LEDGER), has(forge, work)) == (before, project.head(LEDGER), False)
    forge.git("fsck", "--strict")
    project.gitteam("check", "--head", "team/api").passes()


def test_the_first_sync_waits_for_a_branch_and_then_shares_with_later_clones(project):
    forge = Forge(project.path.parent / "empty.git")
    project.git("init", "--quiet", "--bare", forge.path)
    project.git("remote", "add", "origin", forge.path)
    assert (project.refusal("sync", code=3), forge.branches()) == (["no-target"], [])

    project.git("push", "--quiet", "origin", "trunk")
    project.gitteam("sync").passes()

    other = forge.machine("other")
    assert (other.git("config", "gitteam.remote"), other.events()) == ("origin", [])
