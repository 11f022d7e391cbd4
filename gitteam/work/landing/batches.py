"""Stack branches on the target, run the gates once on the result, and find out who breaks them."""

from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.checks import commands
from gitteam.checks.commands import GateResult
from gitteam.checks.pipeline import GateReport
from gitteam.git import history, objects
from gitteam.git.merges import changed_paths, merged_tree
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.rules import review
from gitteam.team.model import Gate
from gitteam.text import listed, one_line
from gitteam.work.teammate.claim import claim_trailers
from gitteam.work.teammate.declare import doubt_trailer, resolved_trailer
from gitteam.work.teammate.record_commit import identity_trailers

# With these, one bad branch among 32 costs at most 11 runs: 1 for all, 5 to find it, 4, and 1 for the rest.
_RUNS_TO_NAME_A_CLASH = 4


@dataclass(frozen=True)
class BatchEntry:
    """A branch that has passed every gate but the commands. `commit` lands it on top of those before it."""

    task: Task
    report: GateReport
    gates: list[Gate]
    commit: str


class Batch:
    """As many of the candidates as can share one run of the gates. The others wait for the next batch."""

    def __init__(self, snapshot: Snapshot, candidates: Sequence[tuple[Task, GateReport]]) -> None:
        self._snapshot = snapshot
        self._repo = snapshot.repo
        self._runs = 0
        self._role = snapshot.role(candidates[0][0].role)
        self.entries: list[BatchEntry] = []
        for task, report in candidates:
            # A role's code must not see more in a batch than it would alone.
            if commands.environment_filter(snapshot.role(task.role)) != commands.environment_filter(self._role):
                continue
            waived = any(one.rule.startswith("gate-") for one in review.current_overrides(task, report.still_valid))
            # A failure that a human has accepted for one change must not cover for another.
            if waived and self.entries:
                continue
            if self._stack(task, report) and (waived or self._changes_rules(report)):
                break

    def search(self) -> tuple[int, list[GateResult]]:
        """How many of the entries pass together, and the failures once the next one joins them."""
        good, bad = 0, len(self.entries)
        failures = self._try_first(bad)
        if not failures:
            return bad, []
        # Timeouts are slow to bisect, and a missing program is rarely a branch's fault.
        if bad > 1 and all(_unchecked(failure) for failure in failures) and self.shared_with_target(failures):
            return 0, failures
        while bad - good > 1:
            middle = (good + bad) // 2
            if found := self._try_first(middle):
                bad, failures = middle, found
            else:
                good = middle
        return good, failures

    def shared_with_target(self, failures: list[GateResult]) -> list[GateResult]:
        """The target's own failures, if they account for all of these."""
        names = {failure.name for failure in failures}
        say(f"checking {self._repo.target} on its own")
        own = _failures(self._run(self._gates_behind(failures), self._snapshot.target))
        return own if names <= {failure.name for failure in own} else []

    def clashing_with(self, position: int, failures: list[GateResult]) -> list[str]:
        """The earlier entries among which that one's failure begins; none if it fails on the target alone."""
        culprit, gates = self.entries[position], self._gates_behind(failures)
        good, bad, budget = 0, position, self._runs + _RUNS_TO_NAME_A_CLASH
        if position == 0 or not self._passes_on_top(culprit, 0, gates):
            return []
        while bad - good > 1 and self._runs < budget:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self._passes_on_top(culprit, middle, gates) else (good, middle)
        return [entry.task.name for entry in self.entries[good:bad]]

    def _stack(self, task: Task, report: GateReport) -> bool:
        onto, tree = self._commit_after(len(self.entries)), report.change.tree
        if self.entries:
            tree, conflicts = merged_tree(self._repo, onto, report.change.head)
            # Following an earlier entry's rename, the merge could write a path that was never judged.
            if conflicts or not set(changed_paths(self._repo, onto, tree)) <= set(report.change.paths):
                return False
        gates = commands.applicable(self._repo, self._snapshot.team, report.role, report.work_paths)
        self.entries.append(BatchEntry(task, report, gates, landing_commit(self._snapshot, task, report, onto, tree)))
        return True

    def _changes_rules(self, report: GateReport) -> bool:
        """Whatever lands after it is judged by the new rules."""
        return any(self._snapshot.policy.ownership(path).protected for path in report.work_paths)

    def _commit_after(self, count: int) -> str:
        return self.entries[count - 1].commit if count else self._snapshot.target

    def _try_first(self, count: int) -> list[GateResult]:
        entries = self.entries[:count]
        gates = [gate for gate in self._snapshot.team.gates if any(gate in entry.gates for entry in entries)]
        if gates and len(self.entries) > 1:
            say(f"trying {count} of {len(self.entries)}: {listed([entry.task.name for entry in entries])}")
        results = self._run(gates, self._commit_after(count))
        for entry in entries:
            entry.report.gates = [one for one in results if any(one.name == gate.name for gate in entry.gates)]
        waived = {one.rule for one in review.current_overrides(entries[0].task, entries[0].report.still_valid)}
        return [one for one in results if one.finding and one.finding.rule not in waived]

    def _passes_on_top(self, entry: BatchEntry, count: int, gates: list[Gate]) -> bool:
        onto, head = self._commit_after(count), entry.report.change.head
        tree, conflicts = merged_tree(self._repo, onto, head)
        say(f"trying {entry.task.name} " + (f"after the first {count}" if count else "alone"))
        commit = objects.write_commit(self._repo, tree, [onto, head], "Trial merge\n")
        return not conflicts and not _failures(self._run(gates, commit))

    def _gates_behind(self, failures: list[GateResult]) -> list[Gate]:
        """A failed setup names no gate, and stands behind all of them."""
        gates = self._snapshot.team.gates
        return [gate for gate in gates if any(gate.name == failure.name for failure in failures)] or list(gates)

    def _run(self, gates: list[Gate], commit: str) -> list[GateResult]:
        results = commands.run_gates(self._repo, self._snapshot.team, gates, commit, self._role)
        self._runs += any(not result.cached for result in results)
        return results


def landing_commit(snapshot: Snapshot, task: Task, report: GateReport, onto: str, tree: str) -> str:
    """A merge or a squash of the report's head on top of `onto`, holding `tree`. No ref moves."""
    parents = [onto] if snapshot.team.landing == "squash" else [onto, report.change.head]
    title = one_line((task.text or task.intent).partition("\n")[0], 60)
    subject = f"Land {task.name}: {title}" if title else f"Land {task.name}"
    message = history.compose(subject, _trailers(snapshot, task, report), task.intent)
    return objects.write_commit(snapshot.repo, tree, parents, message, sign=True)


def _failures(results: list[GateResult]) -> list[GateResult]:
    return [result for result in results if result.finding]


def _unchecked(result: GateResult) -> bool:
    return result.finding is not None and result.finding.unchecked


def _trailers(snapshot: Snapshot, task: Task, report: GateReport) -> list[tuple[str, str]]:
    changed = set(report.change.paths)
    trailers = [*identity_trailers(task), *claim_trailers(sorted(changed.intersection(task.claims)))]
    for doubt in task.uncertainties:
        answer = task.answer_to(doubt.id)
        closing = f"{answer.by}: {answer.text}" if answer else doubt.evidence
        trailers += [doubt_trailer(doubt), *([resolved_trailer(doubt.id, closing)] if closing else [])]
    if verdict := review.current_verdict(snapshot.role(task.role), task, report.still_valid):
        trailers.append(("Verdict", f"{verdict.score:g}/10 by {verdict.judge}"))
    if (decision := review.current_decision(task, report.still_valid)) and decision.kind == "approve":
        trailers.append(("Approved-By", one_line(decision.by)))
    for override in review.current_overrides(task, report.still_valid):
        trailers.append(("Override", one_line(f"{override.rule} by {override.by}: {override.text}", 300)))
    return trailers
