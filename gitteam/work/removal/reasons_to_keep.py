"""Why a teammate's worktree and branch should not be removed."""

import os

import psutil

from gitteam.errors import Finding
from gitteam.git import worktree_admin
from gitteam.git.inventory import Inventory, commits_beyond
from gitteam.git.layout import Checkout, relative_to
from gitteam.git.lock import lock_if_free
from gitteam.git.merges import changed_paths, trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.landed import is_undone
from gitteam.ledger.local import UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import BRANCH
from gitteam.rules.task import Task
from gitteam.text import command, counted, listed, quoted


def obstacles(repo: Repo, task: Task, checkout: Checkout | None, found: Inventory) -> list[Finding]:
    """What --force does not get past, since saving the files would not put it right."""
    findings, files = [], TaskFiles(repo, task.id)
    if pid := files.live_process():
        hint = f"end it first: gitteam stop {task.name}"
        findings.append(Finding("live-process", f"its agent is running as process {pid}", hint))
    if os.path.exists(files.path(UNFINISHED)):
        with lock_if_free(files.path(UNFINISHED)) as free:
            if not free:
                findings.append(Finding("live-process", "it is still being spawned", "wait for that to end"))
    if checkout is None:
        return findings
    if found.branch == repo.target:
        hint = f"switch it to another branch: {command('git', '-C', checkout.root, 'switch', task.branch)}"
        findings.append(Finding("target-worktree", f"its worktree has {quoted(repo.target)} checked out", hint))
    if worktree_admin.is_locked(checkout):
        hint = f"if it may go, run {command('git', 'worktree', 'unlock', checkout.root)}"
        findings.append(Finding("locked-worktree", "someone has locked its worktree", hint))
    return findings


def losses(
    snapshot: Snapshot, task: Task, checkout: Checkout | None, found: Inventory, tip: str | None
) -> list[Finding]:
    """What exists nowhere else."""
    repo, force = snapshot.repo, f"to save it and remove the rest, run gitteam remove {task.name} --force"
    reasons = []
    if tip and (unlanded := _unlanded(snapshot, task, tip)):
        reasons.append(("unlanded-commits", f"{quoted(task.branch)} has {unlanded}"))
    if found.head and found.branch is None:
        elsewhere = [f"--exclude={BRANCH}", "--branches", "--remotes", "--tags"]
        if detached := commits_beyond(repo, [found.head], elsewhere, task.record_path):
            reasons.append(
                ("unlanded-commits", f"its detached HEAD has {counted(len(detached), 'commit')} on no branch")
            )
    if found.operation:
        reasons.append(("unfinished-operation", f"a {found.operation} is under way in its worktree"))
    lists = (
        ("uncommitted-work", "uncommitted changes", [path for path in found.changed if path != task.record_path]),
        ("untracked-files", "untracked files", found.untracked),
        ("ignored-files", "ignored files that are new or edited", found.ignored),
        ("inner-repository", "repositories or closed folders inside it", found.repositories),
        ("inner-repository", "submodules with commits on no remote", found.submodules),
    )
    reasons += [(rule, f"its worktree has {what}: {listed(paths)}") for rule, what, paths in lists if paths]
    if checkout and (users := processes_in(checkout.root)):
        reasons.append(("live-process", f"its worktree is in use by {listed(users)}"))
    # One hint, after the last cause.
    return [Finding(*reason, force if reason is reasons[-1] else "") for reason in reasons]


def processes_in(root: str) -> list[str]:
    """Other than this command and what started it."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    return [
        f"{process.info['name']} ({process.pid})"
        for process in psutil.process_iter(["name", "cwd"])
        if process.pid not in ours and process.info["cwd"] and relative_to(process.info["cwd"], root) is not None
    ]


def _unlanded(snapshot: Snapshot, task: Task, tip: str) -> str:
    """The ledger keeps each commit that passed `done` reachable, so reachability says nothing here."""
    repo = snapshot.repo
    landings = [] if is_undone(repo, task, snapshot.target) else reversed(task.completions)
    landed = next((done.commit for done in landings if done.landed and repo.commit(done.commit)), None)
    known = [snapshot.target, *filter(None, [landed])]
    if not (commits := commits_beyond(repo, [tip], known, task.record_path)):
        return ""
    adds = set(trial_merge(repo, snapshot.target, tip).paths) - {task.record_path}
    if landed:
        # After a squash or a rebase the commits differ, and the target may have edited their files again.
        adds &= set(changed_paths(repo, landed, tip))
    return f"{counted(len(commits), 'commit')} not on {quoted(repo.target)}" if adds else ""
