"""What will move each task. The supervisor acts on it, and `status`, `wait` and the inbox show it.

The invariant: an unfinished task is being worked on, waits for something named that will wake it, or is in the inbox.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import StrEnum

from gitteam.errors import Finding
from gitteam.git.repo import Repo
from gitteam.ledger.events import latest_event
from gitteam.ledger.landings import reverted_by
from gitteam.ledger.local import CUT_OFF, UNFINISHED, TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import REMOTE_KEY
from gitteam.model.queue import Job, Queue
from gitteam.model.rules import COULD_NOT_CHECK, RUN_BUDGET, STALLED
from gitteam.model.state import Need, Progress, TaskState
from gitteam.model.task import Task
from gitteam.rules.allowance import in_dollars
from gitteam.rules.ownership import ClaimSet, PathSet, WriteContext
from gitteam.rules.progress import is_for_review
from gitteam.text import listed
from gitteam.work.progress import at_rest, awaits_only_gates, progress
from gitteam.work.stopped import drop_command, stopped_entry
from gitteam.work.worktrees import began_here

BUDGET_SPENT = "the run's budget is spent"
# Unless a run has it in hand, a task in one of these states stays as it is until someone types a command.
_IDLE = {
    TaskState.READY: "it is ready to land",
    TaskState.DONE: "it is finished, and not judged yet",
    TaskState.ASSIGNED: "no agent has started on it",
}


class Next(StrEnum):
    """What moves a task next."""

    WORKER = "worker"
    # The supervisor has something to do for it right now.
    SUPERVISOR = "supervisor"
    # It was not handed over, or has been taken off: whoever works on it by hand.
    HAND = "hand"
    OTHERS = "others"
    MERGE = "merge"
    PERSON = "person"
    NOTHING = "nothing"


@dataclass(frozen=True)
class Standing:
    """Where a task stands. An entry of a list that is not spawned yet has no `task` and no `now`."""

    name: str
    next: Next
    job: Job | None = None
    task: Task | None = None
    now: Progress | None = None
    # What the queue adds to `now`: why it does not start, the teammates that it waits for, and a need of its own.
    detail: str = ""
    waits_for: list[str] = field(default_factory=list)
    stall: Need | None = None
    is_out_of_money: bool = False
    # Set if waiting is of no use, as the supervisor is not running.
    restart: str = ""

    @property
    def role(self) -> str:
        return self.task.role if self.task else self.job.role if self.job else ""

    @property
    def is_left_over(self) -> bool:
        """True if a supervisor has more to do for it, now or later."""
        return self.job is not None and self.next not in (Next.NOTHING, Next.PERSON)

    @property
    def shown_progress(self) -> Progress | None:
        """`now`, with the reason and the next command that hold once the queue is taken into account."""
        if self.now and self.stall:
            return replace(self.now, detail=self.stall.message, next_command=self.stall.command)
        if self.now and self.job and self.now.state.needs_agent and self.next in (Next.SUPERVISOR, Next.OTHERS):
            detail = self.detail or "its agent starts next"
            return replace(self.now, detail=detail, next_command=self._command, waits_for=self.waits_for)
        if self.now and self.next is Next.WORKER and self.detail:
            return replace(self.now, detail=self.detail, next_command=self._command)
        return self.now

    @property
    def _command(self) -> str:
        return self.stall.command if self.stall else self.restart or f"gitteam wait {self.name}"

    def as_json(self) -> dict[str, str]:
        state, detail, command = "queued", self.detail, self._command
        if now := self.shown_progress:
            state, detail, command = str(now.state), now.detail, now.next_command
        return {"name": self.name, "role": self.role, "state": state, "detail": detail, "next": command}

    @property
    def needs(self) -> list[Need]:
        return [*(self.now.needs if self.now else ()), *filter(None, [self.stall])]

    @property
    def idle(self) -> Need | None:
        """What a person has to start, although nobody asks for it."""
        task, now = self.task, self.now
        if not (task and now) or self.needs or self.next in (Next.WORKER, Next.SUPERVISOR, Next.OTHERS):
            return None
        if now.state not in _IDLE or (now.state is TaskState.ASSIGNED and now.detail):
            return None
        if now.state is TaskState.READY and (request := now.pull_request) and not now.detail:
            link, details = request.url or request.link, [*filter(None, [request.problem])]
            if now.next_command == f"gitteam pr {task.name}":
                return Need(now.state.value, f"{link} lacks its latest work or its reply", now.next_command)
            message = f"it is up for review at {link}" + (f" ({request.state})" if request.number else "")
            message += ", and waits to be merged"
            if request.is_unopened:
                message = f"it is pushed: open its pull request at {link}; once it is merged"
            return Need(now.state.value, message, "gitteam sync", details=details)
        return Need(now.state.value, now.detail or _IDLE[now.state], now.next_command)


def job_standings(snapshot: Snapshot, queue: Queue) -> dict[str, Standing]:
    """Work out where each job that is still on stands. It does not look at a task that has a worker or has landed."""
    found = {}
    for key, job in queue.jobs.items():
        task = snapshot.state.tasks.get(job.task_id)
        if job.shift:
            is_running = TaskFiles(snapshot.repo, job.shift.task_id).live_worker()
            found[key] = Standing(job.name, Next.WORKER if is_running else Next.SUPERVISOR, job, task)
        elif not (job.is_off or job.task_id):
            found[key] = entry_standing(snapshot, queue, job)
        elif not (job.is_off or job.has_landed) and task and task.live:
            found[key] = _of_job(snapshot, queue, job, task, progress(snapshot, task))
    return found


def under_way(standings: list[Standing], kinds: Collection[Next], also: Collection[str] = ()) -> set[str]:
    """Name the tasks that one of `kinds` moves next, and those that wait for them, however indirectly."""
    names = {*also, *(one.name for one in standings if one.next in kinds)}
    waiting = [one for one in standings if one.next is Next.OTHERS]
    while behind := {one.name for one in waiting if names.intersection(one.waits_for)} - names:
        names |= behind
    return names


def watched_for(snapshot: Snapshot, standings: list[Standing]) -> list[str]:
    """Name the tasks that may move without a command here: by a review, a merge, or work by hand or elsewhere."""
    # The ledger may record a merge before the target here has it.
    jobs = {one.name: one for one in standings if one.job and (one.job.shift or not one.task or one.task.live)}
    names = [name for name, one in jobs.items() if one.now and one.now.is_in_review]
    names += [name for name, one in jobs.items() if one.task and is_cut_off(snapshot.repo, one.task)]
    for name in dict.fromkeys(name for one in jobs.values() if one.next is Next.OTHERS for name in one.waits_for):
        if name in jobs:
            if jobs[name].next is Next.MERGE:
                names.append(name)
        elif task := snapshot.state.find(name):
            now = progress(snapshot, task)
            if now.is_in_review or not now.state.has_stalled or is_elsewhere(snapshot, task):
                names.append(name)
    return list(dict.fromkeys(names))


def is_cut_off(repo: Repo, task: Task) -> bool:
    """True if the task is blocked only because the forge was down, or refused the token, at its push."""
    return bool(task.block and task.block.rule == COULD_NOT_CHECK and TaskFiles(repo, task.id).read(CUT_OFF))


def is_elsewhere(snapshot: Snapshot, task: Task) -> bool:
    """True if another clone has the task, and only the shared ledger tells of it here."""
    repo = snapshot.repo
    return REMOTE_KEY in repo.config and not began_here(repo, task) and repo.worktree_of(task.id) is None


def situation(snapshot: Snapshot, task: Task, now: Progress) -> str:
    """Return a value that changes when anything happens to the task."""
    return f"{latest_event(snapshot.repo, snapshot.state.oid, task.id)} {now.state}"


def standing_of(snapshot: Snapshot, queue: Queue, task: Task, *, is_at_rest: bool = False) -> Standing:
    now = at_rest(task) if is_at_rest else progress(snapshot, task)
    job = queue.job_of(task.id)
    files = TaskFiles(snapshot.repo, task.id)
    if files.live_worker():
        return Standing(task.name, Next.WORKER, job, task, now, _busy_with(files, task, now))
    if job and job.shift and task.live:
        return Standing(task.name, Next.SUPERVISOR, job, task, now)
    if job and task.live:
        return _of_job(snapshot, queue, job, task, now)
    if now.state is TaskState.NEEDS_HUMAN or now.stopped_at_failure:
        return Standing(task.name, Next.PERSON, None, task, now)
    if now.state is TaskState.WAITING:
        return Standing(task.name, Next.OTHERS, None, task, now, waits_for=now.waits_for)
    return Standing(task.name, Next.HAND if task.live else Next.NOTHING, None, task, now)


def _busy_with(files: TaskFiles, task: Task, now: Progress) -> str:
    """Say what a worker is doing, where the task's state alone would ask a person to step in."""
    if now.state is TaskState.ASSIGNED and files.read(UNFINISHED) is not None:
        return "its worktree is being set up"
    return "it is being judged" if now.next_command == f"gitteam judge {task.name}" else ""


def _of_job(snapshot: Snapshot, queue: Queue, job: Job, task: Task, now: Progress) -> Standing:
    name, standing = task.name, Standing(task.name, Next.PERSON, job, task, now)
    for_review = now.is_complete and is_for_review(snapshot.team, now, lands=job.land)
    needs_person = now.state is TaskState.NEEDS_HUMAN and not for_review
    if needs_person or (now.stopped_at_failure and now.state is not TaskState.WAITING):
        return standing
    if now.state is TaskState.WAITING:
        return replace(standing, next=Next.OTHERS, waits_for=now.waits_for)
    only_landing = now.is_complete
    if only_landing and not (job.land or for_review):
        return replace(standing, next=Next.MERGE if now.is_in_review else Next.NOTHING)
    if job.rests_in and job.rests_in == situation(snapshot, task, now):
        if job.failure:
            return replace(standing, stall=_failed(job.failure[0], f"gitteam run {name}"))
        return replace(standing, next=Next.MERGE)
    was_edited = now.state.needs_agent and job.ready_at not in ("", snapshot.repo.branch_tip(task.branch))
    was_edited = was_edited and not awaits_only_gates(snapshot.repo, task)
    if was_edited and not has_unread_message(snapshot.repo, task.id, snapshot.state.oid):
        message, other_way = "its branch has changed since it was ready", f"or give it to its agent: gitteam run {name}"
        return replace(standing, stall=Need(STALLED, message, f"gitteam done --as {name}", details=[other_way]))
    # Landing costs nothing, so what is ready still lands when the money is gone.
    if not only_landing and (held_up := _held_up_by_money(queue, job, standing)):
        return held_up
    at_work = [other.name for other in queue.jobs.values() if other.shift]
    if (most := snapshot.team.limits.teammates) is not None and len(at_work) >= most:
        return replace(standing, next=Next.OTHERS, detail="waits for room in the team", waits_for=at_work)
    return replace(standing, next=Next.SUPERVISOR)


def entry_standing(snapshot: Snapshot, queue: Queue, job: Job) -> Standing:
    """Work out where a job stands that has not been spawned."""
    standing = Standing(job.name, Next.PERSON, job)
    if job.is_dropped:
        return replace(standing, next=Next.NOTHING, detail="it was dropped")
    if job.is_off:
        stall = stopped_entry(snapshot.state.tasks, queue, job)
        return replace(standing, detail=stall.message, stall=stall)
    if job.failure:
        return replace(
            standing, detail=job.failure[0].message, stall=_failed(job.failure[0], f"gitteam run {job.name}")
        )
    earlier = [queue.jobs[key] for key in job.after if not _has_landed(snapshot, queue.jobs[key])]
    live = snapshot.state.live()
    if names := [one.name for one in earlier] or _holders(snapshot, job):
        standing = replace(standing, detail=f"waits for {listed(names)} to land", waits_for=names)
        if lost := [one.name for one in earlier if _is_lost(snapshot, one)]:
            message = f"it waits for {listed(lost)}, which was removed, stopped or reverted"
            other_way = "to keep it, run its task list again, after gitteam undo NAME for a task that was reverted"
            return replace(standing, stall=Need(STALLED, message, drop_command([job]), details=[other_way]))
        return replace(standing, next=Next.OTHERS)
    if held_up := _held_up_by_money(queue, job, standing):
        return held_up
    # A task that is blocked runs no agent, and must not stall the rest. The entry may be half spawned already.
    placed = [task.name for task in live if not task.block and not (job.entry and task.batch_key == job.entry.key)]
    most = snapshot.team.limits.teammates if snapshot.has_rules else None
    if most is not None and len(placed) >= most:
        return replace(standing, next=Next.OTHERS, detail="waits for room in the team", waits_for=placed)
    return replace(standing, next=Next.SUPERVISOR, detail="it is next")


def _holders(snapshot: Snapshot, job: Job) -> list[str]:
    """Name the teammates that still hold a file which kept the entry from starting."""
    if not job.wanted or (snapshot.has_rules and snapshot.policy.claims_merge):
        return []
    others = [snapshot.holder(task) for task in snapshot.state.live()]
    context = WriteContext(ClaimSet(job.name, None, job.role, PathSet(), PathSet()), others)
    rivals = (context.rival_for(snapshot.repo.spelling.fold(path)) for path in job.wanted)
    return list(dict.fromkeys(rival.name for rival in rivals if rival))


def _held_up_by_money(queue: Queue, job: Job, standing: Standing) -> Standing | None:
    if queue.money_left(job.budget) != 0:
        return None
    if sharing := [other.name for other in queue.sharing(job.budget)]:
        detail = f"waits for what {listed(sharing)} will leave of the run's budget"
        return replace(standing, next=Next.OTHERS, detail=detail, waits_for=sharing)
    budget = queue.budgets[job.budget]
    if budget.action == "notify":
        return replace(standing, next=Next.SUPERVISOR, is_out_of_money=True)
    command = f"gitteam run {job.name} --budget USD" if job.task_id else "gitteam run --budget USD"
    stall = Need(RUN_BUDGET, f"the run's budget of {in_dollars(budget.limit)} is spent", command)
    return replace(standing, detail=BUDGET_SPENT, stall=stall, is_out_of_money=True)


def _has_landed(snapshot: Snapshot, job: Job) -> bool:
    task = snapshot.any_task(job.task_id) if job.task_id else None
    return task is not None and snapshot.holds_landing(task) and not reverted_by(snapshot, task)


def _is_lost(snapshot: Snapshot, job: Job) -> bool:
    """True if a job whose work is not on the target was removed, reverted, or stopped before it was spawned."""
    if not job.task_id:
        return job.is_off
    task = snapshot.state.tasks.get(job.task_id)
    return task is None or reverted_by(snapshot, task) is not None


def _failed(cause: Finding, command: str) -> Need:
    return Need(STALLED, cause.message, command, details=[*filter(None, [cause.output, cause.hint])])
