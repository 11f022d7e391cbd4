"""The Agent tool, and Claude Code's own agent teams.

A lead's named call makes a teammate. Claude Code cannot start it in a worktree, so gitteam binds it to one.
"""

import os

from gitteam.agent_clis import claude_settings
from gitteam.errors import Finding, GitteamError, Refusal
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.guards.claude import subagents
from gitteam.guards.claude.payload import Call, Reply
from gitteam.ledger.local import Sessions, agent_key, native_key
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.actor import LEAD, PERSON, UNASSIGNED, teammate_spawns
from gitteam.reports.brief import lead_brief
from gitteam.rules import conduct
from gitteam.rules.options import Arguments
from gitteam.team.model import Role, Team
from gitteam.work.identity import Teammate, team_is_at_work
from gitteam.work.teammate.join import JOINED_BY_HOOK, joinable, marker_of
from gitteam.work.worktrees import worktree_of

_ACTION = "start an agent"
# Claude Code's built-in agents that change nothing.
_ONLY_READ = ("Explore", "Plan")


def before_agent_call(call: Call, reply: Reply) -> None:
    """Check an Agent or Workflow call. A lead's may make a teammate, and a teammate's counts against its limit."""
    actor = call.actor
    if actor.kind in (LEAD, PERSON):
        if _makes_native_teammate(call):
            spawn_and_bind(call, reply)
    elif not isinstance(actor, Teammate):
        raise Refusal(_ACTION, conduct.subagent_limit("an agent with no task of its own starts no others"))
    elif _makes_native_teammate(call):
        raise Refusal(_ACTION, teammate_spawns())
    elif actor.is_subagent:
        raise Refusal(_ACTION, conduct.subagent_limit("a teammate's subagent starts no subagents of its own"))
    elif call.tool_input.get("isolation"):
        message = "a teammate's subagent works in the teammate's worktree"
        raise Refusal(_ACTION, Finding("wrong-checkout", message, "call it again without isolation"))
    elif call.tool == "Agent":
        subagents.reserve(call, actor, call.caller.guard_cache.most_subagents)
    elif call.caller.guard_cache.most_subagents is not None:
        raise Refusal(_ACTION, conduct.subagent_limit("a workflow's agents cannot be counted against limits.subagents"))


def spawn_and_bind(call: Call, reply: Reply) -> None:
    """Spawn the teammate that a lead's Agent call names. A name that already has a task is bound to that task."""
    from gitteam.work.spawn import Request, spawn

    name, prompt, sessions = str(call.tool_input["name"]), str(call.tool_input.get("prompt", "")), Sessions(call.repo)
    snapshot = Snapshot.take(call.repo)
    existing = snapshot.state.find(name)
    role = _role_for(snapshot.team, name, call.tool_input.get("subagent_type"), by_lead=call.actor.kind == LEAD)
    try:
        if existing and existing.live and call.repo.worktree_of(existing.id):
            task = joinable(snapshot, name)
        elif role:
            task = spawn(call.repo, Request(role.name, prompt, name)).task
        else:
            roles = ", ".join(role.name for role in snapshot.team.roles)
            unfit = f"gitteam: {name} fits no role, so it may only read. To write, name it after one: {roles}"
            if team_is_at_work(call.repo, call.session):
                reply.context.append(unfit)
            return
    except GitteamError as error:
        # Started without its worktree, the teammate could do nothing.
        raise Refusal(error.action, *error.findings) from None
    sessions.bind(native_key(call.session, name), marker_of(task))
    worktree = worktree_of(call.repo, task).root
    with team_lock(call.repo):
        allowed = _folder_to_allow(call.repo, worktree)
        claude_settings.allow_worktrees(call.repo.main_checkout or call.repo.here, allowed)
    route = f"You are gitteam teammate {name}. Work only in {worktree}, by absolute path."
    fallback = f"If you were given no gitteam brief, first run: gitteam join {name}"
    reply.fields = {"updatedInput": call.tool_input | {"prompt": f"{prompt}\n\n{route} {fallback}"}}
    reply.context.append(f"gitteam: {name} works on {task.branch}. Once it is ready: gitteam land {name}")
    if call.actor.kind != LEAD:
        sessions.make_lead(call.session)
        reply.context.append(lead_brief(Snapshot.take(call.repo)))


def _folder_to_allow(repo: Repo, worktree: str) -> str:
    """The worktrees' folder if it holds nothing else. Otherwise it is the person's too, so only this worktree."""
    folder = os.path.dirname(worktree)
    ours = {checkout.root for checkout in repo.checkouts() if checkout.marker()}
    return folder if ours.issuperset(f"{folder}/{name}" for name in os.listdir(folder)) else worktree


def is_native_teammate(call: Call) -> bool:
    """True for an agent that a lead's session started, in its own process or in a tmux pane."""
    return bool(call.agent_id or _command_line().value("--agent-name"))


def _command_line() -> Arguments:
    import psutil

    pid = os.environ.get("CLAUDE_PID", "")
    return Arguments(psutil.Process(int(pid)).cmdline() if pid.isdigit() else [], "--agent-name --parent-session-id")


def recognise_tmux_teammate(call: Call) -> None:
    """Bind a teammate that runs in a tmux pane. Only its command line tells its name and its lead."""
    given, sessions = _command_line(), Sessions(call.repo)
    if name := given.value("--agent-name"):
        lead_session = given.value("--parent-session-id") or ""
        if marker := sessions.teammate(native_key(lead_session, name)):
            sessions.bind(call.session, marker)
        elif team_is_at_work(call.repo, lead_session):
            sessions.note(call.session, UNASSIGNED)


def join(call: Call, name: str) -> None:
    """Bind the agent that runs `gitteam join`. The command itself cannot tell the agents of one session apart."""
    if call.agent_id:
        task, sessions = joinable(Snapshot.take(call.repo), name), Sessions(call.repo)
        sessions.bind(agent_key(call.session, call.agent_id), marker_of(task))
        sessions.note(native_key(call.session, name), JOINED_BY_HOOK)
    elif call.actor.kind == LEAD:
        raise Refusal("join", Finding("lead-delegates", "the lead takes no teammate's task", f"run gitteam run {name}"))


def _makes_native_teammate(call: Call) -> bool:
    teams_are_on = os.environ.get("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "0").lower() not in ("", "0", "false")
    named = bool(call.tool_input.get("name")) and not call.tool_input.get("isolation")
    return call.tool == "Agent" and teams_are_on and named


def _role_for(team: Team, name: str, agent_type: object, *, by_lead: bool) -> Role | None:
    """Choose a role by the agent's definition, else by its name: api or api-2, and from a lead also api-auth."""
    stem = name.rstrip("0123456789").removesuffix("-")
    by_name = [
        role for role in team.roles if role.name in (name, stem) or (by_lead and name.startswith(f"{role.name}-"))
    ]
    by_name = [] if agent_type in _ONLY_READ else by_name
    by_type = [role for role in team.roles if agent_type and agent_type in (role.name, role.agent)]
    fitting = [role for role in by_type if role in by_name] or (by_type if len(by_type) == 1 else by_name)
    return max(fitting, key=lambda role: len(role.name), default=None)
