"""Bring the target, or the branch that a task is stacked on, into a teammate's branch. No commit is rewritten."""

from collections.abc import Sequence
from contextlib import suppress

from gitteam import vendor_sandbox
from gitteam.checks.stack import base_of, replaced_commits
from gitteam.errors import CouldNotCheck, Finding, Refusal, require_none
from gitteam.git.merges import as_if_holding, conclude_merge, merge_into, start_merge_as, trial_merge
from gitteam.git.worktree import Worktree
from gitteam.git.worktree_admin import making_way
from gitteam.ledger.local import TO_MERGE, UPDATE_ASKED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work import worktrees
from gitteam.work.commit_message import Message, Wording
from gitteam.work.teammate.record_commit import identity_trailers, stage_record

PULL_REQUEST = "its pull request"


def update(snapshot: Snapshot, task: Task) -> bool:
    """Merge the target into the branch. Returns False if the branch has it already."""
    return bool(bring_in(snapshot, task))


def bring_in(snapshot: Snapshot, task: Task) -> list[str]:
    """Merge commits of the pull request that wait for the teammate, and then the base. Names what was merged."""
    repo, files = snapshot.repo, TaskFiles(snapshot.repo, task.id)
    worktree = worktrees.worktree_of(repo, task)
    require_none(f"bring {quoted(repo.target)} into {quoted(task.branch)}", worktrees.off_branch(worktree, task))
    merged = []
    waiting = (files.read(TO_MERGE) or "").split()
    if waiting and all(map(repo.commit, waiting)):
        merged += _merge(snapshot, task, worktree, PULL_REQUEST, waiting[0], waiting[1:])
    files.delete(TO_MERGE)
    head = worktrees.head_of(repo, task)
    name, base = base_of(snapshot, task, head)
    return merged + _merge(snapshot, task, worktree, name, base.target, replaced_commits(base, task, head))


def merge_message(snapshot: Snapshot, task: Task, worktree: Worktree, head: str, name: str) -> str:
    """Choose a message that the project's commit-msg hook accepts, if there is one."""
    merging = f"{'the pull request' if name == PULL_REQUEST else name} into {task.branch}"
    message = Message(f"Merge {merging}", identity_trailers(task))
    if not snapshot.repo.is_ancestor(head, snapshot.target):
        subjects = [message.subject, f"chore: merge {merging}"]
        with suppress(Refusal):
            message = Wording(snapshot, task, head).accepted(subjects, message, worktree).message
    return message.text()


def _merge(
    snapshot: Snapshot, task: Task, worktree: Worktree, name: str, commit: str, shared: Sequence[str]
) -> list[str]:
    """Merge `commit`, which holds the work of the branch's commits `shared`, even if it does not descend from them."""
    repo, head = snapshot.repo, worktrees.head_of(snapshot.repo, task)
    if repo.is_ancestor(commit, head):
        return []
    stand_in = as_if_holding(repo, commit, [one for one in shared if not repo.is_ancestor(one, commit)])
    incoming = trial_merge(repo, head, stand_in).paths
    status = worktree.status()
    in_the_way = {*worktree.staged(head), *({*status.changed, *status.untracked} & set(incoming))}
    source = name if name == PULL_REQUEST else quoted(name)
    action = f"bring {source} into {quoted(task.branch)}"
    require_none(action, [_in_the_way(path) for path in sorted(in_the_way)])
    if vendor_sandbox.vendor():
        _require_writable(TaskFiles(repo, task.id), worktree, action, incoming)
    message = merge_message(snapshot, task, worktree, head, name)
    if name != repo.target:
        worktree.note_incoming(commit)
    with making_way(worktree, status, incoming):
        if stand_in == commit:
            conflicts = merge_into(worktree, commit, message)
        else:
            conflicts = start_merge_as(worktree, commit, stand_in, message)
    # After a squash both sides have the record. It is rendered from the ledger, so no side is lost.
    if task.record_path in conflicts:
        conflicts.remove(task.record_path)
        stage_record(repo, worktree, task)
    if not conflicts and worktree.merge_heads():
        conclude_merge(worktree)
    require_none("finish the merge", [_conflict(path, source) for path in conflicts])
    return [name]


def _require_writable(files: TaskFiles, worktree: Worktree, action: str, incoming: Sequence[str]) -> None:
    """Git would stop at a file that the CLI's sandbox guards, with the others already written."""
    try:
        vendor_sandbox.require_writable(action, *(f"{worktree.root}/{path}" for path in incoming))
    except CouldNotCheck as error:
        has_stop_hook = vendor_sandbox.vendor() == vendor_sandbox.CLAUDE_CODE and files.hook_has_fired()
        if has_stop_hook and files.repo.here.root == worktree.root:
            files.write(UPDATE_ASKED, "yes")
            error.findings[0].hint = "end your turn: gitteam then merges it from outside, and sends you back"
        raise


def _in_the_way(path: str) -> Finding:
    message = f"{quoted(path)} has uncommitted changes that the merge would meet"
    return Finding("uncommitted-work", message, "commit them, then run gitteam update again", path=path)


def _conflict(path: str, source: str) -> Finding:
    hint = "edit it to keep what both sides meant (regenerate a lock file), then git add it and git commit --no-edit"
    return Finding("conflict", f"{quoted(path)} conflicts with {source}", hint, path=path)
