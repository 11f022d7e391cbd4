"""Everything that `status` shows. It only reads, and takes no lock."""

import graphlib
import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from gitteam.errors import BadInput, Finding, GitteamError
from gitteam.git.cache import Cache
from gitteam.git.layout import Checkout, teammate_checkouts
from gitteam.git.merges import conflicts_of_pairs, merged_tree, trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.local import UNFINISHED, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS
from gitteam.model.task import Task
from gitteam.rules.completion import open_uncertainties
from gitteam.team.model import Role
from gitteam.work import worktrees
from gitteam.work.progress import progress
from gitteam.work.setup import health


@dataclass(frozen=True)
class Overlap:
    """`between` names two teammates, or one if the other side is the target. `conflicts` are among `paths`."""

    between: list[str]
    paths: list[str]
    conflicts: list[str]


@dataclass
class BoardRow:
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
    rows: list[BoardRow]
    overlaps: list[Overlap]
    deadlocks: list[list[str]]
    problems: list[Finding]


@dataclass(frozen=True)
class Forecast:
    """`unchecked` says, by teammate, why a trial merge gave no answer."""

    overlaps: list[Overlap]
    unchecked: dict[str, str]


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


def forecast(snapshot: Snapshot) -> Forecast:
    """It looks at commits only. Each trial merge is remembered until one of its sides moves."""
    repo, cache, live = snapshot.repo, Cache(snapshot.repo.local_dir), snapshot.state.live()
    tips = repo.refs(*(f"refs/heads/{task.branch}" for task in live)) if live else {}
    heads = {task.name: tips[ref] for task in live if (ref := f"refs/heads/{task.branch}") in tips}
    earlier: dict[tuple[str, str], tuple[list[str], list[str]]] = cache.get("forecast") or {}
    merges: dict[tuple[str, str], tuple[list[str], list[str]]] = {}
    known, result = dict(earlier), Forecast([], {})

    def merge(name: str, ours: str, theirs: str) -> tuple[list[str], list[str]]:
        try:
            if (ours, theirs) in known:
                merges[ours, theirs] = known[ours, theirs]
            elif ours == snapshot.target:
                change = trial_merge(repo, ours, theirs)
                merges[ours, theirs] = (_work(change.paths), _work(change.conflicts))
            else:
                merges[ours, theirs] = ([], merged_tree(repo, ours, theirs)[1])
        except GitteamError as error:
            result.unchecked[name] = error.findings[0].message
        return merges.get((ours, theirs), ([], []))

    writers: dict[str, list[str]] = defaultdict(list)
    for name, head in heads.items():
        paths, conflicts = merge(name, snapshot.target, head)
        if conflicts:
            result.overlaps.append(Overlap([name], conflicts, conflicts))
        for path in dict.fromkeys([*paths, *conflicts]):
            writers[path].append(name)
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path, names in writers.items():
        for pair in itertools.combinations(names, 2):
            shared[pair].append(path)
    if fresh := [pair for one, other in shared if (pair := (heads[one], heads[other])) not in earlier]:
        found = conflicts_of_pairs(repo, fresh)
        known |= {pair: ([], conflicts) for pair, conflicts in found.items()}
    for (one, other), paths in shared.items():
        clashing = set(merge(one, heads[one], heads[other])[1])
        result.overlaps.append(Overlap([one, other], paths, [path for path in paths if path in clashing]))
    if merges.keys() != earlier.keys():
        cache.put("forecast", merges)
    return result


def _row(snapshot: Snapshot, task: Task, roles: dict[str, Role], checkout: Checkout | None) -> BoardRow:
    repo, now = snapshot.repo, progress(snapshot, task) if roles or not task.live else None
    files = TaskFiles(repo, task.id)
    known = [dollars for dollars in task.spend.values() if dollars is not None]
    row = BoardRow(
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
    if task.live and files.read(UNFINISHED) is None and (checkout or worktrees.began_here(repo, task)):
        row.problems = health.task_problems(snapshot, task, checkout)
        row.hooks_active = not row.problems
    return row


def _work(paths: list[str]) -> list[str]:
    return [path for path in paths if not path.startswith(f"{RECORDS}/")]
