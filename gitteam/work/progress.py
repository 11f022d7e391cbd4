"""Where a task stands, and what should happen next."""

from dataclasses import dataclass, field

from gitteam.checks.pipeline import GateReport, evaluate
from gitteam.errors import Finding, GitteamError
from gitteam.ledger.landed import is_undone, undone
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import OUT_OF_ROUNDS, RETRIED_BY_RUN
from gitteam.model.task import Block, Task
from gitteam.rules.completion import cannot_start, lost_role, open_uncertainties
from gitteam.rules.review import current_completion, current_decision, verdict_lines
from gitteam.text import command, listed, one_line, path_argument
from gitteam.work.people.questions import open_questions, still_refused
from gitteam.work.worktrees import known_head

# Needs that no decision settles: each is a finding's rule, and its hint is the way forward.
FIXED_BY_HAND = ("landing-undone", "unknown-role")


@dataclass(frozen=True)
class Need:
    """Something that only a person can settle. `kind` is a hold's rule, or one of question, grant,
    uncertainty, plan and approval; `subject` is the id of a question or an uncertainty. `details` are
    further lines, such as a judge's open findings."""

    kind: str
    message: str
    command: str
    subject: str = ""
    paths: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Progress:
    state: str
    detail: str
    next_command: str
    waits_for: list[str] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    # Ready but for a message that its agent has yet to hear.
    must_read_first: bool = False

    @property
    def stopped_at_failure(self) -> bool:
        """Whether a run stopped at a failure here, which can happen to work that is ready too."""
        return any(need.kind in RETRIED_BY_RUN for need in self.needs)


def progress(snapshot: Snapshot, task: Task) -> Progress:
    """Runs no gate commands, so `ready` means that only they stand between the task and the target."""
    name = task.name
    if task.has_landed and is_undone(snapshot.repo, task, snapshot.target):
        return _to_fix(undone(snapshot.repo, task), f"gitteam done --as {name}")
    if not task.live:
        return Progress("landed", "", f"gitteam remove {name}")
    try:
        if snapshot.team.role(task.role) is None:
            return _to_fix(lost_role(snapshot.team, task), f"gitteam remove {name} --force")
        report = _report_if_completed(snapshot, task)
        needs = _needs(snapshot, task, report)
        waits_for = _awaited_teammates(snapshot, task)
    except GitteamError as error:
        need = Need("could-not-check", error.findings[0].message, f"gitteam show {name}")
        return Progress("needs-human", need.message, need.command, needs=[need])
    if report and not report.findings:
        return _finished(snapshot, task, needs)
    # A claim frees itself when its holder lands, so asking for one needs no human unless one cares to act.
    if pressing := [need for need in needs if not _frees_itself(snapshot, task, need)]:
        return Progress("needs-human", pressing[0].message, pressing[0].command, waits_for, needs)
    if circle := _waiting_in_circle(snapshot, task, waits_for):
        detail = f"for {listed(waits_for)}; {listed([name, *circle])} wait on each other"
        return Progress("waiting", detail, needs[0].command if needs else "gitteam inbox", waits_for, needs)
    if waits_for:
        return Progress("waiting", f"for {listed(waits_for)}", f"gitteam show {waits_for[0]}", waits_for, needs)
    if report and {finding.rule for finding in report.findings} - {"unapproved"} == {"no-verdict"}:
        return Progress("done", "not judged yet", f"gitteam judge {name}")
    return _at_work(snapshot, task, report.findings[0].message if report else "")


def _finished(snapshot: Snapshot, task: Task, needs: list[Need]) -> Progress:
    """A question or a message may yet change the work. A limit holds it up only if the agent has to run again."""
    unread = has_unread_message(snapshot.repo, task.id, snapshot.state.oid)
    needs = [need for need in needs if unread or need.subject or need.kind in RETRIED_BY_RUN]
    if pressing := [need for need in needs if need.kind == "question" or (unread and not need.subject)]:
        return Progress("needs-human", pressing[0].message, pressing[0].command, needs=needs)
    if unread:
        detail = "it has yet to hear a message"
        return Progress("ready", detail, f"gitteam run {task.name}", needs=needs, must_read_first=True)
    setback = next((need.message for need in needs if not need.subject), "")
    return Progress("ready", setback, f"gitteam land {task.name}", needs=needs)


def _to_fix(finding: Finding, next_command: str) -> Progress:
    need = Need(finding.rule, finding.message, next_command, details=[finding.hint])
    return Progress("needs-human", need.message, need.command, needs=[need])


def _at_work(snapshot: Snapshot, task: Task, obstacle: str) -> Progress:
    files, name = TaskFiles(snapshot.repo, task.id), task.name
    running = files.live_process() is not None
    if files.had_process() and not running:
        return Progress("stopped", obstacle or "its agent ended before the work was done", f"gitteam run {name}")
    if running and files.last_seen() is None:
        return Progress("assigned", "its agent runs but has not checked in", f"gitteam show {name} --output")
    if files.last_seen() is None and not task.intent and not task.claims:
        return Progress("assigned", "", f"gitteam run {name}")
    return Progress("working", obstacle, f"gitteam show {name}")


def _report_if_completed(snapshot: Snapshot, task: Task) -> GateReport | None:
    """The landing gates' view of a branch whose completion still holds."""
    head = known_head(snapshot.repo, task) if task.completion or task.decided("override") else None
    report = evaluate(snapshot, task, head, with_warnings=False) if head else None
    return report if report and (not report.findings or current_completion(task, report.still_valid)) else None


def _block_need(task: Task, block: Block) -> Need:
    verb = "run" if block.rule in RETRIED_BY_RUN else "extend"
    message, *details = block.message.splitlines() or [""]
    if block.rule == OUT_OF_ROUNDS and task.verdicts:
        accept = f"or accept it: gitteam approve {task.name} --override low-score --why TEXT"
        details = [*verdict_lines(task.verdicts[-1]), accept]
    return Need(block.rule, one_line(message), f"gitteam {verb} {task.name}", details=details)


def _needs(snapshot: Snapshot, task: Task, report: GateReport | None) -> list[Need]:
    role, name = snapshot.role(task.role), task.name
    needs = [_block_need(task, task.block)] if task.block else []
    for question in open_questions(snapshot, task):
        message = f"{question.id}: {one_line(question.text)}"
        if question.paths:
            grant = command("gitteam", "grant", name, *map(path_argument, question.paths))
            needs.append(Need("grant", message, grant, question.id, question.paths))
        else:
            needs.append(Need("question", message, f"gitteam answer {name} {question.id} TEXT", question.id))
    for doubt in open_uncertainties(role, task) if role.resolve_by == "human" else ():
        message = f"{doubt.id}: {one_line(doubt.text)}"
        needs.append(Need("uncertainty", message, f"gitteam answer {name} {doubt.id} TEXT", doubt.id))
    if any(finding.rule == "unapproved-plan" for finding in cannot_start(snapshot.team, role, task)):
        needs.append(Need("plan", "its plan waits for approval", f"gitteam approve {name}"))
    if report and [finding.rule for finding in report.findings] == ["unapproved"] and not _rejected(task, report):
        needs.append(Need("approval", "its work waits for approval", f"gitteam approve {name}"))
    return needs


def _rejected(task: Task, report: GateReport) -> bool:
    return (decision := current_decision(task, report.still_valid)) is not None and decision.kind == "reject"


def _frees_itself(snapshot: Snapshot, task: Task, need: Need) -> bool:
    return bool(need.paths) and all(one.rule == "claimed-path" for one in still_refused(snapshot, task, need.paths))


def _waiting_in_circle(snapshot: Snapshot, task: Task, waits_for: list[str]) -> list[str]:
    """The teammates through whom this one waits for itself."""
    routes, visited = [[name] for name in waits_for], set(waits_for)
    for route in routes:
        awaited = _awaited_teammates(snapshot, snapshot.state.named(route[-1]))
        if task.name in awaited:
            return route
        routes += [[*route, name] for name in awaited if name not in visited]
        visited.update(awaited)
    return []


def _awaited_teammates(snapshot: Snapshot, task: Task) -> list[str]:
    names = [other.name for other in snapshot.pending_before(task)]
    if asked := [path for question in open_questions(snapshot, task) for path in question.paths]:
        write_context, fold = snapshot.write_context(task), snapshot.repo.spelling.fold
        names += [rival.name for path in asked if (rival := write_context.rival_for(fold(path)))]
    return list(dict.fromkeys(names))
