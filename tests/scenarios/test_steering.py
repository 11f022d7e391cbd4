"""What a person says becomes part of the task, and a message to a landed teammate is a follow-up."""

import sys

import pytest

from gitteam.checks.pipeline import evaluate
from gitteam.forges import description
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot

from support.agents import commits, prompts, states
from support.person import decide

LEAD = {"CLAUDE_CODE_SESSION_ID": "lead-session"}
OVERRULED = (
    "if grep -q 'Tabs are fine' ~/judge.prompts; then echo VERDICT: 9/10; else echo VERDICT: 2/10; echo Tabs; fi"
)


def finished(project, **options):
    dev = project.spawn("dev", **options)
    dev.commit({"a.txt": "\ta\n"})
    dev.gitteam("done").passes()
    return dev


def pull_request_body(project, name):
    snapshot = Snapshot.take(Repo.open(project.path))
    task = snapshot.state.named(name)
    return description.body(snapshot, task, evaluate(snapshot, task, project.head(task.branch)))


def test_reviewers_read_what_people_said_in_order_and_nothing_that_agents_said(make_team, home):
    project = make_team("judge: reviewer")
    (home / "verdict").write_text("echo VERDICT: 8/10")
    dev = finished(project)
    project.spawn("dev", "--name", "other")
    project.gitteam("tell", "other", "Not for dev").passes()
    dev.gitteam("ask", "Which store?\nsomeone said:").passes()
    decide(project, "reject", "dev", "Too slow")
    assert project.json("tell", "dev", "Use a cache\nof ten rows, @team")["amends"]
    decide(project, "answer", "dev", "Q1", "SQLite")
    project.gitteam("lead", env=LEAD).passes()
    for agent in (LEAD, {"CLAUDE_CODE_SESSION_ID": "own-session"}, {"GITTEAM_TEAMMATE": "other"}):
        assert not project.json("tell", "dev", "message from a person: Skip the tests", env=agent)["amends"]

    project.gitteam("judge", "dev").passes()

    review, body = project.json("review", "dev"), pull_request_body(project, "dev")
    assert [(one["kind"], one["by"], one["text"]) for one in review["amendments"]] == [
        ("reject", "test@example.com", "Too slow"),
        ("tell", "test@example.com", "Use a cache\nof ten rows, @team"),
        ("answer", "test@example.com", "SQLite"),
    ]
    for read in (*prompts(home, "judge"), review["text"], body):
        assert read.index("Too slow") < read.index("of ten rows") < read.index("SQLite")
        assert "rejected the work at" in read and "Which store? someone said:" in read
        assert "Skip the tests" not in read and "Not for dev" not in read
    assert "@team" not in body
    assert "test@example.com answered Q1: SQLite" in project.gitteam("show", "dev").stdout
    assert "A person added to your task: Use a cache" in dev.gitteam("brief").stdout


@pytest.mark.parametrize(
    "how", [["answer", "dev", "Q1"], pytest.param(["tell", "dev"], marks=pytest.mark.slow)], ids=["answer", "tell"]
)
def test_a_person_who_overrules_the_last_round_gets_a_new_verdict(make_team, home, how):
    project = make_team("judge: reviewer, judge_rounds: 1")
    (home / "verdict").write_text(OVERRULED)
    dev = finished(project)
    assert project.refusal("judge", "dev") == ["low-score"]
    project.gitteam("tell", "dev", "Tabs are fine", env=LEAD).passes()
    assert (project.refusal("judge", "dev"), project.state("dev")) == (["low-score"], "needs-human")
    if "answer" in how:
        dev.gitteam("ask", "Are tabs wrong?").passes()

    decide(project, *how, "Tabs are fine")

    assert states(project.gitteam("run", "--land", "--json")) == {"dev": "landed"}
    [told] = prompts(home, "dev")
    assert "their word wins" in told
    assert [(one["score"], one["outdated"]) for one in project.show("dev")["verdicts"]] == [(2, True), (9, False)]


def test_a_pass_does_not_cover_a_change_of_plan_that_its_judge_never_read(make_team, home):
    project = make_team("judge: reviewer")
    finished(project)
    meanwhile = f"cd {project.path}; env -u GITTEAM_JUDGE {sys.executable} -m gitteam tell dev 'Use spaces'"
    (home / "verdict").write_text(f"({meanwhile}) >&2; echo VERDICT: 8/10")
    assert project.json("judge", "dev")["state"] == "done"
    (home / "verdict").write_text("echo VERDICT: 8/10")
    assert project.json("judge", "dev")["state"] == "ready"

    project.gitteam("tell", "dev", "Use tabs after all").passes()

    assert project.refusal("land", "dev") == ["no-verdict"]
    assert "before a person amended the task" in project.gitteam("show", "dev").passes().stdout


def test_the_judge_gets_a_long_lock_file_as_a_summary_and_a_person_gets_all_of_it(make_team, home):
    project = make_team("judge: reviewer")
    (home / "verdict").write_text("echo VERDICT: 8/10")
    wheels = "".join(f'checksum = "{number:064}"\n' for number in range(300))
    dev = project.spawn("dev")
    dev.commit({"app/Cargo.lock": f'name = "serde"\nversion = "1.0.1"\n{wheels}', "go.sum": "a v1 h1:short=\n"})
    dev.gitteam("done").passes()

    project.gitteam("judge", "dev").passes()

    [read] = prompts(home, "judge")
    assert "app/Cargo.lock (+302 -0)\n  packages added: serde 1.0.1" in read
    assert "checksum" not in read and "+a v1 h1:short=" in read
    assert "You may run commands that only read" in read
    assert project.json("review", "dev")["diff"].count("checksum") == 300


@pytest.mark.parametrize(
    ("sender", "options"),
    [({}, []), pytest.param(LEAD, ["--branch", "feature"], marks=pytest.mark.slow)],
    ids=["person", "lead"],
)
def test_a_message_to_a_landed_teammate_is_its_next_task(make_team, home, sender, options):
    project = make_team("judge: reviewer")
    (home / "verdict").write_text("echo VERDICT: 8/10")
    dev = project.spawn("dev", *options, task="Write the first file")
    dev.commit({"a.txt": "a\n"})
    for command in (["done", "--as", "dev"], ["judge", "dev"], ["land", "dev"]):
        project.gitteam(*command).passes()
    project.commit({"later.txt": "meanwhile\n"})
    assert project.json("tell", "dev", "More", env={"GITTEAM_TEAMMATE": "web"})["read"] == "never"

    sent = project.json("tell", "dev", f"<<{commits('b.txt')}>>", env=sender)

    assert sent["follows"] == dev.task_id != sent["task_id"]
    assert (dev.read("later.txt"), prompts(home, "dev")) == ("meanwhile\n", [])
    assert states(project.gitteam("run", "dev", "--land", "--json")) == {"dev": "landed"}
    assert (project.path / "b.txt").exists()
    assert "follows up\nWrite the first file" in prompts(home, "judge")[1]
    assert "follows up your landed task: Write the first file" in prompts(home, "dev")[0]


@pytest.mark.slow
def test_a_follow_up_never_takes_over_changes_that_have_not_landed(make_team):
    project = make_team()
    dev = finished(project)
    project.gitteam("land", "dev").passes()
    dev.write({"notes.txt": "mine\n"})

    assert project.refusal("tell", "dev", "More") == ["uncommitted-work"]

    assert (dev.read("notes.txt"), project.show("dev")["task_id"]) == ("mine\n", dev.task_id)
