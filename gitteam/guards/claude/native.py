"""Claude Code's own agent teams. It cannot put a teammate into a worktree, so gitteam binds one to it."""

import os

from gitteam.agent_clis import claude_settings
from gitteam.errors import Finding, GitteamError, Refusal
from gitteam.git.lock import team_lock
from gitteam.guards.claude.call import Call, Reply
from gitteam.ledger.local import Sessions, agent_key, native_key
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.actor import LEAD, UNASSIGNED
from gitteam.reports.brief import lead_brief
from gitteam.rules.options import Arguments
from gitteam.team.model import Role, Team
from gitteam.work.identity import team_is_at_work
from gitteam.work.teammate.join import JOINED_BY_HOOK, joinable, marker_of
from gitteam.work.worktrees import worktree_of

# Claude Code's built-in agents that change nothing.
_ONLY_READ = ("Explore", "Plan")


def spawn_and_bind(call: Call, reply: Reply) -> None:
    """For the lead's Agent call. A name that already has a task is bound to that task."""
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
            reply.context += [unfit] * team_is_at_work(call.repo, call.session)
            return
    except GitteamError as error:
        # Started without its worktree, the teammate could do nothing.
        raise Refusal(error.action, *error.findings) from None
    sessions.bind(native_key(call.session, name), marker_of(task))
    worktree = worktree_of(call.repo, task).root
    with team_lock(call.repo):
        claude_settings.allow_worktrees(call.repo.main_checkout or call.repo.here, os.path.dirname(worktree))
    route = f"You are gitteam teammate {name}. Work only in {worktree}, by absolute path."
    fallback = f"If you were given no gitteam brief, first run: gitteam join {name}"
    reply.fields = {"updatedInput": call.tool_input | {"prompt": f"{prompt}\n\n{route} {fallback}"}}
    reply.context.append(f"gitteam: {name} works on {task.branch}. Once it is ready: gitteam land {name}")
    if call.actor.kind != LEAD:
        sessions.make_lead(call.session)
        reply.context.append(lead_brief(Snapshot.take(call.repo)))


def recognise_tmux_teammate(call: Call) -> None:
    """It has a session of its own, and only its command line tells its name and its lead."""
    import psutil

    pid = os.environ.get("CLAUDE_PID", "")
    command_line = psutil.Process(int(pid)).cmdline() if pid.isdigit() else []
    given, sessions = Arguments(command_line, "--agent-name --parent-session-id"), Sessions(call.repo)
    if name := given.value("--agent-name"):
        lead_session = given.value("--parent-session-id") or ""
        if marker := sessions.teammate(native_key(lead_session, name)):
            sessions.bind(call.session, marker)
        elif team_is_at_work(call.repo, lead_session):
            sessions.note(call.session, UNASSIGNED)


def join(call: Call, name: str) -> None:
    """Bind an agent inside a session as it runs `gitteam join`: the command itself sees only the session."""
    if call.agent_id:
        task, sessions = joinable(Snapshot.take(call.repo), name), Sessions(call.repo)
        sessions.bind(agent_key(call.session, call.agent_id), marker_of(task))
        sessions.note(native_key(call.session, name), JOINED_BY_HOOK)
    elif call.actor.kind == LEAD:
        raise Refusal("join", Finding("lead-delegates", "the lead takes no teammate's task", f"run gitteam run {name}"))


def _role_for(team: Team, name: str, agent_type: object, *, by_lead: bool) -> Role | None:
    """By the agent's definition, else by the teammate's name: api or api-2, and from a lead also api-auth."""
    stem = name.rstrip("0123456789").removesuffix("-")
    by_name = [
        role for role in team.roles if role.name in (name, stem) or (by_lead and name.startswith(f"{role.name}-"))
    ]
    by_name = [] if agent_type in _ONLY_READ else by_name
    by_type = [role for role in team.roles if agent_type and agent_type in (role.name, role.agent)]
    fitting = [role for role in by_type if role in by_name] or (by_type if len(by_type) == 1 else by_name)
    return max(fitting, key=lambda role: len(role.name), default=None)
