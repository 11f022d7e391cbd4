"""Remove a teammate's worktree, branch and task. Each step can be repeated, and none loses work."""

import os
from dataclasses import dataclass

from gitteam.errors import CouldNotCheck, Finding, Refusal, require_none
from gitteam.git import config, worktree_admin
from gitteam.git.holders import worktree_on
from gitteam.git.inventory import Inventory, take_inventory
from gitteam.git.layout import Checkout, read_line, teammate_checkouts
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.install import git_hooks
from gitteam.ledger.landed import is_undone
from gitteam.ledger.local import BEING_REMOVED, UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event, now
from gitteam.ledger.store import REMOTE_KEY
from gitteam.ledger.transaction import transact
from gitteam.narration import say
from gitteam.rules.task import Task
from gitteam.text import command, quoted
from gitteam.work import desk
from gitteam.work.removal import reasons_to_keep
from gitteam.work.removal.rescue import Saved, earlier_rescues, rescue_history, rescue_work
from gitteam.workspace.preparation import worktrees_root


@dataclass(frozen=True)
class Removed:
    task: Task
    saved: list[Saved]
    kept_branch: bool


def remove(repo: Repo, name: str, *, force: bool = False, only_if_landed: bool = False) -> Removed:
    snapshot = Snapshot.take(repo)
    task, action = snapshot.state.named(name), f"remove {quoted(name)}"
    files, tip = TaskFiles(repo, task.id), repo.branch_tip(task.branch)
    checkout = _checkout_of(repo, task)
    require_none(action, desk.unlinked(snapshot, task, checkout) if checkout else [])
    found = take_inventory(repo, checkout) if checkout else Inventory()
    if checkout and files.read(BEING_REMOVED) is not None:
        # What the interrupted removal deleted is nobody's change.
        found.changed = [path for path in found.changed if os.path.lexists(f"{checkout.root}/{path}")]
    losses = reasons_to_keep.losses(snapshot, task, checkout, found, tip)
    has_landed = task.has_landed and not is_undone(repo, task, snapshot.target)
    if only_if_landed and not (has_landed or losses):
        losses = [Finding("not-landed", "its task has not landed", f"to drop the task, run gitteam remove {name}")]
    if REMOTE_KEY in repo.config and checkout is None and not desk.began_here(repo, task):
        hint = f"remove it there, or here with gitteam remove {name} --force"
        losses.append(Finding("no-worktree", "it was spawned in another clone, which may hold work", hint))
    forced = force and (has_landed or not only_if_landed)
    require_none(action, [*reasons_to_keep.obstacles(repo, task, checkout, found), *([] if forced else losses)])

    saved = earlier_rescues(repo, task, _folder_above(snapshot, checkout))
    saved += rescue_work(repo, task, checkout, found, tip) if losses else []
    saved += rescue_history(repo, task, list(filter(None, [tip, found.head, *found.tips])), snapshot.target)
    try:
        kept_branch = _delete(snapshot, task, checkout, tip)
        transact(repo, lambda fresh: _close(fresh, task, saved))
    except BaseException:
        for one in saved:
            say(f"saved {one.what} at {one.where}")
        raise
    return Removed(task, saved, kept_branch)


def _checkout_of(repo: Repo, task: Task) -> Checkout | None:
    if marked := teammate_checkouts(repo.common_dir).get(task.id):
        return marked
    if not os.path.exists(TaskFiles(repo, task.id).path(UNFINISHED)):
        return None
    # A spawn that was cut short may not have marked its worktree.
    with team_lock(repo):
        holder = worktree_on(repo, task.branch)
    is_ours = holder and holder.checkout.is_linked and os.path.basename(holder.root) == task.name
    return holder.checkout if holder and is_ours and holder.checkout.marker() is None else None


def _folder_above(snapshot: Snapshot, checkout: Checkout | None) -> str | None:
    if checkout:
        return os.path.dirname(checkout.root)
    return worktrees_root(snapshot.repo, snapshot.team) if snapshot.has_rules else None


def _delete(snapshot: Snapshot, task: Task, checkout: Checkout | None, tip: str | None) -> bool:
    """True if the branch stays, being someone else's too."""
    repo, files, action = snapshot.repo, TaskFiles(snapshot.repo, task.id), f"remove {quoted(task.name)}"
    with team_lock(repo):
        moved = Finding("unlanded-commits", "it changed while it was being removed", "run the command again")
        if repo.branch_tip(task.branch) != tip or (checkout and _was_handed_on(checkout, task)):
            raise Refusal(action, moved)
        if checkout:
            files.write(BEING_REMOVED, checkout.root)
            _require_link(repo, checkout, action)
            worktree_admin.remove(repo, checkout.root)
            worktree_admin.remove_parent_if_empty(checkout.root)
        elif (leftover := files.read(BEING_REMOVED)) and os.path.lexists(leftover):
            say(f"warning: git could not delete all of {leftover}; what is left there is yours to delete")
        files.write(BEING_REMOVED, checkout.root if checkout else "")
        git_hooks.deactivate_gone(repo)
        shared = any(other.branch == task.branch and other is not task for other in snapshot.state.tasks.values())
        if tip and (task.branch != f"team/{task.name}" or shared or worktree_on(repo, task.branch)):
            return True
        if tip and not repo.swap_ref(f"refs/heads/{task.branch}", None, tip, "remove"):
            raise Refusal(action, moved)
        if task.branch == f"team/{task.name}":
            config.unset_section(repo, f"branch.{task.branch}")
    return False


def _was_handed_on(checkout: Checkout, task: Task) -> bool:
    return (marker := checkout.marker()) is not None and marker.task_id != task.id


def _require_link(repo: Repo, checkout: Checkout, action: str) -> None:
    """Without its .git file, nobody can tell what the folder's files are."""
    if os.path.lexists(checkout.root) and read_line(f"{checkout.root}/.git") is None:
        hint = f"run {command('git', '-C', repo.git.directory, 'worktree', 'repair')}, then this again"
        finding = Finding("broken-worktree", f"{quoted(checkout.root)} has lost its .git file", hint, unchecked=True)
        raise CouldNotCheck(action, finding)


def _close(snapshot: Snapshot, removed: Task, saved: list[Saved]) -> Event | None:
    if (task := snapshot.state.tasks.get(removed.id)) is None:
        return None
    task.removed = now()
    # The ledger may be shared, so it names refs but no folder of this machine.
    refs = [one.where for one in saved if one.where.startswith("refs/")]
    return Event("remove", task, "removed" + (f"; saved at {', '.join(refs)}" if refs else ""))
