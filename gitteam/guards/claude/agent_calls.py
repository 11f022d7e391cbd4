"""The Agent tool: a lead's named call makes a teammate, and a teammate's call counts against its limit."""

import os

from gitteam.errors import Finding, Refusal
from gitteam.guards.claude import subagents
from gitteam.guards.claude.call import Call, Reply
from gitteam.ledger.local import Sessions, agent_key, native_key
from gitteam.model.actor import LEAD, PERSON, teammate_spawns
from gitteam.rules import conduct
from gitteam.work.identity import Teammate

_ACTION = "start an agent"


def before_agent_call(call: Call, reply: Reply) -> None:
    actor = call.actor
    if actor.kind in (LEAD, PERSON):
        if _makes_native_teammate(call):
            from gitteam.guards.claude.native import spawn_and_bind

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
        subagents.reserve(call, actor, call.guard_cache.most_subagents)
    elif call.guard_cache.most_subagents is not None:
        raise Refusal(_ACTION, conduct.subagent_limit("a workflow's agents cannot be counted against limits.subagents"))


def after_agent_call(call: Call) -> None:
    response = call.payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    agent_id, sessions = response.get("agentId"), Sessions(call.repo)
    if isinstance(call.actor, Teammate):
        if response.get("status") != "async_launched":
            subagents.release(call, call.actor, agent_id)
    elif agent_id and (marker := sessions.teammate(native_key(call.session, str(call.tool_input.get("name"))))):
        # Without a terminal, the same call makes a plain subagent, whose id does not hold its name.
        sessions.bind(agent_key(call.session, agent_id), marker)


def _makes_native_teammate(call: Call) -> bool:
    teams_are_on = os.environ.get("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "0").lower() not in ("", "0", "false")
    named = bool(call.tool_input.get("name")) and not call.tool_input.get("isolation")
    return call.tool == "Agent" and teams_are_on and named
