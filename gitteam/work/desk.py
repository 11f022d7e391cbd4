"""A teammate's worktree and branch, as operations need to find them."""

from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.store import REMOTE_KEY
from gitteam.rules.reproducible import is_reproducible
from gitteam.rules.task import Task
from gitteam.text import command, quoted


def worktree_of(repo: Repo, task: Task) -> Worktree:
    if checkout := repo.worktree_of(task.id):
        return Worktree(checkout)
    hint = "run it on the machine that has it, or start again from its branch: " + command(
        "gitteam", "spawn", task.role, "--branch", task.branch
    )
    raise Refusal("find the worktree", Finding("no-worktree", f"{quoted(task.name)} has no worktree here", hint))


def head_of(repo: Repo, task: Task) -> str:
    """For a task that works on another machine, as last fetched from there."""
    remote = repo.config.get(REMOTE_KEY)
    if head := repo.branch_tip(task.branch) or (remote and repo.commit(f"refs/remotes/{remote}/{task.branch}")):
        return head
    message = f"the branch {quoted(task.branch)} of {quoted(task.name)} is not in this clone"
    raise Refusal("find the branch", Finding("no-branch", message, "fetch it, or bring it back with git branch"))


def off_branch(worktree: Worktree, task: Task) -> list[Finding]:
    """Why gitteam cannot commit on the teammate's branch right now."""
    if operation := worktree.operation():
        message = f"a {operation} is under way in the worktree of {quoted(task.name)}"
        return [Finding("unfinished-operation", message, "finish it; git status says how")]
    if worktree.branch() != task.branch:
        message = f"the worktree of {quoted(task.name)} is not on its branch {quoted(task.branch)}"
        hint = f"run {command('git', 'switch', task.branch)} there, and merge in what you committed elsewhere"
        return [Finding("wrong-branch", message, hint)]
    return []


def uncommitted_paths(worktree: Worktree, task: Task) -> list[str]:
    """Work that exists only as files. Tools' caches and gitteam's own record are not work."""
    status = worktree.status()
    untracked = [path for path in status.untracked if not is_reproducible(path)]
    return [path for path in [*status.changed, *untracked] if path != task.record_path]
