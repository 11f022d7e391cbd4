"""Make a spawned task's branch and worktree. Each step can be repeated, so a crash leaves nothing stuck."""

import os

from gitteam.git import worktree_admin
from gitteam.git.layout import Checkout, Marker, relative_to
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.git.untracked import noting_furnished
from gitteam.git.worktree import Worktree
from gitteam.install import claude_settings, git_hooks
from gitteam.install.excludes import exclude
from gitteam.install.health import worktree_problems
from gitteam.install.managers import uninstalled_managers
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event, now
from gitteam.ledger.transaction import transact
from gitteam.narration import say
from gitteam.rules.task import Task
from gitteam.work.desk import off_branch
from gitteam.workspace.preparation import prepare, worktrees_root
from gitteam.workspace.shell import saying_if_slow


def furnish(snapshot: Snapshot, task: Task) -> Checkout:
    repo = snapshot.repo
    checkout = _make_worktree(snapshot, task)
    worktree = Worktree(checkout)
    if not worktree_admin.is_filled(checkout):
        with saying_if_slow(f"checking out {task.branch}"):
            worktree_admin.fill(worktree)
        if complaint := worktree.run_hook("post-checkout", "0" * len(task.base), task.base, "1"):
            say(f"warning: the project's post-checkout hook failed:\n{complaint}")
    elif (earlier := checkout.marker()) and earlier.task_id != task.id:
        worktree_admin.restart_branch(worktree, task.branch, task.base)
    checkout.mark(Marker(task.name, task.role, task.id))
    with team_lock(repo):
        git_hooks.deactivate(repo, checkout)
    with noting_furnished(checkout):
        try:
            prepare(repo, snapshot.team, snapshot.role(task.role), checkout)
        finally:
            _install_hooks(repo, checkout)
    for problem in [*worktree_problems(repo, checkout), *uninstalled_managers(Repo(repo.here))]:
        say(f"warning: {problem.message}; {problem.hint}")
    return checkout


def can_hand_on(repo: Repo, landed: Task) -> bool:
    """Whether a landed task's worktree is here and at rest, so that the next task can have it."""
    checkout = repo.worktree_of(landed.id)
    return checkout is not None and not off_branch(Worktree(checkout), landed)


def take_back(snapshot: Snapshot, task: Task, *, keep_branch: bool) -> None:
    """Undo a spawn that git failed to carry out. A worktree that an earlier task used stays."""
    repo = snapshot.repo
    with team_lock(repo):
        checkout = worktree_admin.registered_at(repo, _path(snapshot, task))
        if checkout and worktree_admin.is_filled(checkout):
            # Its files are there, so running the spawn again is quicker, and loses nothing.
            return
        if checkout:
            worktree_admin.discard(repo, checkout.root)
        if not keep_branch:
            repo.swap_ref(f"refs/heads/{task.branch}", None, task.base, "spawn failed")

    def edit(fresh: Snapshot) -> Event:
        fresh.task(task.id).removed = now()
        return Event("remove", task, "removed, as its spawn failed")

    transact(repo, edit)


def _install_hooks(repo: Repo, checkout: Checkout) -> None:
    # Setup may have run a hook manager, which moves the hooks' folder.
    repo = Repo(repo.here)
    with team_lock(repo):
        git_hooks.write_teammate_hooks(repo)
        git_hooks.activate(repo, checkout)
        git_hooks.install_merge_guard(repo)
        claude_settings.install_launchers(repo)
        if repo.main_checkout is None:
            claude_settings.install_hooks(repo, checkout)


def _path(snapshot: Snapshot, task: Task) -> str:
    return f"{worktrees_root(snapshot.repo, snapshot.team)}/{task.name}"


def _make_worktree(snapshot: Snapshot, task: Task) -> Checkout:
    repo, path = snapshot.repo, _path(snapshot, task)
    with team_lock(repo):
        if (main := repo.main_checkout) and (inside := relative_to(os.path.dirname(path), main.root)):
            exclude(repo, main, inside)
        if repo.branch_tip(task.branch) is None:
            repo.swap_ref(f"refs/heads/{task.branch}", task.base, None, "spawn")
        checkout = worktree_admin.registered_at(repo, path)
        if checkout and not os.path.lexists(path):
            worktree_admin.discard(repo, path)
            checkout = None
        return checkout or worktree_admin.add_empty(repo, path, branch=task.branch)
