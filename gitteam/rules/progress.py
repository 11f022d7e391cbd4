"""Work out a task's state from facts about it. `work/progress.py` looks the facts up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from gitteam.errors import Finding
from gitteam.model.pull_request import Known, Reply
from gitteam.model.rules import (
    COULD_NOT_CHECK,
    LANDING_UNDONE,
    LOW_SCORE,
    NO_VERDICT,
    OUT_OF_ROUNDS,
    REJECTED_LANDING,
    REQUEST_CLOSED,
    RETRIED_BY_RUN,
    SILENT_AGENT,
    STUCK,
    UNAPPROVED,
    UNAPPROVED_PLAN,
)
from gitteam.model.state import Delay, DelayKind, Need, NeedKind, Progress, Prompt, TaskState
from gitteam.model.task import UNDONE_BY, Block, Decision, Question, Task, Verdict
from gitteam.rules import review
from gitteam.rules.allowance import at_time
from gitteam.rules.completion import cannot_start, open_uncertainties
from gitteam.team.model import Role, Team
from gitteam.text import command, listed, one_line, path_argument, shown

_UNREAD = "it has an unread message"
# Given a teammate's name, returns the teammates that it waits for.
Awaited = Callable[[str], Sequence[str]]


@dataclass(frozen=True)
class Activity:
    """What this machine knows of a task's agent."""

    was_started: bool = False
    is_running: bool = False
    has_checked_in: bool = False
    prompt: Prompt | None = None


@dataclass(frozen=True)
class Facts:
    """What a live task's state depends on. The functions cost a look-up, and are called only when needed."""

    team: Team
    role: Role
    task: Task
    open_questions: Sequence[Question]
    waits_for: list[str]
    # What the landing gates find, without their commands. None unless the current work has passed `done`.
    findings: Sequence[Finding] | None
    still_valid: review.StillValid
    has_unread_message: Callable[[], bool]
    # Whether other teammates' claims are all that keeps it from writing these paths.
    only_claimed: Callable[[list[str]], bool]
    awaited_by: Awaited
    activity: Callable[[], Activity]
    pull_request: Known | None = None


def progress_from(facts: Facts) -> Progress:
    """Decide the state of a live task."""
    name, needs, waits_for = facts.task.name, _needs(facts), facts.waits_for
    if facts.findings is not None and not facts.findings:
        return _finished(name, needs, facts.has_unread_message())
    if facts.pull_request and [need.kind for need in needs] == [NeedKind.APPROVAL] and facts.has_unread_message():
        # Reviewers approve once their comments are answered.
        return Progress(TaskState.DONE, _UNREAD, f"gitteam run {name}", must_read_first=True)
    for need in needs:
        # A claim is released when its holder lands, so a request for a claimed path can wait without a person.
        if not (need.paths and facts.only_claimed(need.paths)):
            return needs_human(need, needs, waits_for)
    if waits_for:
        detail, next_command = f"for {listed(waits_for)}", f"gitteam show {waits_for[0]}"
        if cycle := cycle_through(name, lambda other: waits_for if other == name else facts.awaited_by(other)):
            detail += f"; {listed(cycle)} wait on each other"
            next_command = needs[0].command if needs else "gitteam inbox"
        return Progress(TaskState.WAITING, detail, next_command, waits_for, needs)
    if {finding.rule for finding in facts.findings or ()} - {UNAPPROVED} == {NO_VERDICT}:
        return Progress(TaskState.DONE, "not judged yet", f"gitteam judge {name}")
    return _unfinished(facts.task, facts.activity(), facts.findings[0].message if facts.findings else "")


def with_delay(progress: Progress, name: str, delay: Delay | None, now: float) -> Progress:
    """Say why nothing is happening. The state stays, since a process still looks after the task."""
    if delay and delay.kind is DelayKind.FORGE:
        detail = f"the forge does not answer, and its push is tried again at {at_time(delay.at, now)}"
        return replace(progress, detail=detail, next_command=f"gitteam wait {name}", resumes_at=delay.at)
    if delay is None or progress.state.is_parked:
        return progress
    who, when = "its judge" if progress.state is TaskState.DONE else "its agent", at_time(delay.at, now)
    look = f"gitteam show {name} --output"
    if delay.kind is DelayKind.SILENCE:
        detail = f"{who} has been silent since {when}"
        need = Need(SILENT_AGENT, detail, look, details=[f"if it hangs: gitteam stop {name}, then gitteam run {name}"])
        return replace(progress, detail=detail, next_command=look, needs=[*progress.needs, need], silent_since=delay.at)
    cause = "the usage limit to reset" if delay.kind is DelayKind.USAGE_LIMIT else "another try of the API"
    detail = f"{who} waits for {cause} at {when}"
    return replace(progress, detail=detail, next_command=f"gitteam wait {name}", resumes_at=delay.at)


def needs_human(cause: Need, needs: Sequence[Need] = (), waits_for: Sequence[str] = ()) -> Progress:
    """Describe a task that stops at `cause`. By default that is its only need."""
    return Progress(
        TaskState.NEEDS_HUMAN, cause.message, cause.command, list(waits_for), list(needs or [cause]), cause=cause
    )


def reverted(task: Task, revert: str, *, was_asked_for: bool) -> Progress:
    """Describe a task whose landing was reverted, and which is not open again. By hand, that ends the matter."""
    reopen, detail = f"gitteam undo {task.name}", f"reverted by {revert[:12]}"
    if was_asked_for:
        return needs_human(Need(LANDING_UNDONE, f"{detail}, and has yet to be reopened", reopen))
    return Progress(TaskState.LANDED, f"{detail} ({reopen} reopens it)", f"gitteam remove {task.name}")


def merged_though_rejected(task: Task, rejection: Decision) -> Progress:
    message = f"it was merged although {one_line(rejection.by)} had rejected it: {one_line(rejection.text, 200)}"
    keep = f"or keep the work: gitteam remove {task.name}"
    need = Need(REJECTED_LANDING, message, f"gitteam undo {task.name}", details=[keep])
    return Progress(TaskState.LANDED, message, need.command, needs=[need], cause=need)


def builds_on_reverted(task: Task, earlier: Task) -> Progress:
    message = f"it builds on {earlier.name}, whose landing was reverted"
    without = f"or let {task.name} go on without that work: gitteam remove {earlier.name}"
    return needs_human(Need(LANDING_UNDONE, message, f"gitteam undo {earlier.name}", details=[without]))


def closed_request(task: Task, request: Known) -> Need:
    message = f"its pull request was closed without a merge: {request.url}"
    details = [f"or reopen it, or open another for {shown(task.branch)} yourself, and run gitteam sync"]
    return Need(REQUEST_CLOSED, message, f"gitteam remove {task.name} --force", details=details)


def is_for_review(team: Team, now: Progress, *, lands: bool) -> bool:
    """True if a worker is to push the task as it is: to answer a review, or to get the approval on the forge."""
    if now.is_complete and (request := now.pull_request) and request.is_open and request.reply is Reply.OWED:
        return not (lands and team.landing != "pr" and now.state is TaskState.READY)
    return now.awaits_only_approval and lands and team.landing == "pr" and review.counts_forge_approvals(team)


def cycle_through(name: str, awaited_by: Awaited) -> list[str]:
    """Find the shortest chain of teammates, starting with `name`, that leads back to it. Empty if there is none."""
    chains, seen = [[name]], {name}
    for chain in chains:
        awaited = awaited_by(chain[-1])
        if name in awaited:
            return chain
        chains += [[*chain, other] for other in awaited if other not in seen]
        seen.update(awaited)
    return []


def deadlocks(waits_for: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """List the groups of teammates that wait for each other. Every teammate on a cycle is in at least one."""
    groups: list[list[str]] = []
    for name in waits_for:
        if any(name in group for group in groups):
            continue
        if cycle := cycle_through(name, lambda other: waits_for.get(other, ())):
            groups.append(sorted(cycle))
    return groups


def low_verdict(role: Role, task: Task, still_valid: review.StillValid) -> Verdict | None:
    """Return the latest verdict if its score is too low and the teammate still has to act on it.

    It stands while the fixes are under way, until they pass `done` or a person overrides the score.
    """
    verdict = review.current_verdict(role, task, still_valid)
    if verdict is None and not review.current_completion(task, still_valid):
        verdict = next((one for one in reversed(task.verdicts) if one.judge == role.judge), None)
    if verdict is None or verdict.score >= role.judge_pass or task.has_landed:
        return None
    return None if any(one.rule == LOW_SCORE for one in review.current_overrides(task, still_valid)) else verdict


def _finished(name: str, needs: list[Need], has_unread_message: bool) -> Progress:
    """Decide the state of work that passes the gates.

    An open question or an unread message may still change the work. A used-up limit matters only if the agent has
    to run again to read a message.
    """
    if not has_unread_message:
        needs = [need for need in needs if need.subject or need.is_failure]
    for need in needs:
        if need.kind == NeedKind.QUESTION or (has_unread_message and not need.subject):
            return needs_human(need, needs)
    if has_unread_message:
        return Progress(TaskState.READY, _UNREAD, f"gitteam run {name}", needs=needs, must_read_first=True)
    failure = next((need for need in needs if need.is_failure), None)
    detail = failure.message if failure else ""
    # A failed agent leaves the work fit to land. A failed landing or push goes back to its run, as the inbox says.
    next_command = failure.command if failure and failure.kind == COULD_NOT_CHECK else f"gitteam land {name}"
    return Progress(TaskState.READY, detail, next_command, needs=needs, cause=failure)


def _unfinished(task: Task, agent: Activity, obstacle: str) -> Progress:
    """Decide the state of a task whose next step is the teammate's own."""
    name = task.name
    if agent.was_started and not agent.is_running:
        returned = task.completions[-1].returned if task.completions else ""
        undone = returned if returned.startswith(UNDONE_BY) else ""
        detail = obstacle or undone or "its agent ended before the work was done"
        return Progress(TaskState.STOPPED, detail, f"gitteam run {name}")
    if agent.prompt:
        detail = f"it waits for your {agent.prompt} in its session"
        return Progress(TaskState.WORKING, detail, f"gitteam show {name}", prompt=agent.prompt)
    if agent.is_running and not agent.has_checked_in:
        return Progress(TaskState.ASSIGNED, "its agent runs but has not checked in", f"gitteam show {name} --output")
    if not (agent.has_checked_in or task.intent or task.claims):
        return Progress(TaskState.ASSIGNED, "", f"gitteam run {name}")
    return Progress(TaskState.WORKING, obstacle, f"gitteam show {name}")


def _needs(facts: Facts) -> list[Need]:
    task, role, name = facts.task, facts.role, facts.task.name
    needs = [_block_need(task, task.block)] if task.block else []
    for question in facts.open_questions:
        message = f"{question.id}: {one_line(question.text)}"
        if question.paths:
            grant = command("gitteam", "grant", name, *map(path_argument, question.paths))
            needs.append(Need(NeedKind.GRANT, message, grant, question.id, question.paths))
        else:
            needs.append(Need(NeedKind.QUESTION, message, f"gitteam answer {name} {question.id} TEXT", question.id))
    if role.resolve_by == "human":
        for doubt in open_uncertainties(role, task):
            message = f"{doubt.id}: {one_line(doubt.text)}"
            needs.append(Need(NeedKind.UNCERTAINTY, message, f"gitteam answer {name} {doubt.id} TEXT", doubt.id))
    if any(finding.rule == UNAPPROVED_PLAN for finding in cannot_start(facts.team, role, task)):
        needs.append(Need(NeedKind.PLAN, "its plan waits for approval", f"gitteam approve {name}"))
    if [finding.rule for finding in facts.findings or ()] == [UNAPPROVED]:
        decision = review.current_decision(task, facts.still_valid)
        if decision is None or decision.kind != "reject":
            needs.append(_approval_need(facts))
    return needs


def _approval_need(facts: Facts) -> Need:
    name, request, details = facts.task.name, facts.pull_request, []
    if review.counts_forge_approvals(facts.team):
        where = request.url if request and request.url else f"once gitteam pr {name} has opened it"
        where = f"once you have opened it at {where}" if request and request.is_unopened else where
        where += ", once it has this work" if request and facts.task.block else ""
        details = [f"or someone with write access, other than its author, approves the pull request: {where}"]
    return Need(NeedKind.APPROVAL, "its work waits for approval", f"gitteam approve {name}", details=details)


def _block_need(task: Task, block: Block) -> Need:
    verb = "run" if block.rule in RETRIED_BY_RUN else "extend"
    message, *details = block.message.splitlines() or [""]
    if block.rule == LANDING_UNDONE:
        name = task.name
        details = [
            f"say what must change, and then start its agent: gitteam run {name}",
            f"or fix it yourself, then: gitteam done --as {name} --land; or drop it: gitteam remove {name} --force",
        ]
        return Need(block.rule, message, f"gitteam tell {name} TEXT", details=details)
    if block.rule == OUT_OF_ROUNDS and task.verdicts:
        accept = f"or accept it: gitteam approve {task.name} --override {LOW_SCORE} --why TEXT"
        details = [*review.verdict_lines(task.verdicts[-1]), accept]
    if block.rule == STUCK:
        look, steer = f"gitteam show {task.name} --output", f"gitteam tell {task.name} TEXT"
        details.append(f"first see why, with {look}, and steer it, with {steer}")
    return Need(block.rule, one_line(message), f"gitteam {verb} {task.name}", details=details)
