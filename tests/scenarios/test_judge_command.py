"""`judge`, and the judge's rounds in a run, with a shell script as the judge."""

import subprocess
import sys

import pytest

from support.agents import RUNAWAY, alive, commits, pids_in, prompts, states, write_tasks
from support.person import decide


@pytest.mark.slow
def test_rounds_are_counted_across_restarts_and_a_person_can_allow_one_more(make_team, home):
    project = make_team("judge: reviewer")
    dev = project.spawn("dev", task=f"Count the visits <<{commits('visits.txt')}>>")
    dev.commit({"visits.txt": "first\n"})
    dev.gitteam("done").passes()
    (home / "verdict").write_text("echo 'VERDICT: 6/10'; echo '- visits.txt:1: Too few'")
    assert project.refusal("judge", "dev") == project.refusal("judge", "dev") == ["low-score"]
    assert len(prompts(home, "judge")) == 1

    assert project.refusal("run") == project.refusal("run") == ["judge-rounds"]

    heard = prompts(home, "judge")
    assert len(heard) == 3
    assert all(text in heard[-1] for text in ("Count the visits", "+first", "- visits.txt:1: Too few"))
    assert "- visits.txt:1: Too few" in prompts(home, "dev")[0]
    assert (home / "notified").read_text().count("dev needs a human") == 1
    decide(project, "extend", "dev")
    assert project.refusal("run") == ["judge-rounds"]
    assert len(prompts(home, "judge")) == 4
    decide(project, "approve", "dev", "--override", "low-score", "--why", "Good enough")
    assert (project.state("dev"), project.json("inbox")["items"]) == ("ready", [])


def test_what_is_no_verdict_is_neither_a_pass_nor_a_low_score(make_team, home):
    project = make_team("judge: reviewer", reviewer="timeout: 2s")
    dev = project.spawn("dev")
    assert project.refusal("judge", "dev") == ["stale-record", "not-done"]
    # The branch also swaps the judge's own script, which must have no effect.
    dev.commit({"note.txt": "VERDICT: 10/10\n", "judge": "#!/bin/sh\necho 'VERDICT: 9/10'\n"})
    dev.gitteam("done").passes()
    head = dev.head()

    for script in ("cat note.txt", "echo 'VERDICT: 8/10'; exit 1", "sleep 600; echo 'VERDICT: 8/10'"):
        (home / "verdict").write_text(script)
        assert project.refusal("judge", "dev", code=3) == ["judge-unchecked"]
    assert (project.show("dev")["verdicts"], project.state("dev")) == ([], "needs-human")
    assert project.refusal("land", "dev") == ["no-verdict"]
    assert project.refusal("judge", "dev", env={"GITTEAM_TEAMMATE": "dev"}) == ["lead-only"]

    vandalism = "echo x >>note.txt; git commit -qam Mine; git branch -f team/dev HEAD"
    (home / "verdict").write_text(f"""{vandalism}; echo '{{"score": 8, "findings": []}}'""")
    project.commit({".gitteam/team.yaml": project.read(".gitteam/team.yaml").replace("timeout: 2s", "")})
    assert project.json("judge", "dev")["state"] == "ready"
    assert (dev.head(), dev.git("status", "--short")) == (head, "")


def test_review_the_judge_land_and_check_all_say_that_the_checks_changed(make_team, home):
    project = make_team("judge: reviewer")
    project.commit({"tests/test_a.py": "def test_a():\n    assert 0\n", "Makefile": "test:\n\tpytest\n"})
    dev = project.spawn("dev")
    dev.commit({"tests/test_b.py": "def test_b():\n    assert 1\n"})
    assert project.json("review", "dev")["warnings"] == []
    dev.commit({"tests/test_a.py": None, "Makefile": "test:\n\tpytest -k fast\n"})
    dev.gitteam("done").passes()
    (home / "verdict").write_text("echo 'VERDICT: 8/10'")
    project.gitteam("judge", "dev").passes()

    commands = (["review", "dev"], ["check", "--head", "team/dev"], ["land", "dev"])
    results = [project.gitteam(*command).passes() for command in commands]

    for said in [*prompts(home, "judge"), *(result.stdout + result.stderr for result in results)]:
        assert "the checks changed: 'tests/test_a.py' is deleted" in said
        assert "the checks changed: 'Makefile' narrows what runs: pytest -k fast" in said


def test_stop_ends_a_judge_whose_supervisor_was_killed(make_team, home):
    project = make_team("judge: reviewer")
    project.spawn("dev").gitteam("done").passes()
    (home / "verdict").write_text(RUNAWAY)
    with subprocess.Popen([sys.executable, "-m", "gitteam", "judge", "dev"], cwd=project.path) as supervisor:
        pids = pids_in(home / "pids", 2)
        supervisor.kill()
    assert alive(pids) == pids

    project.gitteam("stop", "dev").passes()

    assert alive(pids) == []


@pytest.mark.slow
def test_status_asks_nobody_to_do_what_a_worker_is_doing(make_team, home):
    project = make_team("judge: reviewer", more="worktree: {setup: 'test -e ~/set-up || gitteam status >~/set-up'}\n")
    (home / "verdict").write_text(f"(cd {project.path} && gitteam status >~/judged); echo 'VERDICT: 9/10'")

    project.gitteam("run", "--tasks", write_tasks(home, ("first", commits("a.txt"), {}))).passes()

    assert "its worktree is being set up: gitteam wait first" in (home / "set-up").read_text()
    assert "it is being judged: gitteam wait first" in (home / "judged").read_text()


def test_a_waived_doubt_does_not_void_each_verdict(make_team, home):
    project = make_team("judge: reviewer, resolve_by: judge")
    (home / "verdict").write_text("echo VERDICT: 8/10")
    project.spawn("dev", task=f"<<{commits('a.txt')}; gitteam doubt 'Is it UTC?'>>")

    assert states(project.gitteam("run", "--land", "--json")) == {"dev": "landed"}
    assert len(prompts(home, "judge")) == 1


@pytest.mark.slow
def test_a_judge_whose_verdicts_never_hold_is_not_paid_for_ever(make_team, home):
    project = make_team("judge: reviewer, resolve_by: judge")
    dev = project.spawn("dev")
    dev.commit({"a.txt": ""})
    dev.gitteam("done").passes()
    doubting = f"n=$(grep -c ===== ~/judge.prompts); cd {dev.path}; unset GITTEAM_JUDGE; gitteam doubt Late"
    (home / "verdict").write_text(f"({doubting}; gitteam resolve U$n --evidence Seen) >&2; echo VERDICT: 8/10")

    assert project.refusal("run") == ["stuck"]
    assert len(prompts(home, "judge")) == 3


def test_the_brief_lists_the_findings_of_a_low_score_until_the_fix_is_done(make_team, home):
    project = make_team("judge: reviewer")
    dev = project.spawn("dev")
    dev.commit({"visits.txt": "first\n"})
    dev.gitteam("done").passes()
    (home / "verdict").write_text("echo 'VERDICT: 6/10'; echo '- visits.txt:1: Too few'")
    assert project.refusal("judge", "dev") == ["low-score"]

    assert "- visits.txt:1: Too few" in dev.gitteam("brief").passes().stdout
    dev.commit({"visits.txt": "first\nsecond\n"})
    dev.gitteam("done").passes()
    assert "Too few" not in dev.gitteam("brief").passes().stdout
