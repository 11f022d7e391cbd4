"""Give a new teammate a task, a branch and a worktree."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding, GitteamError, Refusal
from gitteam.git.layout import Checkout
from gitteam.git.lock import lock_if_free, waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed
from gitteam.ledger.landed import changed_since_landing, is_undone
from gitteam.ledger.local import CHOSEN_START, READ_CURSOR, UNFINISHED, TaskFiles
from gitteam.ledger.remote_refs import as_fetched, remote_name, unshared_ledger
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.task import Task, Uncertainty
from gitteam.narration import say, warn
from gitteam.rules.completion import open_uncertainties
from gitteam.rules.reproducible import is_reproducible
from gitteam.team import values
from gitteam.team.model import Role
from gitteam.text import counted, one_line, quoted
from gitteam.work.create_worktree import branch_to_adopt, can_hand_on, create_worktree, make_room, take_back
from gitteam.work.inputs import MOST_TASK_CHARACTERS, checked_text
from gitteam.work.rescue import RESCUE_REFS
from gitteam.workspace.preparation import worktrees_root


@dataclass(frozen=True)
class Request:
    role: str
    text: str = ""
    name: str | None = None
    after: Sequence[str] = ()
    start: str | None = None
    branch: str | None = None
    batch_key: str = ""


@dataclass(frozen=True)
class Spawned:
    task: Task
    checkout: Checkout


def spawn(repo: Repo, request: Request) -> Spawned:
    """Record a new task and make its worktree. After a crash or a failed setup, it finishes the same task."""
    snapshot = Snapshot.take(repo)
    snapshot.role(request.role)
    text = checked_text(request.text, "the task", MOST_TASK_CHARACTERS, may_be_empty=True)
    _require_valid_names(repo, request)
    for task in snapshot.state.live():
        is_same = (task.role, task.text) == (request.role, text) and request.name in (None, task.name)
        if is_same and (finished := finish_if_cut_short(snapshot, task.id)):
            return finished
        if _asks_for_its_worktree(repo, request, text, task):
            return _restore_worktree(snapshot, task)
    for problem in unshared_ledger(repo):
        warn(f"{problem.message}; {problem.hint}")
    base = starting_commit(snapshot, request.start, request.branch)
    with contextlib.ExitStack() as held:
        snapshot, task = _record_task(repo, request, text, base, held)
        if request.start or request.branch:
            TaskFiles(repo, task.id).write(CHOSEN_START, "")
        try:
            return _finish(snapshot, task)
        except GitFailed:
            with contextlib.suppress(GitteamError):
                take_back(snapshot, task, keep_branch=request.branch is not None)
            raise


def finish_if_cut_short(snapshot: Snapshot, task_id: str) -> Spawned | None:
    """Finish a spawn that crashed or whose setup failed. Returns None if there is none, or it still runs."""
    path = TaskFiles(snapshot.repo, task_id).path(UNFINISHED)
    if not os.path.exists(path):
        return None
    with lock_if_free(path) as abandoned:
        if not abandoned:
            return None
        task = snapshot.task(task_id)
        say(f"finishing the earlier spawn of {quoted(task.name)}")
        return _finish(snapshot, task)


def starting_commit(snapshot: Snapshot, revision: str | None, branch: str | None) -> str:
    repo = snapshot.repo
    if branch is None:
        start = snapshot.target if revision is None else repo.require_commit(revision)
    elif found := branch_to_adopt(repo, branch):
        start = found
    else:
        remote = remote_name(repo)
        message = f"there is no branch {quoted(branch)} here" + (f" or on {quoted(remote)}" if remote else "")
        raise BadInput("spawn", Finding("unknown-revision", message, "give its name without the remote's"))
    _warn_if_apart(snapshot)
    return start


def inherited_doubts(snapshot: Snapshot, revision: str | None) -> list[Uncertainty]:
    """Return the open uncertainties of the removed task whose saved work `revision` names, if it names any."""
    match = re.fullmatch(rf"{RESCUE_REFS}/(.+-[0-9a-f]{{6}})(-\w+)*", revision or "")
    if not (match and (earlier := snapshot.any_task(match[1]))):
        return []
    doubts = open_uncertainties(snapshot.team.role(earlier.role) or Role(earlier.role), earlier)
    return [Uncertainty(f"U{number}", doubt.text) for number, doubt in enumerate(doubts, 1)]


def _record_task(
    repo: Repo, request: Request, text: str, base: str, held: contextlib.ExitStack
) -> tuple[Snapshot, Task]:
    """Add the task to the ledger, and leave its `UNFINISHED` lock in `held`.

    The lock must exist before the task does, or a crash would leave a task that no spawn finishes. So the name
    is chosen first, and chosen again if the ledger has changed meanwhile.
    """
    suffix = os.urandom(3).hex()

    def edit(fresh: Snapshot) -> tuple[Event | None, Task]:
        task = _new_task(fresh, request, text, base, suffix)
        if task.name != name:
            return None, task
        fresh.state.tasks[task.id] = task
        summary = f"spawned as {task.role}: {one_line(text, 100)}"
        return Event(EventKind.SPAWN, task, summary, trailers=[("Role", task.role)]), task

    # Spawns that choose a name take turns, or each would try the same one.
    naming = waiting_lock(f"{repo.local_dir}/locks/naming", "another spawn")
    with contextlib.nullcontext() if request.name else naming:
        name = request.name or _free_name(Snapshot.take(repo), request)
        while True:
            files = TaskFiles(repo, f"{name}-{suffix}")
            held.enter_context(waiting_lock(files.path(UNFINISHED), "another spawn"))
            try:
                snapshot, task = transact_with_result(repo, edit)
            except (Refusal, BadInput):
                shutil.rmtree(files.folder)
                raise
            if task.name == name:
                return snapshot, snapshot.task(task.id)
            held.close()
            shutil.rmtree(files.folder)
            name = task.name


def _restore_worktree(snapshot: Snapshot, task: Task) -> Spawned:
    say(f"{quoted(task.name)} keeps its task, and gets a worktree here")
    # Before the lock's file exists: whoever finishes a spawn that was cut short saves nothing first.
    make_room(snapshot, task)
    with lock_if_free(TaskFiles(snapshot.repo, task.id).path(UNFINISHED)) as acquired:
        if not acquired:
            message = f"another command is making the worktree of {quoted(task.name)}"
            raise Refusal("spawn", Finding("locked", message, "wait for it to end"))
        return _finish(snapshot, task)


def _asks_for_its_worktree(repo: Repo, request: Request, text: str, task: Task) -> bool:
    """True if the request names the branch of a live task that has no worktree here."""
    is_it = (request.branch, request.role) == (task.branch, task.role) and request.name in (None, task.name)
    return is_it and text in ("", task.text) and repo.worktree_of(task.id) is None


def _finish(snapshot: Snapshot, task: Task) -> Spawned:
    checkout = create_worktree(snapshot, task)
    files = TaskFiles(snapshot.repo, task.id)
    files.write(READ_CURSOR, snapshot.state.oid or "")
    files.delete(UNFINISHED)
    return Spawned(task, checkout)


def _require_valid_names(repo: Repo, request: Request) -> None:
    try:
        if request.name is not None:
            values.name(request.name)
    except ValueError as error:
        raise BadInput("spawn", Finding("bad-name", *error.args)) from None
    if request.branch is not None and (request.branch == repo.target or request.branch.startswith("gitteam/")):
        message = f"a teammate cannot work on {quoted(request.branch)} itself"
        raise BadInput("spawn", Finding("bad-name", message, "leave out --branch"))
    if request.branch is None and repo.branch_tip("team"):
        message = "git cannot make a branch team/NAME while there is a branch 'team'"
        raise BadInput("spawn", Finding("name-taken", message, "rename it: git branch -m team NEW_NAME"))
    if request.branch and request.start:
        raise BadInput("spawn", Finding("bad-usage", "--branch and --from both say where to start", "give one"))


def _new_task(snapshot: Snapshot, request: Request, text: str, base: str, suffix: str) -> Task:
    team, live = snapshot.team, snapshot.state.live()
    action = f"spawn a teammate in role {quoted(request.role)}"
    # In a batch, a task that waits for a human runs no agent, and must not stall the rest.
    counting = [task for task in live if not (request.batch_key and task.block)]
    if team.limits.teammates is not None and len(counting) >= team.limits.teammates:
        message = f"the team is at its limit of {team.limits.teammates} ({team.at(team.key_lines['limits'])})"
        raise Refusal(action, Finding("team-full", message, "land or remove a teammate first; see gitteam status"))
    twin = next((task for task in live if text and (task.role, task.text) == (request.role, text)), None)
    if twin and request.name is None:
        hint = f"see gitteam show {twin.name}; for a second attempt on purpose, add --name NAME"
        raise Refusal(action, Finding("duplicate-task", f"{quoted(twin.name)} already has this task", hint))
    after = [snapshot.state.named(name).id for name in request.after]
    if request.name is None:
        name = _free_name(snapshot, request)
    else:
        name = request.name
        _retire_landed_namesake(snapshot, name, request.branch, action)
    branch = request.branch or f"team/{name}"
    if holder := next((task for task in live if task.branch == branch), None):
        hint = f"see gitteam show {holder.name}"
        raise Refusal(action, Finding("name-taken", f"{quoted(holder.name)} already works on {quoted(branch)}", hint))
    task = Task(f"{name}-{suffix}", name, request.role, text, branch, base, now(), after, request.batch_key)
    task.uncertainties = inherited_doubts(snapshot, request.start)
    return task


def _free_name(snapshot: Snapshot, request: Request) -> str:
    candidates = (f"{request.role}-{number}" if number > 1 else request.role for number in itertools.count(1))
    return next(name for name in candidates if not _name_taken(snapshot, name, request.branch))


def _name_taken(snapshot: Snapshot, name: str, adopted_branch: str | None) -> str | None:
    """Say why the name cannot be used, or return None if it is free."""
    repo = snapshot.repo
    if any(task.name.lower() == name.lower() for task in snapshot.state.tasks.values()):
        return f"a teammate is already named {quoted(name)}"
    if adopted_branch is None and repo.refs(f"refs/heads/team/{name}"):
        return f"the branch 'team/{name}' exists"
    if os.path.lexists(path := f"{worktrees_root(repo, snapshot.team)}/{name}"):
        return f"{quoted(path)} exists"
    return None


def _retire_landed_namesake(snapshot: Snapshot, name: str, adopted_branch: str | None, action: str) -> None:
    """Free the name by closing its earlier task, if all of that has landed. Refuse if the name stays taken."""
    earlier = snapshot.state.find(name)
    if earlier and not earlier.live and earlier.branch == f"team/{name}" and adopted_branch is None:
        leftovers = changed_since_landing(snapshot.repo, earlier, snapshot.target)
        all_landed = all(map(is_reproducible, leftovers)) and not is_undone(snapshot.repo, earlier, snapshot.target)
        if all_landed and can_hand_on(snapshot.repo, earlier):
            earlier.removed = now()
            return
    if obstacle := _name_taken(snapshot, name, adopted_branch):
        hint = "choose another --name" + ("" if earlier else f", or adopt the work with --branch team/{name}")
        raise Refusal(action, Finding("name-taken", obstacle, hint))


def _warn_if_apart(snapshot: Snapshot) -> None:
    repo = snapshot.repo
    if (theirs := as_fetched(repo, repo.target)) is None or theirs == snapshot.target:
        return
    ahead, behind = repo.ahead_behind(snapshot.target, theirs)
    here, there = quoted(repo.target), quoted(f"{remote_name(repo)}/{repo.target}")
    if behind:
        warn(f"{here} is {counted(behind, 'commit')} behind {there}; the work is checked against the local branch")
    if ahead and snapshot.team.landing == "pr":
        warn(f"{here} has {counted(ahead, 'commit')} that {there} lacks; they must get there before the work")
