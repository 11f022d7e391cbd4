"""Reused worktrees in which gate commands see exactly one commit's tree."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitteam.git import objects, worktree_admin
from gitteam.git.layout import Checkout, read_text, write_file
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.model.names import SCRATCH_PREFIX
from gitteam.narration import say
from gitteam.rules.manifests import setup_inputs
from gitteam.rules.reproducible import DEPENDENCY_FOLDERS
from gitteam.team.model import Role, Team
from gitteam.text import listed
from gitteam.vendor_sandbox import require_writable
from gitteam.workspace.confinement import start_afresh
from gitteam.workspace.ending import end_started_in
from gitteam.workspace.lifeline import Lifeline
from gitteam.workspace.own_code import BUILDS, relink_workspace_packages
from gitteam.workspace.preparation import prepare, worktrees_root

_INSTALLED_FOR = "gitteam-installed-for"
# Every run writes into these, and their tools check them against the sources.
_CHECKED_BY_THEIR_TOOLS = ("__pycache__", ".tox", ".nox", ".gradle")
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")


def require_room(repo: Repo, team: Team) -> None:
    """Raise if a sandbox leaves no place for a scratch worktree, which says nothing about the code to test."""
    first = f"{worktrees_root(repo, team)}/{SCRATCH_PREFIX}1"
    require_writable("run the gates", first, f"{repo.common_dir}/worktrees", repo.local_dir)


@contextmanager
def scratch_worktree(repo: Repo, team: Team, commit: str, role: Role | None) -> Iterator[Checkout]:
    """Check out the commit in the first free scratch worktree, so that nobody waits for another's tests.

    All that setup and the gates leave running there is ended with the block.
    """
    for number in itertools.count(1):
        with lock_if_free(lock := f"{repo.local_dir}/locks/gates-{number}") as free:
            if free and (checkout := _obtain(repo, f"{worktrees_root(repo, team)}/{SCRATCH_PREFIX}{number}", commit)):
                with _ending_processes(f"{lock}.running", checkout.root), Lifeline() as services:
                    wanted = _dependencies(repo, commit, team.worktree.setup) if team.worktree.setup else None
                    if start_afresh(repo, checkout, role):
                        Path(checkout.git_dir, _INSTALLED_FOR).unlink(missing_ok=True)
                    _reset(checkout, commit, wanted)
                    prepare(repo, team, role, checkout, for_gates=True, services=services)
                    if wanted and (relinked := relink_workspace_packages(repo, checkout)):
                        # These are not kept for the next run, whose setup expects no folder there.
                        say(f"redirected to the gates' own checkout: the workspace packages in {listed(relinked)}")
                    elif wanted:
                        stamp = f"{wanted} {_installed(checkout.root)}"
                        write_file(f"{checkout.git_dir}/{_INSTALLED_FOR}", stamp.encode(), durable=False)
                    yield checkout
                return


@contextmanager
def _ending_processes(running: str, root: str) -> Iterator[None]:
    """End the worktree's processes after the block, and before it if the file `running` shows that a run was killed."""
    if os.path.exists(running) and (count := end_started_in(root)):
        say(f"ended what an interrupted run had left running in {root}: {count} in all")
    write_file(running, b"", durable=False)
    try:
        yield
    finally:
        end_started_in(root)
        Path(running).unlink(missing_ok=True)


def _obtain(repo: Repo, path: str, commit: str) -> Checkout | None:
    """Find or make the worktree. Returns None if it is another repository's, as after a copy or a move."""
    with team_lock(repo):
        checkout = worktree_admin.registered_at(repo, path)
        if os.path.exists(f"{path}/.git"):
            return checkout if checkout and checkout.links_back else None
        if checkout:
            worktree_admin.discard(repo, path)
        return worktree_admin.add_empty(repo, path, detached_at=commit)


def _reset(checkout: Checkout, commit: str, dependencies: str | None) -> None:
    """Make the worktree hold exactly the commit. Installed packages stay if setup left them so for these dependencies.

    Keeping them makes setup quick, but a package that another branch or a gate put there could make this one pass.
    """
    stamp, worktree = Path(checkout.git_dir, _INSTALLED_FOR), Worktree(checkout)
    installed_for, _, installed = (read_text(str(stamp)) or "").partition(" ")
    # Until setup has succeeded, the packages may be half installed.
    stamp.unlink(missing_ok=True)
    shutil.rmtree(f"{checkout.git_dir}/{BUILDS}", ignore_errors=True)
    if installed_for == dependencies:
        worktree_admin.hold_exactly(worktree, commit, DEPENDENCY_FOLDERS)
        if _installed(checkout.root, delete_caches=True) == installed:
            return
    worktree_admin.hold_exactly(worktree, commit)


def _dependencies(repo: Repo, commit: str, setup: str) -> str:
    """Digest the files that may change what setup installs, with those that a script of setup's names."""
    files = objects.file_entries(repo, commit)
    scripts = [objects.entry_oid(entry) for path, entry in files.items() if path in setup and " blob " in entry]
    text = "\n".join([setup, *(data.decode(errors="replace") for data in objects.read_blobs(repo, scripts))])
    inputs = [(path, files[path]) for path in setup_inputs(files, text)]
    return hashlib.sha256(ascii((setup, inputs)).encode()).hexdigest()


def _installed(root: str, *, delete_caches: bool = False) -> str:
    """Digest the names, sizes and times of the installed packages' files. Tools' caches among them are left out."""
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(set(folders).difference(_CHECKED_BY_THEIR_TOOLS))
        if os.path.basename(folder) == "node_modules":
            for name in set(folders).intersection(_NODE_CACHES):
                folders.remove(name)
                if delete_caches:
                    shutil.rmtree(f"{folder}/{name}", ignore_errors=True)
        if set(folder[len(root) :].split("/")).isdisjoint(DEPENDENCY_FOLDERS):
            continue
        digest.update(ascii((folder, folders)).encode())
        for name in sorted(files):
            # A service that setup started may be deleting files.
            with suppress(FileNotFoundError):
                status = os.lstat(f"{folder}/{name}")
                digest.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
