"""Find out whether a failed landing is the branch's fault, and if so return the work to its teammate."""

from collections.abc import Sequence
from itertools import takewhile

from gitteam.checks import commands
from gitteam.checks.commands import GateResult
from gitteam.checks.pipeline import GateReport
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal, describe
from gitteam.git import history
from gitteam.git.merges import changed_paths, trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import CONFLICT, SETUP_FAILED, TARGET_BROKEN, rule
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.team.model import Gate
from gitteam.text import listed, one_line, quoted
from gitteam.work import worktrees
from gitteam.work.landing.batches import retry


def assign_fault(repo: Repo, task_id: str, error: GitteamError) -> GitteamError:
    """Repeat a failed run on the target alone, so that no agent is sent to fix what it did not break.

    Returns a `Refusal` if the agent can fix it, and `CouldNotCheck` if it is for a person.
    """
    if not all(rule(finding.rule).from_command for finding in error.findings):
        return error
    snapshot = Snapshot.take(repo)
    only_setup = error.findings[0].rule == SETUP_FAILED
    task = snapshot.task(task_id)
    gates = commands.applicable(repo, snapshot.team, task.role, _work_paths(snapshot, task))
    # Setup runs only before a gate, so one is kept.
    on_target = _on_target(snapshot, task, gates[:1] if only_setup else gates)
    shared = {_what_failed(one.finding): one for one in on_target if one.finding}
    if own := [finding for finding in error.findings if _what_failed(finding) not in shared]:
        return Refusal(error.action, *(branchs_fault(repo.target, finding) for finding in own))
    return CouldNotCheck(error.action, *(targets_fault(snapshot, one, gates) for one in shared.values()))


def branchs_fault(target: str, finding: Finding) -> Finding:
    """Turn "no answer" into a refusal, for a command that does give one on the target."""
    if not finding.unchecked:
        return finding
    hint = f"{target} alone does not fail so: run gitteam update, find what in your change causes it, and commit a fix"
    return Finding(finding.rule, finding.message, hint, output=finding.output)


def targets_fault(snapshot: Snapshot, result: GateResult, run: Sequence[Gate]) -> Finding:
    """Report a failure of the gates `run` on the target, naming any earlier gate that they leave out."""
    if result.finding and result.finding.unchecked:
        return result.finding
    target = snapshot.repo.target
    message = f"gate {quoted(result.name)} already fails on {quoted(target)}, with no branch merged"
    hint = f"fix {target} first; a branch that fixes it can land by name: gitteam land NAME"
    earlier = takewhile(lambda gate: gate.name != result.name, snapshot.team.gates)
    if skipped := listed([quoted(gate.name) for gate in earlier if gate not in run]):
        message += f", in a run that skips the earlier {skipped}"
        hint = f"if it needs what {skipped} makes, widen the paths or roles there; otherwise {hint}"
    return Finding(TARGET_BROKEN, message, hint, output=result.output)


def _on_target(snapshot: Snapshot, task: Task, gates: list[Gate]) -> list[GateResult]:
    """Return the failures of the task's gates on the target."""
    repo = snapshot.repo

    def run() -> list[GateResult]:
        # A pass from before a service went down, say, would put the blame on the branch.
        results = commands.run_gates(repo, snapshot.team, gates, snapshot.target, snapshot.role(task.role), afresh=True)
        return [result for result in results if result.finding]

    say(f"checking {repo.target} on its own")
    return retry(run(), gates, run)[0]


def _work_paths(snapshot: Snapshot, task: Task) -> list[str]:
    change = trial_merge(snapshot.repo, snapshot.target, worktrees.head_of(snapshot.repo, task))
    return [path for path in change.paths if path != task.record_path]


def _what_failed(finding: Finding) -> str:
    """Return a key that is equal for the same failure. Setup's message names a scratch worktree, which varies."""
    return finding.rule if finding.rule == SETUP_FAILED else finding.message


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
    send_back(snapshot, task, f"fails the gates {company}", named)
    return named


def return_conflicting(snapshot: Snapshot, task: Task, report: GateReport) -> None:
    """Send back work that conflicts with the target, naming the teammates who changed those files."""
    conflicts = report.change.conflicts
    rivals = _landed_since(snapshot, report, conflicts) or [snapshot.repo.target]
    findings = [finding for finding in report.findings if finding.rule == CONFLICT]
    send_back(snapshot, task, f"conflicts with {listed(rivals)} in {listed(conflicts, 3)}", findings)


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


def send_back(snapshot: Snapshot, checked: Task, summary: str, findings: Sequence[Finding]) -> None:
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
