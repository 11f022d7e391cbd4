"""Turn files on disk into trees, leaving the worktree's own index alone."""

import os
import tempfile
from collections.abc import Container, Mapping, Sequence

from gitteam.git.merges import changed_paths
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, nul_joined
from gitteam.git.worktree import Worktree

_PLAIN_INDEX = (*NO_HOOKS, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")


def tree_with_files(
    worktree: Worktree, treeish: str, paths: Sequence[str], env: Mapping[str, str] | None = None
) -> str:
    """Write a tree like `treeish`, with `paths` as they are on disk: changed, new or deleted."""
    with tempfile.TemporaryDirectory() as folder:
        git = Worktree(worktree.checkout, f"{folder}/index").git
        git.env.update(env or {})
        git(*_PLAIN_INDEX, "read-tree", treeish)
        update = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
        git(*_PLAIN_INDEX, *update, stdin=nul_joined(list(paths)))
        return git(*_PLAIN_INDEX, "write-tree", "--missing-ok").text


def hidden_edits(repo: Repo, worktree: Worktree, among: Container[str] | None = None) -> list[str]:
    """List the edits that `git status` misses: those to files marked assume-unchanged or skip-worktree."""
    marked = [path for path, tag in worktree.index_tags().items() if tag in "hsS"]
    present = [one for one in marked if (among is None or one in among) and os.path.lexists(f"{worktree.root}/{one}")]
    head = worktree.commit() if present else None
    return changed_paths(repo, head, tree_with_files(worktree, head, present)) if head else []


def staged_tree(worktree: Worktree) -> str:
    """Write the index as a tree. Conflicting paths are left out, since commits already have both sides."""
    rows = [row for row in worktree.git("ls-files", "-z", "--stage").fields if row.partition("\t")[0].endswith(" 0")]
    with tempfile.TemporaryDirectory() as folder:
        git = Worktree(worktree.checkout, f"{folder}/index").git
        git(*_PLAIN_INDEX, "update-index", "-z", "--index-info", stdin=nul_joined(rows))
        return git(*_PLAIN_INDEX, "write-tree", "--missing-ok").text


def unstaged_paths(worktree: Worktree) -> list[str]:
    return worktree.git("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff").fields
