"""Make a spawned task's branch and worktree. Each step can be repeated, so a crash leaves nothing stuck."""

import contextlib
import os
from collections.abc import Iterator

from gitteam.agent_clis import install_agent_hooks
from gitteam.errors import Finding, Refusal, require_none
from gitteam.git import worktree_admin
from gitteam.git.inventory import noting_setup_files, take_inventory
from gitteam.git.layout import Checkout, Marker, relative_to, teammate_checkouts
from gitteam.git.lock import team_lock
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks
from gitteam.install.originals import exclude, hide_records
from gitteam.ledger.remote_refs import as_fetched, remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.text import counted, quoted
from gitteam.work import worktrees
from gitteam.work.rescue import rescue_history
from gitteam.work.setup.health import worktree_problems
from gitteam.workspace.confinement import note_confinement, require_sandbox
from gitteam.workspace.preparation import prepare, worktrees_root
from gitteam.workspace.processes import saying_if_slow


def create_worktree(snapshot: Snapshot, task: Task) -> Checkout:
    """Make the worktree, check its files out, run the setup and install the hooks."""
    repo = snapshot.repo
    require_sandbox(repo, role := snapshot.role(task.role))
    checkout = _make_worktree(snapshot, task)
    note_confinement(checkout, role)
    worktree = Worktree(checkout)
    if not worktree_admin.is_filled(checkout):
        with saying_if_slow(f"checking out {task.branch}"):
            worktree_admin.fill(worktree)
        worktree.run_hook_or_warn("post-checkout", "0" * len(task.base), task.base, "1")
    elif (earlier := checkout.marker()) and earlier.task_id != task.id:
        worktree_admin.restart_branch(worktree, task.branch, task.base)
    checkout.mark(Marker(task.name, task.role, task.id))
    with team_lock(repo):
        git_hooks.deactivate(repo, checkout)
    with noting_setup_files(checkout), _ignoring_new_links(snapshot, worktree):
        try:
            prepare(repo, snapshot.team, role, checkout)
        finally:
            # Setup may have changed the config.
            after_setup = Repo(repo.here)
            _install_hooks(after_setup, checkout)
    for problem in [*worktree_problems(repo, checkout), *git_hooks.uninstalled_managers(after_setup)]:
        warn(f"{problem.message}; {problem.hint}")
    return checkout


def can_hand_on(repo: Repo, landed: Task) -> bool:
    """True if a landed task's worktree can be reused: it is here, on its branch, with no merge under way."""
    checkout = repo.worktree_of(landed.id)
    return checkout is not None and not worktrees.off_branch(Worktree(checkout), landed)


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
        return Event(EventKind.REMOVE, task, "removed, as its spawn failed")

    transact(repo, edit)


def make_room(snapshot: Snapshot, task: Task) -> None:
    """Get ready to replace a lost worktree: save the commits that only it names, and restore a missing branch."""
    repo = snapshot.repo
    if old := teammate_checkouts(repo.common_dir).get(task.id):
        require_none("spawn", worktrees.unlinked(snapshot, task, old))
        found, tip = take_inventory(repo, old), repo.branch_tip(task.branch)
        tips = [one for one in [found.head, *found.tips] if one and not (tip and repo.is_ancestor(one, tip))]
        for saved in rescue_history(repo, task, tips, snapshot.target):
            say(f"saved {saved.what} of its old worktree; to see them: {saved.command}")
    if repo.branch_tip(task.branch) is None:
        start = branch_to_adopt(repo, task.branch) or (task.completion.commit if task.completion else task.base)
        if not repo.commit(start):
            message = f"the work of {quoted(task.name)} at {start[:12]} is only in the clone where it was done"
            hint = f"run gitteam pr {task.name} there; to drop the task instead, gitteam remove {task.name} --force"
            raise Refusal("spawn", Finding("no-branch", message, hint))
        say(f"the branch {task.branch} starts again at {start[:12]}")
        with team_lock(repo):
            repo.swap_ref(f"refs/heads/{task.branch}", start, None, "spawn")


def branch_to_adopt(repo: Repo, branch: str) -> str | None:
    """Return the branch's tip. One that was pushed from elsewhere, such as a cloud agent's, is fetched first."""
    ours, name = repo.branch_tip(branch), remote_name(repo)
    if not (name and repo.is_branch_name(branch)) or (ours and not as_fetched(repo, branch)):
        return ours
    try:
        # With the target, so that what the branch took from there is not mistaken for its own work.
        theirs = Remote(repo, name).fetch(branch, repo.target).get(branch)
    except RemoteFailed:
        if ours is None:
            raise
        theirs = as_fetched(repo, branch)
    if ours and theirs and (behind := repo.ahead_behind(ours, theirs)[1]):
        lag = f"{quoted(branch)} is {counted(behind, 'commit')} behind {name}/{branch}"
        warn(f"{lag}; to have them, run git merge {name}/{branch} in the worktree")
    return ours or theirs


@contextlib.contextmanager
def _ignoring_new_links(snapshot: Snapshot, worktree: Worktree) -> Iterator[None]:
    """Have git ignore the links that setup makes. A pattern such as node_modules/ matches a folder, but no link."""
    if not snapshot.team.worktree.setup:
        yield
        return
    repo, before = snapshot.repo, set(worktree.status().untracked)
    try:
        yield
    finally:
        for path in set(worktree.status().untracked) - before:
            if os.path.islink(f"{worktree.root}/{path}"):
                with team_lock(repo):
                    exclude(repo, worktree.checkout, path)


def _install_hooks(repo: Repo, checkout: Checkout) -> None:
    with team_lock(repo):
        git_hooks.write_teammate_hooks(repo)
        git_hooks.activate(repo, checkout)
        git_hooks.install_merge_guard(repo)
        hide_records(repo)
        install_agent_hooks(repo, checkout)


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
