"""The work that has been handed to the supervisor. `ledger/queue.py` stores it."""

import hashlib
from dataclasses import dataclass, field, replace

from gitteam.errors import Finding
from gitteam.team.model import Pattern

_LEAST_DOLLARS = 1e-4


@dataclass(frozen=True)
class ListedTask:
    """One entry of a task list. `id` becomes the teammate's name."""

    id: str
    role: str
    task: str
    line: int
    files: tuple[Pattern, ...] = ()
    after: tuple[str, ...] = ()
    # A person handed the list over, and not a planner or another agent.
    by_person: bool = False

    def written_by_a_person(self) -> "ListedTask":
        return replace(self, by_person=True)

    @property
    def key(self) -> str:
        """Identifies the task when the list is run again. Another list's task with the same id has another key."""
        return f"{self.id}:{hashlib.sha256(ascii((self.role, self.task.strip())).encode()).hexdigest()[:16]}"


@dataclass
class Budget:
    """What some jobs may spend together, in US dollars, and what they have spent."""

    limit: float
    action: str = "pause"
    spent: float = 0
    # The shares of agents that died without reporting their cost.
    written_off: float = 0
    # A person has been told that it is spent.
    announced: bool = False

    @property
    def has_stopped_work(self) -> bool:
        """True if nothing more may start under it. That holds before anyone has been told."""
        return self.action == "pause" and self.limit - self.spent - self.written_off <= _LEAST_DOLLARS


@dataclass
class Shift:
    """A worker that was started for a job, and whose spend has not been charged yet."""

    task_id: str
    budget: str
    share: float | None
    lands: bool
    # The task's launches from before it.
    earlier: list[str]


@dataclass
class Job:
    """A task that was handed over, or an entry of a list that is still to become one."""

    name: str
    role: str
    # The latest run that handed it over.
    run: str
    task_id: str = ""
    land: bool = False
    budget: str = ""
    # `stop` or the like has taken it off, so nothing starts it until it is handed over again.
    is_off: bool = False
    # When `stop` or Ctrl-C took it off, or 0.
    stopped_at: float = 0
    # A person has given the entry up. It is kept only for the entries that wait for it.
    is_dropped: bool = False
    # Its task has landed. If that is undone, what happens next is a person's decision.
    has_landed: bool = False
    shift: Shift | None = None
    # Why its last worker failed, or why it could not be spawned.
    failure: list[Finding] = field(default_factory=list)
    # No worker is started while the task is still in this situation: it failed there, or its pull request is open.
    rests_in: str = ""
    # The ledger and the target as its last worker left them.
    ended_at: str = ""
    # The branch's tip when its last worker left it ready.
    ready_at: str = ""
    # Until it is spawned: its entry, the keys of the jobs that must land first, and the claims that it waits for.
    entry: ListedTask | None = None
    after: list[str] = field(default_factory=list)
    wanted: list[str] = field(default_factory=list)


@dataclass
class Run:
    """One `run` or `spawn --run`. It ends when none of its jobs can move; they stay in the queue."""

    jobs: list[str]
    # The folder of the process that follows it in the foreground, if any.
    follower: str = ""
    has_started: bool = False
    has_ended: bool = False
    spent: float = 0
    spend_is_complete: bool = True
    # The names of its caller's variables. Only those that say where things are have their values stored.
    variables: dict[str, str | None] = field(default_factory=dict)
    tokens: int = 0


@dataclass
class Queue:
    """A job's key is that of its entry, or else its task's id."""

    jobs: dict[str, Job] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    budgets: dict[str, Budget] = field(default_factory=dict)
    # A supervisor was started and has not signed off. If none is running, it was killed or it failed.
    is_supervised: bool = False
    failure: list[Finding] = field(default_factory=list)

    def key_of(self, task_id: str) -> str | None:
        return next((key for key, job in self.jobs.items() if job.task_id == task_id), None)

    def job_of(self, task_id: str) -> Job | None:
        """Find the job of a task, unless it was never handed over, has been taken off or has landed once."""
        job = self.jobs.get(self.key_of(task_id) or "")
        return None if job is None or job.is_off or job.has_landed else job

    def unspawned(self) -> dict[str, Job]:
        """Find the entries that have no task yet. A stopped one is among them until it is dropped."""
        return {key: job for key, job in self.jobs.items() if not (job.task_id or job.is_dropped)}

    def sharing(self, budget_id: str) -> list[Job]:
        """List the jobs whose workers hold a share of the budget."""
        return [job for job in self.jobs.values() if job.shift and job.shift.budget == budget_id and job.shift.share]

    def money_left(self, budget_id: str) -> float | None:
        """Return what is neither spent nor promised to a worker. None means that there is no limit."""
        budget = self.budgets.get(budget_id)
        if budget is None or (budget.announced and budget.action == "notify"):
            return None
        promised = sum(job.shift.share or 0 for job in self.sharing(budget_id) if job.shift)
        left = budget.limit - budget.spent - budget.written_off - promised
        return left if left > _LEAST_DOLLARS else 0
