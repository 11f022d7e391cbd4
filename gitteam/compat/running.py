"""The classes with which a program ran a team in 0.1.0, on top of the queue."""

from collections.abc import Callable, Sequence

from gitteam.errors import Finding, GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import ListedTask
from gitteam.model.rules import TEAM_FULL
from gitteam.rules.allowance import Spend
from gitteam.runner import task_list
from gitteam.runner.follow import run_in_background, run_in_foreground
from gitteam.runner.handover import Plan
from gitteam.runner.summary import RunRow, run_rows, run_spend, task_row
from gitteam.work.spawn import finish_if_cut_short
from gitteam.work.standing import entry_standing


class Queue:
    """Tracks which entries have a teammate, and what the others wait for."""

    def __init__(self, snapshot: Snapshot, entries: Sequence[ListedTask]) -> None:
        self.entries = list(entries)
        self.task_ids = task_list.spawned_earlier(snapshot, entries)
        self.waits_for: dict[str, list[str]] = {}
        self.failures: dict[str, list[Finding]] = {}

    def pending(self) -> list[ListedTask]:
        return [entry for entry in self.entries if entry.id not in self.task_ids and entry.id not in self.failures]

    def spawn_next(self, snapshot: Snapshot) -> bool:
        """Spawn the first entry that can start, if any."""
        tasks = {name: snapshot.any_task(task_id) for name, task_id in self.task_ids.items()}
        landed = {name for name, task in tasks.items() if task and snapshot.holds_landing(task)}
        for entry in self.pending():
            paths = task_list.listed_paths(snapshot, entry)
            holders = list(dict.fromkeys(task_list.claimed_by_others(snapshot, entry, paths).values()))
            self.waits_for[entry.id] = [name for name in entry.after if name not in landed] or holders
            if self.waits_for[entry.id]:
                continue
            try:
                task = task_list.record_entry(snapshot, entry, paths)
                finish_if_cut_short(Snapshot.take(snapshot.repo), task.id)
            except GitteamError as error:
                if error.findings[0].rule != TEAM_FULL:
                    self.failures[entry.id] = task_list.spawn_failure(entry, error)
                continue
            self.task_ids[entry.id] = task.id
            return True
        return False


class Supervisor:
    """A run in the foreground. Its attributes are filled in when it ends."""

    def __init__(self, repo: Repo, plan: Plan) -> None:
        snapshot = Snapshot.take(repo)
        self.repo, self.plan, self.queue = repo, plan, Queue(snapshot, plan.entries)
        self.failures: dict[str, list[Finding]] = {}
        self.out_of_money = False
        self.spend = Spend.of([0])
        self.rows = list(filter(None, (task_row(snapshot, task_id, []) for task_id in self.task_ids)))

    @property
    def task_ids(self) -> list[str]:
        return list(dict.fromkeys([*self.plan.task_ids, *self.queue.task_ids.values()]))

    def run(self, on_started: Callable[[], None] = lambda: None) -> None:
        queue, run = run_in_foreground(self.repo, self.plan, on_started)
        snapshot, jobs = Snapshot.take(self.repo), [queue.jobs[key] for key in run.jobs]
        self.rows, self.spend = run_rows(snapshot, queue, run), run_spend(run)
        self.failures = {job.task_id: job.failure for job in jobs if job.task_id and job.failure}
        budgets = [queue.budgets[job.budget] for job in jobs if job.budget]
        self.out_of_money = any(budget.has_stopped_work for budget in budgets)
        self.queue.task_ids = task_list.spawned_earlier(snapshot, self.plan.entries)
        self.queue.failures = {job.name: job.failure for job in jobs if job.entry and job.failure}
        self.queue.waits_for = {job.name: entry_standing(snapshot, queue, job).waits_for for job in jobs if job.entry}


def summarise(run: Supervisor) -> list[RunRow]:
    return run.rows


def detach(repo: Repo, plan: Plan) -> tuple[int, str]:
    handed = run_in_background(repo, plan)
    return handed.supervisor, handed.log
