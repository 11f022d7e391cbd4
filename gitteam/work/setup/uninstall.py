"""Take gitteam out of a clone. Whatever holds work or history stays."""

import contextlib
import os
import shutil
from dataclasses import dataclass

from gitteam.errors import Finding, Refusal, require_none
from gitteam.git import config, worktree_admin
from gitteam.git.advance import undo_half_move
from gitteam.git.layout import linked_checkouts, teammate_checkouts
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.repo import Repo
from gitteam.install import claude_settings, git_hooks, native_access, pre_receive
from gitteam.install.excludes import remove_excludes
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.state import REF
from gitteam.text import quoted
from gitteam.work.removal.rescue import RESCUE_REFS
from gitteam.workspace.scratch import SCRATCH_PREFIX

_ACTION = "uninstall"


@dataclass(frozen=True)
class Uninstalled:
    """What stays."""

    worktrees: list[str]
    refs: list[str]


def uninstall(repo: Repo) -> Uninstalled:
    """Safe to repeat. It needs neither the team file nor the ledger, so it works when they are broken."""
    teammates = teammate_checkouts(repo.common_dir)
    # A `gitteam run` notes its own process beside those of the tasks.
    noted = os.listdir(folder) if os.path.isdir(folder := f"{repo.local_dir}/tasks") else []
    running = [
        Finding("live-process", f"process {pid} is at work on {quoted(name)}", "end it: gitteam stop --all")
        for name in noted
        if (pid := TaskFiles(repo, name).live_process())
    ]
    require_none(_ACTION, running)
    # In a copy of the repository, the worktrees that git lists are the original's.
    own = [checkout for checkout in repo.checkouts() if checkout.links_back or not checkout.is_linked]
    settings = [(checkout, claude_settings.read_settings(checkout)) for checkout in own]
    with contextlib.ExitStack() as held:
        locks = f"{repo.local_dir}/locks"
        for name in os.listdir(locks) if os.path.isdir(locks) else ():
            if not held.enter_context(lock_if_free(f"{locks}/{name}")):
                raise Refusal(_ACTION, Finding("locked", "another gitteam command is at work", "wait for it to end"))
        held.enter_context(team_lock(repo))
        undo_half_move(repo)
        for checkout, content in settings:
            claude_settings.restore(repo, checkout, native_access.withdraw(claude_settings.without_ours(content)))
        git_hooks.deactivate_all(repo)
        git_hooks.remove_merge_guard(repo)
        pre_receive.uninstall(repo)
        _discard_scratch_worktrees(repo)
        remove_excludes(repo)
        for key in dict(config.local_entries(repo)):
            if key.startswith("gitteam."):
                config.unset(repo, key)
        if os.path.isdir(repo.local_dir):
            shutil.rmtree(repo.local_dir)
    return Uninstalled([checkout.root for checkout in teammates.values()], list(repo.refs(REF, RESCUE_REFS)))


def _discard_scratch_worktrees(repo: Repo) -> None:
    for checkout in linked_checkouts(repo.common_dir):
        if not os.path.basename(checkout.root).startswith(SCRATCH_PREFIX):
            continue
        if checkout.links_back:
            worktree_admin.discard(repo, checkout.root)
            worktree_admin.remove_parent_if_empty(checkout.root)
        else:
            shutil.rmtree(checkout.git_dir)
