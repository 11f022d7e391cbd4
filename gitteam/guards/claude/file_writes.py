"""May this actor write these files? The edit tools and the shell both come through here."""

from __future__ import annotations

import os

from gitteam.errors import Finding, Refusal, require_none
from gitteam.git.worktree import Worktree
from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.claude.places import Place
from gitteam.guards.writes import check_and_claim
from gitteam.model.actor import JUDGE, LEAD, PERSON, judge_writes, unassigned
from gitteam.model.names import record_path
from gitteam.rules import conduct
from gitteam.rules.ownership import edited_record, wrong_checkout
from gitteam.work.identity import Teammate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def check_writes(call: Call, reply: Reply, places: Sequence[Place]) -> None:
    """Raises `Refusal`. A teammate's writes that pass are claimed."""
    actor = call.actor
    require_none("write", [finding for place in places if (finding := check_place(call, place))])
    paths = list(dict.fromkeys(place.relative for place in places if place.relative))
    if paths and isinstance(actor, Teammate):
        _admit_for_teammate(call, reply, actor, paths)
    elif paths and actor.kind == LEAD:
        require_none("write", undelegated(call, paths))


def check_place(call: Call, place: Place) -> Finding | None:
    """What refuses any change at a place, whichever file it is."""
    actor = call.actor
    if isinstance(actor, Teammate):
        if place.is_in(actor.checkout):
            return None
        instead = os.path.join(actor.checkout.root, place.relative).rstrip("/") if place.checkout else None
        return wrong_checkout(actor.name, place.absolute, instead)
    if actor.kind not in (LEAD, PERSON):
        return judge_writes() if actor.kind == JUDGE else unassigned()
    if place.checkout is None:
        return wrong_checkout(LEAD, place.absolute, None) if actor.kind == LEAD else None
    owner = place.checkout.marker()
    return conduct.teammates_worktree(owner.name, place.absolute) if owner else None


def undelegated(call: Call, paths: Sequence[str]) -> list[Finding]:
    guard_cache = call.guard_cache
    findings = (
        conduct.lead_writes(guard_cache.policy, guard_cache.holders, paths) if guard_cache.lead_must_delegate else []
    )
    ignored = Worktree(call.repo.here).ignored([finding.path or "" for finding in findings])
    return [finding for finding in findings if finding.path not in ignored]


def refuse_settings_writes(call: Call, paths: Sequence[str]) -> None:
    """Claude Code's settings can turn every hook off, and the user's own lie outside the repository."""
    for path in paths if call.actor.kind != PERSON else ():
        folder, name = os.path.split(os.path.realpath(path))
        if name in ("settings.json", "settings.local.json"):
            user_folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
            own_folder = f"{call.repo.here.root}/.claude" if call.actor.kind == LEAD else user_folder
            if folder in (os.path.realpath(user_folder), own_folder):
                raise Refusal("write", conduct.claude_settings(path))


def _admit_for_teammate(call: Call, reply: Reply, actor: Teammate, paths: list[str]) -> None:
    if (record := record_path(actor.task_id)) in paths:
        raise Refusal("write", edited_record(record))
    if blockers := call.guard_cache.cannot_start(actor.task_id):
        from gitteam.guards.claude.briefing import brief_teammate

        # Whoever writes without declaring has most likely never seen the brief.
        brief_teammate(call, reply, actor)
        raise Refusal("write", *blockers)
    checked = check_and_claim(call.repo, call.guard_cache, actor.task_id, paths, Worktree(actor.checkout).ignored)
    require_none("write", checked.findings)
    if new_files := [path for path in checked.to_claim if not os.path.lexists(f"{actor.checkout.root}/{path}")]:
        from gitteam.guards.claude import provisional

        provisional.note(call, actor, new_files)
    reply.context += [f"gitteam: warning: {warning.message}" for warning in checked.warnings]
