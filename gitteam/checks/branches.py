"""Work out whose a branch is from its signs, and put it through the pipeline."""

from fnmatch import fnmatchcase

from gitteam.checks.pipeline import Report, evaluate, evaluate_role
from gitteam.errors import CouldNotCheck, Finding, Refusal
from gitteam.git import history
from gitteam.git.merges import trial_merge
from gitteam.ledger.snapshot import Snapshot, removed_task
from gitteam.ledger.state import BRANCH
from gitteam.rules.ownership import RECORDS
from gitteam.text import listed, quoted

_ACTION = "tell whose branch this is"


def evaluate_branch(snapshot: Snapshot, head: str, branch: str | None, role: str | None = None) -> Report | None:
    """None for a person's branch."""
    task_ids = _task_signs(snapshot, head, branch)
    if len(task_ids) > 1:
        hint = "keep each task on a branch of its own, and land them one by one"
        raise Refusal(_ACTION, Finding("identity-mismatch", f"it has signs of tasks {listed(task_ids)}", hint))
    if not task_ids:
        role = role or _role_of_branch(snapshot, branch)
        return evaluate_role(snapshot, role, head, branch or head) if role else None
    task = snapshot.any_task(task_ids[0])
    if task is None:
        message = f"task {quoted(task_ids[0])} is in no ledger that this clone can reach"
        raise CouldNotCheck(_ACTION, Finding("no-ledger", message, f"push the branch {BRANCH}", unchecked=True))
    if task.removed:
        raise Refusal(_ACTION, removed_task(task.id))
    if role and role != task.role:
        message = f"task {quoted(task.id)} has role {quoted(task.role)}, not {quoted(role)}"
        raise Refusal(_ACTION, Finding("identity-mismatch", message, "leave out --role"))
    return evaluate(snapshot, task, head)


def _task_signs(snapshot: Snapshot, head: str, branch: str | None) -> list[str]:
    repo = snapshot.repo
    paths = trial_merge(repo, snapshot.target, head).paths
    if not paths:
        return []
    signs = {task.id for task in snapshot.state.tasks.values() if task.branch == branch}
    signs |= {path[len(RECORDS) + 1 : -len(".yaml")] for path in paths if path.startswith(f"{RECORDS}/")}
    chain = history.commits(repo, "--first-parent", head, f"^{snapshot.target}")
    return sorted(signs | {task_id for commit in chain for task_id in commit.values("Task")})


def _role_of_branch(snapshot: Snapshot, branch: str | None) -> str | None:
    for role in snapshot.team.roles:
        if branch and any(fnmatchcase(branch, pattern) for pattern in (*role.branches, f"team/{role.name}")):
            return role.name
    return None
