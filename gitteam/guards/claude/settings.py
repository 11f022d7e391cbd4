"""ConfigChange: keep a settings change that turns the guards off out of a team's session.

The guard refuses an agent's visible edits of the settings. This catches a script's.
"""

import json
import os

from gitteam.agent_clis.claude_settings import LOCAL_SETTINGS, hook_settings
from gitteam.git.repo import Repo
from gitteam.guards.claude.call import Call, Reply
from gitteam.ledger.local import TaskFiles
from gitteam.model.actor import PERSON
from gitteam.rules.conduct import claude_settings
from gitteam.work.identity import Teammate


def handle(call: Call, reply: Reply) -> None:
    path = call.payload.get("file_path") or ""
    if call.actor.kind != PERSON and path.endswith(".json") and _weakens_guards(call.repo, path):
        finding = claude_settings(path)
        reply.block = f"gitteam: this session keeps its earlier settings: {finding.message}"
        if isinstance(call.actor, Teammate):
            TaskFiles(call.repo, call.actor.task_id).log_refusal("a settings change", [finding])


def _weakens_guards(repo: Repo, path: str) -> bool:
    try:
        with open(path, "rb") as file:
            settings = dict(json.load(file))
    except (OSError, ValueError, TypeError):
        settings = {}
    changes_identity = any(str(name).startswith("GITTEAM_") for name in settings.get("env") or ())
    if settings.get("disableAllHooks") or changes_identity:
        return True
    if repo.main_checkout is None or os.path.realpath(path) != f"{repo.main_checkout.root}/{LOCAL_SETTINGS}":
        return False
    present = settings.get("hooks") or {}
    return any(group not in present.get(event, ()) for event, groups in hook_settings(repo).items() for group in groups)
