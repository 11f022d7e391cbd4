"""Run `git merge-tree`. The guard loads this for a contended write, so it imports nothing heavy."""

from __future__ import annotations

from gitteam.git.repo import Repo
from gitteam.git.runner import Output
from gitteam.git.worktree import persons_checkout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def merge_tree(repo: Repo, attributes: str, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] | None) -> Output:
    """Run `git merge-tree` with the merge drivers that the commit `attributes` assigns.

    It runs in the person's checkout. Git before 2.43 reads .gitattributes only from the folder that it runs in,
    and a driver may be a script there.
    """
    home = persons_checkout(repo)
    git = repo.git_in(home.root) if home and home.root != repo.git.directory else repo.git
    options = ("-z", "--name-only", "--no-messages")
    return git("-c", f"attr.tree={attributes}", "merge-tree", *options, *arguments, stdin=stdin, ok=ok)


def conflicts_of_pairs(repo: Repo, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """Find the conflicting paths of many merges with one process. Empty if that fails: git 2.38 has no --stdin."""
    stdin = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs).encode()
    result = merge_tree(repo, f"refs/heads/{repo.target}", "--stdin", stdin=stdin, ok=None)
    # Each answer is a status, a tree and the paths, and ends in an empty field.
    answers = result.text.split("\0\0")[:-1]
    if result.code or len(answers) != len(pairs):
        return {}
    return {pair: answer.split("\0")[2:] for pair, answer in zip(pairs, answers, strict=True)}
