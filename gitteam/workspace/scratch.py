"""Reused worktrees in which gate commands see exactly one commit's tree."""

import hashlib
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.git import objects, worktree_admin
from gitteam.git.layout import Checkout, read_text, write_file
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.rules.manifests import sways_setup
from gitteam.rules.reproducible import DEPENDENCY_FOLDERS
from gitteam.team.model import Role, Team
from gitteam.workspace.preparation import prepare, worktrees_root

# No teammate's name starts with a dot.
SCRATCH_PREFIX = ".gates-"
_INSTALLED_FOR = "gitteam-installed-for"


@contextmanager
def scratch_worktree(repo: Repo, team: Team, commit: str, role: Role | None) -> Iterator[Checkout]:
    """Check out the commit in the first free scratch worktree, so that nobody waits for another's tests."""
    for number in itertools.count(1):
        with lock_if_free(f"{repo.local_dir}/locks/gates-{number}") as free:
            if free and (checkout := _obtain(repo, f"{worktrees_root(repo, team)}/{SCRATCH_PREFIX}{number}", commit)):
                _reset(repo, checkout, commit, team.worktree.setup)
                prepare(repo, team, role, checkout, for_gates=True)
                yield checkout
                return


def _obtain(repo: Repo, path: str, commit: str) -> Checkout | None:
    """Find or make the worktree. Returns None if it is another repository's, as after a copy or a move."""
    with team_lock(repo):
        checkout = worktree_admin.registered_at(repo, path)
        if os.path.exists(f"{path}/.git"):
            return checkout if checkout and checkout.links_back else None
        if checkout:
            worktree_admin.discard(repo, path)
        return worktree_admin.add_empty(repo, path, detached_at=commit)


def _reset(repo: Repo, checkout: Checkout, commit: str, setup: str | None) -> None:
    """Make the worktree hold exactly the commit. Installed packages stay if the dependencies are the same.

    Keeping them makes setup quick, but a package that another branch asked for could make this one pass.
    """
    stamp, wanted = f"{checkout.git_dir}/{_INSTALLED_FOR}", _dependencies(repo, commit, setup) if setup else ""
    kept = DEPENDENCY_FOLDERS if setup and read_text(stamp) == wanted else ()
    worktree_admin.hold_exactly(Worktree(checkout), commit, kept)
    write_file(stamp, wanted.encode())


def _dependencies(repo: Repo, commit: str, setup: str) -> str:
    inputs = [entry for entry in objects.file_entries(repo, commit).items() if sways_setup(entry[0], setup)]
    return hashlib.sha256(ascii((setup, inputs)).encode()).hexdigest()
