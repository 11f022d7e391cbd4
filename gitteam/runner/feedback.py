"""What a teammate is told as it is launched again: what to fix, and what has come into its branch."""

from gitteam.agent_clis import cli_of
from gitteam.checks.pipeline import evaluate
from gitteam.errors import Refusal, describe
from gitteam.git.merges import trial_merge
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import REJECTED_PLAN, UNAPPROVED, rule
from gitteam.model.task import Task
from gitteam.rules import review
from gitteam.rules.completion import cannot_start
from gitteam.runner import prompts
from gitteam.work import worktrees
from gitteam.work.teammate.update import update


def feedback_for(snapshot: Snapshot, task: Task, refusal: str) -> list[str]:
    """Say what the agent has to fix. `refusal` is why the gate commands last refused, if they did."""
    role, feedback = snapshot.role(task.role), []
    if refusal:
        feedback.append(f"Your work does not pass yet.\n{refusal}")
    elif task.completion:
        report = evaluate(snapshot, task, worktrees.head_of(snapshot.repo, task), with_warnings=False)
        decision = review.current_decision(task, report.still_valid)
        # The agent can act on a rejection. A low score is described below.
        rejected = decision is not None and decision.kind == "reject"
        findings = [
            one for one in report.findings if not rule(one.rule).review or (rejected and one.rule == UNAPPROVED)
        ]
        if findings:
            feedback.append(f"Your work cannot land yet.\n{describe(findings)}")
    elif findings := [one for one in cannot_start(snapshot.team, role, task) if one.rule == REJECTED_PLAN]:
        feedback.append(describe(findings))
    if task.verdicts and task.verdicts[-1].score < role.judge_pass:
        feedback.append(prompts.low_score(role, task.verdicts[-1]))
    return feedback


def catch_up(snapshot: Snapshot, task: Task) -> list[str]:
    """Merge the target into a branch that waited for it. Returns what to tell the agent."""
    if _has_outdated_settings(snapshot, task):
        # It may have got as far as `git add`, and git merges only with nothing staged.
        worktrees.worktree_of(snapshot.repo, task).unstage_if_all_on_disk()
        news = "The settings that kept you from committing have changed"
    elif task.after or any(question.paths for question in task.questions):
        news = "What you waited for is free"
    else:
        return []
    try:
        return [f"{news}, and {snapshot.repo.target} was merged into your branch."] if update(snapshot, task) else []
    except Refusal as refusal:
        return [str(refusal)]


def _has_outdated_settings(snapshot: Snapshot, task: Task) -> bool:
    """True if the worktree's settings keep its agent from committing, and the target has newer ones."""
    repo, role = snapshot.repo, snapshot.role(task.role)
    if not cli_of(role).commit_obstacles(snapshot, role, worktrees.worktree_of(repo, task).checkout):
        return False
    incoming = trial_merge(repo, worktrees.head_of(repo, task), snapshot.target).paths
    return any(cli_of(role).is_instruction_file(role, path) for path in incoming)
