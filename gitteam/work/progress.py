"""Look up the facts that a task's state depends on. `rules/progress.py` decides the state."""

import time
from dataclasses import replace

from gitteam.checks.pipeline import GateReport, evaluate
from gitteam.checks.stack import base_of
from gitteam.errors import Finding, GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.delays import current_delay
from gitteam.ledger.denied import denials
from gitteam.ledger.landed import is_being_undone, is_undone, rejection_of_landing, undone
from gitteam.ledger.landings import find_landing, reverted_by, unaware_of_revert, work_paths
from gitteam.ledger.local import AWAITS_GATES, TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.pull_requests import known
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.pull_request import Known, Reply, RequestState
from gitteam.model.rules import CLAIMED_PATH, COULD_NOT_CHECK
from gitteam.model.state import Need, NeedKind, Progress, Prompt, TaskState
from gitteam.model.task import Task, Verdict
from gitteam.rules.completion import lost_role
from gitteam.rules.ownership import exclusive_holder
from gitteam.rules.progress import (
    Activity,
    Facts,
    builds_on_reverted,
    closed_request,
    low_verdict,
    merged_though_rejected,
    needs_human,
    progress_from,
    reverted,
    with_delay,
)
from gitteam.rules.review import current_completion
from gitteam.work.people.attention import open_questions, still_refused
from gitteam.work.worktrees import known_head


def progress(snapshot: Snapshot, task: Task) -> Progress:
    """Return a task's state and next step. No gate command is run, so one may still fail for a `ready` task."""
    name = task.name
    if task.removed:
        return _after_removal(snapshot, task)
    if task.has_landed and is_undone(snapshot.repo, task, snapshot.target):
        return _to_fix_by_hand(undone(snapshot.repo, task), f"gitteam done --as {name}")
    if revert := reverted_by(snapshot, task):
        if is_being_undone(task) or not task.live:
            return reverted(task, revert, was_asked_for=is_being_undone(task))
        if findings := unaware_of_revert(snapshot, task, known_head(snapshot.repo, task) or revert):
            return _to_fix_by_hand(findings[0], f"gitteam undo {name}")
    if task.block and is_being_undone(task):
        return Progress(TaskState.LANDED, task.block.message.partition("\n")[0], "gitteam sync")
    if not task.live and (rejection := rejection_of_landing(snapshot.repo, task)):
        return merged_though_rejected(task, rejection)
    if not task.live:
        return at_rest(task)
    try:
        for earlier in filter(None, map(snapshot.state.tasks.get, task.after)):
            if reverted_by(snapshot, earlier):
                return builds_on_reverted(task, earlier)
        if snapshot.team.role(task.role) is None:
            return _to_fix_by_hand(lost_role(snapshot.team, task), f"gitteam remove {name} --force")
        request = known(snapshot.repo, task)
        if request and request.state is RequestState.CLOSED:
            return replace(needs_human(closed_request(task, request)), pull_request=request)
        now = replace(progress_from(_facts(snapshot, task, request)), pull_request=request)
        if request and now.state is TaskState.READY and not now.detail:
            now = replace(now, next_command=_next_in_review(snapshot, task, request) or now.next_command)
        now = with_delay(now, name, current_delay(TaskFiles(snapshot.repo, task.id)), time.time())
        return _with_denials(snapshot, task, now)
    except GitteamError as error:
        return needs_human(Need(COULD_NOT_CHECK, error.findings[0].message, f"gitteam show {name}"))


def at_rest(task: Task) -> Progress:
    """Describe a task that has landed, with nothing more to say."""
    return Progress(TaskState.LANDED, "", f"gitteam remove {task.name}")


def with_empty_landing(snapshot: Snapshot, task: Task, now: Progress) -> Progress:
    """Say so if a task landed nothing but its record. The board does not, as it takes a search of the history."""
    if now.state is not TaskState.LANDED or now.detail:
        return now
    try:
        landing = find_landing(snapshot.repo, task, snapshot.target)
        is_empty = landing is not None and not work_paths(snapshot.repo, landing.before, landing.after)
    except GitteamError:
        return now
    return replace(now, detail="no file changed") if is_empty else now


def is_ahead(repo: Repo, task: Task, request: Known) -> bool:
    """True if the task's branch here has commits that its pull request lacks."""
    tip = repo.branch_tip(task.branch)
    if tip is None or tip == request.head or not (request.head and task.live and repo.commit(request.head)):
        return False
    return not repo.is_ancestor(tip, request.head)


def verdict_to_fix(snapshot: Snapshot, task: Task) -> Verdict | None:
    """Return the low score that the teammate still has to act on. If git cannot tell, the latest one stands."""
    role = snapshot.role(task.role)
    if all(verdict.score >= role.judge_pass for verdict in task.verdicts):
        return None
    try:
        report = _gate_report(snapshot, task)
        return low_verdict(role, task, report.still_valid if report else _never_valid)
    except GitteamError:
        return low_verdict(role, task, _never_valid)


def _with_denials(snapshot: Snapshot, task: Task, now: Progress) -> Progress:
    """Add what the sandbox has denied to the first need that it may explain."""
    need = next((one for one in now.needs if one.kind not in (NeedKind.APPROVAL, NeedKind.PLAN)), None)
    if need is None:
        return now
    told = "\n".join(need.details)
    new = [line for line in denials(snapshot.repo, task.id, snapshot.role(task.role)) if line not in told]
    explained = replace(need, details=[*new, *need.details])
    return replace(now, needs=[explained if one is need else one for one in now.needs])


def _next_in_review(snapshot: Snapshot, task: Task, request: Known) -> str | None:
    if request.reply is Reply.OWED or is_ahead(snapshot.repo, task, request):
        return f"gitteam pr {task.name}"
    return "gitteam sync" if snapshot.team.landing == "pr" or request.number else None


def _after_removal(snapshot: Snapshot, task: Task) -> Progress:
    log = f"gitteam log {task.name}"
    if not task.has_landed or is_undone(snapshot.repo, task, snapshot.target):
        return Progress(TaskState.REMOVED, f"its work is not on {snapshot.repo.target}", log)
    revert = reverted_by(snapshot, task)
    return Progress(TaskState.LANDED, f"reverted by {revert[:12]}, and removed" if revert else "removed", log)


def _to_fix_by_hand(finding: Finding, next_command: str) -> Progress:
    return needs_human(Need(finding.rule, finding.message, next_command, details=[finding.hint]))


def awaits_only_gates(repo: Repo, task: Task) -> bool:
    """True if the agent has finished, and its work has yet to pass gates that can be run without it."""
    return TaskFiles(repo, task.id).read(AWAITS_GATES) == (repo.branch_tip(task.branch) or "none")


def _facts(snapshot: Snapshot, task: Task, request: Known | None) -> Facts:
    report = _gate_report(snapshot, task) if task.completion or task.decided("override") else None
    if report and report.findings and not current_completion(task, report.still_valid):
        report = None
    return Facts(
        team=snapshot.team,
        role=snapshot.role(task.role),
        task=task,
        open_questions=open_questions(snapshot, task),
        waits_for=_awaited_teammates(snapshot, task),
        findings=report.findings if report else None,
        still_valid=report.still_valid if report else _never_valid,
        has_unread_message=lambda: has_unread_message(snapshot.repo, task.id, snapshot.state.oid),
        only_claimed=lambda paths: all(one.rule == CLAIMED_PATH for one in still_refused(snapshot, task, paths)),
        awaited_by=lambda name: _awaited_teammates(snapshot, snapshot.state.named(name)),
        activity=lambda: _activity(TaskFiles(snapshot.repo, task.id), task),
        pull_request=request,
    )


def _gate_report(snapshot: Snapshot, task: Task) -> GateReport | None:
    head = known_head(snapshot.repo, task)
    may_stack = snapshot.team.landing == "pr"
    return evaluate(snapshot, task, head, with_warnings=False, may_stack=may_stack) if head else None


def _never_valid(_commit: str) -> bool:
    return False


def _activity(files: TaskFiles, task: Task) -> Activity:
    is_running = files.live_process() is not None
    prompt = {one.value: one for one in Prompt}.get(files.waits_for() or "")
    # Each launch forgets the last check-in, but a task that is resumed does not go back to `assigned`.
    has_worked = files.hook_has_fired() or bool(task.seconds and (task.intent or task.claims))
    return Activity(files.had_process(), is_running, has_worked or files.last_seen() is not None, prompt)


def _awaited_teammates(snapshot: Snapshot, task: Task) -> list[str]:
    """List the teammates that must land first, and those that have claimed a path that this one asked for."""
    pending = snapshot.pending_before(task)
    if pending and snapshot.team.landing == "pr" and (head := known_head(snapshot.repo, task)):
        pending = base_of(snapshot, task, head).snapshot.pending_before(task)
    names = [other.name for other in pending]
    if asked := [path for question in open_questions(snapshot, task) for path in question.paths]:
        write_context = snapshot.write_context(task)
        for path in asked:
            if rival := exclusive_holder(snapshot.policy, write_context, path):
                names.append(rival.name)
    return list(dict.fromkeys(names))
