"""Merge commits: on trial without a worktree, or for real in a teammate's worktree."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from gitteam.errors import Finding, Refusal
from gitteam.git import objects
from gitteam.git.layout import write_file
from gitteam.git.merge_tree import merge_tree
from gitteam.git.reader import is_object_id
from gitteam.git.repo import SUBMODULE_MODE, Repo
from gitteam.git.runner import GitFailed
from gitteam.git.worktree import Worktree

_PLAIN_MERGE = ("--no-edit", "--ff", "--no-squash", "--no-autostash", "--no-overwrite-ignore")


class Change(NamedTuple):
    """The result of merging `head` into `target`, and where it differs from `target`."""

    target: str
    head: str
    tree: str
    paths: list[str]
    conflicts: list[str]


def trial_merge(repo: Repo, target: str, head: str) -> Change:
    """Merge without a worktree. A merge of two commit ids is remembered: `check` and the pipeline both ask for it."""
    if is_object_id(target) and is_object_id(head):
        return repo.remembered(("merge", target, head), lambda: _trial_merge(repo, target, head))
    return _trial_merge(repo, target, head)


def merged_tree(repo: Repo, ours: str, theirs: str) -> tuple[str, list[str]]:
    """Merge two commits without a worktree. Returns the tree and the paths that conflict."""
    result = merge_tree(repo, ours, "--write-tree", ours, theirs, ok=(0, 1))
    if not result.fields:
        raise GitFailed(("merge-tree",), "gave no result", result.err)
    tree, *conflicts = result.fields
    # Some conflicts, such as a folder renamed two ways, leave no unmerged file to name.
    return tree, list(dict.fromkeys(filter(None, conflicts))) or (["."] if result.code else [])


def replayed(repo: Repo, old: str, new: str, onto: str) -> tuple[str, list[str]]:
    """Apply the change from the tree `old` to the tree `new` to a commit, as cherry-pick and revert do."""
    # Git before 2.40 cannot be told the merge base, so both sides get it as their only parent.
    base = objects.write_commit(repo, old, [], "Base\n")
    ours, theirs = (objects.write_commit(repo, tree, [base], "Side\n") for tree in (objects.tree_of(repo, onto), new))
    return merged_tree(repo, ours, theirs)


def as_if_holding(repo: Repo, commit: str, others: Sequence[str]) -> str:
    """Write a stand-in for `commit` that also descends from `others`, so that a merge takes them as common ground."""
    if not others:
        return commit
    return objects.write_commit(repo, objects.tree_of(repo, commit), [commit, *others], "Stand-in\n")


def changed_paths(repo: Repo, old: str, new: str) -> list[str]:
    """List the paths that differ between two trees. A rename counts as a deletion and an addition."""
    # By tree, since a landing commit has the tree of the trial merge before it.
    trees = objects.tree_of(repo, old), objects.tree_of(repo, new)
    files = repo.remembered(("changed", *trees), lambda: objects.differing_files(repo, *trees))
    repo.changed_submodules.update(path for path, entry in files if entry.startswith(SUBMODULE_MODE))
    return sorted({path for path, _ in files}, key=os.fsencode)


def merge_into(worktree: Worktree, commit: str, message: str) -> list[str]:
    """Merge a commit into a worktree. Returns the conflicting paths, which are left for the teammate to resolve."""
    result = worktree.git("merge", *_PLAIN_MERGE, "--commit", "-m", message, commit, ok=None)
    conflicts = worktree.unmerged() if result.code else []
    if result.code and not conflicts and worktree.merge_heads():
        raise _commit_refused(result.err)
    if result.code and not conflicts:
        raise GitFailed(("merge",), f"failed with exit code {result.code}", result.err or result.text)
    return conflicts


def start_merge_as(worktree: Worktree, commit: str, stand_in: str, message: str) -> list[str]:
    """Stage a merge of `commit`, worked out with `stand_in` in its place. Returns the conflicting paths."""
    options = [option for option in _PLAIN_MERGE if option != "--ff"]
    result = worktree.git("merge", *options, "--no-ff", "--no-commit", "-m", message, stand_in, ok=None)
    if not worktree.merge_heads():
        raise GitFailed(("merge",), f"failed with exit code {result.code}", result.err or result.text)
    write_file(f"{worktree.checkout.git_dir}/MERGE_HEAD", f"{commit}\n".encode())
    return worktree.unmerged()


def conclude_merge(worktree: Worktree) -> None:
    if (result := worktree.git("commit", "--no-edit", "--cleanup=strip", ok=None)).code:
        raise _commit_refused(result.err)


def _trial_merge(repo: Repo, target: str, head: str) -> Change:
    tree, conflicts = merged_tree(repo, target, head)
    return Change(target, head, tree, changed_paths(repo, target, tree), conflicts)


def _commit_refused(output: str) -> Refusal:
    message = "the merge is staged, but git or one of the project's hooks refused to commit it"
    hint = "fix what it reports, and finish with git commit -m MESSAGE; git merge --abort undoes the merge"
    return Refusal("finish the merge", Finding("unfinished-operation", message, hint, output=output.strip()))
