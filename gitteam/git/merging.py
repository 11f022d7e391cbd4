"""A real merge in a teammate's worktree."""

from gitteam.git.runner import GitFailed
from gitteam.git.worktree import Worktree

_PLAIN_MERGE = ("--no-edit", "--ff", "--no-squash", "--no-autostash", "--no-overwrite-ignore")


def merge_into(worktree: Worktree, commit: str, message: str) -> list[str]:
    """Returns the conflicting paths, which are left for the teammate to settle."""
    result = worktree.git("merge", *_PLAIN_MERGE, "--commit", "-m", message, commit, ok=None)
    conflicts = worktree.unmerged() if result.code else []
    if result.code and not conflicts:
        raise GitFailed(("merge",), f"failed with exit code {result.code}", result.err or result.text)
    return conflicts


def conclude_merge(worktree: Worktree) -> None:
    worktree.git("commit", "--no-edit", "--cleanup=strip")
