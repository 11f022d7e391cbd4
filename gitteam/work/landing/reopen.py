"""Reopen a task whose landing was reverted, with its work on its branch, so that it can land again whole."""

import copy
from dataclasses import dataclass

from gitteam.errors import Finding, GitteamError, Refusal, require_none
from gitteam.git import objects
from gitteam.git.advance import advance
from gitteam.git.lock import landing_lock, team_lock
from gitteam.git.merges import merged_tree
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree, worktree_to_follow
from gitteam.ledger import store
from gitteam.ledger.landed import is_being_undone
from gitteam.ledger.landings import Landing, find_landing, reverted_by, with_landing, with_record_of, work_paths
from gitteam.ledger.local import BEING_REMOVED, TaskFiles
from gitteam.ledger.queue import take_off
from gitteam.ledger.snapshot import Snapshot, supports
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import LANDING_UNDONE, NAME_TAKEN
from gitteam.model.task import UNDONE_BY, Block, Completion, Task
from gitteam.narration import say, warn
from gitteam.text import listed, one_line, quoted
from gitteam.work import naming, worktrees
from gitteam.work.commit_message import Message, Wording
from gitteam.work.spawn import restore_worktree
from gitteam.work.teammate.record_commit import identity_trailers


@dataclass(frozen=True)
class Reopened:
    """`conflicts` are the files in which the work met later changes. They have conflict markers."""

    task: Task
    conflicts: list[str]


def reopen(repo: Repo, task_id: str, landing: Landing, revert: str, why: str) -> Reopened:
    """Put the work back on the task's branch, and the task in the inbox. It can be repeated after a failure."""
    snapshot = Snapshot.take(repo)
    task = _with_a_free_name(snapshot, task_id)
    why = why or _reason_given(task)
    # Before it is open: a run with --land would otherwise land it again.
    take_off(repo, [task_id])
    head, conflicts = _restore_work(snapshot, task, landing, revert)
    if conflicts:
        warn(f"the work meets later changes in {listed(conflicts)}; the conflict markers are on {task.branch}")

    def edit(fresh: Snapshot) -> Event | None:
        reopened = _open_again(fresh, task)
        if not reopened.has_landed:
            return None
        summary = f"{UNDONE_BY} {revert[:12]}"
        told = f"{summary}: {one_line(why)}" if why else summary
        # A completion that was returned is what every ledger format reads as open work.
        reopened.completions.append(Completion(head, now(), returned=told))
        reopened.block, reopened.pull_request = Block(LANDING_UNDONE, told), ""
        reopened.grants = _grants_to_restore(fresh, reopened)
        return Event(EventKind.UNDO, reopened, summary, why, [("Reverted-By", revert)], keeps=head)

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    TaskFiles(repo, task_id).delete(BEING_REMOVED)
    if repo.worktree_of(task_id) is None:
        try:
            restore_worktree(snapshot, task)
        except GitteamError as error:
            cause = error.findings[0]
            warn(f"{cause.message}; to make its worktree, run gitteam spawn {task.role} --branch {task.branch}")
    return Reopened(task, conflicts)


def note_request(repo: Repo, task_id: str, where: str, why: str) -> Task:
    """Record that a landing's revert is up for review. The task is reopened once that is on the target."""
    task = _with_a_free_name(Snapshot.take(repo), task_id)
    summary = f"its revert is up for review at {where}"

    def edit(fresh: Snapshot) -> Event | None:
        noted = _open_again(fresh, task)
        block = Block(LANDING_UNDONE, f"{summary}\n{why or _reason_given(noted)}".strip())
        is_new, noted.block = noted.block != block, block
        return Event(EventKind.UNDO, noted, summary, why) if is_new else None

    return transact(repo, edit).task(task_id)


def reopen_merged(repo: Repo) -> list[str]:
    """Reopen this clone's tasks whose reverts have been merged on the forge, and return their names."""
    snapshot, names = Snapshot.take(repo), []
    for task in filter(is_being_undone, snapshot.state.tasks.values()):
        revert = reverted_by(snapshot, task) if worktrees.began_here(repo, task) else None
        if revert and (landing := find_landing(repo, task, snapshot.target)):
            try:
                with landing_lock(repo):
                    names.append(reopen(repo, task.id, landing, revert, "").task.name)
            except GitteamError as error:
                warn(f"{error.findings[0].message}; to reopen {task.name}, run gitteam undo {task.name}")
    return names


def _reason_given(task: Task) -> str:
    return task.block.message.partition("\n")[2] if task.block and is_being_undone(task) else ""


def _with_a_free_name(snapshot: Snapshot, task_id: str) -> Task:
    """Return the task as it will be open. A removed one gets another name if a later task has its name or branch."""
    found = snapshot.any_task(task_id)
    assert found is not None
    task, others = copy.deepcopy(found), [one for one in snapshot.state.tasks.values() if one.id != task_id]
    if not task.removed and all(other.branch != task.branch or not other.live for other in others):
        return task
    is_in_use = any(other.branch == task.branch for other in others)
    if not task.removed or is_in_use or naming.name_taken(snapshot, task.name, task.role, task.branch):
        if task.removed:
            task.name = naming.free_name(snapshot, task.name, task.role, None)
        task.branch = snapshot.team.branch_for(task.name, task.role)
        task.made_branch = task.branch != f"team/{task.name}" and supports(snapshot, 2)
        if any(other.branch == task.branch and other.live for other in others):
            message = f"another teammate works on {quoted(task.branch)}"
            raise Refusal(f"reopen {quoted(task.name)}", Finding(NAME_TAKEN, message, "land or remove it first"))
        say(f"{found.name} is reopened as {task.name} on {task.branch}, as a later task has its name or branch")
    return task


def _open_again(snapshot: Snapshot, planned: Task) -> Task:
    """Return the ledger's task under its planned name, brought back if it was removed."""
    task = snapshot.state.tasks.get(planned.id)
    if task is None:
        if snapshot.state.find(planned.name):
            message = f"a teammate is already named {quoted(planned.name)}"
            raise Refusal(f"reopen {quoted(planned.name)}", Finding(NAME_TAKEN, message, "run the command again"))
        task = store.reopen_closed(snapshot.repo, snapshot.state, planned.id)
    task.name, task.branch, task.made_branch = planned.name, planned.branch, planned.made_branch
    return task


def _grants_to_restore(snapshot: Snapshot, task: Task) -> list[str]:
    """List what a person had granted, which the landing gave back, less what another teammate has been granted."""
    taken = {path for other in snapshot.state.live() if other.id != task.id for path in other.grants}
    granted = [path for decision in task.decided("grant") for path in decision.paths if path not in taken]
    return list(dict.fromkeys([*task.grants, *granted]))


def _restore_work(snapshot: Snapshot, task: Task, landing: Landing, revert: str) -> tuple[str, list[str]]:
    """Commit the work again on top of the revert, since a merge would take the old commits for landed.

    The branch only moves forward, and keeps what was committed on it after the landing.
    """
    repo, target, action = snapshot.repo, snapshot.target, f"reopen {quoted(task.name)}"
    old = repo.branch_tip(task.branch)
    if old and repo.is_ancestor(revert, old):
        start, (tree, conflicts) = old, with_landing(repo, landing, old)
        if not work_paths(repo, old, tree):
            return old, []
    else:
        start, (tree, conflicts) = target, with_landing(repo, landing, target)
        if old and not repo.is_ancestor(old, target):
            # With the landed commit as a parent, only what the branch added since is merged.
            parents = [target, *filter(None, [repo.commit(landing.done)])]
            # With the record deleted on one side, git would take another task's record for it, renamed.
            tree = with_record_of(repo, task, tree, old)
            tree, later = merged_tree(repo, old, objects.write_commit(repo, tree, parents, "Trial merge\n"))
            tree = with_record_of(repo, task, tree, target)
            conflicts = list(dict.fromkeys([*conflicts, *later]))
            merging = f"{repo.target} into {task.branch}"
            text = _worded(snapshot, task, landing, f"Merge {merging}", f"merge {merging}")
            start = objects.write_commit(repo, objects.tree_of(repo, target), [old, target], text, sign=True)
    text = _worded(snapshot, task, landing, f"Reapply the work of {task.name}", f"reapply the work of {task.name}")
    head = objects.write_commit(repo, tree, [start], text, sign=True)
    if checkout := repo.worktree_of(task.id):
        require_none(action, worktrees.off_branch(Worktree(checkout), task))
    with team_lock(repo):
        if old is None:
            naming.require_room_for(repo, task.branch, action)
            moved = repo.swap_ref(f"refs/heads/{task.branch}", head, None, "undo")
        else:
            moved = advance(repo, task.branch, old, head, worktree_to_follow(repo, task.branch), "undo")
    if not moved:
        raise Refusal(action, Finding("target-busy", f"{quoted(task.branch)} moved meanwhile", "run this again"))
    return head, conflicts


def _worded(snapshot: Snapshot, task: Task, landing: Landing, plain: str, chore: str) -> str:
    wording = Wording(snapshot, task, landing.after, since=landing.before)
    return wording.accepted(wording.subjects(plain, chore), Message(plain, identity_trailers(task))).text
