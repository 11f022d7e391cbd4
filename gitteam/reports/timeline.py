"""Where the time and the money went: a lane of phases for each task, and each launch's cost."""

from typing import Any

from gitteam.checks.gate_runs import gate_runs
from gitteam.git.history import Commit
from gitteam.ledger.events import events_by_task
from gitteam.ledger.plans import costs_since
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.events import EventKind
from gitteam.model.state import TaskState
from gitteam.model.task import Task
from gitteam.reports.overview import is_running
from gitteam.rules import phases
from gitteam.rules.allowance import Spend
from gitteam.rules.phases import Moment
from gitteam.work.overview import task_standing
from gitteam.work.standing import Next, Standing

_DECIDED_ON_THE_FORGE: dict[str, str] = {EventKind.REVIEW: EventKind.REJECT, EventKind.LANDED: EventKind.APPROVE}


def timeline_document(snapshot: Snapshot, since: float, until: float) -> dict[str, Any]:
    """Describe the tasks that are unfinished or were worked on since that time. Nothing before it is counted."""
    repo, tip = snapshot.repo, snapshot.state.oid
    by_task = events_by_task(repo, tip)
    lanes = []
    for task_id, own in by_task.items():
        is_live = task_id in snapshot.state.tasks and snapshot.task(task_id).live
        is_recent = any(one.time >= since and one.value("Event") != EventKind.REMOVE for one in own)
        if (is_live or is_recent) and (task := snapshot.any_task(task_id)):
            lanes.append(_lane(snapshot, task, own, since, until))
    planning = costs_since(repo, since)
    launches = [*planning, *(launch["usd"] for lane in lanes for launch in lane["launches"])]
    tokens = sum(launch["tokens"] for lane in lanes for launch in lane["launches"])
    return {
        "since": since,
        "until": until,
        "lanes": lanes,
        "totals": {
            "seconds": {phase: sum(lane["seconds"][phase] for lane in lanes) for phase in phases.PHASES},
            "spend": Spend.of(launches, tokens).as_json() if launches else None,
            "planner_spend": Spend.of(planning).as_json() if planning else None,
            "landed": sum(bool(lane["landed"]) for lane in lanes),
        },
    }


def _lane(snapshot: Snapshot, task: Task, own: list[Commit], since: float, until: float) -> dict[str, Any]:
    moments = [Moment(event.time, event.value("Event"), _is_about_judge(event)) for event in own]
    runs = [
        (run["ended"] - sum(gate["seconds"] for gate in run["gates"] if not gate["remembered"]), run["ended"])
        for run in gate_runs(snapshot.repo, task.id)
    ]
    standing = task_standing(snapshot, task) if task.live else None
    runs_now = standing is not None and is_running(snapshot.repo, standing)
    present = _present_phase(standing, runs_now) if standing else None
    found = phases.spans(_with_reviewers(moments), runs, present, until)
    found = [span._replace(start=max(span.start, since)) for span in found if span.end > since]
    launches = [launch for launch in _launches(task, moments) if launch["time"] >= since]
    spend = Spend.of((one["usd"] for one in launches), sum(one["tokens"] for one in launches))
    return {
        "name": task.name,
        "task_id": task.id,
        "role": task.role,
        "task": task.text or task.intent,
        "is_open": task.live,
        "is_running": runs_now,
        "spans": [span._asdict() for span in found],
        "seconds": {phase: sum(one.end - one.start for one in found if one.phase == phase) for phase in phases.PHASES},
        "landed": [one.time for one in moments if one.kind == EventKind.LANDED and one.time >= since],
        "launches": launches,
        "spend": spend.as_json() if launches else None,
    }


def _is_about_judge(event: Commit) -> bool:
    # The subject decides, since no release writes a trailer for it.
    return event.subject.removeprefix(f"{event.value('Teammate')}: ").startswith(("launched judge", "judge ended"))


def _with_reviewers(moments: list[Moment]) -> list[Moment]:
    """Add a person's decision before each review or merge of a pull request, as the ledger has no event for it."""
    found, is_pushed = [], False
    for moment in moments:
        if is_pushed and moment.kind in _DECIDED_ON_THE_FORGE:
            found.append(Moment(moment.time, _DECIDED_ON_THE_FORGE[moment.kind]))
        is_pushed = is_pushed or moment.kind == EventKind.PULL_REQUEST
        found.append(moment)
    return found


def _launches(task: Task, moments: list[Moment]) -> list[dict[str, Any]]:
    """Date each launch's cost by its end. The task has the costs in the order in which the launches began."""
    keys = iter(task.spend)
    launches: list[dict[str, Any]] = []
    running: dict[bool, dict[str, Any]] = {}
    for moment in moments:
        if moment.kind == EventKind.LAUNCH:
            cost = {"usd": task.spend.get(key := next(keys, "")), "tokens": task.tokens.get(key, 0)}
            running[moment.of_judge] = {"time": moment.time, "of_judge": moment.of_judge, **cost}
            launches.append(running[moment.of_judge])
        elif moment.kind == EventKind.SPEND and moment.of_judge in running:
            running.pop(moment.of_judge)["time"] = moment.time
    return launches


def _present_phase(standing: Standing, runs_now: bool) -> str:
    state = standing.now.state if standing.now else None
    if runs_now:
        if standing.now and not (standing.now.resumes_at or standing.now.state.is_parked):
            by_state: dict[TaskState | None, str] = {TaskState.DONE: phases.JUDGE, TaskState.READY: phases.WAITING}
            return by_state.get(state, phases.WORKING)
    elif standing.next is Next.HAND and state is TaskState.WORKING:
        return phases.WORKING
    needs_person = state is TaskState.NEEDS_HUMAN or standing.next is Next.PERSON or standing.idle
    return phases.PERSON if needs_person else phases.WAITING
