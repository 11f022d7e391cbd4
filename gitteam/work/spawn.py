"""Give a new teammate a task, a branch and a worktree."""

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gitteam.errors import BadInput, Finding, GitteamError, Refusal
from gitteam.git.layout import Checkout
from gitteam.git.lock import lock_if_free, waiting_lock
from gitteam.git.remote import remote_names
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed
from gitteam.ledger.landed import changed_since_landing, is_undone
from gitteam.ledger.local import CHOSEN_START, READ_CURSOR, TORN_DOWN, UNFINISHED, TaskFiles
from gitteam.ledger.remote_refs import as_fetched, remote_name, unshared_ledger
from gitteam.ledger.snapshot import Snapshot, supports
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact_with_result
from gitteam.model.actor import A_PERSON
from gitteam.model.events import Event, EventKind
from gitteam.model.names import LEDGER_BRANCH
from gitteam.model.task import Task, Uncertainty
from gitteam.narration import say, warn
from gitteam.rules.completion import open_uncertainties
from gitteam.rules.reproducible import is_reproducible
from gitteam.team.model import Role
from gitteam.text import command, counted, one_line, quoted
from gitteam.work import naming
from gitteam.work.create_worktree import branch_to_adopt, can_hand_on, create_worktree, make_room, take_back
from gitteam.work.inputs import MOST_TASK_CHARACTERS, checked_text
from gitteam.work.people import decide
from gitteam.work.rescue import RESCUE_REFS
from gitteam.work.target import with_merges
from gitteam.workspace.confinement import require_sandbox


@dataclass(frozen=True)
class Request:
    role: str
    text: str = ""
    name: str | None = None
    after: Sequence[str] = ()
    start: str | None = None
    branch: str | None = None
    batch_key: str = ""
    model: str = ""
    # With no `name`: take one from the task's text, and not from the role.
    named_after_task: bool = False
    # It takes over from the landed task of this name, whatever branch that had.
    follows: bool = False
    # The number of the issue that `text` comes from.
    issue: int | None = None
    # A person wrote `text`, so a pull request may show its links.
    by_person: bool = False


@dataclass(frozen=True)
class Spawned:
    task: Task
    checkout: Checkout
    # It went on from the commits of a branch that was already there.
    adopted: bool = False


def spawn(repo: Repo, request: Request) -> Spawned:
    """Record a new task and make its worktree. After a crash or a failed setup, it finishes the same task."""
    snapshot = Snapshot.take(repo)
    _require_usable_model(snapshot, request)
    if role := snapshot.team.role(request.role):
        require_sandbox(repo, role)
    text = checked_text(request.text, "the task", MOST_TASK_CHARACTERS, may_be_empty=True)
    _require_valid_names(repo, request)
    for task in snapshot.state.live():
        is_same = (task.role, task.text) == (request.role, text) and request.name in (None, task.name)
        if is_same and request.model in ("", task.model) and (finished := finish_if_cut_short(snapshot, task.id)):
            return replace(finished, adopted=request.branch is not None and not task.made_branch)
        if _asks_for_its_worktree(repo, request, text, task):
            return replace(restore_worktree(snapshot, task), adopted=True)
    for problem in unshared_ledger(repo):
        warn(f"{problem.message}; {problem.hint}")
    snapshot = with_merges(snapshot)
    adopted = _adopted_tip(repo, request)
    base = adopted or (snapshot.target if request.start is None else repo.require_commit(request.start))
    _warn_if_apart(snapshot)
    with contextlib.ExitStack() as held:
        snapshot, task = _record_task(repo, request, text, base, held, adopts=adopted is not None)
        if request.start or adopted:
            TaskFiles(repo, task.id).write(CHOSEN_START, "")
        try:
            return replace(_finish(snapshot, task), adopted=adopted is not None)
        except GitFailed:
            with contextlib.suppress(GitteamError):
                take_back(snapshot, task, keep_branch=adopted is not None)
            raise


def record_spawn(snapshot: Snapshot, request: Request) -> Task:
    """Record a new task that starts at the target, and leave its worktree to `finish_if_cut_short`."""
    text = checked_text(request.text, "the task", MOST_TASK_CHARACTERS, may_be_empty=True)
    _require_valid_names(snapshot.repo, request)
    _warn_if_apart(snapshot)
    with contextlib.ExitStack() as held:
        snapshot, task = _record_task(snapshot.repo, request, text, snapshot.target, held, adopts=False)
        TaskFiles(snapshot.repo, task.id).write(READ_CURSOR, snapshot.state.oid or "")
    return task


def spawn_with_grant(
    snapshot: Snapshot, request: Request, paths: Sequence[str], key: str | None, confirm: decide.Confirm | None
) -> Spawned:
    """Spawn a teammate that may write `paths`. The person agrees first, so that a refusal leaves nothing behind."""
    repo = snapshot.repo
    expected = Task("", request.name or _free_name(snapshot, request), request.role, request.text, "", "", now())
    person = decide.get_consent(snapshot, "grant", decide.grant(snapshot, expected, paths), key, confirm)
    spawned = spawn(repo, request)
    try:
        # A signature covers the task's id, so it cannot be made earlier.
        snapshot = Snapshot.take(repo)
        event = decide.record(snapshot, decide.grant(snapshot, snapshot.task(spawned.task.id), paths), person)
    except GitteamError:
        again = command("gitteam", "grant", spawned.task.name, *paths)
        say(f"{spawned.task.name} is spawned; once the cause below is fixed, run {again}")
        raise
    return replace(spawned, task=event.task)


def finish_if_cut_short(snapshot: Snapshot, task_id: str) -> Spawned | None:
    """Finish a spawn that was only recorded, crashed or failed in setup. None if there is none, or it still runs."""
    path = TaskFiles(snapshot.repo, task_id).path(UNFINISHED)
    if not os.path.exists(path):
        return None
    with lock_if_free(path) as abandoned:
        if not abandoned:
            return None
        task = snapshot.task(task_id)
        say(f"making the worktree of {quoted(task.name)}")
        return _finish(snapshot, task)


def _adopted_tip(repo: Repo, request: Request) -> str | None:
    """Return the tip of the branch that the request names, or None if the task gets a new branch."""
    if (branch := request.branch) is None:
        return None
    if tip := branch_to_adopt(repo, branch):
        if request.start:
            message = f"the branch {quoted(branch)} exists, so --branch and --from both say where to start"
            raise BadInput("spawn", Finding("bad-usage", message, "give one"))
        return tip
    remote = remote_name(repo)
    absent = f"there is no branch {quoted(branch)} here" + (f" or on {quoted(remote)}" if remote else "")
    if branch.startswith(("refs/", *(f"{name}/" for name in remote_names(repo)))):
        raise BadInput("spawn", Finding("unknown-revision", absent, "give its name without the remote's"))
    if repo.commit(branch):
        message = f"{quoted(branch)} names a commit, and is no branch"
        raise BadInput("spawn", Finding("unknown-revision", message, "to start there, use --from"))
    say(f"{absent}, so it will be created")
    return None


def inherited_doubts(snapshot: Snapshot, revision: str | None) -> list[Uncertainty]:
    """Return the open uncertainties of the removed task whose saved work `revision` names, if it names any."""
    match = re.fullmatch(rf"{RESCUE_REFS}/(.+-[0-9a-f]{{6}})(-\w+)*", revision or "")
    if not (match and (earlier := snapshot.any_task(match[1]))):
        return []
    doubts = open_uncertainties(snapshot.team.role(earlier.role) or Role(earlier.role), earlier)
    return [Uncertainty(f"U{number}", doubt.text) for number, doubt in enumerate(doubts, 1)]


def _record_task(
    repo: Repo, request: Request, text: str, base: str, held: contextlib.ExitStack, *, adopts: bool
) -> tuple[Snapshot, Task]:
    """Add the task to the ledger, and leave its `UNFINISHED` lock in `held`.

    The lock must exist before the task does, or a crash would leave a task that no spawn finishes. So the name
    is chosen first, and chosen again if the ledger has changed meanwhile.
    """
    suffix = os.urandom(3).hex()

    def edit(fresh: Snapshot) -> tuple[Event | None, Task]:
        task = _new_task(fresh, request, text, base, suffix, adopts=adopts)
        if task.name != name:
            return None, task
        fresh.state.tasks[task.id] = task
        summary = f"spawned as {task.role}: {one_line(text, 100)}"
        trailers = [("Role", task.role), *([("Issue", str(request.issue))] if request.issue else [])]
        trailers += [("Written-By", A_PERSON)] if request.by_person else []
        return Event(EventKind.SPAWN, task, summary, trailers=trailers), task

    # Spawns that choose a name take turns, or each would try the same one.
    turn = waiting_lock(f"{repo.local_dir}/locks/naming", "another spawn")
    with contextlib.nullcontext() if request.name else turn:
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


def restore_worktree(snapshot: Snapshot, task: Task) -> Spawned:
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
    return is_it and text in ("", task.text) and request.model in ("", task.model) and repo.worktree_of(task.id) is None


def _finish(snapshot: Snapshot, task: Task) -> Spawned:
    checkout = create_worktree(snapshot, task)
    files = TaskFiles(snapshot.repo, task.id)
    if not files.read(READ_CURSOR):
        files.write(READ_CURSOR, snapshot.state.oid or "")
    files.delete(TORN_DOWN)
    files.delete(UNFINISHED)
    return Spawned(task, checkout)


def _require_valid_names(repo: Repo, request: Request) -> None:
    naming.require_room_for(repo, LEDGER_BRANCH, "spawn")
    if request.name is not None:
        naming.require_valid_name(request.name)
    if request.branch is None:
        return
    if request.branch == repo.target or naming.is_gitteams(request.branch):
        message = f"a teammate cannot work on {quoted(request.branch)} itself"
        raise BadInput("spawn", Finding("bad-name", message, "leave out --branch"))
    if not repo.is_branch_name(request.branch):
        message = f"{quoted(request.branch)} is not a valid branch name"
        raise BadInput("spawn", Finding("bad-name", message, "use a name such as feature/login"))


def _require_usable_model(snapshot: Snapshot, request: Request) -> None:
    role = snapshot.role(request.role)
    if not request.model:
        return
    if role.command:
        message = f"role {quoted(role.name)} runs a command of its own ({snapshot.team.at(role.line)})"
        raise BadInput("spawn", Finding("bad-usage", message, "leave out --model, and name the model in that command"))
    if not re.fullmatch(r"[!-~]{1,256}", request.model):
        message = f"{quoted(request.model)} is not the name of a model"
        raise BadInput("spawn", Finding("bad-usage", message, "give one word, such as opus"))


def _new_task(snapshot: Snapshot, request: Request, text: str, base: str, suffix: str, *, adopts: bool) -> Task:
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
        _retire_landed_namesake(snapshot, name, request, action)
    branch = request.branch or team.branch_for(name, request.role)
    if holder := next((task for task in live if task.branch == branch), None):
        hint = f"see gitteam show {holder.name}"
        raise Refusal(action, Finding("name-taken", f"{quoted(holder.name)} already works on {quoted(branch)}", hint))
    task = Task(f"{name}-{suffix}", name, request.role, text, branch, base, now(), after, request.batch_key)
    task.model = request.model
    if not adopts:
        naming.require_room_for(snapshot.repo, branch, "spawn")
        # A ledger that cannot store this treats the branch as adopted, so that `remove` keeps it.
        task.made_branch = not task.owns_branch and supports(snapshot, 2)
    task.uncertainties = inherited_doubts(snapshot, request.start)
    return task


def _free_name(snapshot: Snapshot, request: Request) -> str:
    stem = naming.name_for_task(request.text) if request.named_after_task else ""
    return naming.free_name(snapshot, stem or request.role, request.role, request.branch)


def _retire_landed_namesake(snapshot: Snapshot, name: str, request: Request, action: str) -> None:
    """Free the name by closing its earlier task, if all of that has landed. Refuse if the name stays taken."""
    earlier, branch = snapshot.state.find(name), snapshot.team.branch_for(name, request.role)
    is_heir = earlier and (request.follows or (earlier.branch == branch and earlier.owns_branch))
    if earlier and is_heir and not earlier.live and request.branch is None:
        leftovers = changed_since_landing(snapshot.repo, earlier, snapshot.target)
        all_landed = all(map(is_reproducible, leftovers)) and not is_undone(snapshot.repo, earlier, snapshot.target)
        if all_landed and can_hand_on(snapshot.repo, earlier):
            earlier.removed = now()
            return
    if obstacle := naming.name_taken(snapshot, name, request.role, request.branch):
        hint = "choose another --name" + ("" if earlier else f", or adopt the work with --branch {branch}")
        raise Refusal(action, Finding("name-taken", obstacle, hint))


def _warn_if_apart(snapshot: Snapshot) -> None:
    repo = snapshot.repo
    if (theirs := as_fetched(repo, repo.target)) is None or theirs == snapshot.target:
        return
    ahead, behind = repo.ahead_behind(snapshot.target, theirs)
    here, there = quoted(repo.target), quoted(f"{remote_name(repo)}/{repo.target}")
    if behind:
        warn(f"{here} is {counted(behind, 'commit')} behind {there}; the work is checked against {here}")
    if ahead and snapshot.team.landing == "pr":
        warn(f"{here} has {counted(ahead, 'commit')} that {there} lacks; they must get there before the work")
