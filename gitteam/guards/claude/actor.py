"""Who is behind a hook call. Never decided by `cwd`, which follows an agent's `cd`."""

from __future__ import annotations

import os

from gitteam.git.layout import Checkout, linked_checkouts, teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.ledger.sessions import Sessions, agent_key, native_key

TEAMMATE, LEAD, PERSON, JUDGE, UNASSIGNED = "teammate", "lead", "person", "judge", "unassigned"


class Actor:
    """Anyone but a teammate that has a worktree here."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


class Teammate(Actor):
    """A subagent acts as its parent, but it is not the one to brief, send back or give news to."""

    def __init__(self, checkout: Checkout, name: str, task_id: str, is_subagent: bool) -> None:
        super().__init__(TEAMMATE)
        self.checkout = checkout
        self.name = name
        self.task_id = task_id
        self.is_subagent = is_subagent


def identify(repo: Repo, session: str, agent_id: str | None, agent_type: str | None) -> Actor:
    """`repo.here` is the checkout that the session started in."""
    if os.environ.get("GITTEAM_JUDGE"):
        return Actor(JUDGE)
    marker, sessions = repo.here.marker(), Sessions(repo)
    if name := os.environ.get("GITTEAM_TEAMMATE") or (marker and marker.name):
        return _teammate(repo, name, is_subagent=agent_id is not None)
    if agent_id:
        key = agent_key(session, agent_id)
        in_process = agent_type is not None and agent_id.startswith(f"a{agent_type}-")
        named = sessions.teammate(native_key(session, agent_type or "")) if in_process else None
        if bound := sessions.teammate(key) or named:
            return _teammate(repo, bound.name, is_subagent=sessions.noted(key, "subagent") is not None)
        if in_process:
            return Actor(UNASSIGNED if team_is_at_work(repo, session) else PERSON)
    if bound := sessions.teammate(session):
        return _teammate(repo, bound.name, is_subagent=agent_id is not None)
    if sessions.noted(session, UNASSIGNED) is not None:
        return Actor(UNASSIGNED)
    return Actor(LEAD if sessions.is_lead(session) else PERSON)


def team_is_at_work(repo: Repo, lead_session: str) -> bool:
    """While it is not, a native agent team has nothing to do with gitteam, and is left alone."""
    return Sessions(repo).is_lead(lead_session) or bool(teammate_checkouts(repo.common_dir))


def _teammate(repo: Repo, name: str, is_subagent: bool) -> Actor:
    at_home = repo.here.marker()
    for checkout in [repo.here] if at_home and at_home.name == name else linked_checkouts(repo.common_dir):
        if (marker := checkout.marker()) and marker.name == name:
            return Teammate(checkout, name, marker.task_id, is_subagent)
    return Actor(UNASSIGNED)
