"""PreToolUse. A write that is already claimed and a harmless command import nothing beyond this."""

from __future__ import annotations

import os

from gitteam.errors import Finding, Refusal
from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.shell.screen import may_matter
from gitteam.model.actor import LEAD, PERSON, Actor
from gitteam.work.identity import Teammate

EDIT_TOOLS = ("Write", "Edit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "Monitor")


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if call.tool in EDIT_TOOLS:
        _relieve_idle_lead(call)
        _check_edit(call, reply)
    elif call.tool in SHELL_TOOLS and may_matter(command := call.tool_input.get("command") or ""):
        from gitteam.guards.claude.shell_commands import check_command

        _relieve_idle_lead(call)
        check_command(call, reply, command)
    elif call.tool in ("Agent", "Workflow"):
        from gitteam.guards.claude.agent_calls import before_agent_call

        before_agent_call(call, reply)
    elif call.tool == "EnterWorktree" and isinstance(actor, Teammate):
        # From an in-process teammate, it would move the lead and every later teammate too.
        hint = f"work in {actor.checkout.root} by absolute path, and start shell commands with cd"
        raise Refusal("enter a worktree", Finding("wrong-checkout", "a teammate has its worktree already", hint))
    elif call.tool == "TaskUpdate" and call.tool_input.get("status") == "completed" and isinstance(actor, Teammate):
        from gitteam.guards.claude.stopping import refuse_completion_while_parked

        refuse_completion_while_parked(call, actor)


def _relieve_idle_lead(call: Call) -> None:
    """With no task live there is nothing to lead, and the session is its person's own again."""
    if call.actor.kind == LEAD and not call.guard_cache.has_live_task:
        call.actor = Actor(PERSON, agent_sign=call.actor.agent_sign)


def _check_edit(call: Call, reply: Reply) -> None:
    from gitteam.guards.claude.file_writes import check_writes, refuse_settings_writes
    from gitteam.guards.claude.places import locate

    path = os.path.join(call.cwd, call.tool_input.get("file_path") or call.tool_input["notebook_path"])
    refuse_settings_writes(call, [path])
    if place := locate(call.repo, path):
        check_writes(call, reply, [place])
