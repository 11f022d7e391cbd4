"""A real merge in a teammate's worktree, and many trial merges at once."""

from collections.abc import Sequence

from gitteam.errors import Finding, Refusal
from gitteam.git.merges import merge_tree
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed
from gitteam.git.worktree import Worktree

_PLAIN_MERGE = ("--no-edit", "--ff", "--no-squash", "--no-autostash", "--no-overwrite-ignore")


def merge_into(worktree: Worktree, commit: str, message: str) -> list[str]:
    """Returns the conflicting paths, which are left for the teammate to settle."""
    result = worktree.git("merge", *_PLAIN_MERGE, "--commit", "-m", message, commit, ok=None)
    conflicts = worktree.unmerged() if result.code else []
    if result.code and not conflicts and worktree.merge_heads():
        raise _commit_refused(result.err)
    if result.code and not conflicts:
        raise GitFailed(("merge",), f"failed with exit code {result.code}", result.err or result.text)
    return conflicts


def conclude_merge(worktree: Worktree) -> None:
    if (result := worktree.git("commit", "--no-edit", "--cleanup=strip", ok=None)).code:
        raise _commit_refused(result.err)


def _commit_refused(output: str) -> Refusal:
    message = "the merge is staged, but git or one of the project's hooks refused to commit it"
    hint = "mend what it reports, and finish with git commit -m MESSAGE; git merge --abort takes the merge back"
    return Refusal("finish the merge", Finding("unfinished-operation", message, hint, output=output.strip()))


def conflicts_of_pairs(repo: Repo, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """The conflicting paths of each merge, from one process. Empty if that fails: git 2.38 has no --stdin."""
    stdin = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs).encode()
    result = merge_tree(repo, f"refs/heads/{repo.target}", "--stdin", stdin=stdin, ok=None)
    # Each answer is a status, a tree and the paths, and ends in an empty field.
    answers = result.text.split("\0\0")[:-1]
    if result.code or len(answers) != len(pairs):
        return {}
    return {pair: answer.split("\0")[2:] for pair, answer in zip(pairs, answers, strict=True)}
