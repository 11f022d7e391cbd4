"""Stack branches on the target, run the gates once on the result, and find out who breaks them.

The functions at the top decide, and need no repository. `Batch` does the merges and gate runs that they ask for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from gitteam.checks import commands
from gitteam.checks.commands import GateResult
from gitteam.checks.pipeline import GateReport
from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.git.merges import changed_paths, merged_tree
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import rule
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.environment import environment_filter
from gitteam.rules.review import Waiver, is_waived
from gitteam.team.model import Gate
from gitteam.text import indented, listed, quoted
from gitteam.work.landing.landing_commit import Messages, landing_commit

# With these, one bad branch among 32 costs at most 11 runs: 1 for all, 5 to find it, 4, and 1 for the rest.
# Each retry adds 2: one before the search, and one before the blame.
_RUNS_TO_NAME_A_CLASH = 4


class Candidate(NamedTuple):
    """The facts about a branch that decide whether it may share a batch."""

    environment: object
    waived: frozenset[Waiver]
    changes_rules: bool


def choose_batch(candidates: Sequence[Candidate], stack: Callable[[int], bool]) -> list[int]:
    """Choose the positions of the candidates that share a batch.

    `stack(position)` merges one on top of those chosen before it, and returns False if it does not fit.
    """
    chosen: list[int] = []
    for position, candidate in enumerate(candidates):
        # A role's code must not see more in a batch than it would alone.
        if candidate.environment != candidates[0].environment:
            continue
        # A failure that a person has accepted for one change must not hide another's.
        goes_alone = any(rule(waiver.rule).from_command for waiver in candidate.waived)
        if (goes_alone and chosen) or not stack(position):
            continue
        chosen.append(position)
        # What lands after a change to the rules must be checked against the new ones.
        if goes_alone or candidate.changes_rules:
            break
    return chosen


def unwaived(results: Sequence[GateResult], waivers: Sequence[frozenset[Waiver]]) -> list[GateResult]:
    """Return the failures of a shared run. One is left out only if every entry has it waived."""
    return [
        one
        for one in results
        if one.finding and not all(is_waived(given, one.finding.rule, one.name) for given in waivers)
    ]


def bisect_failure(
    count: int, passes: Callable[[int], bool], may_go_on: Callable[[], bool] = lambda: True
) -> tuple[int, int]:
    """Narrow down where a failure begins, given that 0 entries pass and the first `count` fail.

    Returns how many pass and how many fail. They differ by one, unless `may_go_on` ended the search early.
    """
    good, bad = 0, count
    while bad - good > 1 and may_go_on():
        middle = (good + bad) // 2
        good, bad = (middle, bad) if passes(middle) else (good, middle)
    return good, bad


def name_clash(earlier: Sequence[str], passes_after: Callable[[int], bool], may_go_on: Callable[[], bool]) -> list[str]:
    """Name the earlier entries that a failing one may clash with, or none if it also fails alone.

    `passes_after(count)` tests it on top of the first `count` of them.
    """
    if not earlier or not passes_after(0):
        return []
    good, bad = bisect_failure(len(earlier), passes_after, may_go_on)
    return list(earlier[good:bad])


def retry(
    failures: list[GateResult], gates: Sequence[Gate], run_again: Callable[[], list[GateResult]]
) -> tuple[list[GateResult], list[GateResult]]:
    """Repeat a failed run while the first gate that fails has retries left. The later ones may only follow from it.

    Returns the failures of the last run, and those of the gates that failed before but not in it.
    """
    left = {gate.name: gate.retries for gate in gates}
    earlier: dict[str, GateResult] = {}
    # A run that gave no answer blames nobody, and a timeout is slow to repeat.
    while failures and not _unchecked(first := failures[0]) and left[first.name]:
        left[first.name] -= 1
        earlier.setdefault(first.name, first)
        failures = run_again()
    if any(map(_unchecked, failures)):
        return failures, []
    return failures, [one for name, one in earlier.items() if all(name != failure.name for failure in failures)]


@dataclass(frozen=True)
class BatchEntry:
    """A branch that has passed every gate but the commands. `commit` lands it on top of those before it."""

    task: Task
    report: GateReport
    gates: list[Gate]
    commit: str


class Batch:
    """As many of the candidates as can share one run of the gates. The others wait for the next batch."""

    def __init__(
        self, snapshot: Snapshot, candidates: Sequence[tuple[Task, GateReport]], messages: Messages | None = None
    ) -> None:
        self._messages = messages
        self._snapshot = snapshot
        self._repo = snapshot.repo
        self._runs = 0
        self._results: dict[int, list[GateResult]] = {}
        self.flakes: list[Finding] = []
        # Set if the search ended early, as the target gives no answer either.
        self.target_failures: list[GateResult] = []
        self._role = snapshot.role(candidates[0][0].role)
        self.entries: list[BatchEntry] = []
        facts = [_candidate(snapshot, task, report) for task, report in candidates]
        chosen = choose_batch(facts, lambda position: self._stack(*candidates[position]))
        self._waivers = [facts[position].waived for position in chosen]

    def search(self) -> tuple[int, list[GateResult]]:
        """Find how many of the entries pass together, and the failures once the next one joins them.

        There are none if all pass, or if a flake misled the search. The rest then wait for the next batch.
        """
        passing, failures = self._search()
        for entry in self.entries[:passing]:
            names = {gate.name for gate in entry.gates}
            entry.report.add_run([one for one in self._results[passing] if one.name in names or one.finding])
        return passing, failures

    def gates_of_first(self, count: int) -> list[Gate]:
        """List the gates that any of the first `count` entries needs, in the team file's order."""
        return [gate for gate in self._snapshot.team.gates if any(gate in one.gates for one in self.entries[:count])]

    def shared_with_target(
        self, failures: list[GateResult], run_of: list[Gate] | None = None, landed: int = 0
    ) -> list[GateResult]:
        """Repeat a whole run on the target. Returns its failures if they include all of these.

        `run_of` defaults to the gates of the whole batch. The target has the first `landed` entries.
        """
        gates = run_of or self.gates_of_first(len(self.entries))

        def run() -> list[GateResult]:
            # A pass from before a service went down, say, would put the blame on a branch.
            return _failures(self._run(gates, self._commit_after(landed), afresh=True))

        say(f"checking {self._repo.target} on its own")
        own = self._retried(run(), gates, run)
        return own if {one.name for one in failures} <= {one.name for one in own} else []

    def clashing_with(self, position: int, failures: list[GateResult]) -> list[str]:
        """Name the earlier entries that the one at `position` may clash with, or none if it also fails alone."""
        culprit, gates = self.entries[position], self.gates_of_first(position + 1)
        # A gate needs those before it, and none after it.
        names, last = [gate.name for gate in gates], failures[-1].name
        gates = gates[: names.index(last) + 1] if last in names else gates
        budget = self._runs + _RUNS_TO_NAME_A_CLASH
        earlier = [entry.task.name for entry in self.entries[:position]]
        return name_clash(
            earlier, lambda count: self._passes_on_top(culprit, count, gates), lambda: self._runs < budget
        )

    def _search(self) -> tuple[int, list[GateResult]]:
        count, first_try = len(self.entries), cache(self._try_first)

        @cache
        def confirmed(first: int) -> list[GateResult]:
            return self._retried(first_try(first), self.gates_of_first(first), lambda: self._try_first(first))

        if not (failures := confirmed(count)):
            return count, []
        # Timeouts are slow to bisect, and a missing program is rarely a branch's fault.
        if count > 1 and all(map(_unchecked, failures)):
            self.target_failures = self.shared_with_target(failures)
            if self.target_failures:
                return 0, failures
        good, bad = bisect_failure(count, lambda first: not first_try(first))
        return (good, confirmed(bad)) if confirmed(bad) else (bad, [])

    def _retried(
        self, failures: list[GateResult], gates: list[Gate], run: Callable[[], list[GateResult]]
    ) -> list[GateResult]:
        def run_again() -> list[GateResult]:
            say("running the gates again, in case that was a flake")
            return run()

        failures, flaky = retry(failures, gates, run_again)
        for one in flaky:
            message = f"gate {quoted(one.name)} is flaky: it failed, and then passed on the same tree"
            hint = "fix the flake, or set the gate's retries to 0 to count every failure"
            self.flakes.append(Finding("flaky-gate", message, hint, output=one.output))
            last_lines = indented("\n".join(one.output.splitlines()[-10:]), "  | ")
            warn(f"{message} [flaky-gate]\n{last_lines}".rstrip())
        return failures

    def _stack(self, task: Task, report: GateReport) -> bool:
        """Add an entry on top of the others. Returns False if it does not merge cleanly there."""
        onto, tree = self._commit_after(len(self.entries)), report.change.tree
        if self.entries:
            tree, conflicts = merged_tree(self._repo, onto, report.change.head)
            # Following an earlier entry's rename, the merge could write a path that was never checked.
            if conflicts or not set(changed_paths(self._repo, onto, tree)) <= set(report.change.paths):
                return False
        gates = commands.applicable(self._repo, self._snapshot.team, report.role, report.work_paths)
        commit = landing_commit(self._snapshot, task, report, onto, tree, self._messages)
        self.entries.append(BatchEntry(task, report, gates, commit))
        return True

    def _commit_after(self, count: int) -> str:
        return self.entries[count - 1].commit if count else self._snapshot.target

    def _try_first(self, count: int) -> list[GateResult]:
        """Run the gates on the first `count` entries, and return the failures."""
        entries, gates = self.entries[:count], self.gates_of_first(count)
        if gates and len(self.entries) > 1:
            say(f"trying {count} of {len(self.entries)}: {listed([entry.task.name for entry in entries])}")
        self._results[count] = self._run(gates, self._commit_after(count))
        return unwaived(self._results[count], self._waivers[:count])

    def _passes_on_top(self, entry: BatchEntry, count: int, gates: list[Gate]) -> bool:
        onto, head = self._commit_after(count), entry.report.change.head
        tree, conflicts = merged_tree(self._repo, onto, head)
        say(f"trying {entry.task.name} " + (f"after the first {count}" if count else "alone"))
        commit = objects.write_commit(self._repo, tree, [onto, head], "Trial merge\n")
        return not conflicts and not _failures(self._run(gates, commit))

    def _run(self, gates: list[Gate], commit: str, *, afresh: bool = False) -> list[GateResult]:
        results = commands.run_gates(self._repo, self._snapshot.team, gates, commit, self._role, afresh=afresh)
        self._runs += any(not result.cached for result in results)
        return results


def _candidate(snapshot: Snapshot, task: Task, report: GateReport) -> Candidate:
    return Candidate(
        environment=environment_filter(snapshot.role(task.role)),
        waived=report.waivers,
        changes_rules=any(snapshot.policy.ownership(path).protected for path in report.work_paths),
    )


def _failures(results: list[GateResult]) -> list[GateResult]:
    return [result for result in results if result.finding]


def _unchecked(result: GateResult) -> bool:
    return result.finding is not None and result.finding.unchecked
