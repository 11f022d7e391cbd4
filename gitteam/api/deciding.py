"""A person's decisions. Through the API, each needs `sign_key`: the file of an SSH key."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from gitteam.api.calls import Call, Calls, Document, passed, require_positive, several
from gitteam.errors import Finding, Refusal
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import RUN_BUDGET
from gitteam.model.task import Task

if TYPE_CHECKING:
    from gitteam.work.people.decide import ProposedDecision

Key = str | os.PathLike[str] | None


class Deciding(Calls):
    def inbox(self) -> Document:
        """What needs a person. Each item's `decision` names the method that settles it, if one does.

        `idle` has the tasks that ask for nothing, but move only at a command, such as work that is ready to land.
        """
        from gitteam.reports.documents import inbox_document

        with self._call("inbox") as call:
            return passed({**inbox_document(call.snapshot()), "may_decide": call.actor.is_human})

    def approve(
        self,
        name: str,
        *,
        override: str | Iterable[str] = (),
        why: str | None = None,
        commit: str | None = None,
        sign_key: Key = None,
    ) -> Document:
        """Approve a plan or finished work. It is refused if the change is no longer the one at `commit`.

        By default that is the commit which `review` last returned.
        """
        from gitteam.work.people.approval import approve, last_shown

        def propose(snapshot: Snapshot, task: Task) -> ProposedDecision:
            reviewed = None if self._confirm or commit else last_shown(snapshot, task)
            seen = snapshot.repo.require_commit(commit) if commit else reviewed
            return approve(snapshot, task, several(override), why, seen)

        with self._call("approve") as call:
            return self._decide(call, "approve", name, propose, sign_key)

    def reject(self, name: str, why: str = "", *, sign_key: Key = None) -> Document:
        """Send a plan or a change back to its teammate."""
        from gitteam.work.people.approval import reject

        with self._call("reject") as call:
            return self._decide(call, "reject", name, lambda snapshot, task: reject(snapshot, task, why), sign_key)

    def answer(self, name: str, item: str, text: str, *, sign_key: Key = None) -> Document:
        """Answer a question such as Q1, or settle an uncertainty such as U1."""
        from gitteam.work.people.decide import answer

        with self._call("answer") as call:
            return self._decide(call, "answer", name, lambda _, task: answer(task, item, text), sign_key)

    def grant(
        self, name: str, path: str | os.PathLike[str], *more: str | os.PathLike[str], sign_key: Key = None
    ) -> Document:
        """Let a teammate write files or folders that are not its own, for this task."""
        from gitteam.work.people.decide import grant

        with self._call("grant") as call:
            paths = call.paths([path, *more])
            return self._decide(call, "grant", name, lambda snapshot, task: grant(snapshot, task, paths), sign_key)

    def extend(
        self,
        name: str,
        *,
        rounds: int | None = None,
        budget: float | None = None,
        seconds: float | None = None,
        sign_key: Key = None,
    ) -> Document:
        """Let a teammate that stopped at a limit go on. By default it gets what has run out once more."""
        from gitteam.work.overview import task_standing
        from gitteam.work.people.decide import extend

        require_positive("extend the task", rounds=rounds, budget=budget, seconds=seconds)
        given = {"rounds": rounds, "dollars": budget, "seconds": seconds}
        amounts = {unit: number for unit, number in given.items() if number}

        def propose(snapshot: Snapshot, task: Task) -> ProposedDecision:
            only_money = set(amounts) <= {"dollars"} and not task.block
            has_own_budget = budget and snapshot.role(task.role).budget
            stall = task_standing(snapshot, task).stall if only_money and not has_own_budget else None
            if stall and stall.kind == RUN_BUDGET:
                message = f"{stall.message}, and extend raises only a role's limits"
                raise Refusal("extend the task", Finding("nothing-to-extend", message, f"run {stall.command}"))
            return extend(snapshot, task, amounts)

        with self._call("extend") as call:
            return self._decide(call, "extend", name, propose, sign_key)

    def _decide(
        self, call: Call, verb: str, name: str, propose: Callable[[Snapshot, Task], ProposedDecision], sign_key: Key
    ) -> Document:
        from gitteam.reports.documents import decision_document
        from gitteam.work.overview import task_standing
        from gitteam.work.people.decide import take_decision
        from gitteam.work.standing import Next

        key = os.path.join(call.folder, sign_key) if sign_key else None
        proposal, event = take_decision(call.snapshot(), verb, name, propose, key, self._confirm)
        snapshot = call.snapshot()
        task = snapshot.task(proposal.task.id)
        standing = task_standing(snapshot, task)
        row = standing.as_json()
        goes_on = standing.job and standing.next in (Next.WORKER, Next.SUPERVISOR)
        decisions = [decision_document(decision) for decision in event.task.decisions[-len(proposal.decisions) :]]
        data = {"name": task.name, "state": row["state"], "decisions": decisions}
        return passed(
            {**data, "summary": event.summary, "next": f"gitteam wait {task.name}" if goes_on else row["next"]}
        )
