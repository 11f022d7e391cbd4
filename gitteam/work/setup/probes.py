"""Prove that the guards fire: try a commit, a write and a merge that they must refuse."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.agent_clis import CLIS
from gitteam.agent_clis.base import probe_failed
from gitteam.errors import Finding
from gitteam.git import objects, probing, worktree_admin
from gitteam.git.layout import Checkout, Marker, write_file
from gitteam.git.lock import team_lock, waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.trailers import compose
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks
from gitteam.ledger.local import READ_CURSOR, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import SCRATCH_PREFIX
from gitteam.workspace.preparation import worktrees_root

_PROBE_FILE = ".gitteam/doctor-probe"
# A teammate that no ledger knows may write nothing, whatever the team file says.
STRANGER = Marker("doctor-probe", "doctor-probe", "doctor-probe")


@contextmanager
def throwaway_worktree(snapshot: Snapshot) -> Iterator[Checkout]:
    """Make a worktree with a teammate's guards. It has no files, and runs none of the project's hooks."""
    repo = snapshot.repo
    path = f"{worktrees_root(repo, snapshot.team)}/{SCRATCH_PREFIX}doctor"
    with waiting_lock(f"{repo.local_dir}/locks/doctor", "another doctor"):
        try:
            with team_lock(repo):
                _clear_away(repo, path)
                checkout = worktree_admin.add_empty(repo, path, detached_at=snapshot.target)
                write_file(f"{checkout.git_dir}/gitteam-probe", b"")
                checkout.mark(STRANGER)
                # Or else the probed hook would read the whole ledger for news.
                TaskFiles(repo, STRANGER.task_id).write(READ_CURSOR, snapshot.state.oid or "")
                git_hooks.activate(repo, checkout)
            yield checkout
        finally:
            with team_lock(repo):
                _clear_away(repo, path)


def probe_commit(checkout: Checkout) -> list[Finding]:
    refused, said = probing.try_commit(Worktree(checkout), _PROBE_FILE)
    if refused and "[removed-task]" in said:
        return []
    outcome = "failed for another cause" if refused else "went through"
    return [probe_failed(f"a commit that the guard must refuse {outcome}", said)]


def probe_merge(snapshot: Snapshot, holder: Worktree) -> list[Finding]:
    """Start a plain merge of unchecked work in `holder`, which has the target checked out."""
    repo = snapshot.repo
    tree = objects.with_file(repo, snapshot.target, _PROBE_FILE, objects.write_blob(repo, b""))
    commit = objects.write_commit(repo, tree, [snapshot.target], compose("Probe", [("Task", STRANGER.task_id)]))
    refused, said = probing.try_start_of_merge(holder, commit)
    if refused and "cause: " in said:
        return []
    outcome = "failed for another cause" if refused else "would start"
    return [probe_failed(f"a plain git merge of unchecked work {outcome}", said)]


def probe_tool_call(repo: Repo, checkout: Checkout) -> list[Finding]:
    """Try a forbidden write through each agent CLI's hook."""
    return [problem for cli in CLIS.values() for problem in cli.probe_write_guard(repo, checkout)]


def _clear_away(repo: Repo, path: str) -> None:
    if worktree_admin.registered_at(repo, path):
        worktree_admin.discard(repo, path)
        git_hooks.deactivate_gone(repo)
        worktree_admin.remove_parent_if_empty(path)
    if os.path.isdir(folder := TaskFiles(repo, STRANGER.task_id).folder):
        shutil.rmtree(folder)
