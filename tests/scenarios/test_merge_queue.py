import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gitteam.git.lock import waiting_lock

from support.branches import OPEN_TEAM, finish_without_worktrees
from support.person import decide

GATE = """#!/bin/sh
echo run >>"$HOME/runs"
if [ -e bad ]; then echo "bad is here"; exit 1; fi
if [ -e left ] && [ -e right ]; then echo "left and right clash"; exit 1; fi
if [ -e unrunnable ]; then exit 127; fi
"""


@pytest.fixture
def team(make_project):
    return make_project(OPEN_TEAM + "gates: [{name: tests, run: ./gate}]\n", {"gate": GATE})


@pytest.fixture
def runs(home):
    return lambda: len((home / "runs").read_text().split())


def thirty_two(**special):
    return {f"t{number:02}": {special.get(f"t{number:02}", f"file{number}"): "x\n"} for number in range(32)}


def landed(answer):
    return [one["name"] for one in answer["landed"]]


def returned(project):
    """The ledger's message for each piece of work that went back."""
    return project.git("log", "--format=%B", "--grep=^Gitteam-Event: returned", "gitteam/ledger")


def test_a_landing_on_a_target_that_has_moved_starts_few_git_processes(team, runs, tmp_path):
    finish_without_worktrees(team, {"a": {"new": "a\n"}, "b": {"README.md": "b\n"}})
    team.gitteam("land", "a").passes()

    team.gitteam("land", "b", env={"GIT_TRACE": str(tmp_path / "trace")}).passes()

    assert (runs(), team.read("README.md")) == (2, "b\n")
    assert 0 < (tmp_path / "trace").read_text().count("built-in: git ") <= 24


def test_the_commit_msg_hook_is_asked_once_for_each_landing_of_a_batch(team, home, monkeypatch):
    finish_without_worktrees(team, {name: {name: "x\n"} for name in "ab"})
    team.write({".git/hooks/commit-msg": '#!/bin/sh\nhead -1 "$1" >>"$HOME/asked"\n'})
    # As in a large batch, which has more merges than are remembered.
    monkeypatch.setattr("gitteam.git.repo._MOST_REMEMBERED", 1)

    team.gitteam("land", "a", "b").passes()

    assert (home / "asked").read_text() == "Land a: Task of a\nLand b: Task of b\n"


@pytest.mark.slow
def test_thirty_two_green_branches_land_with_one_run_of_the_gates(team, runs):
    finish_without_worktrees(team, thirty_two())

    assert landed(team.json("land", "--ready")) == list(thirty_two())

    assert runs() == 1
    assert len(list(team.path.glob("file*"))) == 32
    assert team.git("rev-list", "--first-parent", "--count", "trunk") == "33"
    assert team.git("status", "--porcelain") == ""
    assert team.events().count("landed") == 32


@pytest.mark.slow
@pytest.mark.parametrize(
    ("special", "culprit", "company", "retries"),
    [
        ({"t00": "bad"}, "t00", "with trunk", 0),
        ({"t19": "bad"}, "t19", "with trunk", 1),
        ({"t09": "left", "t30": "right"}, "t30", "together with one of t07, t08, t09, t10", 0),
    ],
)
def test_one_bad_branch_among_thirty_two_costs_at_most_eleven_runs_and_two_a_retry(
    make_project, runs, special, culprit, company, retries
):
    team = make_project(OPEN_TEAM + f"gates: [{{name: tests, run: ./gate, retries: {retries}}}]\n", {"gate": GATE})
    finish_without_worktrees(team, thirty_two(**special))

    result = team.gitteam("land", *thirty_two(), "--json")

    assert runs() <= 11 + 2 * retries
    assert result.code == 1
    assert landed(result.json) == [name for name in thirty_two() if name != culprit]
    assert [one["name"] for one in result.json["refused"]] == [culprit]
    assert returned(team).startswith(f"{culprit}: returned: fails the gates {company}\n")
    team.run("./gate").passes()


def test_of_two_that_fail_only_together_the_later_goes_back_with_the_output_and_the_name(team):
    finish_without_worktrees(team, {"a": {"a": ""}, "b": {"left": ""}, "c": {"c": ""}, "d": {"right": ""}})

    result = team.gitteam("land", "--ready")

    assert (result.code, [line.split()[1] for line in result.stdout.splitlines()]) == (1, ["a", "b", "c"])
    assert "fails on the merged tree together with b [gate-failed]\n  | left and right clash" in result.stderr
    assert "d: returned: fails the gates together with b\n" in returned(team)
    assert "left and right clash" in returned(team)
    assert team.refusal("land", "d") == ["not-done"]
    assert team.gitteam("land", "--ready").passes().stdout == "nobody is ready\nnext: gitteam status\n"


def test_a_clash_with_an_earlier_landing_names_it(team):
    finish_without_worktrees(team, {"a": {"left": ""}, "b": {"right": ""}})
    team.gitteam("land", "a").passes()

    assert team.refusal("land", "b") == ["gate-failed"]
    assert "fails the gates with trunk, where a landed" in returned(team)


def test_a_target_that_already_fails_is_nobody_elses_fault(team):
    finish_without_worktrees(team, {"a": {"a": ""}, "b": {"b": ""}, "c": {"c": ""}})
    before = team.commit({"bad": ""})

    assert team.refusal("land", "--ready") == ["target-broken"] * 3
    assert (team.head(), returned(team)) == (before, "")

    team.commit({"bad": None})
    assert landed(team.json("land", "--ready")) == ["a", "b", "c"]


def test_a_gate_that_the_target_fails_holds_up_only_the_branches_that_need_it(make_project):
    team = make_project(OPEN_TEAM + "gates: [{name: docs, run: 'false', paths: '*.rst'}]\n")
    finish_without_worktrees(team, {"a": {"a": ""}, "b": {"b.rst": ""}, "c": {"c": ""}})

    answer = team.gitteam("land", "--ready", "--json").json

    assert (landed(answer), [finding["rule"] for finding in answer["findings"]]) == (["a", "c"], ["target-broken"])


def test_a_branch_whose_gate_gives_no_answer_neither_lands_nor_goes_back(team):
    finish_without_worktrees(team, {"a": {"unrunnable": ""}, "b": {"b": ""}})

    result = team.gitteam("land", "--ready", "--json")

    assert (result.code, landed(result.json), returned(team)) == (3, ["b"], "")
    assert team.state("a") == "ready"


def test_a_conflict_within_a_batch_goes_back_and_no_side_is_picked(team):
    finish_without_worktrees(team, {"a": {"CHANGELOG.md": "a\n"}, "b": {"CHANGELOG.md": "b\n"}, "c": {"c": ""}})

    answer = team.gitteam("land", "--ready", "--json").json

    assert (landed(answer), answer["findings"][0]["rule"]) == (["a", "c"], "conflict")
    assert team.read("CHANGELOG.md") == "a\n"
    assert "b: returned: conflicts with a in CHANGELOG.md" in returned(team)


def test_commands_that_wait_together_share_one_run_and_each_gets_its_own_answer(team, runs):
    finish_without_worktrees(team, {"a": {"a": ""}, "b": {"b": ""}, "c": {"c": ""}, "d": {".gitteam/x": ""}})
    queue = team.path / ".git/gitteam/queue"
    queue.mkdir()
    (queue / "0-killed@c-000000.ticket").touch()

    with ThreadPoolExecutor() as pool:
        with waiting_lock(f"{team.path}/.git/gitteam/locks/landing", "the test"):
            calls = [pool.submit(team.gitteam_process, "land", name) for name in "abd"]
            while len(list(queue.glob("*.ticket"))) < 4 and not any(call.done() for call in calls):
                time.sleep(0.05)
        a, b, d = (call.result() for call in calls)

    assert (a.passes().stdout[:9], b.passes().stdout[:9], d.code) == ("landed a ", "landed b ", 1)
    assert "[protected-path]" in d.stderr
    assert (runs(), team.state("c"), list(queue.iterdir())) == (1, "ready", [])


def test_a_commit_on_the_target_while_the_gates_run_is_kept_and_tested_too(make_project, tmp_path, runs):
    meddle = (
        f"[ -e {tmp_path}/once ] || {{ touch {tmp_path}/once; git -C {tmp_path}/repo commit -qm Mine --allow-empty; }}"
    )
    team = make_project(OPEN_TEAM + "gates: [./gate]\n", {"gate": GATE + meddle})
    finish_without_worktrees(team, {"a": {"a": ""}})

    team.gitteam("land", "a").passes()

    assert team.git("log", "--first-parent", "--format=%s").splitlines() == ["Land a: Task of a", "Mine", "Start"]


def test_land_needs_names_or_ready(project):
    assert project.refusal("land", code=2) == project.refusal("land", "api", "--ready", code=2) == ["bad-usage"]


def test_an_override_of_a_failed_setup_covers_no_other_branch(make_project):
    setup = "worktree: {setup: 'test ! -e no-setup'}\n"
    team = make_project(OPEN_TEAM + setup + "gates: [{name: tests, run: ./gate}]\n", {"gate": GATE})
    finish_without_worktrees(team, {"excused": {"no-setup": ""}, "other": {"bad": ""}})
    decide(team, "approve", "excused", "--override", "setup-failed", "--why", "The mirror is down")

    answer = team.gitteam("land", "excused", "other", "--json").json

    assert (landed(answer), [one["name"] for one in answer["refused"]]) == (["excused"], ["other"])
    assert not (team.path / "bad").exists()


def test_a_conflict_is_the_only_finding_of_work_that_has_not_changed(team):
    finish_without_worktrees(team, {"a": {"CHANGELOG.md": "a\n"}, "b": {"CHANGELOG.md": "b\n"}})

    [refused] = team.gitteam("land", "a", "b", "--json").json["refused"]

    assert (refused["name"], [finding["rule"] for finding in refused["findings"]]) == ("b", ["conflict"])


def failing_on_runs(*numbers):
    """A gate script that also fails on those of its runs."""
    return GATE + f'case $(($(wc -l <"$HOME/runs"))) in {"|".join(map(str, numbers))}) echo hiccup; exit 1 ;; esac\n'


@pytest.mark.parametrize(("retries", "lands"), [(1, False), (2, True)])
def test_a_failed_landing_runs_again_as_often_as_retries_says(make_project, runs, retries, lands):
    gates = f"gates: [{{name: tests, run: ./gate, retries: {retries}}}]\n"
    team = make_project(OPEN_TEAM + gates, {"gate": failing_on_runs(1, 2)})
    finish_without_worktrees(team, {"a": {"a": ""}})

    result = team.gitteam("land", "a", "--json")

    assert (landed(result.json) == ["a"], runs()) == (lands, 3)
    assert ("is flaky: it failed, and then passed on the same tree [flaky-gate]\n  | hiccup" in result.stderr) == lands
    assert [one["rule"] for one in result.json["warnings"]] == (["flaky-gate"] if lands else [])


def test_a_flake_in_the_search_for_a_bad_branch_blames_no_other(make_project):
    team = make_project(OPEN_TEAM + "gates: [./gate]\n", {"gate": failing_on_runs(3)})
    finish_without_worktrees(team, {"a": {"a": ""}, "b": {"b": ""}, "c": {"c": ""}, "d": {"bad": ""}})

    result = team.gitteam("land", "--ready", "--json")

    assert (landed(result.json), [one["name"] for one in result.json["refused"]]) == (["a", "b", "c"], ["d"])
    assert "[flaky-gate]" in result.stderr


def test_the_target_is_tried_with_the_gates_that_the_failed_one_needs(make_project):
    team = make_project(OPEN_TEAM + "gates: ['ls >list.log', 'grep -q . list.log && ! grep -x bad list.log']\n")
    finish_without_worktrees(team, {"a": {"bad": ""}})

    assert team.refusal("land", "a") == ["gate-failed"]


def test_a_target_that_the_batch_has_just_fixed_is_not_blamed(make_project):
    gates = "gates: [{name: docs, run: 'test -e index && ! test -e bad.rst', paths: '*.rst'}]\n"
    team = make_project(OPEN_TEAM + gates)
    finish_without_worktrees(team, {"a": {"index": ""}, "b": {"bad.rst": ""}})

    answer = team.gitteam("land", "--ready", "--json").json

    assert (landed(answer), [finding["rule"] for finding in answer["findings"]]) == (["a"], ["gate-failed"])
