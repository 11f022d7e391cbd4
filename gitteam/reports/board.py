"""The board that `status` shows, and its JSON. Building it takes no lock."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gitteam.errors import BadInput, Finding
from gitteam.git.layout import Checkout, teammate_checkout, teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.local import UNFINISHED, TaskFiles
from gitteam.ledger.pull_requests import known
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.pull_request import Known, RequestState
from gitteam.model.rules import NO_MERGE_GUARD
from gitteam.model.state import Progress, Prompt, TaskState
from gitteam.model.task import Task
from gitteam.reports.forecast import NumberClash, Overlap, forecast
from gitteam.rules.completion import open_uncertainties
from gitteam.rules.progress import deadlocks
from gitteam.team.model import Role
from gitteam.work import worktrees
from gitteam.work.overview import Overview, overview
from gitteam.work.progress import is_ahead
from gitteam.work.setup import health
from gitteam.work.standing import Standing


@dataclass
class BoardRow:
    """One teammate on the board."""

    name: str
    role: str
    state: TaskState
    detail: str
    next: str
    task_id: str
    task: str
    branch: str
    worktree: str | None
    steps_closed: int
    steps: int
    claims: list[str]
    open_uncertainties: list[str]
    score: float | None
    # The cost of the launches that reported one. `spend_unknown` says that some did not.
    spend: float | None
    spend_unknown: bool
    last_seen: float | None
    waits_for: list[str]
    hooks_active: bool | None = None
    problems: list[Finding] = field(default_factory=list)
    prompt: Prompt | None = None
    resumes_at: float | None = None
    silent_since: float | None = None
    # Of the launches that reported tokens in place of dollars.
    tokens: int = 0
    pull_request: dict[str, Any] | None = None


@dataclass(frozen=True)
class Board:
    """The whole team. Each of `deadlocks` is a group of teammates that wait for each other."""

    target: str
    commit: str
    rows: list[BoardRow]
    overlaps: list[Overlap]
    deadlocks: list[list[str]]
    problems: list[Finding]
    number_clashes: list[NumberClash] = field(default_factory=list)
    # The entries of task lists that have no teammate yet.
    queued: list[Standing] = field(default_factory=list)
    supervisor: int | None = None
    # What the rows were made from.
    overview: Overview | None = None


def board(repo: Repo, snapshot: Snapshot | None = None, *, most_landed: int | None = None) -> Board:
    """Build the board. A broken team file is listed among its problems. `overview` says what `most_landed` does."""
    snapshot = snapshot or Snapshot.take(repo)
    problems = [problem for problem in health.clone_problems(repo) if problem.rule != NO_MERGE_GUARD]
    try:
        roles = {role.name: role for role in snapshot.team.roles}
    except BadInput as broken:
        roles, problems = {}, [*broken.findings, *problems]
    if snapshot.state.oid is None and teammate_checkouts(repo.common_dir):
        problems.append(store.missing(repo))
    team = overview(snapshot, most_landed)
    if gone := team.unsupervised:
        problems.insert(0, Finding(gone.rule, gone.message, f"run {gone.command}"))
    # Listing every worktree pays only if every teammate has a row.
    common_dir = repo.common_dir
    checkout_of = partial(teammate_checkout, common_dir) if team.landed else teammate_checkouts(common_dir).get
    rows = [
        _row(snapshot, one.task, now, roles, checkout_of(one.task.id))
        for one in team.standings
        if one.task and (now := one.shown_progress)
    ]
    queued = [one for one in team.standings if one.task is None]
    ahead = forecast(snapshot)
    for row in rows:
        if row.name in ahead.unchecked:
            message = f"could not forecast conflicts: {ahead.unchecked[row.name]}"
            row.problems.append(Finding("git-failed", message, "run gitteam doctor", unchecked=True))
    stuck = deadlocks({row.name: row.waits_for for row in rows})
    return Board(
        repo.target,
        snapshot.target,
        rows,
        ahead.overlaps,
        stuck,
        problems,
        ahead.number_clashes,
        queued,
        team.supervisor,
        team,
    )


def board_document(board: Board) -> dict[str, Any]:
    return {
        "target": board.target,
        "commit": board.commit,
        "teammates": [row_document(row) for row in board.rows],
        "queued": [one.as_json() | {"waits_for": one.waits_for} for one in board.queued],
        "supervisor": board.supervisor,
        "overlaps": [one.as_json() for one in board.overlaps],
        "number_clashes": [one.as_json() for one in board.number_clashes],
        "deadlocks": board.deadlocks,
        "problems": [problem.as_json() for problem in board.problems],
        **({"landed": board.overview.landed} if board.overview and board.overview.landed else {}),
    }


def row_document(row: BoardRow) -> dict[str, Any]:
    return {
        "name": row.name,
        "role": row.role,
        "state": str(row.state),
        "detail": row.detail,
        "next": row.next,
        "task_id": row.task_id,
        "task": row.task,
        "branch": row.branch,
        "worktree": row.worktree,
        "steps_closed": row.steps_closed,
        "steps": row.steps,
        "claims": row.claims,
        "open_uncertainties": row.open_uncertainties,
        "score": row.score,
        "spend": row.spend,
        "spend_unknown": row.spend_unknown,
        "tokens": row.tokens,
        "last_seen": row.last_seen,
        "waits_for": row.waits_for,
        "waits_for_person": row.prompt and str(row.prompt),
        "resumes_at": row.resumes_at,
        "silent_since": row.silent_since,
        "pull_request": row.pull_request,
        "hooks_active": row.hooks_active,
        "problems": [problem.as_json() for problem in row.problems],
    }


def pull_request_document(snapshot: Snapshot, task: Task, now: Progress) -> dict[str, Any] | None:
    """Describe a task's pull request as the forge last did. None if it has none, and none is to be expected."""
    by_request = snapshot.has_rules and snapshot.team.landing == "pr"
    if (request := known(snapshot.repo, task)) is None:
        if not (by_request and task.live):
            return None
        request = Known("", RequestState.NOT_PUSHED)
    # The target may show a merge before the forge has been asked again.
    is_merged = now.state is TaskState.LANDED and by_request and request.state is not RequestState.CLOSED
    return {
        "state": str(RequestState.MERGED if is_merged else request.state),
        "url": request.url,
        "number": request.number,
        "ahead": is_ahead(snapshot.repo, task, request),
        "failing": [] if is_merged else request.failing,
        "read_at": request.read_at,
        "problem": "" if is_merged else request.problem,
    }


def _row(snapshot: Snapshot, task: Task, now: Progress, roles: dict[str, Role], checkout: Checkout | None) -> BoardRow:
    repo = snapshot.repo
    if task.live and not roles:
        now = Progress(TaskState.NEEDS_HUMAN, "the team file has an error", "gitteam validate")
    files = TaskFiles(repo, task.id)
    costs = [dollars for dollars in task.spend.values() if dollars is not None]
    row = BoardRow(
        name=task.name,
        role=task.role,
        state=now.state,
        detail=now.detail,
        next=now.next_command,
        task_id=task.id,
        task=task.text or task.intent,
        branch=task.branch,
        worktree=checkout.root if checkout else None,
        steps_closed=sum(step.state != "open" for step in task.plan),
        steps=len(task.plan),
        claims=task.claims,
        open_uncertainties=[doubt.id for doubt in open_uncertainties(roles.get(task.role, Role(task.role)), task)],
        score=task.verdicts[-1].score if task.verdicts else None,
        tokens=sum(task.tokens.values()),
        spend=sum(costs) if costs else None,
        spend_unknown=len(costs) < len(task.spend),
        last_seen=files.last_seen(),
        waits_for=now.waits_for,
        prompt=now.prompt,
        resumes_at=now.resumes_at,
        silent_since=now.silent_since,
        pull_request=pull_request_document(snapshot, task, now),
    )
    # Hooks are switched on as the last step of a spawn.
    if task.live and files.read(UNFINISHED) is None and (checkout or worktrees.began_here(repo, task)):
        row.problems = health.task_problems(snapshot, task, checkout)
        row.hooks_active = not row.problems
    return row
