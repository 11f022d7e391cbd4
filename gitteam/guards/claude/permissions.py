"""PermissionRequest: spare an in-process teammate the prompts about its own worktree, and note who waits at one."""

import os

from gitteam.agent_clis.claude_settings import tools_with_ask_rules
from gitteam.guards.claude.payload import Call, Reply
from gitteam.guards.claude.tools import EDIT_TOOLS
from gitteam.guards.write_check import locate
from gitteam.ledger.local import TaskFiles
from gitteam.model.state import Prompt
from gitteam.work.identity import Teammate

_FILE_TOOLS = ("Read", "Glob", "Grep", *EDIT_TOOLS)
_ASKING_TOOLS = ("AskUserQuestion", "ExitPlanMode")
# Claude Code asks a person about its protected paths in spite of any allow rule. Their list keeps growing, so every
# name in a worktree that begins with a dot counts as one. These are the others.
_PROTECTED_FILES = (
    *("bunfig.toml", "lefthook.yml", "lefthook.yaml", "pyrightconfig.json"),
    *("gradle-wrapper.properties", "maven-wrapper.properties"),
)
# A worktree that lies in one of these is protected as a whole, except under .claude/worktrees.
_PROTECTED_FOLDERS = ".git .config/git .vscode .idea .husky .cargo .devcontainer .yarn .mvn .claude"


def handle(call: Call, reply: Reply) -> None:
    actor = call.actor
    if not isinstance(actor, Teammate):
        return
    if _asks_only_for_its_folder(call, actor):
        reply.fields = {"decision": {"behavior": "allow"}}
    elif call.is_interactive:
        prompt = Prompt.REPLY if call.tool in _ASKING_TOOLS else Prompt.PERMISSION
        TaskFiles(call.repo, actor.task_id).note_waiting(prompt)


def is_protected(root: str, relative: str) -> bool:
    """True if Claude Code may keep the prompt about this path of a worktree for a person."""
    above = f"{root}/".lower().replace("/.claude/worktrees/", "/")
    if any(f"/{folder}/" in above for folder in _PROTECTED_FOLDERS.split()):
        return True
    return any(name.startswith(".") or name in _PROTECTED_FILES for name in relative.lower().split("/"))


def _asks_only_for_its_folder(call: Call, actor: Teammate) -> bool:
    """True if the only reason for the prompt is that the teammate's worktree lies outside the session's project.

    `allow_worktrees` adds a rule for that, but a running session takes seconds to load it.
    """
    if call.tool not in _FILE_TOOLS or call.caller.is_at_home(actor) or call.payload.get("permission_mode") == "plan":
        return False
    given = call.tool_input
    path, root = given.get("file_path") or given.get("notebook_path") or given.get("path") or "", actor.checkout.root
    place = locate(call.repo, path) if path.startswith("/") else None
    if place is None or not place.is_in(actor.checkout):
        return False
    # Through a link, a protected name can lead to a plain one.
    spelt = os.path.normpath(path).removeprefix(root)
    if is_protected(root, place.relative) or is_protected(root, spelt):
        return False
    asked = tools_with_ask_rules(call.repo.here, call.repo.main_checkout or call.repo.here)
    return asked.isdisjoint({"*", call.tool, "Edit" if call.tool in EDIT_TOOLS else "Read"})
