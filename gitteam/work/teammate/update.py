"""Bring the target into a teammate's branch. It merges, so no commit is rewritten."""

from contextlib import suppress

from gitteam import vendor_sandbox
from gitteam.errors import Finding, Refusal, require_none
from gitteam.git.merges import conclude_merge, merge_into, trial_merge
from gitteam.git.worktree import Worktree
from gitteam.git.worktree_admin import making_way
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work import worktrees
from gitteam.work.commit_message import Message, Wording
from gitteam.work.teammate.record_commit import identity_trailers, stage_record


def update(snapshot: Snapshot, task: Task) -> bool:
    """Merge the target into the branch. Returns False if the branch has it already."""
    repo = snapshot.repo
    action = f"bring {quoted(repo.target)} into {quoted(task.branch)}"
    worktree = worktrees.worktree_of(repo, task)
    require_none(action, worktrees.off_branch(worktree, task))
    head = worktrees.head_of(repo, task)
    if repo.is_ancestor(snapshot.target, head):
        return False
    incoming = trial_merge(repo, head, snapshot.target).paths
    status = worktree.status()
    in_the_way = {*worktree.staged(head), *({*status.changed, *status.untracked} & set(incoming))}
    require_none(action, [_in_the_way(path) for path in sorted(in_the_way)])
    if vendor_sandbox.vendor():
        # Git would stop at a file that the sandbox guards, with the others already written.
        vendor_sandbox.require_writable(action, *(f"{worktree.root}/{path}" for path in incoming))
    message = _merge_message(snapshot, task, worktree, head)
    with making_way(worktree, status, incoming):
        conflicts = merge_into(worktree, snapshot.target, message)
    # After a squash both sides have the record. It is rendered from the ledger, so no side is lost.
    if task.record_path in conflicts:
        conflicts.remove(task.record_path)
        stage_record(repo, worktree, task)
        if not conflicts:
            conclude_merge(worktree)
    require_none("finish the merge", [_conflict(path) for path in conflicts])
    return True


def _merge_message(snapshot: Snapshot, task: Task, worktree: Worktree, head: str) -> str:
    """Choose a message that the project's commit-msg hook accepts. Git runs the hook again, and has the last word."""
    merging = f"{snapshot.repo.target} into {task.branch}"
    message = Message(f"Merge {merging}", identity_trailers(task))
    if not snapshot.repo.is_ancestor(head, snapshot.target):
        subjects = [message.subject, f"chore: merge {merging}"]
        with suppress(Refusal):
            message = Wording(snapshot, task, head).accepted(subjects, message, worktree).message
    return message.text()


def _in_the_way(path: str) -> Finding:
    message = f"{quoted(path)} has uncommitted changes that the merge would meet"
    return Finding("uncommitted-work", message, "commit them, then run gitteam update again", path=path)


def _conflict(path: str) -> Finding:
    hint = "edit it to keep what both sides meant (regenerate a lock file), then git add it and git commit --no-edit"
    return Finding("conflict", f"{quoted(path)} conflicts with the target", hint, path=path)
