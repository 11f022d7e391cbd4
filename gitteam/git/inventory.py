"""Everything that would be gone with a worktree."""

import filecmp
import os
from dataclasses import dataclass, field

from gitteam.git.holders import persons_checkout
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.runner import Git
from gitteam.git.snapshots import hidden_edits
from gitteam.git.untracked import furnished_files, untracked_files
from gitteam.git.worktree import Worktree
from gitteam.git.worktree_admin import checked_out_submodules, is_filled


@dataclass
class Inventory:
    """`tips` are commits that the worktree's reflog and private refs name. A `repositories` entry is a folder."""

    head: str | None = None
    branch: str | None = None
    operation: str | None = None
    tips: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)


def take_inventory(repo: Repo, checkout: Checkout) -> Inventory:
    # The git dir answers for HEAD even when the folder is gone.
    admin = Worktree(Checkout(checkout.git_dir, checkout.git_dir))
    found = Inventory(admin.commit(), admin.branch(), admin.operation())
    private = admin.git("for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/rewritten").text.split()
    reflog = admin.git("rev-list", "--walk-reflogs", "HEAD", "--").text.split() if found.head else []
    found.tips = list(dict.fromkeys([*reflog, *private, *admin.merge_heads()]))
    present = os.path.exists(f"{checkout.root}/.git")
    worktree = Worktree(checkout)
    if present and is_filled(checkout):
        found.changed = [*worktree.status().changed, *hidden_edits(repo, worktree)]
    if present:
        loose = [path for path in untracked_files(worktree) if path not in found.changed]
        found.repositories = [path.rstrip("/") for path in loose if path.endswith("/")]
        files = [path for path in loose if not path.endswith("/")]
        ignored, furnished = set(worktree.ignored(files)), furnished_files(checkout)
        found.untracked = [path for path in files if path not in ignored and path not in furnished]
        source = persons_checkout(repo)
        found.ignored = [path for path in sorted(ignored - furnished) if not _is_copy(source, checkout, path)]
        found.repositories += [path for path in checked_out_submodules(worktree) if _is_dirty(worktree, path)]
    found.submodules = [name for name, git_dir in submodule_git_dirs(checkout).items() if _has_own_commits(git_dir)]
    return found


def submodule_git_dirs(checkout: Checkout) -> dict[str, str]:
    """By name. A linked worktree has clones of its own, and they go with it."""
    top, found = f"{checkout.git_dir}/modules", {}
    for folder, below, files in os.walk(top):
        if "HEAD" in files and "objects" in below:
            found[os.path.relpath(folder, top)] = folder
            below[:] = [name for name in below if name == "modules"]
    return found


def commits_beyond(repo: Repo, tips: list[str], known: list[str], ignoring: str) -> list[str]:
    """Commits of `tips` that change more than the path `ignoring`, and that `known` does not hold."""
    if not tips:
        return []
    paths = ("--", ":/", f":(top,exclude,literal){ignoring}")
    stdin = "".join(f"{tip}\n" for tip in tips).encode()
    return repo.git("rev-list", "--full-history", "--stdin", "--not", *known, *paths, stdin=stdin).text.split()


def _is_copy(source: Checkout | None, checkout: Checkout, path: str) -> bool:
    if source is None:
        return False
    ours, theirs = f"{checkout.root}/{path}", f"{source.root}/{path}"
    # The main checkout's may be no more than a link to this one.
    leads_here = os.path.realpath(theirs).startswith(f"{checkout.root}/")
    return os.path.isfile(ours) and os.path.isfile(theirs) and not leads_here and filecmp.cmp(ours, theirs, False)


def _is_dirty(worktree: Worktree, submodule: str) -> bool:
    root = f"{worktree.root}/{submodule}"
    # Otherwise it holds its own git dir, or stray files that git does not list.
    if not os.path.isfile(f"{root}/.git"):
        return True
    inner = Worktree(Checkout(root, f"{root}/.git"))
    nested = any(_is_dirty(inner, path) for path in checked_out_submodules(inner))
    return nested or bool(inner.status().changed or untracked_files(inner))


def _has_own_commits(git_dir: str) -> bool:
    git = Git(git_dir, {"GIT_DIR": git_dir, "GIT_WORK_TREE": git_dir})
    return bool(git("rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags").out)
