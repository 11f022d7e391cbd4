"""PermissionRequest: an in-process teammate's worktree lies outside its lead's project, so each file would prompt.

`install.native_access` adds a rule for that, but a session that is already running takes seconds to load it.
Only the file tools are let through, only in its own worktree, and only after PreToolUse has passed them.
"""

from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.claude.places import locate
from gitteam.work.identity import Teammate

# Claude Code asks about these even where edits are accepted, because they can run code or change settings.
_ALWAYS_ASKED = (".claude", ".mcp.json", ".husky", ".vscode", ".idea", ".gitmodules")


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if not isinstance(actor, Teammate) or call.is_at_home(actor):
        return
    path = next(
        (call.tool_input[key] for key in ("file_path", "notebook_path", "path") if call.tool_input.get(key)), ""
    )
    place = locate(call.repo, path) if path.startswith("/") else None
    if place and place.is_in(actor.checkout) and call.payload.get("permission_mode") != "plan":
        is_sensitive = any(
            part.lower() in _ALWAYS_ASKED or part.startswith(".env") for part in place.relative.split("/")
        )
        reply.fields = {} if is_sensitive else {"decision": {"behavior": "allow"}}
