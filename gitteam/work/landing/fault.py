"""Find out whose fault it is that setup or a gate did not pass: the branch's, or the target's."""

from gitteam.checks import commands
from gitteam.checks.commands import GateResult
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal
from gitteam.git.merges import trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import SETUP_FAILED, TARGET_BROKEN, rule
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.text import quoted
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
    shared = {_what_failed(one.finding): one for one in _on_target(snapshot, task_id, only_setup) if one.finding}
    if own := [finding for finding in error.findings if _what_failed(finding) not in shared]:
        return Refusal(error.action, *(branchs_fault(repo.target, finding) for finding in own))
    return CouldNotCheck(error.action, *(targets_fault(repo.target, one) for one in shared.values()))


def branchs_fault(target: str, finding: Finding) -> Finding:
    """Turn "no answer" into a refusal, for a command that does give one on the target."""
    if not finding.unchecked:
        return finding
    hint = f"{target} alone does not fail so: run gitteam update, find what in your change causes it, and commit a fix"
    return Finding(finding.rule, finding.message, hint, output=finding.output)


def targets_fault(target: str, result: GateResult) -> Finding:
    if result.finding and result.finding.unchecked:
        return result.finding
    message = f"gate {quoted(result.name)} already fails on {quoted(target)}, with no branch merged"
    hint = f"fix {target} first; a branch that fixes it can land by name: gitteam land NAME"
    return Finding(TARGET_BROKEN, message, hint, output=result.output)


def _on_target(snapshot: Snapshot, task_id: str, only_setup: bool) -> list[GateResult]:
    """Return the failures of the task's gates on the target. Setup runs only before a gate, so one is kept."""
    repo, task = snapshot.repo, snapshot.task(task_id)
    gates = commands.applicable(repo, snapshot.team, task.role, _work_paths(snapshot, task))
    gates = gates[:1] if only_setup else gates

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
    """A gate's message names the gate and how it failed. That of setup names a scratch worktree, which varies."""
    return finding.rule if finding.rule == SETUP_FAILED else finding.message
