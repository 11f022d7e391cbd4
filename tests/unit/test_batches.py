import pytest

from gitteam.checks.commands import GateResult
from gitteam.errors import Finding
from gitteam.rules.review import Waiver
from gitteam.work.landing.batches import Candidate, bisect_failure, choose_batch, name_clash, unwaived


def branch(*waived, environment="open", changes_rules=False):
    return Candidate(environment, frozenset(map(Waiver, waived)), changes_rules)


@pytest.mark.parametrize(
    ("candidates", "misfits", "chosen"),
    [
        ([branch(), branch(), branch()], [], [0, 1, 2]),
        ([branch(), branch(), branch()], [1], [0, 2]),
        ([branch(), branch(environment="no secrets"), branch()], [], [0, 2]),
        ([branch(), branch(changes_rules=True), branch()], [], [0, 1]),
        ([branch(), branch(changes_rules=True), branch()], [1], [0, 2]),
        ([branch("low-score"), branch("foreign-path")], [], [0, 1]),
        ([branch("gate-failed"), branch()], [], [0]),
        ([branch("gate-unchecked"), branch()], [], [0]),
        ([branch("setup-failed"), branch("setup-failed")], [], [0]),
        ([branch(), branch("setup-failed"), branch()], [], [0, 2]),
    ],
)
def test_who_shares_a_batch(candidates, misfits, chosen):
    stacked = []

    def stack(position):
        if position not in misfits:
            stacked.append(position)
        return position not in misfits

    assert choose_batch(candidates, stack) == stacked == chosen


@pytest.mark.parametrize(
    ("waivers", "failed"),
    [
        ([set()], ["setup"]),
        ([{"setup-failed"}], []),
        ([{"gate-failed"}], ["setup"]),
        ([{"setup-failed"}, set()], ["setup"]),
        ([set(), {"setup-failed"}], ["setup"]),
    ],
)
def test_a_waiver_covers_only_its_own_entry(waivers, failed):
    results = [GateResult("lint", "", 0), GateResult("setup", "", 0, finding=Finding("setup-failed", "no"))]

    assert [one.name for one in unwaived(results, [set(map(Waiver, rules)) for rules in waivers])] == failed


@pytest.mark.parametrize(
    ("waiver", "failed"),
    [
        (Waiver("gate-failed", "lint"), ["tests"]),
        (Waiver("gate-unchecked", "lint"), ["lint", "tests"]),
        (Waiver("gate-failed"), []),
    ],
)
def test_a_waiver_that_names_a_gate_covers_only_that_failure_of_it(waiver, failed):
    results = [GateResult(name, "", 0, finding=Finding("gate-failed", "no")) for name in ("lint", "tests")]

    assert [one.name for one in unwaived(results, [{waiver}])] == failed


@pytest.mark.parametrize(("count", "most_runs"), [(1, 0), (2, 1), (7, 3), (32, 5)])
def test_bisection_finds_the_first_failure(count, most_runs):
    for culprit in range(count):
        tried = []

        def passes(first, culprit=culprit, tried=tried):
            tried.append(first)
            return first <= culprit

        assert bisect_failure(count, passes) == (culprit, culprit + 1)
        assert len(tried) <= most_runs


@pytest.mark.parametrize(
    ("earlier", "passes_up_to", "runs", "named"),
    [("", 0, 4, ""), ("abcd", -1, 4, ""), ("abcd", 0, 4, "a"), ("abcd", 3, 4, "d"), ("abcdefgh", 5, 2, "efgh")],
)
def test_naming_a_clash(earlier, passes_up_to, runs, named):
    tried = []

    def passes_after(count):
        tried.append(count)
        return count <= passes_up_to

    assert name_clash(list(earlier), passes_after, lambda: len(tried) < runs) == list(named)
    assert len(tried) <= runs
