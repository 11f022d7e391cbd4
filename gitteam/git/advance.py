"""Move a branch forward without harming a checkout of it."""

import os

from gitteam.errors import Finding, Refusal
from gitteam.git.merges import changed_paths
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, GitFailed
from gitteam.git.worktree import Worktree
from gitteam.text import listed, quoted


def worktree_on(repo: Repo, branch: str) -> Worktree | None:
    """The checkout that has `branch`, counting one that is rebasing it. Call it under the team lock."""
    rows = repo.git("worktree", "list", "--porcelain", "-z").fields
    roots = [row.removeprefix("worktree ") for row in rows if row.startswith("worktree ")]
    position, holder = -1, None
    for row in rows:
        position += row.startswith("worktree ")
        if row == f"branch refs/heads/{branch}":
            holder = position
    for checkout in repo.checkouts():
        # For a submodule, git lists the git dir in place of the main checkout.
        is_holder = holder is not None and (checkout.root == roots[holder] if checkout.is_linked else holder == 0)
        worktree = Worktree(checkout)
        if os.path.exists(f"{checkout.root}/.git") and (is_holder or worktree.branch_being_rewritten() == branch):
            return worktree
    return None


def advance(repo: Repo, branch: str, old: str, new: str, worktree: Worktree | None, reason: str) -> bool:
    """Fast-forward under the team lock, running no hooks. False if the branch is no longer at `old`.

    Where it is checked out, the files follow and uncommitted edits stay; if they are in the way, it refuses.
    """
    if worktree is None:
        return repo.swap_ref(f"refs/heads/{branch}", new, old, reason)
    action = f"move {quoted(branch)}"
    if operation := worktree.operation():
        message = f"a {operation} is under way in {quoted(worktree.root)}"
        raise Refusal(action, Finding("target-busy", message, "finish or abort it, then run this again"))
    if repo.branch_tip(branch) != old:
        return False
    keep_everything = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures")
    settings = (*NO_HOOKS, "-c", "maintenance.auto=false", "-c", f"branch.{branch}.mergeOptions=")
    env = {"GIT_REFLOG_ACTION": f"gitteam: {reason}"}
    result = worktree.git(*settings, "merge", "--quiet", *keep_everything, new, env=env, ok=None)
    if result.code == 0:
        return True
    if (now := repo.branch_tip(branch)) != old:
        return now == new
    if in_the_way := _edits_in_the_way(repo, worktree, old, new):
        message = f"uncommitted files in {quoted(worktree.root)} would be overwritten: {listed(in_the_way)}"
        hint = "commit them or move them aside, then run this again"
        raise Refusal(action, Finding("target-dirty", message, hint, path=in_the_way[0]))
    raise GitFailed(("merge",), f"failed with exit code {result.code}", result.err)


def _edits_in_the_way(repo: Repo, worktree: Worktree, old: str, new: str) -> list[str]:
    incoming = changed_paths(repo, old, new)
    status = worktree.status()
    on_disk = [path for path in incoming if os.path.lexists(f"{worktree.root}/{path}")]
    uncommitted = {*status.changed, *status.untracked, *worktree.ignored(on_disk)}
    return [path for path in incoming if path in uncommitted]
