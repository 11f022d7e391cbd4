"""Remove a teammate's worktree, branch and task. Each step can be repeated, and none loses work."""

import os
from dataclasses import dataclass

import psutil

from gitteam.errors import CouldNotCheck, Finding, Refusal, require_none
from gitteam.git import config, worktree_admin
from gitteam.git.inventory import Inventory, commits_beyond, take_inventory
from gitteam.git.layout import Checkout, read_text, relative_to, teammate_checkouts
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.merges import changed_paths, trial_merge
from gitteam.git.repo import Repo
from gitteam.git.worktree import worktree_on
from gitteam.install import git_hooks
from gitteam.ledger.landed import is_being_undone, is_undone
from gitteam.ledger.local import BEING_REMOVED, TORN_DOWN, UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.names import LEDGER_BRANCH, REMOTE_KEY
from gitteam.model.rules import LIVE_PROCESS
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.text import command, counted, listed, quoted
from gitteam.work import worktrees
from gitteam.work.rescue import Saved, earlier_rescues, move_aside, rescue_history, rescue_output, rescue_work
from gitteam.workspace.ending import end_started_in, started_in
from gitteam.workspace.preparation import tear_down, worktrees_root

_NOT_ABOUT_COMMITS = ("ignored-files", "inner-repository", LIVE_PROCESS)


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
    require_none(action, worktrees.unlinked(snapshot, task, checkout) if checkout else [])
    found = take_inventory(repo, checkout) if checkout else Inventory()
    if checkout and files.read(BEING_REMOVED) is not None:
        # Files that an interrupted removal deleted are not uncommitted changes.
        found.changed = [path for path in found.changed if os.path.lexists(f"{checkout.root}/{path}")]
    losses = find_losses(snapshot, task, checkout, found, tip)
    has_landed = task.has_landed and not (is_being_undone(task) or is_undone(repo, task, snapshot.target))
    if only_if_landed and not (has_landed or losses):
        losses = [Finding("not-landed", "its task has not landed", f"to drop the task, run gitteam remove {name}")]
    if REMOTE_KEY in repo.config and checkout is None and not worktrees.began_here(repo, task):
        hint = f"remove it there, or here with gitteam remove {name} --force"
        losses.append(Finding("no-worktree", "it was spawned in another clone, which may hold work", hint))
    forced = force and (has_landed or not only_if_landed)
    obstacles = find_obstacles(repo, task, checkout, found)
    in_use_only = bool(losses) and all(loss.rule == LIVE_PROCESS for loss in losses)
    saved = earlier_rescues(repo, task, _folder_above(snapshot, checkout))
    output: list[Saved] = []
    if in_use_only and not (obstacles or forced) and (has_landed or not only_if_landed) and _teardown_of(snapshot):
        # They may be services that setup started, and that teardown stops.
        output = rescue_output(task, checkout, found)
        _tear_down(snapshot, task, checkout, forced=False)
        found = take_inventory(repo, checkout) if checkout else found
        losses = find_losses(snapshot, task, checkout, found, tip)
    require_none(action, [*obstacles, *([] if forced else losses)])

    saved += output or rescue_output(task, checkout, found)
    if any(loss.rule not in _NOT_ABOUT_COMMITS for loss in losses):
        saved += rescue_work(repo, task, checkout, found, tip)
    elif checkout:
        saved += move_aside(repo, task, checkout, found)
    saved += rescue_history(repo, task, list(filter(None, [tip, found.head, *found.tips])), snapshot.target)
    try:
        _tear_down(snapshot, task, checkout, forced=forced)
        kept_branch = _delete(snapshot, task, checkout, tip)
        transact(repo, lambda fresh: _close(fresh, task, saved))
    except BaseException:
        for one in saved:
            say(f"saved {one.what} at {one.where}")
        raise
    return Removed(task, saved, kept_branch)


def find_obstacles(repo: Repo, task: Task, checkout: Checkout | None, found: Inventory) -> list[Finding]:
    """Find what stops a removal even with --force, since saving the files would not help."""
    findings, files = [], TaskFiles(repo, task.id)
    if pid := files.live_process():
        hint = f"end it first: gitteam stop {task.name}"
        findings.append(Finding("live-process", f"its agent is running as process {pid}", hint))
    if os.path.exists(files.path(UNFINISHED)):
        with lock_if_free(files.path(UNFINISHED)) as free:
            if not free:
                findings.append(Finding("live-process", "it is still being spawned", "wait for that to end"))
    if checkout is None:
        return findings
    if found.branch == repo.target:
        hint = f"switch it to another branch: {command('git', '-C', checkout.root, 'switch', task.branch)}"
        findings.append(Finding("target-worktree", f"its worktree has {quoted(repo.target)} checked out", hint))
    if worktree_admin.is_locked(checkout):
        hint = f"if it may go, run {command('git', 'worktree', 'unlock', checkout.root)}"
        findings.append(Finding("locked-worktree", "someone has locked its worktree", hint))
    return findings


def find_losses(
    snapshot: Snapshot, task: Task, checkout: Checkout | None, found: Inventory, tip: str | None
) -> list[Finding]:
    """Find the work that a removal would lose, as it exists nowhere else."""
    repo, force = snapshot.repo, f"to save it and remove the rest, run gitteam remove {task.name} --force"
    reasons = []
    if tip and (unlanded := _unlanded(snapshot, task, tip)):
        reasons.append(("unlanded-commits", f"{quoted(task.branch)} has {unlanded}"))
    if found.head and found.branch is None:
        elsewhere = [f"--exclude={LEDGER_BRANCH}", "--branches", "--remotes", "--tags"]
        if detached := commits_beyond(repo, [found.head], elsewhere, task.record_path):
            reasons.append(
                ("unlanded-commits", f"its detached HEAD has {counted(len(detached), 'commit')} on no branch")
            )
    if found.operation:
        reasons.append(("unfinished-operation", f"a {found.operation} is under way in its worktree"))
    lists = (
        ("uncommitted-work", "uncommitted changes", [path for path in found.changed if path != task.record_path]),
        ("untracked-files", "untracked files", found.untracked),
        ("ignored-files", "ignored files that are new or edited", found.ignored),
        ("inner-repository", "repositories or closed folders inside it", found.repositories),
        ("inner-repository", "submodules with commits on no remote", found.submodules),
    )
    reasons += [(rule, f"its worktree has {what}: {listed(paths)}") for rule, what, paths in lists if paths]
    if checkout and (users := processes_in(checkout.root)):
        reasons.append(("live-process", f"its worktree is in use by {listed(users)}"))
    # One hint, after the last cause.
    return [Finding(*reason, force if reason is reasons[-1] else "") for reason in reasons]


def processes_in(root: str) -> list[str]:
    """Name the processes whose working folder is under `root`, but for this one, its ancestors and setup's."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents()), *started_in(root)}
    return [
        f"{process.info['name']} ({process.pid})"
        for process in psutil.process_iter(["name", "cwd"])
        if process.pid not in ours and process.info["cwd"] and relative_to(process.info["cwd"], root) is not None
    ]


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


def _teardown_of(snapshot: Snapshot) -> str | None:
    return snapshot.team.worktree.teardown if snapshot.has_rules else None


def _tear_down(snapshot: Snapshot, task: Task, checkout: Checkout | None, *, forced: bool) -> None:
    """Run `worktree.teardown` unless it has passed before. A failure keeps the worktree, unless `forced`."""
    repo, files = snapshot.repo, TaskFiles(snapshot.repo, task.id)
    if not _teardown_of(snapshot) or files.read(TORN_DOWN) is not None or files.read(BEING_REMOVED) is not None:
        return
    if checkout is None or not os.path.isdir(checkout.root):
        warn(f"worktree.teardown was not run, as {quoted(task.name)} has no worktree here")
    elif (failure := tear_down(repo, snapshot.team, snapshot.team.role(task.role), checkout)) is None:
        files.write(TORN_DOWN, "")
    elif forced:
        warn(f"{failure.message}; what it should have cleared up is yours to remove")
    else:
        raise Refusal(f"remove {quoted(task.name)}", failure)


def _delete(snapshot: Snapshot, task: Task, checkout: Checkout | None, tip: str | None) -> bool:
    """Delete the worktree and the branch. Returns True if the branch stays, as it was adopted or is in use."""
    repo, files, action = snapshot.repo, TaskFiles(snapshot.repo, task.id), f"remove {quoted(task.name)}"
    if checkout and end_started_in(checkout.root):
        say(f"ended what worktree.setup had left running in {checkout.root}")
    with team_lock(repo):
        moved = Finding("unlanded-commits", "it changed while it was being removed", "run the command again")
        if repo.branch_tip(task.branch) != tip or (checkout and _was_reused(checkout, task)):
            raise Refusal(action, moved)
        if checkout:
            files.write(BEING_REMOVED, checkout.root)
            _require_link(repo, checkout, action)
            worktree_admin.remove(repo, checkout.root)
            worktree_admin.remove_parent_if_empty(checkout.root)
        elif (leftover := files.read(BEING_REMOVED)) and os.path.lexists(leftover):
            warn(f"git could not delete all of {leftover}; what is left there is yours to delete")
        files.write(BEING_REMOVED, checkout.root if checkout else "")
        git_hooks.deactivate_gone(repo)
        shared = any(other.branch == task.branch and other is not task for other in snapshot.state.tasks.values())
        if tip and (not task.owns_branch or shared or worktree_on(repo, task.branch)):
            return True
        if tip and not repo.swap_ref(f"refs/heads/{task.branch}", None, tip, "remove"):
            raise Refusal(action, moved)
        if task.owns_branch:
            config.unset_section(repo, f"branch.{task.branch}")
    return False


def _was_reused(checkout: Checkout, task: Task) -> bool:
    return (marker := checkout.marker()) is not None and marker.task_id != task.id


def _require_link(repo: Repo, checkout: Checkout, action: str) -> None:
    """Fail if the worktree has lost its .git file, since git then cannot tell which files are work."""
    if os.path.lexists(checkout.root) and read_text(f"{checkout.root}/.git") is None:
        hint = f"run {command('git', '-C', repo.git.directory, 'worktree', 'repair')}, then this again"
        finding = Finding("broken-worktree", f"{quoted(checkout.root)} has lost its .git file", hint, unchecked=True)
        raise CouldNotCheck(action, finding)


def _close(snapshot: Snapshot, removed: Task, saved: list[Saved]) -> Event | None:
    if (task := snapshot.state.tasks.get(removed.id)) is None:
        return None
    task.removed = now()
    # The ledger may be shared, so it names refs but no folder of this machine.
    refs = [one.where for one in saved if one.where.startswith("refs/")]
    return Event(EventKind.REMOVE, task, "removed" + (f"; saved at {', '.join(refs)}" if refs else ""))


def _unlanded(snapshot: Snapshot, task: Task, tip: str) -> str:
    """Describe the branch's commits that the target lacks, or return "" if they add nothing.

    Being reachable from some ref proves nothing, since this clone keeps each commit that passed `done`.
    """
    repo = snapshot.repo
    landings = [] if task.was_reopened or is_undone(repo, task, snapshot.target) else reversed(task.completions)
    landed = next((done.commit for done in landings if done.landed and repo.commit(done.commit)), None)
    known = [snapshot.target, *filter(None, [landed])]
    if not (commits := commits_beyond(repo, [tip], known, task.record_path)):
        return ""
    adds = set(trial_merge(repo, snapshot.target, tip).paths) - {task.record_path}
    if landed:
        # After a squash or a rebase the commits differ, and the target may have edited their files again.
        adds &= set(changed_paths(repo, landed, tip))
    return f"{counted(len(commits), 'commit')} not on {quoted(repo.target)}" if adds else ""
