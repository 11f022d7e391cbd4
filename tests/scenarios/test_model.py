"""Three teammates and a person do random things to a real repository, and gitteam must answer as a small model does.

docs/contributing.md says what is checked, and how to repeat a run.
"""

import math
import os
from collections import Counter
from signal import SIGHUP, SIGKILL

import pytest

from gitteam.checks import commands
from gitteam.rules import review

from support.game_gates import Trouble
from support.game_player import at_random, play
from support.game_report import COUNTS
from support.modes import OPERATIONS, SEED

OPERATIONS_PER_GAME = 125
RUN, _, ONE_GAME = SEED.partition("/")
GAMES = [ONE_GAME] if ONE_GAME else range(math.ceil(OPERATIONS / OPERATIONS_PER_GAME))
MOVES = (
    *("edit", "amend", "bump", "rename", "delete", "chmod", "symlink", "revert", "squash", "update", "merge", "rebase"),
    *("hire", "doubt", "resolve", "done", "person", "grant", "override", "land"),
)
OUTCOMES = (
    *("commits passed", "commits refused", "done passed", "done refused", "done refused by a gate"),
    *("landings", "batches", "landings by an override", "landings of the submodule", "landings compared with check"),
    *("landings of a file that both sides changed", "moves checked in a fresh clone"),
    *("landings refused", "landings refused by a gate", "landings refused for a broken target"),
    *("targets broken by a person", "targets fixed by a person", "flakes", "flakes reported by land"),
    *("kills of done", "kills of land", "kills by SIGKILL", "kills by SIGHUP"),
)


def every_operation(player):
    play = player.play
    assert not play("land", "api-1", also_check=True)
    play("edit", "api-1", "free/old", hooks=True)
    play("symlink", "api-2", "free/old", hooks=True)
    play("rename", "api-2", "web/old", "api/n\u00e9w [1]", hooks=False)
    play("done", "api-2")
    play("grant", "api-2", "web/old")
    play("edit", "api-2", "shared/old", "left", 0, hooks=False)
    play("done", "api-2", Trouble("tests", signal=SIGHUP))
    play("done", "api-2")
    play("doubt", "api-2")
    play("squash", "api-2", hooks=False)
    play("land", "api-2", also_check=True)
    play("resolve", "api-2")
    play("done", "api-2")
    play("chmod", "web-1", "locked/old", hooks=False)
    play("revert", "web-1", ["locked/old"], hooks=False)
    play("bump", "web-1", hooks=False)
    play("amend", "web-1", "web/anchor", hooks=False)
    play("edit", "web-1", "shared/old", "", 3, hooks=False)
    play("done", "web-1")
    play("edit", "api-1", "shared/anchor", "right", hooks=False)
    play("done", "api-1")
    # Two land together, and the third fails with one of them.
    play("land", trouble=Trouble("build", signal=SIGKILL))
    assert play("land") == ["api-2", "web-1"]

    play("update", "api-1")
    play("edit", "api-1", "shared/anchor", "secret", hooks=False)
    play("done", "api-1", Trouble("build"))
    assert not play("done", "api-1")
    play("override", "api-1")
    play("done", "api-1")
    assert play("land", "api-1") == ["api-1"]
    play("person", "shared/anchor")

    play("merge", "web-1", hooks=False)
    play("delete", "web-1", "free/old", hooks=False)
    play("rebase", "web-1")
    play("done", "web-1")
    play("person", "api/old", "typo")
    play("land", "web-1")
    play("person", "api/old")
    assert play("land", "web-1", trouble=Trouble("scan")) == ["web-1"]


def remember_a_pass_for_any_tree(monkeypatch):
    class AnyTree(commands.Passes):
        def __init__(self, repo, team, role, tree):
            super().__init__(repo, team, role, "any")

        def note_failure(self):
            self.forget()

    monkeypatch.setattr(commands, "Passes", AnyTree)


def run_each_gate_apart(monkeypatch):
    """`scan` then never sees what `build` made. `tests` is left out, as it would fail."""
    run = commands.run_gates

    def apart(repo, team, gates, *args, **options):
        return [run(repo, team, [gate], *args, **options)[0] for gate in gates if gate.name != "tests"]

    monkeypatch.setattr(commands, "run_gates", apart)


def keep_an_override_for_any_change(monkeypatch):
    current = review.current_overrides
    monkeypatch.setattr(review, "current_overrides", lambda task, still_valid: current(task, lambda commit: True))


def keep_an_override_for_any_gate(monkeypatch):
    waivers = review.waivers
    monkeypatch.setattr(review, "waivers", lambda *args: frozenset(review.Waiver(one.rule) for one in waivers(*args)))


def cpu_milliseconds():
    return 1000 * sum(os.times()[:4])


def test_a_tiny_game_with_a_fixed_seed(tmp_path):
    def script(player):
        for name in ("api-1", "web-1") * 3:
            player.write(name)
        player.deliver("api-1")

    counts = Counter()

    play(tmp_path / "game", "sample", script, counts, landing="squash", claims="merge")

    assert counts["moves checked in a fresh clone"] == 1


@pytest.mark.slow
def test_one_game_has_every_operation_and_outcome(tmp_path):
    counts = Counter()

    play(tmp_path / "game", 0, every_operation, counts, landing="merge", claims="exclusive", retries=None)

    assert [what for what in (*MOVES, *OUTCOMES) if not counts[what]] == []


def assert_the_fresh_clone_objects(tmp_path, work):
    """After `work`, a person breaks the scan on the target, and the faulty gitteam lands all the same."""

    def script(player):
        work(player)
        player.play("done", "api-1")
        player.play("person", "web/old", "secret")
        player.play("land", "api-1")

    with pytest.raises(AssertionError, match=r"fails \['scan'\] in a fresh clone"):
        play(tmp_path / "game", 0, script, Counter())


@pytest.mark.slow
@pytest.mark.parametrize("fault", [remember_a_pass_for_any_tree, run_each_gate_apart])
def test_the_fresh_clone_catches_a_fault_put_into_gitteam(tmp_path, monkeypatch, fault):
    def work(player):
        player.play("edit", "api-1", "api/old", hooks=False)

    fault(monkeypatch)

    assert_the_fresh_clone_objects(tmp_path, work)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "overridden_word", "later_word"),
    [(keep_an_override_for_any_change, "secret", ""), (keep_an_override_for_any_gate, "bug", None)],
)
def test_the_fresh_clone_catches_an_override_that_covers_too_much(
    tmp_path, monkeypatch, fault, overridden_word, later_word
):
    def work(player):
        player.play("edit", "api-1", "api/old", overridden_word, hooks=False)
        player.play("override", "api-1")
        if later_word is not None:
            player.play("edit", "api-1", "api/old", later_word, hooks=False)

    fault(monkeypatch)

    assert_the_fresh_clone_objects(tmp_path, work)


@pytest.mark.slow
@pytest.mark.parametrize("number", GAMES)
def test_the_target_gains_only_what_the_model_allows_and_the_gates_pass(tmp_path, record_property, number):
    counts, started = Counter(), cpu_milliseconds()
    print(f"GITTEAM_TEST_SEED={RUN}/{number} repeats this game")
    try:
        play(tmp_path / "game", f"{RUN}/{number}", at_random(OPERATIONS_PER_GAME), counts)
    finally:
        record_property(COUNTS, {**counts, "milliseconds of CPU": cpu_milliseconds() - started})
