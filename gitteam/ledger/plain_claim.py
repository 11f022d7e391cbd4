"""Claim paths that nobody holds, in a ledger that is not shared, without decoding any task.

It writes the commit that `transact` would, in half the time, and leaves every other claim to `transact`.
"""

from __future__ import annotations

import os

from gitteam.git import objects
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.git.trailers import claim_trailers, event_message
from gitteam.ledger.guard_cache import GuardCache
from gitteam.model.names import LEDGER_BACKUP_REF, LEDGER_REF, REMOTE_KEY
from gitteam.text import listed


def try_plain_claim(repo: Repo, seen: GuardCache, task_id: str, paths: list[str]) -> bool:
    """Claim paths that have passed `check_paths` against `seen`. False if nothing was written."""
    context, fold = seen.write_context(task_id), seen.policy.spelling.fold
    if seen.ledger is None or seen.unsettled or REMOTE_KEY in repo.config:
        return False
    if any(context.rival_for(fold(path)) for path in paths):
        return False
    message = event_message("claim", context.own.name, task_id, f"claimed {listed(paths)}", claim_trailers(paths))
    with team_lock(repo):
        if not seen.is_current(repo):
            return False
        file = f"tasks/{task_id}.claims"
        claims = (objects.read_file(repo, seen.ledger, file) or b"") + os.fsencode("\0".join([*paths, ""]))
        tree = objects.with_file(repo, seen.ledger, file, objects.write_blob(repo, claims))
        commit = objects.write_commit(repo, tree, [seen.ledger], message)
        if not repo.swap_ref_and_copy(LEDGER_REF, commit, seen.ledger, LEDGER_BACKUP_REF, "event"):
            return False
    seen.remember_claim(repo, commit, task_id, paths)
    return True
