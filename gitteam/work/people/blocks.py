"""Block a task until a person acts, and unblock it."""

from collections.abc import Sequence

from gitteam.errors import Finding
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact, transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import COULD_NOT_CHECK, TARGET_BROKEN
from gitteam.model.task import Block
from gitteam.text import one_line
from gitteam.work.people.notify import notify


def block_task(repo: Repo, task_id: str, rule: str, message: str) -> None:
    """Make a task `needs-human`. The lines of `message` after its first are details for the inbox."""
    wanted = Block(rule, message.strip())

    def edit(snapshot: Snapshot) -> tuple[Event | None, bool]:
        task = snapshot.task(task_id)
        if task.block == wanted:
            return None, False
        task.block = wanted
        return Event(EventKind.BLOCK, task, f"needs a human: {one_line(message, 200)}"), True

    snapshot, is_new = transact_with_result(repo, edit)
    if is_new:
        notify(snapshot, f"{snapshot.task(task_id).name} needs a human: {message}")


def block_unchecked(repo: Repo, task_id: str, cause: Finding) -> None:
    """Block a task because a check got no answer. The inbox shows the cause with its output and its hint."""
    rule, hint = COULD_NOT_CHECK, cause.hint
    if cause.rule == TARGET_BROKEN:
        name = Snapshot.take(repo).task(task_id).name
        rule, hint = TARGET_BROKEN, f"fix {repo.target} first, or give that job to this agent: gitteam tell {name} TEXT"
    block_task(repo, task_id, rule, "\n".join(filter(None, [cause.message, cause.output, hint])))


def unblock(repo: Repo, task_id: str, rules: Sequence[str]) -> None:
    """Lift the task's block if it has one of these rules."""

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.state.tasks.get(task_id)
        if task is None or task.block is None or task.block.rule not in rules:
            return None
        rule, task.block = task.block.rule, None
        return Event(EventKind.RETRY, task, f"is tried again after {rule}")

    transact(repo, edit)
