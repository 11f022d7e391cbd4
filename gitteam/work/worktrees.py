"""Find a teammate's worktree and branch, and explain what is wrong if they cannot be used."""

import os

from gitteam.errors import Finding, Refusal
from gitteam.git.layout import Checkout, teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.local import BEING_REMOVED, READ_CURSOR, UNFINISHED, TaskFiles
from gitteam.ledger.remote_refs import as_fetched
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import REMOTE_KEY
from gitteam.model.task import Task
from gitteam.rules.reproducible import is_reproducible
from gitteam.text import command, quoted
from gitteam.workspace.preparation import worktrees_root


def worktree_of(repo: Repo, task: Task) -> Worktree:
    if checkout := repo.worktree_of(task.id):
        return Worktree(checkout)
    raise Refusal("find the worktree", missing_worktree(Snapshot.take(repo), task))


def missing_worktree(snapshot: Snapshot, task: Task) -> Finding:
    """Explain why the task has no usable worktree here, and how to get one."""
    repo = snapshot.repo
    registered = teammate_checkouts(repo.common_dir).get(task.id)
    if registered and (moved := unlinked(snapshot, task, registered)):
        return moved[0]
    again = command("gitteam", "spawn", task.role, "--branch", task.branch)
    if not began_here(repo, task):
        hint = f"run it on the machine that has it, or take it over here: {again}"
        return Finding("no-worktree", f"{quoted(task.name)} has no worktree here", hint)
    hint = f"to make it again, run {again}; to drop the task, gitteam remove {task.name}"
    repair = "if it was moved, run git worktree repair NEW_PATH; " if registered else ""
    return Finding("no-worktree", f"the worktree of {quoted(task.name)} is gone", repair + hint)


def unlinked(snapshot: Snapshot, task: Task, checkout: Checkout) -> list[Finding]:
    """Report a worktree whose folder exists, but whose repository has been moved or copied."""
    if checkout.links_back:
        return []
    repo = snapshot.repo
    usual = [f"{worktrees_root(repo, snapshot.team)}/{task.name}"] if snapshot.has_rules else []
    if not (folder := next((one for one in [checkout.root, *usual] if os.path.isfile(f"{one}/.git")), None)):
        return []
    repair = command("git", "worktree", "repair", folder)
    hint = f"if the repository was moved, run {repair} && gitteam init; if this is a copy of it, use the original"
    return [Finding("broken-worktree", f"{quoted(folder)} is no longer linked to this repository", hint)]


def began_here(repo: Repo, task: Task) -> bool:
    """True if the task was spawned in this clone. Its folder alone proves nothing, as a review makes one too."""
    return any(TaskFiles(repo, task.id).read(name) is not None for name in (READ_CURSOR, UNFINISHED, BEING_REMOVED))


def known_head(repo: Repo, task: Task) -> str | None:
    """Return the tip of the task's branch. For a task on another machine, it is the tip as last fetched."""
    return repo.branch_tip(task.branch) or (as_fetched(repo, task.branch) if REMOTE_KEY in repo.config else None)


def head_of(repo: Repo, task: Task) -> str:
    if head := known_head(repo, task):
        return head
    message = f"the branch {quoted(task.branch)} of {quoted(task.name)} is not in this clone"
    raise Refusal("find the branch", Finding("no-branch", message, "fetch it, or bring it back with git branch"))


def off_branch(worktree: Worktree, task: Task) -> list[Finding]:
    """Find why gitteam cannot commit on the teammate's branch at this moment."""
    if operation := worktree.operation():
        message = f"a {operation} is under way in the worktree of {quoted(task.name)}"
        return [Finding("unfinished-operation", message, "finish it; git status says how")]
    if worktree.branch() != task.branch:
        message = f"the worktree of {quoted(task.name)} is not on its branch {quoted(task.branch)}"
        hint = f"run {command('git', 'switch', task.branch)} there, and merge in what you committed elsewhere"
        if worktree.commit(f"refs/heads/{task.branch}") is None:
            hint = f"that branch was renamed or deleted; run {command('git', 'switch', '-c', task.branch)} there"
        return [Finding("wrong-branch", message, hint)]
    return []


def uncommitted_paths(worktree: Worktree, task: Task) -> list[str]:
    """List the files with uncommitted work. Tools' caches and gitteam's own record are not work."""
    status = worktree.status()
    untracked = [path for path in status.untracked if not is_reproducible(path)]
    return [path for path in [*status.changed, *untracked] if path != task.record_path]
