"""What `report` shows, as JSON: the tasks that were worked on since some time, and all that are unfinished."""

from typing import Any

from gitteam.errors import GitteamError
from gitteam.git import history
from gitteam.git.filediff import line_counts
from gitteam.git.merges import trial_merge
from gitteam.ledger import record
from gitteam.ledger.events import closing_messages, events_by_task, summary_among
from gitteam.ledger.landed import last_landed
from gitteam.ledger.landings import find_landing, reverted_by
from gitteam.ledger.plans import costs_since, tokens_since
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.events import EventKind
from gitteam.model.names import RECORDS
from gitteam.model.state import Progress, TaskState
from gitteam.model.task import Task
from gitteam.reports.documents import idle_documents, need_document, verdict_document
from gitteam.rules.allowance import Spend, spend
from gitteam.work.overview import overview, task_standing
from gitteam.work.standing import Standing
from gitteam.work.worktrees import known_head

OUTCOMES = ("needs-you", "landed", "reverted", "under-way", "dropped")


def night_document(snapshot: Snapshot, since: float, until: float) -> dict[str, Any]:
    repo, tip = snapshot.repo, snapshot.state.oid
    by_task = events_by_task(repo, tip)
    # Clearing up after old work does not make it news.
    recent = [
        task_id
        for task_id, own in by_task.items()
        if any(event.time >= since and event.value("Event") != EventKind.REMOVE for event in own)
    ]
    team = overview(snapshot)
    removed = filter(None, (snapshot.any_task(task_id) for task_id in recent if task_id not in snapshot.state.tasks))
    standings = [*team.standings, *(task_standing(snapshot, task) for task in removed)]
    tasks = [(one.task, now, one) for one in standings if one.task and (now := one.shown_progress)]
    said, rows = closing_messages(repo, tip, [task.id for task, _, _ in tasks]), []
    planning = costs_since(repo, since)
    launches, planning_tokens = list(planning), tokens_since(repo, since)
    tokens = planning_tokens
    for task, now, one in sorted(tasks, key=lambda found: (found[0].created, found[0].name)):
        revert = reverted_by(snapshot, task)
        is_news = task.id in recent or (revert and history.commits(repo, "-1", revert)[0].time >= since)
        if is_news or now.state != TaskState.LANDED:
            needs = [need_document(need) for need in one.needs] or idle_documents(one)
            words = {"summary": summary_among(repo, by_task[task.id], task), "closing_messages": said[task.id]}
            rows.append(_row(snapshot, task, now, revert, needs) | words)
            launches += task.spend.values()
            tokens += sum(task.tokens.values())
    rows += [_entry_row(one) for one in standings if one.task is None]
    return {
        "target": repo.target,
        "since": since,
        "until": until,
        "needs": [need_document(team.unsupervised)] if team.unsupervised else [],
        "tasks": rows,
        "totals": _totals(rows, Spend.of(launches, tokens))
        | {"planner_spend": Spend.of(planning, planning_tokens).as_json() if planning else None},
    }


def _entry_row(entry: Standing) -> dict[str, Any]:
    """Describe an entry of a task list that has no teammate yet, with the keys of a task."""
    return {
        **entry.as_json(),
        **dict.fromkeys(["task_id", "removed", "commit", "reverted_by", "pull_request", "diffstat", "verdict"]),
        "task": entry.job.entry.task if entry.job and entry.job.entry else "",
        "outcome": "needs-you" if entry.needs else "under-way",
        "needs": [need_document(need) for need in entry.needs],
        "summary": "",
        "closing_messages": [],
        "uncertainties": [],
        "seconds": 0,
        "spend": Spend.of([]).as_json(),
        "launches": 0,
    }


def _row(
    snapshot: Snapshot, task: Task, now: Progress, revert: str | None, needs: list[dict[str, Any]]
) -> dict[str, Any]:
    commit, diffstat = _change(snapshot, task, now)
    return {
        "name": task.name,
        "task_id": task.id,
        "role": task.role,
        "task": task.text or task.intent,
        "outcome": _outcome(now, revert, bool(needs)),
        "state": str(now.state),
        "detail": now.detail,
        "next": now.next_command,
        "needs": needs,
        "removed": task.removed or None,
        "commit": commit,
        "reverted_by": revert,
        "pull_request": task.pull_request or None,
        "diffstat": diffstat,
        "uncertainties": record.view(task)["uncertainties"],
        "verdict": verdict_document(task.verdicts[-1]) if task.verdicts else None,
        "seconds": task.seconds,
        "spend": spend(task).as_json(),
        "launches": len(task.spend),
    }


def _outcome(now: Progress, revert: str | None, needs_a_person: bool) -> str:
    if needs_a_person:
        return "needs-you"
    if now.state == TaskState.LANDED:
        return "reverted" if revert else "landed"
    return "dropped" if now.state == TaskState.REMOVED else "under-way"


def _change(snapshot: Snapshot, task: Task, now: Progress) -> tuple[str | None, dict[str, Any] | None]:
    """Find the commit that landed the task, and count what it changed, or else what its branch would."""
    repo, target = snapshot.repo, snapshot.target
    try:
        if now.state == TaskState.LANDED:
            landing, landed = find_landing(repo, task, target), last_landed(task)
            if landing is None:
                return landed.landed if landed else None, None
            return landing.after, _diffstat(line_counts(repo, landing.before, landing.after))
        if not (head := None if task.removed else known_head(repo, task)):
            return None, None
        merged = trial_merge(repo, target, head)
        # Conflict markers are no part of the work.
        sides = (repo.require_merge_base(target, head), head) if merged.conflicts else (target, merged.tree)
        return None, _diffstat(line_counts(repo, *sides))
    except GitteamError:
        # One branch that git cannot read must not hide the whole night. The task's state names the cause.
        return None, None


def _diffstat(counts: dict[str, tuple[int, int]]) -> dict[str, Any]:
    work = {path: lines for path, lines in counts.items() if not path.startswith(f"{RECORDS}/")}
    added, removed = (sum(lines[side] for lines in work.values()) for side in (0, 1))
    return {"files": list(work), "added": added, "removed": removed}


def _totals(rows: list[dict[str, Any]], cost: Spend) -> dict[str, Any]:
    landed = [row["diffstat"] for row in rows if row["outcome"] == "landed" and row["diffstat"]]
    return {
        "tasks": len(rows),
        "outcomes": {outcome: sum(row["outcome"] == outcome for row in rows) for outcome in OUTCOMES},
        "landed_files": len({path for one in landed for path in one["files"]}),
        "landed_added": sum(one["added"] for one in landed),
        "landed_removed": sum(one["removed"] for one in landed),
        "seconds": round(sum(row["seconds"] for row in rows), 3),
        "spend": cost.as_json(),
        "launches": sum(row["launches"] for row in rows),
    }
