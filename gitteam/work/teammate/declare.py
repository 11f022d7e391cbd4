"""A teammate says what it will do, how sure it is, and which files it will change."""

import os
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding, require_none
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.narration import say
from gitteam.rules.completion import declare_command
from gitteam.rules.matching import literal_path
from gitteam.rules.ownership import rule_on
from gitteam.rules.task import Described, Step, Task
from gitteam.team.patterns import parse_pattern
from gitteam.text import one_line
from gitteam.work.people.attention import notify_of_declarations
from gitteam.work.teammate.claim import claim_trailers
from gitteam.work.teammate.declaration import Declaration
from gitteam.work.teammate.record_commit import commit_record


@dataclass(frozen=True)
class Declared:
    task: Task
    claimed: list[str]


def declare(repo: Repo, task_id: str, declaration: Declaration) -> Declared:
    """Repeating it adds steps and files. It never drops one: that takes `step --drop` and a reason."""
    named = _files_named(repo, task_id, declaration)
    claimed: list[str] = []
    warnings: list[Finding] = []

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        _merge(task, declaration)
        if "understanding" in snapshot.team.require:
            _require_whole(task)
        ruling = rule_on(snapshot.policy, snapshot.seat(task), named)
        # Describing a file that it may not write must stay possible once a human has overridden the refusal.
        waived = {override.rule for override in task.decided("override")}
        require_none("declare", [finding for finding in ruling.findings if finding.rule not in waived])
        claimed[:], warnings[:] = ruling.to_claim, ruling.warnings
        task.claims += claimed
        return Event("declare", task, f"declared {one_line(task.intent, 100)}", trailers=claim_trailers(claimed))

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    for warning in warnings:
        say(f"warning: {warning.message}")
    commit_record(repo, task, f"Declare the plan of {task.name}", claim_trailers(claimed))
    notify_of_declarations(snapshot, task)
    return Declared(task, claimed)


def _files_named(repo: Repo, task_id: str, declaration: Declaration) -> list[str]:
    """The patterns that spell out one file, which git would track."""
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
    why = {entry.pattern: entry.why for entry in [*task.code_view, *declaration.files]}
    task.code_view = [Described(*entry) for entry in why.items()]


def _require_whole(task: Task) -> None:
    parts = {"--intent": task.intent, "--confidence": task.confidence, "--reason": task.reason, "--step": task.plan}
    if missing := [flag for flag, given in parts.items() if not given]:
        message = f"the first declaration also needs {', '.join(missing)}"
        raise BadInput("declare", Finding("undeclared", message, f"run {declare_command(task.name)}"))
