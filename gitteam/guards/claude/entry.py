"""Entry point of the Claude Code hooks."""

from __future__ import annotations

import json
import os
import sys

from gitteam.errors import GitteamError, require_none
from gitteam.git.layout import enclosing, find_checkout, relative_to
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.guards.writes import admit
from gitteam.ledger.standing import Standing
from gitteam.rules.ownership import edited_record, record_path, wrong_checkout


def main() -> None:
    payload = json.loads(sys.stdin.buffer.read())
    home = find_checkout(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    if home is None or (marker := home.marker()) is None:
        return
    repo, tool_input = Repo(home), payload["tool_input"]
    path = os.path.realpath(tool_input.get("file_path") or tool_input["notebook_path"])
    checkout = next((found for found in enclosing(path) if found.common_dir == home.common_dir), None)
    if checkout is None:
        return
    relative = relative_to(path, checkout.root) or ""
    try:
        if checkout.root != home.root:
            require_none("write", [wrong_checkout(marker.name, path, f"{home.root}/{relative}")])
        if relative == record_path(marker.task_id):
            require_none("write", [edited_record(relative)])
        standing = Standing.current(repo)
        require_none("write", standing.cannot_start(marker.task_id))
        require_none("write", admit(repo, standing, marker.task_id, [relative], Worktree(home).ignored).findings)
    except GitteamError as error:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": str(error)}
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}))
