"""Find where a branch is checked out, and which checkout is the person's."""

import os

from gitteam.errors import Finding, Refusal
from gitteam.git.layout import Checkout, linked_checkouts
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.worktree import Worktree
from gitteam.text import command, listed, quoted


def worktree_on(repo: Repo, branch: str) -> Worktree | None:
    """Find a checkout that is on `branch` or is rebasing it. Call it under the team lock."""
    return next((Worktree(one) for one in _checkouts_of(repo, branch) if one and _exists(one)), None)


def worktree_to_follow(repo: Repo, branch: str) -> Worktree | None:
    """Find the checkout whose files must be updated when `branch` moves. Call it under the team lock.

    It refuses if a checkout of the branch cannot be updated, since that one would show the reverse change as staged.
    """
    checkouts = _checkouts_of(repo, branch)
    if None in checkouts:
        problem, hint = "in a main checkout that cannot be found from here", "run the command there"
    elif lost := [checkout.root for checkout in checkouts if checkout and not _exists(checkout)]:
        problem = f"in {quoted(lost[0])}, which is not there"
        prune = command("git", "worktree", "remove", lost[0])
        hint = f"if it was moved, run git worktree repair in its new place; if it was deleted, run {prune}"
    elif len(checkouts) > 1:
        problem = f"in several places: {listed([checkout.root for checkout in checkouts if checkout])}"
        hint = "run git switch --detach in all but one"
    else:
        return next((Worktree(checkout) for checkout in checkouts if checkout), None)
    raise Refusal(f"move {quoted(branch)}", Finding("target-busy", f"{quoted(branch)} is checked out {problem}", hint))


def persons_checkout(repo: Repo) -> Checkout | None:
    """Find the main checkout. In a bare repository, use the worktree on the target, or else the caller's own."""
    if repo.main_checkout:
        return repo.main_checkout
    linked = [one for one in linked_checkouts(repo.common_dir) if _exists(one) and not one.marker()]
    target = repo.config.get(TARGET_KEY)
    on_target = (one for one in linked if target and Worktree(one).branch() == target)
    return next(on_target, None) or next((one for one in linked if one.root == repo.here.root), None)


def _checkouts_of(repo: Repo, branch: str) -> list[Checkout | None]:
    """List the checkouts of a branch. None stands for a main checkout that its separate git dir does not point to."""
    rows = repo.git("worktree", "list", "--porcelain", "-z").text.split("\0\0")
    has_it = [f"branch refs/heads/{branch}" in row.split("\0") for row in rows]
    roots = {row.split("\0")[0].removeprefix("worktree ") for row, has in zip(rows, has_it, strict=True) if has}
    # The main checkout comes first. For a submodule, git lists the git dir in its place.
    checkouts: list[Checkout | None] = [None] if has_it[0] and repo.main_checkout is None else []
    for checkout in repo.checkouts():
        is_on_it = checkout.root in roots if checkout.is_linked else has_it[0]
        if is_on_it or Worktree(checkout).branch_being_rewritten() == branch:
            checkouts.append(checkout)
    return checkouts


def _exists(checkout: Checkout) -> bool:
    return os.path.exists(f"{checkout.root}/.git")
