"""Turn files on disk into trees, leaving the worktree's own index alone."""

import tempfile
from collections.abc import Sequence

from gitteam.git.runner import NO_HOOKS, nul_joined
from gitteam.git.worktree import Worktree

_PLAIN_INDEX = (*NO_HOOKS, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")


def tree_with_files(worktree: Worktree, treeish: str, paths: Sequence[str], without: Sequence[str] = ()) -> str:
    """A tree like `treeish`, with `paths` as they are on disk: changed, new or gone."""
    with tempfile.TemporaryDirectory() as folder:
        git = Worktree(worktree.checkout, f"{folder}/index").git
        git(*_PLAIN_INDEX, "read-tree", treeish)
        update = (*_PLAIN_INDEX, "update-index", "-z")
        if paths:
            git(*update, "--add", "--remove", "--replace", "--stdin", stdin=nul_joined(list(paths)))
        if without:
            git(*update, "--force-remove", "--stdin", stdin=nul_joined(list(without)))
        return git(*_PLAIN_INDEX, "write-tree", "--missing-ok").text


def staged_tree(worktree: Worktree) -> str:
    """The index as a tree. A conflicting path, whose sides commits hold, is left out."""
    rows = [row for row in worktree.git("ls-files", "-z", "--stage").fields if row.partition("\t")[0].endswith(" 0")]
    with tempfile.TemporaryDirectory() as folder:
        git = Worktree(worktree.checkout, f"{folder}/index").git
        git(*_PLAIN_INDEX, "update-index", "-z", "--index-info", stdin=nul_joined(rows))
        return git(*_PLAIN_INDEX, "write-tree", "--missing-ok").text
