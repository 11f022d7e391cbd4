"""Commit a task's record on its branch, leaving the teammate's staged and unstaged work as it is."""

from gitteam.errors import GitteamError
from gitteam.git import objects
from gitteam.git.layout import write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger import record
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.sandbox.untrusted import UntrustedFolder
from gitteam.text import quoted
from gitteam.work.commit_message import Message, Trailers, Wording
from gitteam.work.worktrees import off_branch


def identity_trailers(task: Task) -> list[tuple[str, str]]:
    return [("Teammate", task.name), ("Role", task.role), ("Task", task.id)]


def commit_record(repo: Repo, task: Task, subject: str, trailers: Trailers = ()) -> None:
    """Bring the record of finished work up to date, if that is possible now. Otherwise `done` will, from the ledger."""
    checkout = repo.worktree_of(task.id)
    if checkout is None:
        return
    worktree = Worktree(checkout)
    if obstacles := off_branch(worktree, task):
        say(f"{obstacles[0].message}; gitteam done will commit the record")
        return
    try:
        head = worktree.commit() or task.base
        if not publish(repo, worktree, task, head, draft(repo, task, head, subject, trailers)):
            say(f"{quoted(task.branch)} moved meanwhile; gitteam done will commit the record")
    except GitteamError as error:
        cause = error.findings[0]
        say(f"{cause.message}; gitteam done will commit the record\n{cause.output}".rstrip())


def draft(repo: Repo, task: Task, head: str, subject: str, trailers: Trailers = ()) -> str:
    """Write a commit on top of `head` with the current record, or return `head` if it has that. No ref moves.

    `subject` gives way to one that suits the project's commit-msg hook.
    """
    data = record.render(task)
    if objects.read_file(repo, head, task.record_path) == data:
        return head
    wording, checkout = Wording(Snapshot.take(repo), task, head), repo.worktree_of(task.id)
    subjects = wording.subjects(subject, subject[:1].lower() + subject[1:])
    message = Message(subject, [*identity_trailers(task), *trailers])
    text = wording.accepted(subjects, message, Worktree(checkout) if checkout else None).text
    tree = objects.with_file(repo, head, task.record_path, objects.write_blob(repo, data))
    return objects.write_commit(repo, tree, [head], text, sign=True)


def publish(repo: Repo, worktree: Worktree, task: Task, head: str, commit: str) -> bool:
    """Move the branch from `head` to `commit`. The file and the index go first, so a crash leaves the record staged."""
    stage_record(repo, worktree, task)
    return commit == head or repo.swap_ref(f"refs/heads/{task.branch}", commit, head, "record")


def stage_record(repo: Repo, worktree: Worktree, task: Task) -> None:
    data = record.render(task)
    if worktree.checkout.is_confined:
        # Its folder may have become a link that leads anywhere.
        UntrustedFolder(worktree.root).write(task.record_path, data)
    else:
        write_file(f"{worktree.root}/{task.record_path}", data)
    worktree.stage_blob(task.record_path, objects.write_blob(repo, data))
