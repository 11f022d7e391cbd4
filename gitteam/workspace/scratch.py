"""Reused worktrees in which gate commands see exactly one commit's tree."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.git import worktree_admin
from gitteam.git.layout import Checkout
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.rules.reproducible import DEPENDENCY_FOLDERS
from gitteam.team.model import Role, Team
from gitteam.workspace.preparation import prepare, worktrees_root

# No teammate's name starts with a dot.
SCRATCH_PREFIX = ".gates-"


@contextmanager
def scratch_worktree(repo: Repo, team: Team, commit: str, role: Role | None) -> Iterator[Checkout]:
    """The first free one, so that nobody waits for another teammate's tests."""
    for number in itertools.count(1):
        with lock_if_free(f"{repo.local_dir}/locks/gates-{number}") as free:
            if free:
                checkout = _obtain(repo, f"{worktrees_root(repo, team)}/{SCRATCH_PREFIX}{number}", commit)
                # Setup runs each time, as it may build or install the code; kept downloads make that quick.
                kept = DEPENDENCY_FOLDERS if team.worktree.setup else ()
                worktree_admin.hold_exactly(Worktree(checkout), commit, kept)
                prepare(repo, team, role, checkout, for_gates=True)
                yield checkout
                return


def _obtain(repo: Repo, path: str, commit: str) -> Checkout:
    with team_lock(repo):
        checkout = worktree_admin.registered_at(repo, path)
        if checkout and os.path.exists(f"{path}/.git"):
            return checkout
        if checkout:
            worktree_admin.discard(repo, path)
        return worktree_admin.add_empty(repo, path, detached_at=commit)
