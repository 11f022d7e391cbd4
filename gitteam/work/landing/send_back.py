"""Return finished work to its teammate, saying what it clashes with."""

from collections.abc import Sequence

from gitteam.checks.pipeline import GateReport
from gitteam.errors import Finding, describe
from gitteam.git import history
from gitteam.git.merges import changed_paths
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import CONFLICT
from gitteam.model.task import Task
from gitteam.text import listed, one_line


def return_failing(
    snapshot: Snapshot, task: Task, report: GateReport, findings: Sequence[Finding], clashing: list[str]
) -> list[Finding]:
    """Send back work that fails the gates. Returns the findings, reworded to say what it fails with.

    `clashing` names the branches of its batch that it may clash with.
    """
    if clashing:
        company = f"together with {'one of ' if len(clashing) > 1 else ''}{listed(clashing, 8)}"
    else:
        newcomers = _landed_since(snapshot, report, None)
        company = f"with {snapshot.repo.target}" + (f", where {listed(newcomers)} landed" if newcomers else "")
    hint = f"it went back to {task.name}, who runs gitteam update, fixes it, commits and runs gitteam done"
    named = [Finding(one.rule, f"{one.message} {company}", hint, output=one.output) for one in findings]
    _send_back(snapshot, task, f"fails the gates {company}", named)
    return named


def return_conflicting(snapshot: Snapshot, task: Task, report: GateReport) -> None:
    """Send back work that conflicts with the target, naming the teammates who changed those files."""
    conflicts = report.change.conflicts
    rivals = _landed_since(snapshot, report, conflicts) or [snapshot.repo.target]
    findings = [finding for finding in report.findings if finding.rule == CONFLICT]
    _send_back(snapshot, task, f"conflicts with {listed(rivals)} in {listed(conflicts, 3)}", findings)


def _landed_since(snapshot: Snapshot, report: GateReport, paths: list[str] | None) -> list[str]:
    """List the teammates whose landings the branch lacks; with `paths`, only those who changed one of them."""
    repo = snapshot.repo
    commits = history.commits(repo, "--first-parent", "--max-count=100", snapshot.target, f"^{report.change.head}")
    names = (
        commit.value("Teammate")
        for commit in commits
        if commit.value("Teammate") and commit.parents
        if paths is None or set(paths).intersection(changed_paths(repo, commit.parents[0], commit.oid))
    )
    return list(dict.fromkeys(names))


def _send_back(snapshot: Snapshot, checked: Task, summary: str, findings: Sequence[Finding]) -> None:
    def edit(fresh: Snapshot) -> Event | None:
        task = fresh.state.tasks.get(checked.id)
        # A newer completion is not the one that failed.
        if task is None or (completion := task.completion) is None or completion != checked.completion:
            return None
        if completion.returned or completion.landed:
            return None
        completion.returned = one_line(summary)
        return Event(EventKind.RETURNED, task, f"returned: {completion.returned}", describe(findings))

    transact(snapshot.repo, edit)
