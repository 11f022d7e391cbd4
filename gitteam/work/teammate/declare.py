"""What a teammate declares: its intent and plan, the steps that it has closed, and its doubts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding, Refusal, require_none
from gitteam.git import history
from gitteam.git.repo import Repo
from gitteam.git.trailers import claim_trailers
from gitteam.git.worktree import Worktree
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact, transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import CLAIMED_PATH
from gitteam.model.task import FileNote, Step, Task, Uncertainty
from gitteam.narration import say, warn
from gitteam.rules.completion import declare_command, pattern_for, undescribed
from gitteam.rules.joining import new_ids
from gitteam.rules.manifests import is_lock_file
from gitteam.rules.ownership import WriteCheck, check_paths
from gitteam.rules.path_matching import literal_path
from gitteam.team.patterns import parse_pattern
from gitteam.text import counted, listed, one_line, quoted
from gitteam.work.inputs import checked_text
from gitteam.work.people.attention import notify_of_declarations
from gitteam.work.target import with_awaited_merges
from gitteam.work.teammate.claim import behind_target
from gitteam.work.teammate.declaration import Declaration, WrapUp


@dataclass(frozen=True)
class Declared:
    task: Task
    claimed: list[str]


def declare(repo: Repo, task_id: str, declaration: Declaration) -> Declared:
    """Record a declaration, and claim the files that it names. Repeating it adds steps and files, and drops none."""
    named = _files_named(repo, task_id, declaration)

    def edit(snapshot: Snapshot) -> tuple[Event, WriteCheck]:
        task = snapshot.task(task_id)
        _merge(task, declaration)
        if "understanding" in snapshot.team.require:
            _require_whole(task)
        checked = check_paths(snapshot.policy, snapshot.write_context(task), named)
        # Describing a file that it may not write must stay possible once a human has overridden the refusal.
        waived = {override.rule for override in task.decided("override")}
        require_none("declare", [finding for finding in checked.findings if finding.rule not in waived])
        task.claims += checked.to_claim
        summary = f"declared {one_line(task.intent, 100)}"
        return Event(EventKind.DECLARE, task, summary, trailers=claim_trailers(checked.to_claim)), checked

    try:
        snapshot, checked = transact_with_result(repo, edit)
    except Refusal as refusal:
        before = Snapshot.take(repo)
        is_claimed = any(finding.rule == CLAIMED_PATH for finding in refusal.findings)
        if not is_claimed or with_awaited_merges(before).target == before.target:
            raise
        snapshot, checked = transact_with_result(repo, edit)
    task, claimed = snapshot.task(task_id), checked.to_claim
    for warning in [*checked.warnings, *behind_target(snapshot, task, claimed)]:
        warn(warning.message)
    notify_of_declarations(snapshot, task)
    return Declared(task, claimed)


def close_steps(repo: Repo, task_id: str, numbers: Sequence[int], drop_because: str | None) -> Task:
    state, why = ("finished", "") if drop_because is None else ("dropped", checked_text(drop_because, "the reason"))

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        for number in numbers:
            step = _step(task, number)
            step.state, step.why = state, why
        return Event(EventKind.STEP, task, f"{state} step {', '.join(map(str, numbers))}", why)

    return transact(repo, edit).task(task_id)


def wrap_up(snapshot: Snapshot, task: Task, given: WrapUp, changed: Sequence[str]) -> None:
    """Record the steps, files and summary that `done` was given, in one event. They stay even if a gate then fails."""
    repo = snapshot.repo
    # The gates ask no reason for a lock file, but those of an earlier release in CI do.
    lock_files = list(filter(is_lock_file, changed)) if "code_view" in snapshot.team.require else []
    reasons = _reasons_in_commits(repo, task, changed) if given.reasons_from_commits and task.completions else {}

    def edit(fresh: Snapshot) -> Event | None:
        own = fresh.task(task.id)
        still_open = [number for number, step in enumerate(own.plan, 1) if step.state == "open"]
        numbers = sorted({*given.steps, *(still_open if given.all_steps else ())})
        for number in numbers:
            step = _step(own, number)
            step.state, step.why = "finished", ""
        _merge(own, Declaration(files=given.files))
        locks = [FileNote(pattern_for(path), "lock file") for path in undescribed(own, lock_files, repo.spelling)]
        own.code_view += locks
        fixed = [FileNote(pattern_for(path), reasons[path]) for path in undescribed(own, list(reasons), repo.spelling)]
        own.code_view += fixed
        parts = []
        if numbers:
            parts.append(f"finished step {', '.join(map(str, numbers))}")
        if notes := [*given.files, *locks, *fixed]:
            parts.append(f"described {listed([note.pattern for note in notes])}")
        if given.summary:
            parts.append(f"summed up: {one_line(given.summary, 100)}")
        return Event(EventKind.WRAP_UP, own, "; ".join(parts), given.summary) if parts else None

    says_more = given.all_steps or given.steps or given.files or given.summary
    if says_more or reasons or undescribed(task, lock_files, repo.spelling):
        transact(repo, edit)


def _reasons_in_commits(repo: Repo, task: Task, changed: Sequence[str]) -> dict[str, str]:
    """Map each file that the code view lacks to the subject of the branch's last commit that changed it."""
    return {
        path: one_line(commit.subject, 200)
        for path in undescribed(task, changed, repo.spelling)
        for commit in history.changes_to(repo, path, "-1", f"refs/heads/{task.branch}")
        if commit.subject
    }


def doubt(repo: Repo, task_id: str, text: str) -> Uncertainty:
    text = checked_text(text, "the doubt")

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        raised = Uncertainty(f"U{len(task.uncertainties) + 1}", text)
        task.uncertainties.append(raised)
        return Event(
            EventKind.DOUBT, task, f"doubts {raised.id} {one_line(text, 100)}", trailers=[doubt_trailer(raised)]
        )

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    raised = task.uncertainties[-1]
    notify_of_declarations(snapshot, task)
    return raised


def resolve(repo: Repo, task_id: str, doubt_id: str, evidence: str) -> Uncertainty:
    evidence = checked_text(evidence, "the evidence")
    known = Snapshot.take(repo).state.tasks.get(task_id)

    def meant(task: Task) -> Uncertainty:
        # The write may first have joined another machine's ledger, which renumbers doubts.
        return _find(task, new_ids(known or task, task).get(doubt_id.upper(), doubt_id))

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        found = meant(task)
        found.evidence = evidence
        summary = f"resolved {found.id} {one_line(evidence, 100)}"
        return Event(EventKind.RESOLVE, task, summary, trailers=[resolved_trailer(found.id, evidence)])

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    found = meant(task)
    if (resolver := snapshot.role(task.role).resolve_by) != "self":
        say(f"the evidence is noted; in role {quoted(task.role)} it takes a {resolver} to close {found.id}")
    return found


def doubt_trailers(task: Task) -> list[tuple[str, str]]:
    """Name each of the task's doubts, and what closed it."""
    trailers = []
    for raised in task.uncertainties:
        answer = task.answer_to(raised.id)
        closing = f"{answer.by}: {answer.text}" if answer else raised.evidence
        trailers.append(doubt_trailer(raised))
        if closing:
            trailers.append(resolved_trailer(raised.id, closing))
    return trailers


def doubt_trailer(raised: Uncertainty) -> tuple[str, str]:
    return "Uncertainty", f"{raised.id} {one_line(raised.text, 200)}"


def resolved_trailer(doubt_id: str, evidence: str) -> tuple[str, str]:
    return "Resolved", f"{doubt_id} {one_line(evidence, 200)}"


def _files_named(repo: Repo, task_id: str, declaration: Declaration) -> list[str]:
    """The files that the declaration names with no wildcard, less those that git ignores."""
    paths = list(
        dict.fromkeys(filter(None, (literal_path(parse_pattern(entry.pattern)) for entry in declaration.files)))
    )
    if (checkout := repo.worktree_of(task_id)) is None:
        return paths
    ignored = Worktree(checkout).ignored(paths)
    return [path for path in paths if path not in ignored and not os.path.isdir(f"{checkout.root}/{path}")]


def _merge(task: Task, declaration: Declaration) -> None:
    task.intent = declaration.intent or task.intent
    task.confidence = declaration.confidence or task.confidence
    task.reason = declaration.reason or task.reason
    known = {step.text for step in task.plan}
    task.plan += [Step(text) for text in dict.fromkeys(declaration.steps) if text not in known]
    notes = {note.pattern: note for note in task.code_view}
    for given in declaration.files:
        notes.setdefault(given.pattern, FileNote(given.pattern, given.why)).why = given.why
    task.code_view = list(notes.values())


def _require_whole(task: Task) -> None:
    parts = {"--intent": task.intent, "--confidence": task.confidence, "--reason": task.reason, "--step": task.plan}
    if missing := [flag for flag, given in parts.items() if not given]:
        message = f"the first declaration also needs {', '.join(missing)}"
        raise BadInput("declare", Finding("undeclared", message, f"run {declare_command(task.name)}"))


def _step(task: Task, number: int) -> Step:
    if not 1 <= number <= len(task.plan):
        message = f"there is no step {number}: {quoted(task.name)} has {counted(len(task.plan), 'step')}"
        raise BadInput("close the step", Finding("unknown-step", message, f"see gitteam show {task.name}"))
    return task.plan[number - 1]


def _find(task: Task, doubt_id: str) -> Uncertainty:
    for candidate in task.uncertainties:
        if candidate.id == doubt_id.upper():
            return candidate
    message = f"{quoted(task.name)} has no uncertainty {quoted(doubt_id)}"
    raise BadInput("resolve it", Finding("unknown-uncertainty", message, f"see gitteam show {task.name}"))
