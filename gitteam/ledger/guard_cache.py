"""What the guards need from a snapshot, cached so that a tool call needs no git command."""

from __future__ import annotations

from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.model.names import LEDGER_REF, REMOTE_KEY
from gitteam.rules.ownership import ClaimSet, PathSet, WriteContext
from gitteam.rules.policy import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gitteam.ledger.snapshot import Snapshot


_CACHE_KEY = "standing"


class GuardCache:
    def __init__(self, data: dict[str, Any], repo: Repo | None = None) -> None:
        self._data = data
        self.ledger: str | None = data["ledger"]
        self.policy = Policy(data["policy"], repo.is_submodule) if repo else Policy(data["policy"])
        self.target: str = data["target"]
        self.target_branch: str = data["target_branch"]
        # The remote that the ledger is shared through.
        self.remote: str | None = data["remote"]
        # The name, id, intent and branch of each live task, and the commit that each task began at.
        self.live_tasks: list[tuple[str, str, str, str]] = data["live_tasks"]
        self.bases: dict[str, str] = data["bases"]
        self.latest_message: str | None = data["latest_news"]
        self.is_shared: bool = data["is_shared"]
        self.unsettled: bool = data["unsettled"]
        self.has_live_task: bool = data["has_live_task"]
        self.lead_must_delegate: bool = data["delegate_only"] and self.has_live_task
        self.most_subagents: int | None = data["most_subagents"]
        self.holders = [
            ClaimSet(name, task_id, role, PathSet(claims), PathSet(grants))
            for name, task_id, role, claims, grants in data["holders"]
        ]
        self._blockers: dict[str, list[tuple[str, str, str]]] = data["blockers"]

    @classmethod
    def current(cls, repo: Repo) -> GuardCache:
        data = Cache(repo.local_dir).get(_CACHE_KEY)
        if data and _is_current(repo, data):
            return cls(data, repo)
        from gitteam.ledger.snapshot import Snapshot

        return cls.remember(Snapshot.take(repo))

    @classmethod
    def remember(cls, snapshot: Snapshot) -> GuardCache:
        """Cache a snapshot. Call it after a write, so that the next tool call need not read the ledger."""
        data = _cached_form(snapshot)
        Cache(snapshot.repo.local_dir).put(_CACHE_KEY, data)
        return cls(data, snapshot.repo)

    def is_current(self, repo: Repo) -> bool:
        return _is_current(repo, self._data)

    def remember_claim(self, repo: Repo, ledger: str, task_id: str, paths: list[str]) -> None:
        """Cache the state at `ledger`, which differs from this one only by a task's new claims."""
        added = PathSet.of(paths, self.policy.spelling).packed[1:]
        holders = [
            (name, holder, role, claims + added if holder == task_id else claims, grants)
            for name, holder, role, claims, grants in self._data["holders"]
        ]
        Cache(repo.local_dir).put(_CACHE_KEY, self._data | {"ledger": ledger, "holders": holders})

    def write_context(self, task_id: str) -> WriteContext:
        own = next((holder for holder in self.holders if holder.task_id == task_id), None)
        if own is None:
            from gitteam.ledger.snapshot import removed_task

            raise Refusal("go on", removed_task(task_id))
        context = WriteContext(own, [holder for holder in self.holders if holder is not own])
        context.target_name = self.target_branch
        return context

    def cannot_start(self, task_id: str) -> list[Finding]:
        return [Finding(*blocker) for blocker in self._blockers.get(task_id, ())]


def _is_current(repo: Repo, data: dict[str, Any]) -> bool:
    refs = {f"refs/heads/{data['target_branch']}": data["target"], LEDGER_REF: data["ledger"]}
    return data["config"] == repo.config_stamp() and repo.refs_are_at(refs)


def _cached_form(snapshot: Snapshot) -> dict[str, Any]:
    from gitteam.ledger.messages import latest_message
    from gitteam.rules.completion import cannot_start

    team, tasks = snapshot.team, list(snapshot.state.tasks.values())
    blockers = {}
    for task in tasks:
        try:
            findings = cannot_start(team, snapshot.role(task.role), task)
        except BadInput as unknown_role:
            findings = unknown_role.findings
        blockers[task.id] = [(finding.rule, finding.message, finding.hint) for finding in findings]
    return {
        "config": snapshot.repo.config_stamp(),
        "latest_news": latest_message(snapshot.repo, snapshot.state.oid),
        "policy": snapshot.policy.data,
        "target_branch": snapshot.repo.target,
        "target": snapshot.target,
        "ledger": snapshot.state.oid,
        "is_shared": REMOTE_KEY in snapshot.repo.config,
        "remote": snapshot.repo.config.get(REMOTE_KEY),
        "live_tasks": [
            (task.name, task.id, (task.intent or task.text)[:300], task.branch) for task in snapshot.state.live()
        ],
        "bases": {task.id: task.base for task in tasks},
        "unsettled": snapshot.unsettled,
        "has_live_task": bool(snapshot.state.live()),
        "delegate_only": team.lead.delegate_only,
        "most_subagents": team.limits.subagents,
        "holders": [
            (holder.name, holder.task_id, holder.role, holder.claims.packed, holder.grants.packed)
            for holder in map(snapshot.holder, tasks)
        ],
        "blockers": blockers,
    }
