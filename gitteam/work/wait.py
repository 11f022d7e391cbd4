"""Block until teammates are no longer at work."""

import time
from collections.abc import Sequence
from dataclasses import replace

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles, live_runs
from gitteam.ledger.queue import live_supervisor, read_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.state import Progress, TaskState
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.text import listed
from gitteam.work.overview import Overview, overview
from gitteam.work.progress import with_empty_landing
from gitteam.work.standing import Next, Standing, under_way

_LONGEST_PAUSE_SECONDS = 2
# A teammate that was just spawned gets this long to show that an agent works on it.
_START_SECONDS = 30


def wait(repo: Repo, names: Sequence[str], timeout: float | None, *, for_any: bool) -> list[tuple[Task, Progress]]:
    """Like `wait_for`, but return only the progress of the teammates that have been spawned."""
    rows = wait_for(repo, names, timeout, for_any=for_any).standings
    return [(one.task, one.now) for one in rows if one.task and one.now]


def wait_for(repo: Repo, names: Sequence[str], timeout: float | None, *, for_any: bool) -> Overview:
    """Wait for the named teammates and queued tasks, or for all of them, and return where each stands."""
    state, queued = Snapshot.take(repo).state, {job.name for job in read_queue(repo).unspawned().values()}
    awaited = [state.named(name).id for name in names if name not in queued] if names else [t.id for t in state.live()]

    def is_awaited(one: Standing) -> bool:
        if one.task and one.task.id in state.tasks:
            return one.task.id in awaited or (one.task.live and one.name in queued and one.name in names)
        # With no names, that includes the teammates spawned since the wait began.
        return not names or (one.name in names and one.name in queued)

    started, pause, has_warned = time.monotonic(), 0.1, False
    reported: dict[str, TaskState] = {}
    while True:
        snapshot = Snapshot.take(repo)
        team, waited = overview(snapshot), time.monotonic() - started
        if team.unsupervised and not has_warned:
            warn(f"{team.unsupervised.message}; run {team.unsupervised.command}")
            has_warned = True
        rows, at_work = list(filter(is_awaited, team.standings)), _at_work(repo, team, waited)
        busy = [one.name for one in rows if one.name in at_work]
        # An entry that cannot start yet has not come to rest in the sense of `--any`.
        any_rests = any(one.name not in busy for one in rows if one.task or names)
        if (for_any and any_rests) or not (busy or (not names and _a_run_goes_on(repo))):
            return Overview([_in_full(snapshot, one) for one in rows], team.unsupervised)
        if timeout is not None and waited >= timeout:
            finding = Finding("out-of-time", f"still at work: {listed(busy) or 'a run'}", "wait again", unchecked=True)
            raise CouldNotCheck("see the work finished", finding)
        for one in rows:
            if one.task and one.now and reported.get(one.task.id) != one.now.state:
                reported[one.task.id] = one.now.state
                say(f"{one.name}: {one.now.state}{_remark(repo, one, one.task, one.now)}")
        time.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def _in_full(snapshot: Snapshot, one: Standing) -> Standing:
    return replace(one, now=with_empty_landing(snapshot, one.task, one.now)) if one.task and one.now else one


def _remark(repo: Repo, one: Standing, task: Task, now: Progress) -> str:
    """Say what a person could do meanwhile, since the wait for the others may be long."""
    if one.needs:
        return f", {one.needs[0].message}: {one.needs[0].command}"
    if one.next is Next.HAND and now.state is TaskState.WORKING and not TaskFiles(repo, task.id).live_process():
        return f", with no agent that gitteam can see; if nobody is at it: gitteam run {one.name}"
    return ""


def _a_run_goes_on(repo: Repo) -> bool:
    return bool(live_supervisor(repo)) and not all(run.has_ended for run in read_queue(repo).runs.values())


def _at_work(repo: Repo, team: Overview, waited: float) -> set[str]:
    """Name those that are at work or about to be, and those that wait for them."""
    kinds = [Next.WORKER] if team.unsupervised else [Next.WORKER, Next.SUPERVISOR]
    by_hand = [one.name for one in team.standings if one.job is None and _is_worked_on_by_hand(repo, one, waited)]
    if team.unsupervised:
        # Nothing would start a job once it is free.
        return under_way([one for one in team.standings if not one.job or one.next in kinds], kinds, by_hand)
    return under_way(team.standings, kinds, by_hand)


def _is_worked_on_by_hand(repo: Repo, one: Standing, waited: float) -> bool:
    if one.task is None or one.now is None:
        return False
    running = TaskFiles(repo, one.task.id).live_process() is not None
    if one.now.state is TaskState.ASSIGNED:
        return running or waited < _START_SECONDS
    # Under an interactive run, the judge and the landing come next. A session started by hand just stays open.
    if one.now.state in (TaskState.DONE, TaskState.READY):
        return running and bool(live_runs(repo))
    return one.now.state is TaskState.WORKING
