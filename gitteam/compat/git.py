"""What became of `gitteam.git`."""

from gitteam.compat.old_modules import Names
from gitteam.git import inventory, layout, lock, merge_tree, merges, objects, trailers, worktree, worktree_admin
from gitteam.git.repo import Repo


def _tree_without(repo: Repo, treeish: str, path: str) -> str:
    return objects.without_path(repo, objects.tree_of(repo, treeish), path)


MODULES = {
    "gitteam.git.export": Names(worktree_admin),
    "gitteam.git.history": Names(compose=trailers.compose, trailer=trailers.trailer),
    "gitteam.git.holders": Names(worktree),
    "gitteam.git.layout": Names(read_line=layout.read_text),
    "gitteam.git.merging": Names(merges, conflicts_of_pairs=merge_tree.conflicts_of_pairs),
    "gitteam.git.orphans": Names(lock),
    "gitteam.git.snapshots": Names(tree_without=_tree_without),
    "gitteam.git.untracked": Names(
        inventory, furnished_files=inventory.setup_files, noting_furnished=inventory.noting_setup_files
    ),
}
