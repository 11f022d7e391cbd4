"""The events around a tool call. A claimed write and a harmless command load no other handler."""

from __future__ import annotations

from gitteam.errors import Finding, Refusal, describe, require_none
from gitteam.guards.caller import FileEdit, GuardResult
from gitteam.guards.claude.payload import Call, Reply
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.local import READ_CURSOR, TaskFiles
from gitteam.sandbox import client
from gitteam.work.identity import Teammate

EDIT_TOOLS = ("Write", "Edit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "Monitor", "PowerShell")
_LEAST_ROOM_FOR_MESSAGES = 4500


def before_tool(call: Call, reply: Reply) -> None:
    """PreToolUse. Raises `Refusal` to deny the call."""
    actor = call.actor
    if isinstance(actor, Teammate) and client.asked_from is None and actor.checkout.is_confined:
        from gitteam.guards.claude.session import refuse_outside_sandbox

        refuse_outside_sandbox(call, actor)
    if call.tool in EDIT_TOOLS:
        from gitteam.guards.write_check import check_write

        path = call.tool_input.get("file_path") or call.tool_input["notebook_path"]
        pass_on(call, reply, check_write(call.caller, [path], _edit_of(call)))
    elif call.tool in SHELL_TOOLS:
        _before_shell(call, reply)
    elif call.tool in ("Agent", "Workflow"):
        from gitteam.guards.claude.native import before_agent_call

        before_agent_call(call, reply)
    elif call.tool == "EnterWorktree" and isinstance(actor, Teammate):
        # From an in-process teammate, it would move the lead and every later teammate too.
        hint = f"work in {actor.checkout.root} by absolute path, and start shell commands with cd"
        raise Refusal("enter a worktree", Finding("wrong-checkout", "a teammate has its worktree already", hint))
    elif call.tool == "TaskUpdate" and call.tool_input.get("status") == "completed" and isinstance(actor, Teammate):
        from gitteam.guards.claude.stopping import refuse_completion_while_parked

        refuse_completion_while_parked(call, actor)


def _before_shell(call: Call, reply: Reply) -> None:
    from gitteam.guards.shell.screen import may_matter

    if not may_matter(command := call.tool_input.get("command") or ""):
        return
    from gitteam.guards.shell.syntax import from_powershell
    from gitteam.guards.shell_check import check_shell

    pass_on(call, reply, check_shell(call.caller, from_powershell(command) if call.tool == "PowerShell" else command))


def _edit_of(call: Call) -> FileEdit | None:
    """Read what a Write or an Edit would do. A notebook's edit is checked for conflicts after it is made."""
    given = call.tool_input
    if call.tool == "Write" and "content" in given:
        return FileEdit(given["content"])
    if call.tool == "Edit" and "new_string" in given:
        return FileEdit(given["new_string"], given.get("old_string", ""), everywhere=given.get("replace_all") is True)
    return None


def pass_on(call: Call, reply: Reply, result: GuardResult) -> None:
    """Put a check's result into the reply, and raise its findings."""
    for name in result.joins:
        from gitteam.guards.claude.native import join

        join(call, name)
    if result.needs_brief and isinstance(call.actor, Teammate):
        from gitteam.guards.claude.session import brief_teammate

        brief_teammate(call, reply, call.actor)
    require_none(result.action, result.findings)
    reply.context += [f"gitteam: warning: {warning.message}" for warning in result.warnings]


def after_tool(call: Call, reply: Reply) -> None:
    """PostToolUse and PostToolUseFailure."""
    end_waiting(call)
    if call.tool == "Agent":
        from gitteam.guards.claude.subagents import after_agent_call

        after_agent_call(call)
        return
    from gitteam.guards.after_shell import check_after_shell

    result = check_after_shell(call.caller, call.tool_input.get("command", ""), call.tool_started, call.tool)
    for advice, findings in result.with_advice():
        reply.context.append(call.caller.with_reminder(f"{advice}\n{describe(findings)}"))


def end_waiting(call: Call) -> None:
    """Note that the person has replied or given permission."""
    if isinstance(call.actor, Teammate):
        TaskFiles(call.repo, call.actor.task_id).note_waiting(None)


def check_in(call: Call, reply: Reply) -> None:
    """Note that the teammate is alive, and add its unread messages to the reply."""
    actor = call.actor
    if not isinstance(actor, Teammate):
        return
    files = TaskFiles(call.repo, actor.task_id)
    files.check_in()
    files.note_hook_fired()
    if actor.is_subagent or reply.room < _LEAST_ROOM_FOR_MESSAGES:
        return
    guard_cache = call.caller.guard_cache
    if guard_cache.unsettled:
        from gitteam.ledger.transaction import note_landings

        guard_cache = GuardCache.remember(note_landings(call.repo, guard_cache.target))
    if guard_cache.latest_message and files.read(READ_CURSOR) != guard_cache.latest_message:
        from gitteam.ledger.messages import take_messages

        reply.context += filter(None, [take_messages(call.repo, actor.task_id, guard_cache.latest_message, reply.room)])
