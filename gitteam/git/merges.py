"""What merging a branch would change, worked out without a worktree."""

import re
from functools import lru_cache
from typing import NamedTuple

from gitteam.git.holders import persons_checkout
from gitteam.git.repo import Repo
from gitteam.git.runner import Git, GitFailed, Output


class Change(NamedTuple):
    """The result of merging `head` into `target`, and where it differs from `target`."""

    target: str
    head: str
    tree: str
    paths: list[str]
    conflicts: list[str]


def trial_merge(repo: Repo, target: str, head: str) -> Change:
    """`check` and the pipeline each ask for the same merge, so the last one of two commit ids is remembered."""
    are_ids = re.fullmatch(r"[0-9a-f]{80,}", target + head)
    return (_last_trial_merge if are_ids else _trial_merge)(repo, target, head)


def _trial_merge(repo: Repo, target: str, head: str) -> Change:
    tree, conflicts = merged_tree(repo, target, head)
    return Change(target, head, tree, changed_paths(repo, target, tree), conflicts)


_last_trial_merge = lru_cache(maxsize=1)(_trial_merge)


def merged_tree(repo: Repo, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the paths that conflict in it."""
    result = merge_tree(repo, ours, "--write-tree", ours, theirs, ok=(0, 1))
    if not result.fields:
        raise GitFailed(("merge-tree",), "gave no result", result.err)
    tree, *conflicts = result.fields
    # Some conflicts, such as a folder renamed two ways, leave no unmerged file to name.
    return tree, list(dict.fromkeys(filter(None, conflicts))) or (["."] if result.code else [])


def merge_tree(repo: Repo, attributes: str, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] | None) -> Output:
    """With the project's merge drivers, as the commit `attributes` assigns them.

    Git before 2.43 reads .gitattributes only from the folder that it runs in, and a driver may be a script there.
    """
    home = persons_checkout(repo)
    git = Git(home.root, repo.git.env) if home and home.root != repo.git.directory else repo.git
    options = ("-z", "--name-only", "--no-messages")
    return git("-c", f"attr.tree={attributes}", "merge-tree", *options, *arguments, stdin=stdin, ok=ok)


def changed_paths(repo: Repo, old: str, new: str) -> list[str]:
    """Renames count as a deletion and an addition, since both are writes."""
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    # diff-tree loads the index, which it has no use for here; that is most of its time in a large repository.
    no_index = {"GIT_INDEX_FILE": f"{repo.local_dir}/no-index"}
    return repo.git("diff-tree", *options, old, new, "--", env=no_index).fields
