"""Save what a removal would lose: commits under refs, and what no commit should hold in a folder."""

import glob
import itertools
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from gitteam.git import config, objects
from gitteam.git.inventory import Inventory, commits_beyond, submodule_git_dirs
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.snapshots import staged_tree, tree_with_files, unstaged_paths
from gitteam.git.worktree import Worktree
from gitteam.model.names import LEDGER_REF, REVIEWED_REF
from gitteam.model.task import Task
from gitteam.text import command

RESCUE_REFS = "refs/gitteam/rescue"
RESCUE_FOLDER = ".rescued"


@dataclass(frozen=True)
class Saved:
    """Something that was saved. `where` is a ref or a folder, and `command` brings it back or shows it."""

    what: str
    where: str
    command: str


def earlier_rescues(repo: Repo, task: Task, worktrees: str | None) -> list[Saved]:
    """List what an interrupted removal has already saved. `worktrees` is the folder that holds the worktrees."""
    what = "work from an earlier attempt"
    refs = repo.refs(f"{RESCUE_REFS}/{task.id}", f"{RESCUE_REFS}/{task.id}-*")
    folders = sorted(glob.glob(glob.escape(f"{worktrees}/{RESCUE_FOLDER}/{task.id}") + "*")) if worktrees else []
    return [
        *(Saved(what, ref, command("git", "show", "--first-parent", ref)) for ref in refs),
        *(Saved(what, folder, command("ls", "-AR", folder)) for folder in folders),
    ]


def rescue_work(repo: Repo, task: Task, checkout: Checkout | None, found: Inventory, tip: str | None) -> list[Saved]:
    """Save the commits and files of the worktree and of the branch at `tip`, so that a new task can use them."""
    saved = []
    head = found.head or tip
    if head:
        files = [path for path in [*found.changed, *found.untracked] if path not in found.repositories]
        tree = tree_with_files(Worktree(checkout), head, files) if checkout and files else head
        saved += _startable(repo, task, "the commits and uncommitted files" if files else "the commits", head, tree)
    if tip and head and not repo.is_ancestor(tip, head):
        saved += _startable(repo, task, f"the branch {task.branch}", tip, tip, "-branch")
    if checkout and head and found.changed:
        saved += _staged_versions(repo, task, Worktree(checkout), head)
    return [*saved, *(move_aside(repo, task, checkout, found) if checkout else [])]


def rescue_history(repo: Repo, task: Task, tips: list[str], target: str) -> list[Saved]:
    """Save the commits that only a reflog or the branch still names. That costs nothing, so it needs no --force."""
    known = [target, *repo.refs(LEDGER_REF, REVIEWED_REF, RESCUE_REFS).values()]
    if not commits_beyond(repo, tips, known, task.record_path):
        return []
    ends = repo.independent(tips)
    commit = objects.write_commit(repo, objects.tree_of(repo, ends[0]), ends, f"Earlier commits of {task.name}\n")
    ref = _keep(repo, f"{task.id}-history", commit)
    return [Saved("earlier commits", ref, command("git", "log", "--graph", ref, f"^{repo.target}"))]


def rescue_pushed(repo: Repo, task: Task, commit: str) -> str:
    """Save a tip of the task's pull request that a force-push replaces, unless that is done. Returns its ref."""
    saved = (ref for ref, tip in repo.refs(RESCUE_REFS).items() if tip == commit)
    return next(saved, None) or _keep(repo, f"{task.id}-pushed", commit)


def _startable(repo: Repo, task: Task, what: str, head: str, treeish: str, suffix: str = "") -> list[Saved]:
    """Save a tree as a commit that a new task can start from.

    The old record is left out and the old commits are a second parent, so nothing is attributed to the old task.
    """
    base = repo.merge_base(repo.target_tip(), head) or head
    if not objects.find_blobs(repo, base, task.record_path):
        treeish = objects.without_path(repo, treeish, task.record_path)
    tree = objects.tree_of(repo, treeish)
    if base == head and tree == objects.tree_of(repo, base):
        return []
    ref = _keep(
        repo, task.id + suffix, objects.write_commit(repo, tree, [base, head], f"Rescue the work of {task.name}\n")
    )
    return [Saved(what, ref, command("gitteam", "spawn", task.role, "TASK", "--from", ref))]


def _staged_versions(repo: Repo, task: Task, worktree: Worktree, head: str) -> list[Saved]:
    """Save the index, if a file was staged and then changed again."""
    if not set(worktree.staged(head)).intersection(unstaged_paths(worktree)):
        return []
    commit = objects.write_commit(repo, staged_tree(worktree), [head], f"What {task.name} had staged\n")
    ref = _keep(repo, f"{task.id}-staged", commit)
    return [Saved("the staged versions", ref, command("git", "show", ref))]


def _keep(repo: Repo, name: str, commit: str) -> str:
    """Point a new rescue ref at the commit, and return it. An existing ref is never overwritten."""
    return next(ref for ref in _numbered(f"{RESCUE_REFS}/{name}") if repo.swap_ref(ref, commit, None, "rescue"))


def _numbered(name: str) -> Iterator[str]:
    """Yield NAME, NAME-2, NAME-3 and so on."""
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def rescue_output(task: Task, checkout: Checkout | None, found: Inventory) -> list[Saved]:
    """Save what looks like build output, as a person's file may be among it. It also stays in place, for teardown."""
    if checkout is None or not found.output:
        return []
    folder = f"{_new_folder(checkout, f'{task.id}-output')}/files"
    for path in found.output:
        os.makedirs(os.path.dirname(f"{folder}/{path}"), exist_ok=True)
        try:
            os.link(f"{checkout.root}/{path}", f"{folder}/{path}", follow_symlinks=False)
        except (OSError, NotImplementedError):
            # Not every file system has hard links.
            shutil.copy2(f"{checkout.root}/{path}", f"{folder}/{path}", follow_symlinks=False)
    return [Saved("ignored files that look like build output", folder, command("cp", "-a", f"{folder}/.", "WORKTREE"))]


def _new_folder(checkout: Checkout, name: str) -> str:
    folders = _numbered(f"{os.path.dirname(checkout.root)}/{RESCUE_FOLDER}/{name}")
    return next(folder for folder in folders if not os.path.lexists(folder))


def move_aside(repo: Repo, task: Task, checkout: Checkout, found: Inventory) -> list[Saved]:
    """Move ignored files and inner repositories to a folder. They may be secret or huge, so no commit gets them."""
    folder, saved = _new_folder(checkout, task.id), []
    for path in [*found.ignored, *found.repositories]:
        os.makedirs(os.path.dirname(f"{folder}/files/{path}"), exist_ok=True)
        shutil.move(f"{checkout.root}/{path}", f"{folder}/files/{path}")
    if found.ignored or found.repositories:
        what = "ignored files" + (" and repositories" if found.repositories else "")
        saved.append(Saved(what, f"{folder}/files", command("cp", "-a", f"{folder}/files/.", "WORKTREE")))
    for name in found.submodules:
        copy = f"{folder}/submodules/{name}"
        shutil.copytree(submodule_git_dirs(checkout)[name], copy, symlinks=True, dirs_exist_ok=True)
        config.unset_in_file(repo, f"{copy}/config", "core.worktree")
        saved.append(Saved(f"the submodule {name}", copy, command("git", "fetch", copy, "HEAD")))
    return saved
