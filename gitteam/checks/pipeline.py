"""The gates from task to landing. `done`, `land`, the merge guard and `check` all come through here."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING

from gitteam.checks.attribution import disagreements_on
from gitteam.checks.branch import (
    broken_by,
    conflict_markers,
    outside_references,
    stale_base,
    target_behind,
    weakened_checks,
)
from gitteam.checks.gate_runs import note_gate_run
from gitteam.checks.stack import base_of
from gitteam.checks.validity import validity
from gitteam.errors import Finding
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import Change, trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.local import FAILED_GATES, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import SETUP_FAILED
from gitteam.model.task import Task
from gitteam.rules import completion, review
from gitteam.rules.ownership import WriteContext, check_paths
from gitteam.text import quoted

if TYPE_CHECKING:
    from gitteam.checks.commands import GateResult
    from gitteam.model.pull_request import Approval


class Stage(Enum):
    DONE = "done"
    LAND = "land"


@dataclass
class GateReport:
    """What the gates found in one change. `still_valid(commit)` says whether a review of that commit covers it."""

    change: Change
    role: str
    task: Task | None
    still_valid: review.StillValid
    findings: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    overridden: list[Finding] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)

    @property
    def work_paths(self) -> list[str]:
        return [path for path in self.change.paths if not self.task or path != self.task.record_path]

    @property
    def waivers(self) -> frozenset[review.Waiver]:
        return review.waivers(self.task, self.still_valid) if self.task else frozenset()

    @property
    def waived_gates(self) -> list[GateResult]:
        """The gate commands that did not pass, and that a person has overridden."""
        return [result for result in self.gates if result.finding in self.overridden]

    def add(self, findings: list[Finding], gate: str | None = None) -> None:
        """Note findings, setting aside those that a person has overridden for this very change and this `gate`."""
        waivers = self.waivers if findings else ()
        for finding in findings:
            (self.overridden if review.is_waived(waivers, finding.rule, gate) else self.findings).append(finding)

    def add_run(self, results: list[GateResult]) -> None:
        """Note the results of the gate commands."""
        self.gates = results
        for result in results:
            self.add([result.finding] if result.finding else [], result.name)

    def warn_of_waived_gates(self) -> None:
        for finding in (result.finding for result in self.waived_gates if result.finding):
            what = "worktree.setup failed, so no gate ran" if finding.rule == SETUP_FAILED else finding.message
            self.warnings.append(Finding("waived-gate", f"{what}; a person has overridden that", output=finding.output))


def evaluate(
    snapshot: Snapshot,
    task: Task,
    head: str,
    stage: Stage = Stage.LAND,
    *,
    with_warnings: bool = True,
    identified: Sequence[Commit] | None = None,
    may_stack: bool = True,
) -> GateReport:
    """Check every gate but the commands, for merging `head` into the snapshot's target.

    Looking for weakened checks reads files, which a caller that shows no warnings can do without.
    `identified` is the first-parent chain, from a caller that has worked the task out from its attribution already.
    With `may_stack`, a task that is stacked on an open pull request is checked against that one's branch.
    """
    if may_stack and identified is None:
        snapshot = base_of(snapshot, task, head).snapshot
    repo, team, role = snapshot.repo, snapshot.team, snapshot.role(task.role)
    change = trial_merge(repo, snapshot.target, head)
    chain = history.commits(repo, "--first-parent", head, f"^{change.target}") if identified is None else identified
    parents = next((commit.parents for commit in chain if commit.oid == head), [])
    report = GateReport(change, task.role, task, validity(snapshot, change, task, parents))
    # While the change holds other people's work too, every other finding would be about that.
    if identified is None:
        report.add(target_behind(snapshot, task, head) or stale_base(repo, task, change))
    if not report.findings:
        report.add(review.unlanded_dependencies(task, _lands_first(snapshot, task, change)))
    if report.findings:
        return report
    report.add(disagreements_on(snapshot, task, change, chain) if identified is None else [])
    write_context = snapshot.write_context(task)
    # Whoever lands is seldom in the teammate's worktree.
    write_context.as_name = task.name if stage is Stage.LAND else None
    refused = _check_paths(snapshot, write_context, report)
    # Describing a path that the teammate may not write would be refused too.
    to_describe = [path for path in report.work_paths if path not in refused]
    report.add(completion.unfinished(team, role, task, to_describe, repo.spelling))
    report.add(_conflicts(snapshot, change, f"run gitteam update --as {task.name}, settle the conflict and commit"))
    if stage is Stage.DONE or not review.current_completion(task, report.still_valid):
        report.add(conflict_markers(repo, change, task.name))
        refusals, unknown = outside_references(repo, change, task)
        report.add(refusals)
        report.warnings += unknown
    if task.record_path not in change.conflicts:
        report.add(record.stale(task, objects.read_file(repo, change.tree, task.record_path)))
    if stage is Stage.LAND:
        report.add(review.review_findings(team, role, task, report.still_valid, partial(_approvals, snapshot, task)))
        report.warnings += weakened_checks(repo, team, change) if with_warnings else []
    return report


def evaluate_role(snapshot: Snapshot, role_name: str, head: str, branch: str) -> GateReport:
    """Check a branch that has a role but no task."""
    role = snapshot.role(role_name)
    change = trial_merge(snapshot.repo, snapshot.target, head)
    report = GateReport(change, role.name, None, lambda _: False)
    write_context = WriteContext.of_role(role.name)
    write_context.target_name = snapshot.target_name
    _check_paths(snapshot, write_context, report)
    report.add(_conflicts(snapshot, change, settle_by_hand(snapshot)))
    report.add(review.unreviewable(snapshot.team, role, branch))
    report.warnings += weakened_checks(snapshot.repo, snapshot.team, change)
    return report


def run_commands(snapshot: Snapshot, report: GateReport, commit: str | None = None) -> None:
    """Run the gate commands, if the other gates passed. `commit` has the merged tree; one is made if need be."""
    if not report.findings:
        report.add_run(command_results(snapshot, report, commit))


def command_results(snapshot: Snapshot, report: GateReport, commit: str | None = None) -> list[GateResult]:
    """Run the gate commands that apply to the change, and leave the report as it is."""
    # `check` and `status` seldom run commands, and this loads the whole workspace layer.
    from gitteam.checks import commands
    from gitteam.ledger.denied import note_gates_denials

    repo, change = snapshot.repo, report.change
    gates = commands.applicable(repo, snapshot.team, report.role, report.work_paths)
    if not gates:
        return []
    commit = commit or objects.write_commit(repo, change.tree, [change.target, change.head], "Trial merge\n")
    results = commands.run_gates(repo, snapshot.team, gates, commit, snapshot.role(report.role))
    note_gate_run(repo, report.task, change.head, results)
    if report.task:
        outputs = [result.finding.output for result in results if result.finding]
        note_gates_denials(repo, report.task.id, snapshot.role(report.role), outputs)
    return results


def note_failed_gates(repo: Repo, report: GateReport, results: Sequence[GateResult]) -> None:
    """Remember which gate commands refused a change, since an override is for those that the person saw fail."""
    failed = [(result.finding.rule, result.name) for result in results if result.finding]
    # A landing runs the gates for a whole batch, and not through `command_results`.
    if results is not report.gates:
        note_gate_run(repo, report.task, report.change.head, results)
    if failed and report.task:
        TaskFiles(repo, report.task.id).write(FAILED_GATES, json.dumps({"commit": report.change.head, "gates": failed}))


def last_failed_gates(repo: Repo, task: Task, still_valid: review.StillValid) -> list[tuple[str, str]]:
    """List the rule and the name of each gate command that last refused this change on this machine."""

    def parse(text: str) -> tuple[str, list[tuple[str, str]]]:
        stored = json.loads(text)
        return str(stored["commit"]), [(str(rule), str(name)) for rule, name in stored["gates"]]

    commit, failed = TaskFiles(repo, task.id).read_as(FAILED_GATES, parse) or ("", [])
    return failed if failed and still_valid(commit) else []


def _approvals(snapshot: Snapshot, task: Task) -> list[Approval]:
    from gitteam.ledger.pull_requests import known_approvals

    return snapshot.ask_for_approvals(task) if snapshot.ask_for_approvals else known_approvals(snapshot.repo, task)


def _check_paths(snapshot: Snapshot, write_context: WriteContext, report: GateReport) -> set[str | None]:
    """Check ownership. Returns the refused paths that nobody has overridden."""
    checked, earlier = check_paths(snapshot.policy, write_context, report.change.paths), len(report.findings)
    report.add(checked.findings)
    report.warnings += checked.warnings
    refused = {finding.path for finding in report.findings[earlier:]}
    report.add(broken_by(snapshot, report.change))
    return refused


def settle_by_hand(snapshot: Snapshot) -> str:
    """The hint for a conflict on a branch that `gitteam update` does not serve."""
    return f"merge {quoted(snapshot.target_name)} into the branch, and settle the conflict"


def _conflicts(snapshot: Snapshot, change: Change, hint: str) -> list[Finding]:
    base = quoted(snapshot.target_name)
    return [Finding("conflict", f"{quoted(path)} conflicts with {base}", hint, path=path) for path in change.conflicts]


def _lands_first(snapshot: Snapshot, task: Task, change: Change) -> list[Task]:
    """List the tasks that must land first: those named by `--after`, and those whose records the branch brings."""
    brought = set(change.paths)
    stacked = [other for other in snapshot.state.live() if other is not task and other.record_path in brought]
    beneath = [other for other in stacked if other.id != task.id and not other.has_landed]
    return list({other.id: other for other in [*snapshot.pending_before(task), *beneath]}.values())
