"""Find the unmerged task that a task is stacked on, and the commits of such a base that a squash has replaced."""

from collections.abc import Sequence
from typing import NamedTuple

from gitteam.checks.attribution import task_of_record
from gitteam.git import history
from gitteam.git.history import Commit
from gitteam.git.merges import changed_paths
from gitteam.git.repo import Repo
from gitteam.ledger.landed import is_on, last_landed, recorded_completion
from gitteam.ledger.landings import reverted_by
from gitteam.ledger.local import MOVED_ONTO, TaskFiles
from gitteam.ledger.remote_refs import as_fetched
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import record_path
from gitteam.model.task import Completion, Task


class Base(NamedTuple):
    """The branch that a task's pull request goes into, and a snapshot that has its tip as the target."""

    branch: str
    snapshot: Snapshot


def base_of(snapshot: Snapshot, task: Task, head: str) -> Base:
    """Return the pushed branch of the task that this one started from, while that is up for review, else the target.

    In the snapshot of such a branch its own task has landed, just as `check` finds in CI.
    """
    repo, target = snapshot.repo, Base(snapshot.repo.target, snapshot)
    in_review = {one.id: one for one in snapshot.state.live() if one.pull_request and one.id != task.id}
    if not in_review or task.base == snapshot.target:
        return target
    inherited = history.commits(repo, "--ignore-missing", "--first-parent", task.base, f"^{snapshot.target}")
    beneath = in_review.get(next(filter(None, (commit.value("Task") for commit in inherited)), ""))
    if beneath is None or beneath.has_landed or not (tip := as_fetched(repo, beneath.branch)):
        return target
    # Against a base that is behind it, the target's commits would count as this task's changes.
    if not repo.is_ancestor(repo.merge_base(snapshot.target, head) or snapshot.target, tip):
        return target
    stacked = snapshot.moved_to(tip)
    stacked.branch = beneath.branch
    # Merged into its base too early, it has nothing left to show against that branch.
    return target if stacked.holds_landing(stacked.task(task.id)) else Base(beneath.branch, stacked)


def replaced_commits(snapshot: Snapshot, task: Task, head: str) -> list[str]:
    """List the newest commits that `head` holds, and that reached the target squashed or rebased.

    They are another task's, or this one's if it worked on while its pull request was merged. Git sees no common
    ancestor in them, so a plain merge would conflict wherever that work was revised since.
    """
    repo = snapshot.repo
    commits = history.commits(repo, head, f"^{snapshot.target}")
    joined = repo.merge_base(snapshot.target, head) or head
    branch, _, followed = (TaskFiles(repo, task.id).read(MOVED_ONTO) or "").partition(" ")
    others = {task_id for commit in commits for task_id in commit.values("Task")} - {task.id}
    found = []
    for other in (snapshot.any_task(one) for one in sorted(others) if task_of_record(record_path(one))):
        if other is None or not snapshot.holds_landing(other) or reverted_by(snapshot, other):
            continue
        # Once the branch has merged the landing, git finds its way alone.
        if other.completion and not is_on(repo, other, other.completion, joined):
            found += _leading_to(repo, other, other.completions, head, commits)
            found += [followed] if branch == other.branch else []
    own = last_landed(task) if task.pull_request and not (task.has_landed or task.was_reopened) else None
    is_merged = own and recorded_completion(repo, task.record_path, snapshot.target) == own.commit
    if own and is_merged and not is_on(repo, task, own, joined):
        found += _leading_to(repo, task, [own], head, commits)
    unmerged = {commit.oid for commit in commits}.intersection(found)
    return repo.independent(sorted(unmerged)) if unmerged else []


def _leading_to(
    repo: Repo, task: Task, passes: Sequence[Completion], head: str, commits: Sequence[Commit]
) -> list[str]:
    """List the commits of `head` that led to a pass of `done`, or record one. A cherry-pick keeps a mere trailer."""
    passed = [one.commit for one in passes if repo.commit(one.commit)]
    found = [shared for one in passed for shared in repo.merge_bases(head, one)]
    for commit in (one for one in commits if len(one.parents) == 1 and one.parents[0] in passed):
        if changed_paths(repo, commit.parents[0], commit.oid) == [task.record_path]:
            found.append(commit.oid)
    return found
