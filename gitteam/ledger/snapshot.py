"""The target's rules and the ledger's state at one moment: everything that a decision rests on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.cache import Cache
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.teamfile import Rules, rules_at
from gitteam.ledger import landed, store
from gitteam.ledger.state import State
from gitteam.model.events import Event
from gitteam.model.task import Task
from gitteam.rules.ownership import ClaimSet, PathSet, WriteContext
from gitteam.rules.policy import Policy
from gitteam.team.model import Role, Team
from gitteam.text import quoted

if TYPE_CHECKING:
    from gitteam.model.pull_request import Approval


class Snapshot:
    """The ledger's tasks, with the rules at the commit `target`.

    The team file is read on first use, so that commands which do not need it work while it is broken.
    """

    def __init__(self, repo: Repo, target: str, state: State, rules: Rules | None = None) -> None:
        """`rules`, if given, replace those at `target`. A trial merge must not bring its own."""
        self.repo = repo
        self.target = target
        # The branch that `target` stands for, where that may not be the one that this clone lands on.
        self.branch = ""
        if rules:
            self._rules = rules
        self.state = state
        # Whether the target shows a landing that the ledger has no event for yet.
        self.unsettled = False
        # Set by `check`. Without it, a task's approvals on the forge are those that this clone last read.
        self.ask_for_approvals: Callable[[Task], list[Approval]] | None = None
        self._discount_unsigned_decisions()

    @classmethod
    def take(cls, repo: Repo) -> Snapshot:
        # Read the ledger before the target, so that every landing it records is on the target too.
        ledger = store.tip(repo)
        return cls.at(repo, repo.target_tip(), ledger)

    @classmethod
    def at(cls, repo: Repo, target: str, ledger: str | None, rules: Rules | None = None) -> Snapshot:
        snapshot = cls(repo, target, store.read(repo, ledger), rules)
        snapshot.unsettled = bool(list(snapshot.settle()))
        return snapshot

    def moved_to(self, target: str, ledger: str | None = None) -> Snapshot:
        """Return a snapshot at a trial merge, with the same rules, and the same ledger unless another is given."""
        moved = Snapshot.at(self.repo, target, ledger or self.state.oid, self._rules)
        moved.ask_for_approvals, moved.branch = self.ask_for_approvals, self.branch
        return moved

    @property
    def target_name(self) -> str:
        """What messages call `target`."""
        return self.branch or self.repo.config.get(TARGET_KEY) or self.target[:12]

    def settle(self) -> Iterator[Event]:
        return landed.settle(self.repo, self.state, self.target)

    @cached_property
    def _rules(self) -> Rules:
        return rules_at(self.repo, self.target)

    @cached_property
    def has_rules(self) -> bool:
        """False while the target's team file is missing or broken."""
        try:
            return bool(self._rules)
        except BadInput:
            return False

    @property
    def team(self) -> Team:
        return self._rules.team

    @property
    def policy(self) -> Policy:
        return self._rules.policy

    @property
    def claims_merge(self) -> bool:
        return self.has_rules and self.policy.claims_merge

    def task(self, task_id: str) -> Task:
        if task_id not in self.state.tasks:
            raise Refusal("go on", removed_task(task_id))
        return self.state.tasks[task_id]

    def role(self, name: str) -> Role:
        if role := self.team.role(name):
            return role
        raise unknown_role(self.team, name, f"{self.team.file} on {quoted(self.target_name)}")

    def holder(self, task: Task) -> ClaimSet:
        claims, grants = (PathSet.of(paths, self.repo.spelling) for paths in (task.claims, task.held_grants()))
        return ClaimSet(task.name, task.id, task.role, claims, grants)

    def write_context(self, task: Task) -> WriteContext:
        context = WriteContext(
            self.holder(task), [self.holder(other) for other in self.state.live() if other.id != task.id]
        )
        context.target_name = self.target_name
        context.cannot_merge = lambda path, holder: self.cannot_merge(path, self.task(holder.task_id or ""))
        return context

    def cannot_merge(self, path: str, holder: Task) -> bool:
        """True if git cannot merge another change to a file with that of the task which has it."""
        from gitteam.git.file_merge import cannot_merge

        return cannot_merge(self.repo, self.target, path, holder.id, self.repo.branch_tip(holder.branch))

    def any_task(self, task_id: str) -> Task | None:
        """Find a task by id, even a removed one."""
        return self.state.tasks.get(task_id) or store.read_closed(self.repo, self.state, task_id)

    def named_or_removed(self, name: str) -> Task:
        """Find the task of a teammate, or else the last removed one of that name. A task's id works too."""
        if task := self.state.find(name) or self.state.tasks.get(name):
            return task
        return next(reversed(store.closed_named(self.repo, self.state, name)), None) or self.state.named(name)

    def pending_before(self, task: Task) -> list[Task]:
        """List the tasks that must still land before this one. A removed task does not count."""
        earlier = (self.state.tasks.get(task_id) for task_id in task.after)
        return [other for other in earlier if other and not self.holds_landing(other)]

    def earlier_tasks(self, task: Task) -> Iterator[Task]:
        """Yield the teammate's landed tasks that this one follows up, newest first."""
        earlier_id = next((one for one in task.after if one.rpartition("-")[0] == task.name), None)
        if earlier_id and (earlier := self.any_task(earlier_id)):
            yield earlier
            yield from self.earlier_tasks(earlier)

    def holds_landing(self, task: Task) -> bool:
        """True if the task has landed on this snapshot's target, and not only on another machine's."""
        return task.completion is not None and landed.is_on(self.repo, task, task.completion, self.target)

    def _discount_unsigned_decisions(self) -> None:
        decisions = [(task, decision) for task in self.state.tasks.values() for decision in task.decisions]
        try:
            approvers = self.team.approvers if decisions else ()
        except BadInput:
            for _, decision in decisions:
                decision.counts = False
            return
        if approvers:
            from gitteam.ledger.signatures import is_signed_by_approver

            cache = Cache(self.repo.local_dir)
            for task, decision in decisions:
                decision.counts = is_signed_by_approver(task.id, decision, approvers, cache)


def supports(snapshot: Snapshot, version: int) -> bool:
    """True if a write may use fields of this ledger format. A feature that can do without them asks first."""
    return store.can_hold(snapshot.repo, snapshot.state, version)


def unknown_role(team: Team, name: str, source: str) -> BadInput:
    """Make the error for a role that the team lacks. `source` names the version of the team file that was read."""
    from gitteam.team.document import suggestion

    hint = suggestion(name, [role.name for role in team.roles], "roles")
    return BadInput("find the role", Finding("unknown-role", f"{source} has no role {quoted(name)}", hint))


def removed_task(task_id: str) -> Finding:
    hint = "a person can give this work a new task: gitteam spawn ROLE TASK --from COMMIT"
    return Finding("removed-task", f"task {quoted(task_id)} is not in the ledger, or was removed", hint)
