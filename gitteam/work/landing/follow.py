"""Keep a task's branch up with its pull request: take in what others pushed there, and follow a base that moved.

Each new tip is worked out without the worktree, so a conflict leaves nothing half done. It goes to the teammate.
"""

from collections.abc import Sequence
from contextlib import ExitStack

from gitteam.checks.attribution import task_of_record
from gitteam.checks.pipeline import Stage, evaluate
from gitteam.checks.stack import base_of, replaced_commits
from gitteam.errors import Finding, GitteamError, Refusal, require_none
from gitteam.git import history, objects
from gitteam.git.advance import advance, edits_in_the_way
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.merges import as_if_holding, changed_paths, merged_tree, replayed, trial_merge
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.landings import with_record_of
from gitteam.ledger.local import AWAITS_GATES, MOVED_ONTO, PUSHING, STACKED_ON, TO_MERGE, TaskFiles
from gitteam.ledger.pushed import last_pushed, note_pushed
from gitteam.ledger.queue import read_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.sync import team_remote
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import CONFLICT
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.review import current_completion
from gitteam.text import command, listed, quoted
from gitteam.work import worktrees
from gitteam.work.landing.send_back import send_back
from gitteam.work.progress import awaits_only_gates
from gitteam.work.rescue import rescue_pushed
from gitteam.work.teammate.declaration import WrapUp
from gitteam.work.teammate.declare import wrap_up
from gitteam.work.teammate.update import PULL_REQUEST, merge_message


def follow_all(remote: Remote, their_target: str | None) -> list[Finding]:
    """Follow the pull request of each task here whose agent is not running. Returns what stood in the way."""
    repo, notes = remote.repo, []
    snapshot = Snapshot.take(repo)
    # Until the target has caught up, what a branch takes from the remote's would count as its own work.
    if their_target is None or not repo.is_ancestor(their_target, snapshot.target):
        return []
    in_review = [task for task in snapshot.state.live() if task.pull_request and not task.has_landed]
    with ExitStack() as held:
        here = (task for task in in_review if repo.worktree_of(task.id))
        # The locks come before the fetch, or a push in between would make its answer look like a force-push.
        tasks = [task for task in here if held.enter_context(lock_if_free(TaskFiles(repo, task.id).path(PUSHING)))]
        tips = remote.fetch(*(task.branch for task in in_review)) if tasks else {}
        for task in (task for task in tasks if not _is_in_hand(repo, task)):
            try:
                if follow(Snapshot.take(repo), task.id, tips.get(task.branch)):
                    _say_what_is_next(repo, task)
            except GitteamError as error:
                cause = error.findings[0]
                notes.append(Finding(cause.rule, f"{task.name}: {cause.message}", cause.hint))
    return notes


def _is_in_hand(repo: Repo, task: Task) -> bool:
    """True while a process works on the task, or the supervisor has yet to record how its worker ended."""
    job = read_queue(repo).job_of(task.id)
    return bool(TaskFiles(repo, task.id).live_process() or (job and job.shift))


def follow(snapshot: Snapshot, task_id: str, theirs: str | None) -> bool:
    """Bring a task's branch up to `theirs`, its tip on the remote, and then up to its base. True if there was news.

    Hold the task's `PUSHING` lock from before `theirs` is fetched.
    """
    repo, task = snapshot.repo, snapshot.task(task_id)
    if repo.worktree_of(task.id) is None:
        return False
    took_in = theirs is not None and _take_in(snapshot, task, theirs)
    return _follow_base(snapshot, Snapshot.take(repo).task(task_id) if took_in else task) or took_in


def _take_in(snapshot: Snapshot, task: Task, theirs: str) -> bool:
    repo, head = snapshot.repo, worktrees.head_of(snapshot.repo, task)
    TaskFiles(repo, task.id).delete(TO_MERGE)
    pushed, pusher = last_pushed(repo, task.branch)
    shared = [pushed] if pusher == task.id and repo.commit(pushed) else []
    if theirs == pushed or not (shared or task.pull_request) or repo.is_ancestor(theirs, head):
        return False
    is_rewritten = bool(shared) and not repo.is_ancestor(pushed, theirs)
    if (is_rewritten or not shared) and not objects.find_blobs(repo, theirs, task.record_path):
        return False
    if other := _another_task_in(snapshot, task, head, theirs):
        raise Refusal(_action(task), _merged_too_early(snapshot, task, other, shared[0] if shared else head, theirs))
    worktree = _usable_worktree(repo, task)
    new = theirs if repo.is_ancestor(head, theirs) else None
    if is_rewritten and repo.is_ancestor(pushed, head) and (new := _replayed_on(repo, pushed, head, theirs)):
        _save_what_was_dropped(snapshot, task, pushed, theirs)
    TaskFiles(repo, task.id).write(TO_MERGE, " ".join([theirs, *shared]))
    new = new or _merged(snapshot, task, worktree, PULL_REQUEST, theirs, shared)
    what = "the rewritten branch" if is_rewritten else "new commits"
    worktree.note_incoming(theirs)
    _move(snapshot, task, worktree, head, new)
    note_pushed(repo, task, theirs)
    TaskFiles(repo, task.id).delete(TO_MERGE)
    _record(repo, task, f"took in {what} of its pull request, up to {theirs[:12]}")
    return True


def _follow_base(snapshot: Snapshot, task: Task) -> bool:
    """Move onto a base that was squashed or rebased, and note that the pull request has to go into another branch."""
    repo, files, head = snapshot.repo, TaskFiles(snapshot.repo, task.id), worktrees.head_of(snapshot.repo, task)
    name, base = base_of(snapshot, task, head)
    if replaced := replaced_commits(base, task, head):
        worktree = _usable_worktree(repo, task)
        # A merge would leave the replaced commits in the pull request, and bring them to the target after all.
        new = _replayed_on(repo, replaced[0], head, base.target) if len(replaced) == 1 else None
        new = new or _merged(snapshot, task, worktree, name, base.target, replaced)
        if name != repo.target:
            worktree.note_incoming(base.target)
        _move(snapshot, task, worktree, head, new)
        files.write(MOVED_ONTO, f"{name} {base.target}")
    has_moved = files.read(STACKED_ON) not in (None, name)
    if replaced or has_moved:
        _record(repo, task, f"follows the work that it builds on to {name}")
    if has_moved:
        files.delete(STACKED_ON)
    return bool(replaced) or has_moved


def _another_task_in(snapshot: Snapshot, task: Task, head: str, theirs: str) -> Task | None:
    """Find a task whose pull request was merged into this one's branch. No gate would pass the two as one."""
    repo = snapshot.repo
    change = trial_merge(repo, base_of(snapshot, task, head).snapshot.target, theirs)
    records = [path for path in change.paths if path != task.record_path and task_of_record(path)]
    brought = objects.find_blobs(repo, theirs, *records).keys() - objects.find_blobs(repo, head, *records).keys()
    brought -= objects.find_blobs(repo, snapshot.target, *records).keys()
    return next((other for other in snapshot.state.live() if other.record_path in brought), None)


def _merged_too_early(snapshot: Snapshot, task: Task, other: Task, before: str, theirs: str) -> Finding:
    """Save the remote's branch, and report that another task was merged into it. Only a person undoes that."""
    repo = snapshot.repo
    saved = rescue_pushed(repo, task, theirs)
    lease, remote = f"--force-with-lease={task.branch}:{theirs}", team_remote(repo).name
    take_back = command("git", "push", lease, remote, f"{before}:refs/heads/{task.branch}")
    message = f"the work of {quoted(other.name)} was merged into {quoted(task.branch)}, which has to land first"
    hint = f"a person takes that back with {take_back}; its commits are saved as {saved}"
    return Finding("remote-ahead", message, hint)


def _usable_worktree(repo: Repo, task: Task) -> Worktree:
    worktree = worktrees.worktree_of(repo, task)
    require_none(_action(task), worktrees.off_branch(worktree, task))
    return worktree


def _replayed_on(repo: Repo, since: str, head: str, onto: str) -> str | None:
    """Rebase the commits that came after `since`, so that a rebased branch stays linear. None if that is not clean."""
    for commit in history.commits(repo, "--reverse", "--topo-order", head, f"^{since}"):
        if len(commit.parents) != 1:
            return None
        old, new = (objects.tree_of(repo, one) for one in (commit.parents[0], commit.oid))
        tree, conflicts = replayed(repo, old, new, onto)
        if conflicts:
            return None
        onto = objects.copy_commit(repo, commit.oid, tree, onto)
    return onto


def _save_what_was_dropped(snapshot: Snapshot, task: Task, pushed: str, theirs: str) -> None:
    """Keep the old commits if a force-push did more than rebase them."""
    repo = snapshot.repo
    if merged_tree(repo, theirs, pushed) != (objects.tree_of(repo, theirs), []):
        warn(f"someone has rewritten the pull request of {task.name}, and changed its work")
        warn(f"to see the earlier commits: {command('git', 'log', rescue_pushed(repo, task, pushed))}")


def _merged(snapshot: Snapshot, task: Task, worktree: Worktree, name: str, commit: str, shared: Sequence[str]) -> str:
    """Write the merge of `commit` into the branch, with `shared` as common ground. A conflict sends the work back."""
    repo, head = snapshot.repo, worktrees.head_of(snapshot.repo, task)
    tree, conflicts = merged_tree(repo, as_if_holding(repo, head, shared), as_if_holding(repo, commit, shared))
    if task.record_path in conflicts:
        conflicts.remove(task.record_path)
        tree = with_record_of(repo, task, tree, head)
    if conflicts:
        source = "commits on its pull request" if name == PULL_REQUEST else quoted(name)
        hint = f"run gitteam update --as {task.name}, settle the conflict, commit, and run gitteam done"
        findings = [Finding(CONFLICT, f"{quoted(one)} conflicts with {source}", hint, path=one) for one in conflicts]
        send_back(snapshot, task, f"conflicts with {source} in {listed(conflicts, 3)}", findings)
        raise Refusal(_action(task), *findings)
    return objects.write_commit(
        repo, tree, [head, commit], merge_message(snapshot, task, worktree, head, name), sign=True
    )


def _move(snapshot: Snapshot, task: Task, worktree: Worktree, head: str, new: str) -> None:
    """Move the branch and its files. Work that was finished stays so: it needs the gates again, but not its agent."""
    repo, files = snapshot.repo, TaskFiles(snapshot.repo, task.id)
    incoming = changed_paths(repo, head, new)
    if edited := edits_in_the_way(repo, worktree, dict.fromkeys(incoming, new)):
        message = f"uncommitted changes to {listed(edited)} keep its branch behind its pull request"
        raise Refusal(_action(task), Finding("uncommitted-work", message, f"commit them in {quoted(worktree.root)}"))
    was_finished = awaits_only_gates(repo, task) or _has_passed(snapshot, task, head)
    needs_gates = was_finished and not _has_passed(snapshot, task, new)
    # Before the branch moves, or the supervisor would take the change for a person's unfinished edit.
    if needs_gates:
        files.write(AWAITS_GATES, new)
    with team_lock(repo):
        moved = advance(repo, task.branch, head, new, worktree, "follow the pull request")
    if not moved:
        message = f"{quoted(task.branch)} moved just then"
        raise Refusal(_action(task), Finding("remote-ahead", message, f"run gitteam pr {task.name} again"))
    worktree.run_hook_or_warn("post-merge", "0")
    if needs_gates:
        changed = evaluate(snapshot, task, new, Stage.DONE).work_paths
        wrap_up(snapshot, task, WrapUp(reasons_from_commits=True), [path for path in changed if path in incoming])


def _has_passed(snapshot: Snapshot, task: Task, commit: str) -> bool:
    """True if the last pass of `done` holds for `commit`, record and all."""
    report = evaluate(snapshot, task, commit, Stage.DONE)
    has_record = objects.find_blobs(snapshot.repo, commit, task.record_path)
    return bool(has_record and current_completion(task, report.still_valid))


def _record(repo: Repo, task: Task, summary: str) -> None:
    """Log what happened. The event also has the supervisor look at the task again."""
    transact(repo, lambda fresh: Event(EventKind.PULL_REQUEST, fresh.task(task.id), summary))
    say(f"{task.name} {summary}")


def _say_what_is_next(repo: Repo, task: Task) -> None:
    job = read_queue(repo).job_of(task.id)
    if not (job and job.land):
        say(f"to check it and update its pull request, run gitteam pr {task.name}")


def _action(task: Task) -> str:
    return f"follow the pull request of {quoted(task.name)}"
