"""Who is acting, and whether they may. Hooks, commands and the API all ask here."""

from __future__ import annotations

import os

from gitteam.errors import Finding, Refusal
from gitteam.git.layout import Checkout, Marker, linked_checkouts, teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.ledger.local import Sessions, TaskFiles, agent_key, native_key
from gitteam.model.actor import JUDGE, LEAD, PERSON, TEAMMATE, UNASSIGNED, Actor, may_not_run
from gitteam.model.names import AGENT_VARIABLES, JUDGE_VARIABLE, SESSION_VARIABLES, TEAMMATE_VARIABLE
from gitteam.text import quoted

_BY_HOOK = "it came as a tool call"


class Teammate(Actor):
    """A teammate that has a worktree here. A subagent acts as its parent, but is not briefed or sent back."""

    def __init__(
        self, checkout: Checkout, name: str, task_id: str, is_subagent: bool, agent_sign: str = _BY_HOOK
    ) -> None:
        super().__init__(TEAMMATE, name, agent_sign)
        self.checkout = checkout
        self.task_id = task_id
        self.is_subagent = is_subagent


class HookSession:
    """What an agent CLI tells a hook about its caller. `agent_id` names an agent inside the session."""

    def __init__(self, session: str, agent_id: str | None = None, agent_type: str | None = None) -> None:
        self.session = session
        self.agent_id = agent_id
        self.agent_type = agent_type


def current_actor(repo: Repo, hook: HookSession | None = None) -> Actor:
    """Say who is acting: in a hook if `hook` is given, and otherwise in this command.

    For a hook, `repo.here` is the checkout that the session started in, and a teammate's worktree makes it that
    teammate. For a command it says nothing, since a person may stand in any worktree.
    """
    sign = _BY_HOOK if hook else _sign_of_agent(repo)
    if os.environ.get(JUDGE_VARIABLE):
        return Actor(JUDGE, agent_sign=sign)
    sessions, session = Sessions(repo), hook.session if hook else agent_session()
    agent_id = hook.agent_id if hook else None
    marker = own_marker(repo) if hook else None
    if hook and not marker and repo.here.has_damaged_marker():
        return Actor(UNASSIGNED, agent_sign=sign)
    name, is_subagent = os.environ.get(TEAMMATE_VARIABLE) or (marker and marker.name), agent_id is not None

    if not name and hook and agent_id:
        key = agent_key(hook.session, agent_id)
        in_process = hook.agent_type is not None and agent_id.startswith(f"a{hook.agent_type}-")
        named = sessions.teammate(native_key(hook.session, hook.agent_type or "")) if in_process else None
        if bound := sessions.teammate(key) or named:
            name, is_subagent = bound.name, sessions.noted(key, "subagent") is not None
        elif sessions.noted(key, UNASSIGNED) is not None:
            return Actor(UNASSIGNED, agent_sign=sign)
        elif in_process:
            return Actor(UNASSIGNED if team_is_at_work(repo, hook.session) else PERSON, agent_sign=sign)
    if not name and (bound := sessions.teammate(session)):
        name = bound.name
    if name:
        # With no worktree here it has nowhere to write, but its commands still act on its task.
        elsewhere = Actor(UNASSIGNED, agent_sign=sign) if hook else Actor(TEAMMATE, name, sign)
        return _teammate(repo, name, is_subagent, sign) or elsewhere
    if sessions.noted(session, UNASSIGNED) is not None:
        return Actor(UNASSIGNED, agent_sign=sign)
    return Actor(LEAD if sessions.is_lead(session) else PERSON, agent_sign=sign)


def own_marker(repo: Repo) -> Marker | None:
    """Read the marker of the caller's checkout, and repair it first if it is damaged."""
    if (marker := repo.here.marker()) or not repo.here.has_damaged_marker():
        return marker
    from gitteam.work.setup.repair import repair_marker

    repair_marker(repo, repo.here)
    return repo.here.marker()


def require_permission(actor: Actor, command: str) -> None:
    if finding := may_not_run(actor, command):
        raise Refusal(f"run gitteam {command}", finding)


def agent_session() -> str | None:
    """The id of the agent session that runs this command, if any."""
    return next(filter(None, map(os.environ.get, SESSION_VARIABLES)), None)


def team_is_at_work(repo: Repo, lead_session: str) -> bool:
    """False while gitteam has no part in this session or clone. A native agent team is then left alone."""
    return Sessions(repo).is_lead(lead_session) or bool(teammate_checkouts(repo.common_dir))


def wrong_teammate(acting: str, other: str) -> Finding:
    message = f"this is {quoted(acting)}, and a teammate acts only for itself"
    return Finding("wrong-teammate", message, f"use --as {acting}, or send a message: gitteam tell {other} TEXT")


def _teammate(repo: Repo, name: str, is_subagent: bool, sign: str) -> Teammate | None:
    at_home = repo.here.marker()
    for checkout in [repo.here] if at_home and at_home.name == name else linked_checkouts(repo.common_dir):
        if (marker := checkout.marker()) and marker.name == name:
            return Teammate(checkout, name, marker.task_id, is_subagent, sign)
    return None


def _sign_of_agent(repo: Repo) -> str:
    """What shows that an agent started this command, or nothing."""
    for variable in (*AGENT_VARIABLES, TEAMMATE_VARIABLE, JUDGE_VARIABLE):
        if os.environ.get(variable):
            return f"{variable} is set"
    # Before 2.1.172, only these two together tell Claude Code's own shell from an IDE's terminal.
    if os.environ.get("CLAUDECODE") and os.environ.get("CLAUDE_CODE_ENTRYPOINT"):
        return "CLAUDECODE and CLAUDE_CODE_ENTRYPOINT are set"
    markers = filter(None, (checkout.marker() for checkout in linked_checkouts(repo.common_dir)))
    running = {TaskFiles(repo, marker.task_id).live_process(): marker.name for marker in markers}
    if set(running) - {None}:
        import psutil

        for ancestor in psutil.Process().parents():
            if ancestor.pid in running:
                return f"the agent of {quoted(running[ancestor.pid])} started it"
    return ""
