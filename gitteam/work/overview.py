"""Where the whole team stands, for `status`, `wait` and the inbox. What nothing will move is put in the inbox here."""

from dataclasses import dataclass, field, replace

from gitteam.ledger.at_rest import tasks_at_rest
from gitteam.ledger.pull_requests import obstacles
from gitteam.ledger.queue import live_supervisor, queue_was_damaged, read_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import Queue
from gitteam.model.rules import FORGE_UNREAD, NO_SUPERVISOR, STALLED
from gitteam.model.state import Need, TaskState
from gitteam.model.task import Task
from gitteam.rules.joining import Clash, clashing
from gitteam.text import listed
from gitteam.work.progress import progress
from gitteam.work.standing import Next, Standing, entry_standing, is_elsewhere, standing_of, under_way, watched_for
from gitteam.work.stopped import run_again, stopped_when

# What the inbox calls an item that is about the whole queue. No teammate can have this name.
SUPERVISOR = "(supervisor)"
RESTART = "gitteam run --restart"


@dataclass(frozen=True)
class Overview:
    """Every task and entry. `unsupervised` is set if handed-over work needs a supervisor, and none is running."""

    standings: list[Standing]
    unsupervised: Need | None
    # The id of the supervisor's process.
    supervisor: int | None = None
    # What two machines gave to different teammates while they shared no ledger.
    clashes: list[Clash] = field(default_factory=list)
    # What keeps the supervisor from taking in a merge or a reviewer's commits.
    obstacles: list[str] = field(default_factory=list)
    # The landed teammates that were left out of `standings`, oldest first.
    landed: list[str] = field(default_factory=list)

    def inbox(self) -> list[tuple[str, str, Need]]:
        """List what needs a person, each with its teammate's name and its task's id."""
        items = [(SUPERVISOR, "", self.unsupervised)] if self.unsupervised else []
        items += _unread(self.standings)
        items += [(SUPERVISOR, "", Need(STALLED, one, "gitteam sync")) for one in self.obstacles]
        for task, finding, command in self.clashes:
            items.append((task.name, task.id, Need(finding.rule, finding.message, command, details=[finding.hint])))
        entries: dict[tuple[str, str, str], list[Standing]] = {}
        for one in self.standings:
            if one.task:
                items += [(one.name, one.task.id, need) for need in one.needs]
            elif one.stall:
                entries.setdefault((one.stall.kind, one.stall.message, one.stall.command), []).append(one)
        for first, *others in entries.values():
            also = [f"the same holds for {listed([one.name for one in others])}"] if others else []
            items += [(first.name, "", replace(need, details=[*need.details, *also])) for need in first.needs]
        return items


def overview(snapshot: Snapshot, most_landed: int | None = None) -> Overview:
    """Say of every task what will move it. Whatever nothing will move gets a need, which puts it in the inbox.

    If more than `most_landed` teammates have landed with nothing more to say, they are only named.
    """
    repo = snapshot.repo
    # Asked first: a supervisor signs off in the queue before it ends.
    was_running = live_supervisor(repo)
    queue = read_queue(repo)
    resting = tasks_at_rest(snapshot)
    left_out = resting - {job.task_id for job in queue.jobs.values() if job.shift}
    if most_landed is None or len(left_out) <= most_landed:
        left_out = set()
    tasks = [
        standing_of(snapshot, queue, task, is_at_rest=task.id in resting)
        for task in snapshot.state.tasks.values()
        if task.id not in left_out
    ]
    # An entry may be stopped after its task has reached the ledger, and before the queue has noted that.
    spawned = {task.batch_key for task in snapshot.state.tasks.values()}
    entries = [job for key, job in queue.unspawned().items() if not (job.is_off and key in spawned)]
    standings = [*tasks, *(entry_standing(snapshot, queue, job) for job in entries)]
    awaited_by: dict[str, list[str]] = {}
    for one in standings:
        for name in one.waits_for if one.job and one.next is Next.OTHERS else ():
            awaited_by.setdefault(name, []).append(one.name)
    # Another clone looks after its own tasks, and a pull request is landed by whoever merges it.
    for one in tasks:
        if one.task and one.name in awaited_by and (is_elsewhere(snapshot, one.task) or _awaits_merge(one)):
            del awaited_by[one.name]
    standings = [_with_stall(queue, one, awaited_by.get(one.name, [])) for one in standings]
    supervisor = was_running or live_supervisor(repo)
    gone = None if supervisor else _unsupervised(snapshot, queue, standings)
    if gone:
        standings = [
            replace(one, detail="waits for the supervisor", restart=gone.command)
            if one.next is Next.SUPERVISOR
            else one
            for one in standings
        ]
    clashes = clashing(snapshot.state.live(), repo.spelling, share_files=snapshot.claims_merge)
    in_the_way = obstacles(repo)
    # With nothing to watch, no poll would tell when they are gone.
    if in_the_way and not watched_for(snapshot, standings):
        in_the_way = []
    landed = [task.name for task in snapshot.state.tasks.values() if task.id in left_out]
    return Overview(standings, gone, supervisor, clashes, in_the_way, landed)


def _unread(standings: list[Standing]) -> list[tuple[str, str, Need]]:
    """One item for each reason that keeps reviews from handed-over tasks. It goes once the forge answers."""
    by_problem: dict[str, list[Task]] = {}
    for one in standings:
        request = one.now.pull_request if one.now else None
        if one.job and one.task and request and request.is_open and request.problem:
            by_problem.setdefault(request.problem, []).append(one.task)
    items = []
    for problem, tasks in by_problem.items():
        message = f"no review reaches {listed([task.name for task in tasks])}"
        details = [problem, "the supervisor keeps trying, and takes over a new token from your next sync"]
        items.append((tasks[0].name, tasks[0].id, Need(FORGE_UNREAD, message, "gitteam sync", details=details)))
    return items


def task_standing(snapshot: Snapshot, task: Task) -> Standing:
    """Say what will move one task, supposing that the supervisor runs or is about to be woken."""
    if task.removed:
        return Standing(task.name, Next.NOTHING, None, task, progress(snapshot, task))
    queue = read_queue(snapshot.repo)
    return _with_stall(queue, standing_of(snapshot, queue, task), [])


def _with_stall(queue: Queue, one: Standing, awaited_by: list[str]) -> Standing:
    """Put a task in the inbox if only a person will move it: it was stopped, or handed-over work waits for it."""
    if one.task is None or one.now is None or one.next not in (Next.HAND, Next.NOTHING) or one.needs:
        return one
    state, message, command = one.now.state, "", one.now.next_command
    off = None if one.job else queue.jobs.get(queue.key_of(one.task.id) or "")
    was_taken_off = off is not None
    if off and command == f"gitteam run {one.name}":
        command = run_again([off])
    if state is TaskState.STOPPED:
        message = stopped_when(off) if off and off.stopped_at else one.now.detail
    elif state is TaskState.ASSIGNED and not one.now.detail and (awaited_by or was_taken_off):
        message = "no agent has started on it"
    elif (state is TaskState.DONE or one.now.must_read_first) and (awaited_by or was_taken_off):
        message = one.now.detail
    elif state is TaskState.READY and awaited_by:
        message = "it is ready, and nothing will land it"
    if not message:
        return one
    details = [f"waiting for it: {listed(awaited_by)}"] if awaited_by else []
    return replace(one, next=Next.PERSON, stall=Need(STALLED, message, command, details=details))


def _awaits_merge(one: Standing) -> bool:
    return one.now is not None and one.now.is_complete and one.now.is_in_review


def _reviewed(one: Standing) -> list[str]:
    return [one.name] if one.now and one.now.is_in_review else []


def _unsupervised(snapshot: Snapshot, queue: Queue, standings: list[Standing]) -> Need | None:
    if queue_was_damaged(snapshot.repo):
        message = "the queue was damaged, so its tasks, budgets and --land are forgotten"
        details = ["give the run's options again; a task list repeats nothing that has landed"]
        return Need(
            NO_SUPERVISOR, message, "gitteam run", details=[*details, "or leave it at that: gitteam stop --all"]
        )
    jobs = [one for one in standings if one.job]
    moving = under_way(standings, [Next.WORKER, Next.SUPERVISOR])
    watched = set(watched_for(snapshot, standings))
    left = [one for one in jobs if one.name in moving or watched.intersection([*one.waits_for, *_reviewed(one)])]
    if not left:
        return None
    ending = "is gone" if queue.is_supervised else "is not running"
    details = [f"it failed: {finding.message}" for finding in queue.failure[:1]]
    if unstarted := [one.name for one in left if one.task is None]:
        details.append(f"queued, and never started: {listed(unstarted)}")
    message = f"the supervisor {ending}, with {listed([one.name for one in left])} unfinished"
    return Need(NO_SUPERVISOR, message, RESTART, details=details)
