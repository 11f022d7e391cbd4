"""Everything that `status` shows. It only reads, and takes no lock."""

import graphlib
from dataclasses import dataclass, field

from gitteam.errors import BadInput, Finding, GitteamError
from gitteam.git.layout import Checkout, teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.install import health
from gitteam.ledger.local import UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.completion import open_uncertainties
from gitteam.rules.task import Task
from gitteam.team.model import Role
from gitteam.work import desk
from gitteam.work.views.forecast import Overlap, forecast
from gitteam.work.views.progress import progress


@dataclass
class Row:
    """`spend` is the known part, or None if nothing is; `spend_unknown` says that some of it cannot be known."""

    name: str
    role: str
    state: str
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
    spend: float | None
    spend_unknown: bool
    last_seen: float | None
    waits_for: list[str]
    hooks_active: bool | None = None
    problems: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Board:
    """Each of `deadlocks` is a ring of teammates that wait for one another."""

    target: str
    commit: str
    rows: list[Row]
    overlaps: list[Overlap]
    deadlocks: list[list[str]]
    problems: list[Finding]


def board(repo: Repo) -> Board:
    snapshot = Snapshot.take(repo)
    problems = [problem for problem in health.clone_problems(repo) if problem.rule != "no-merge-guard"]
    try:
        roles = {role.name: role for role in snapshot.team.roles}
    except BadInput as broken:
        roles, problems = {}, [*broken.findings, *problems]
    checkouts = teammate_checkouts(repo.common_dir)
    rows = [_row(snapshot, task, roles, checkouts.get(task.id)) for task in snapshot.state.tasks.values()]
    ahead = forecast(snapshot)
    for row in rows:
        if row.name in ahead.unchecked:
            message = f"could not forecast conflicts: {ahead.unchecked[row.name]}"
            row.problems.append(Finding("git-failed", message, "run gitteam doctor", unchecked=True))
    rings = deadlocks({row.name: row.waits_for for row in rows})
    return Board(repo.target, snapshot.target, rows, ahead.overlaps, rings, problems)


def deadlocks(waits_for: dict[str, list[str]]) -> list[list[str]]:
    graph = dict(waits_for)
    rings: list[list[str]] = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return rings
        except graphlib.CycleError as cycle:
            rings.append(sorted(set(cycle.args[1])))
            graph = {name: others for name, others in graph.items() if name not in rings[-1]}


def _row(snapshot: Snapshot, task: Task, roles: dict[str, Role], checkout: Checkout | None) -> Row:
    repo, now = snapshot.repo, progress(snapshot, task) if roles or not task.live else None
    files = TaskFiles(repo, task.id)
    known = [dollars for dollars in task.spend.values() if dollars is not None]
    row = Row(
        name=task.name,
        role=task.role,
        state=now.state if now else "needs-human",
        detail=now.detail if now else "held up by the team file",
        next=now.next_command if now else "gitteam validate",
        task_id=task.id,
        task=task.text or task.intent,
        branch=task.branch,
        worktree=checkout.root if checkout else None,
        steps_closed=sum(step.state != "open" for step in task.plan),
        steps=len(task.plan),
        claims=task.claims,
        open_uncertainties=[doubt.id for doubt in open_uncertainties(roles.get(task.role, Role(task.role)), task)],
        score=task.verdicts[-1].score if task.verdicts else None,
        spend=sum(known) if known else None,
        spend_unknown=len(known) < len(task.spend),
        last_seen=files.last_seen(),
        waits_for=now.waits_for if now else [],
    )
    # Hooks are switched on as the last step of a spawn.
    if task.live and files.read(UNFINISHED) is None and (checkout or desk.began_here(repo, task)):
        row.problems = worktree_problems(snapshot, task, checkout)
        row.hooks_active = not row.problems
    return row


def worktree_problems(snapshot: Snapshot, task: Task, checkout: Checkout | None) -> list[Finding]:
    if checkout is None or not checkout.links_back:
        return [desk.missing_worktree(snapshot, task)]
    try:
        return health.worktree_problems(snapshot.repo, checkout)
    except GitteamError as error:
        return error.findings
