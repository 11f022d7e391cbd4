"""Finish or drop steps of a plan."""

from collections.abc import Sequence

from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.rules.task import Task
from gitteam.text import counted, quoted
from gitteam.work.inputs import checked_text


def close_steps(repo: Repo, task_id: str, numbers: Sequence[int], drop_because: str | None) -> Task:
    state, why = ("finished", "") if drop_because is None else ("dropped", checked_text(drop_because, "the reason"))

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        for number in numbers:
            if not 1 <= number <= len(task.plan):
                message = f"there is no step {number}: {quoted(task.name)} has {counted(len(task.plan), 'step')}"
                raise BadInput("close the step", Finding("unknown-step", message, f"see gitteam show {task.name}"))
            task.plan[number - 1].state, task.plan[number - 1].why = state, why
        return Event("step", task, f"{state} step {', '.join(map(str, numbers))}", why)

    return transact(repo, edit).task(task_id)
