import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger import transaction
from gitteam.work.teammate.claim import claim

from support.modes import slow
from support.person import decide, typing
from support.project import TEAM, Teammate
from support.remote import LEDGER, Forge


@pytest.mark.parametrize("rounds", [4, slow(20)])
def test_eight_clones_race_for_one_path_and_exactly_one_wins_each_time(project, forge, monkeypatch, rounds):
    # The answer must not depend on how loaded this machine is.
    monkeypatch.setattr(transaction, "REMOTE_SECONDS", 600)
    monkeypatch.setattr(transaction, "ANSWER_SECONDS", 600)
    project.spawn("web")
    project.gitteam("sync").passes()
    machines = [forge.machine(f"machine-{number}") for number in range(8)]
    start = Barrier(len(machines))
    racers = [(Repo.open(str(one.path)), one.spawn("api", task=one.path.name)) for one in machines]

    def race(racer, path):
        start.wait()
        return [finding.rule for finding in claim(racer[0], racer[1].task_id, [path]).findings]

    def own_event(racer):
        start.wait()
        assert not claim(racer[0], racer[1].task_id, [f"{racer[1].name}.md"]).findings

    winners = {}
    with ThreadPoolExecutor(len(racers)) as pool:
        for path in (f"src/api/round-{number}.py" for number in range(rounds)):
            answers = list(pool.map(race, racers, [path] * len(racers)))
            assert sorted(answers) == [[]] + [["claimed-path"]] * 7
            winners[path] = racers[answers.index([])][1].name
        list(pool.map(own_event, racers))

    project.gitteam("sync").passes()
    winners |= {f"{teammate.name}.md": teammate.name for _, teammate in racers}
    assert {one["path"]: one["held_by"] for one in project.json("owner", *winners)["paths"]} == winners
    assert project.events() == ["spawn"] * 9 + ["claim"] * (rounds + 8)


def test_names_claims_and_releases_go_through_the_remote(project, forge):
    first = project.start("api", claims=["src/api/app.py"], task="One")
    project.gitteam("sync").passes()
    other = forge.machine("other")

    second = other.start("api", task="Two")
    assert second.name == "api-2"
    assert other.refusal("spawn", "web", "Three", "--name", "api") == ["name-taken"]
    assert second.refusal("declare", "--file", "src/api/app.py:mine") == ["claimed-path"]

    first.gitteam("release", "src/api/app.py").passes()
    second.commit({"src/api/app.py": "PORT = 2\n"})
    assert first.refusal("declare", "--file", "src/api/app.py:mine") == ["claimed-path"]


def test_a_decision_made_on_one_machine_counts_on_another(project, forge):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.git("push", "--quiet", "origin", "HEAD")
    project.gitteam("sync").passes()
    other = forge.machine("other")
    forge.go_offline()
    with typing("y\n"):
        assert other.refusal("grant", "api", "src/web/a.ts", code=3) == ["offline"]
    forge.come_back()

    decide(other, "reject", "api", "--why", "Not like this")

    assert "unapproved" in project.refusal("land", "api")


@pytest.mark.slow
def test_ledgers_that_began_apart_are_joined_and_their_clashes_reported(project, forge):
    other = forge.machine("other")
    ours = project.start("api", claims=["src/api/app.py"], task="One").finish({"src/api/app.py": "PORT = 2\n"})
    theirs = other.start("api", claims=["src/api/app.py"], task="Two").finish({"src/api/y.py": "y\n"})
    apart = {event["commit"] for machine in (project, other) for event in machine.json("log")["events"]}
    project.gitteam("sync").passes()

    assert other.refusal("sync") == ["name-taken", "claimed-path"]
    assert project.refusal("sync") == ["name-taken", "claimed-path"]
    inbox = [(item["kind"], item["decision"]) for item in project.json("inbox")["items"]]
    assert inbox == [("name-taken", None), ("claimed-path", None)]

    assert project.head(LEDGER) == other.head(LEDGER) == forge.head(LEDGER)
    assert {event["commit"] for event in project.json("log")["events"] if event["event"] != "join"} == apart
    assert (project.show("api")["task_id"], other.show("api")["task_id"]) == (ours.task_id, theirs.task_id)
    assert project.refusal("land", "api") == ["claimed-path"]
    theirs.gitteam("release", "src/api/app.py").passes()
    assert project.refusal("sync") == ["name-taken"]
    project.gitteam("land", "api").passes()


@pytest.mark.slow
def test_offline_a_teammate_goes_on_with_what_it_holds(project, forge):
    api = project.start("api", claims=["src/api/app.py"])
    project.gitteam("sync").passes()
    other = forge.machine("other")
    other.gitteam("doubt", "Seen from afar", "--as", "api").passes()
    forge.go_offline()

    api.commit({"src/api/app.py": "PORT = 2\n"})
    assert "other machines' changes were not checked" in api.gitteam("doubt", "Seen from here").passes().stderr
    refused = api.try_commit({"src/api/new.py": "new\n"})
    assert refused.code != 0
    assert "'src/api/new.py' could not be agreed with the other machines" in refused.stderr
    assert project.write_denial(api, "src/api/app.py") is None
    assert "[offline]" in project.write_denial(api, "src/api/new.py")
    assert project.refusal("spawn", "web", "More", code=3) == ["offline"]
    assert project.show("api")["claims"] == ["src/api/app.py"]

    forge.come_back()
    api.commit({})
    other.gitteam("sync").passes()
    doubts = [(doubt["id"], doubt["doubt"]) for doubt in other.show("api")["uncertainties"]]
    assert doubts == [("U1", "Seen from afar"), ("U2", "Seen from here")]
    assert other.show("api")["claims"] == ["src/api/app.py", "src/api/new.py"]


def test_a_silent_remote_is_given_up_on_and_its_password_is_never_shown(project, forge, monkeypatch):
    api = project.start("api")
    project.gitteam("sync").passes()
    monkeypatch.setattr(transaction, "ANSWER_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.git("remote", "set-url", "origin", f"http://ana:secret@127.0.0.1:{silent.getsockname()[1]}/repo.git")

        result = api.gitteam("declare", "--file", "src/api/app.py:mine")
        step = api.gitteam("step", "1").passes()

    assert (result.code, "gave no answer within" in result.stderr, "secret" in result.stderr) == (3, True, False)
    assert "gave no answer a moment ago" in step.stderr


def test_a_clone_that_did_not_get_the_ledger_is_told_how_to_join(project, forge):
    project.start("api", claims=["src/api/app.py"])
    project.gitteam("sync").passes()
    clone = forge.clone("shallow", "--depth=1")

    assert "to join them, run gitteam sync" in clone.gitteam("init").passes().stderr

    clone.gitteam("sync").passes()
    assert clone.show("api")["claims"] == ["src/api/app.py"]


def test_a_remote_that_refuses_the_ledger_grants_no_claim(project, forge):
    api = project.start("api")
    project.gitteam("sync").passes()
    forge.write({"hooks/pre-receive": "#!/bin/sh\necho protected branch; exit 1\n"})

    assert api.refusal("declare", "--file", "src/api/app.py:mine", code=3) == ["push-refused"]
    assert project.show("api")["claims"] == []

    assert api.refusal("sync", "--off", env={"GITTEAM_TEAMMATE": "api"}) == ["human-only"]
    project.gitteam("sync", "--off").passes()
    api.gitteam("declare", "--file", "src/api/app.py:mine").passes()


@pytest.mark.parametrize("squash", [False, True])
def test_a_merge_on_the_forge_frees_the_claims_and_lets_dependants_start(project, forge, squash):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("sync").passes()
    api.git("push", "--quiet", "origin", "HEAD")
    other = forge.machine("other")
    other.start("web", "--after", "api", task="Build on it")
    forge.merge("team/api", squash=squash)

    synced = project.json("sync")

    assert (synced["landed"], synced["target_moved"], project.read("src/api/x.py")) == (["api"], True, "x\n")
    assert other.state("web") == "waiting"
    other.start("api", claims=["src/api/x.py"], task="Next")
    assert other.state("web") == "working"


def test_sync_keeps_a_persons_edit_and_still_sees_the_merge(project, forge):
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    api.git("push", "--quiet", "origin", "HEAD")
    forge.merge("team/api")
    project.write({"src/api/app.py": "unsaved thoughts\n"})

    synced = project.json("sync")

    assert (synced["landed"], synced["target_moved"]) == (["api"], False)
    assert "would be overwritten" in synced["notes"][0]
    assert project.read("src/api/app.py") == "unsaved thoughts\n"


def test_spawn_adopts_a_branch_that_a_cloud_agent_pushed(project, forge):
    cloud = forge.clone("cloud")
    head = cloud.commit({"src/web/b.ts": "b\n"})
    cloud.git("push", "--quiet", "origin", "HEAD:refs/heads/cloud/fix")
    misspelt = project.gitteam("spawn", "api", "Finish it", "--branch", "cloud/none").passes()
    assert "no branch 'cloud/none' here or on 'origin', so it will be created" in misspelt.stderr

    web = project.spawn("web", "--branch", "cloud/fix")

    assert (web.branch, web.head()) == ("cloud/fix", head)
    web.declare().finish()
    project.gitteam("land", "web").passes()
    assert project.read("src/web/b.ts") == "b\n"


@pytest.mark.slow
def test_large_files_reach_the_remote_with_their_branch(project, forge):
    if project.run("git", "lfs", "version").code:
        pytest.skip("git-lfs is not installed")
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    project.git("push", "--quiet")
    project.gitteam("sync").passes()

    api = project.start("api").finish({"src/api/model.bin": "weights\n"})
    api.git("push", "--quiet", "origin", "HEAD")

    assert forge.clone("reader", "--branch=team/api").read("src/api/model.bin") == "weights\n"


def test_sync_brings_another_machines_finished_work_to_the_inbox(make_project):
    project = make_project(TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true"), name="first")
    forge = Forge.behind(project)
    project.start("api").finish({"src/api/x.py": "x\n"})
    project.gitteam("sync").passes()
    other = forge.machine("other")
    project.git("push", "--quiet", "origin", "team/api")

    other.gitteam("sync").passes()

    assert [item["command"] for item in other.json("inbox")["items"]] == ["gitteam approve api"]


def test_a_clone_that_was_set_up_before_the_ledger_was_shared_is_told(project, forge):
    other = forge.machine("other")
    project.spawn("api")
    project.gitteam("sync").passes()
    other.git("fetch", "--quiet")

    assert "to join them, run gitteam sync" in other.gitteam("spawn", "web").passes().stderr


def test_another_machine_can_take_a_task_over(project, forge):
    project.gitteam("sync").passes()
    api = project.start("api")
    api.commit({"src/api/x.py": "x\n"})
    api.git("push", "--quiet", "origin", "team/api")
    other = forge.machine("other")
    assert other.refusal("done", "--as", "api") == ["no-worktree"]

    again = Teammate(other.json("spawn", "api", "--branch", "team/api"))

    assert (again.task_id, again.read("src/api/x.py")) == (api.task_id, "x\n")
    again.finish()


def test_the_name_of_an_adopted_branch_is_anybodys_once_its_task_has_landed(project, forge):
    project.git("branch", "patch-1")
    project.start("api", "--branch", "patch-1").finish({"src/api/x.py": "x\n"})
    project.gitteam("land", "api").passes()
    project.git("switch", "--detach")
    project.commit({"src/web/a.ts": "a contributor's\n"})

    assert [unit["kind"] for unit in project.json("check", "--branch", "patch-1")["units"]] == ["person"]
