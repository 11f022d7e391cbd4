"""Check whether an actor may write some files. Edit tools and shell commands both come through here."""

from __future__ import annotations

import os

from gitteam.errors import Finding
from gitteam.git.layout import Checkout, enclosing, relative_to
from gitteam.git.repo import Repo
from gitteam.guards.caller import Caller, FileEdit, GuardResult
from gitteam.guards.contention import Contention
from gitteam.guards.writes import check_and_claim, note_provisional_claims
from gitteam.ledger.guard_cache import GuardCache
from gitteam.model.actor import JUDGE, LEAD, PERSON, judge_writes, unassigned
from gitteam.model.names import record_path
from gitteam.rules.ownership import edited_record, wrong_checkout
from gitteam.sandbox import client
from gitteam.work.identity import Teammate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

WRITE = "write"


class Place:
    """Where in the repository a path lies.

    `checkout` is None for git's own files. `relative` is empty for a checkout's top folder.
    """

    def __init__(self, absolute: str, checkout: Checkout | None, relative: str = "") -> None:
        self.absolute = absolute
        self.checkout = checkout
        self.relative = relative

    def is_in(self, checkout: Checkout) -> bool:
        return self.checkout is not None and self.checkout.git_dir == checkout.git_dir


def locate(repo: Repo, path: str, *, follow_link: bool = True) -> Place | None:
    """Find the checkout that an absolute path is in. None if it is outside the repository."""
    folder, name = os.path.split(path.rstrip("/") or "/")
    keep_name = not follow_link and name not in ("", ".", "..")
    resolved = os.path.join(os.path.realpath(folder), name) if keep_name else os.path.realpath(path)
    if relative_to(resolved, repo.common_dir) is not None:
        return Place(resolved, None)
    for checkout in enclosing(os.path.dirname(resolved) if os.path.islink(resolved) else resolved):
        # A confined agent can make a folder pass for a checkout, whose config would then run programs out here.
        if client.asked_from and all(checkout.root != real.root for real in repo.checkouts()):
            continue
        # Compared by inode, since a case-insensitive disk keeps whatever spelling it is given.
        if checkout.common_dir == repo.common_dir or os.path.samefile(checkout.common_dir, repo.common_dir):
            relative = relative_to(resolved, checkout.root) or ""
            return Place(resolved, None if relative.lower().split("/")[0] == ".git" else checkout, relative)
    return None


def check_write(caller: Caller, paths: Sequence[str], edit: FileEdit | None = None) -> GuardResult:
    """Check a write to some paths, absolute or relative to the caller's folder. A teammate's that passes is claimed.

    With `edit`, which says what is written, the result is checked for conflicts with other work too.
    """
    caller.relieve_idle_lead()
    absolute = [os.path.join(caller.cwd, path) for path in paths]
    if findings := settings_writes(caller, absolute):
        return GuardResult(WRITE, findings)
    return check_places(caller, list(filter(None, (locate(caller.repo, path) for path in absolute))), edit)


def check_edits(caller: Caller, edits: Sequence[tuple[str, FileEdit]]) -> GuardResult:
    """Check the edits of several files for conflicts with other work. Their paths have passed `check_write`."""
    return GuardResult(WRITE, [one for path, edit in edits for one in check_write(caller, [path], edit).findings])


def check_places(caller: Caller, places: Sequence[Place], edit: FileEdit | None = None) -> GuardResult:
    """The part of `check_write` that is about paths inside the repository."""
    actor = caller.actor
    if findings := list(filter(None, (check_place(caller, place) for place in places))):
        return GuardResult(WRITE, findings)
    paths = list(dict.fromkeys(place.relative for place in places if place.relative))
    if paths and isinstance(actor, Teammate):
        return _check_teammate(caller, actor, paths, edit)
    return GuardResult(WRITE, undelegated(caller, paths) if paths and actor.kind == LEAD else [])


def check_place(caller: Caller, place: Place) -> Finding | None:
    """Why the actor may change nothing in a place's checkout, or None if it may."""
    actor = caller.actor
    if isinstance(actor, Teammate):
        if place.is_in(actor.checkout):
            return None
        instead = os.path.join(actor.checkout.root, place.relative).rstrip("/") if place.checkout else None
        return wrong_checkout(actor.name, place.absolute, instead)
    if actor.kind not in (LEAD, PERSON):
        return judge_writes() if actor.kind == JUDGE else unassigned()
    if place.checkout is None:
        return wrong_checkout(LEAD, place.absolute, None) if actor.kind == LEAD else None
    if (owner := place.checkout.marker()) is None:
        return None
    from gitteam.rules.conduct import teammates_worktree

    return teammates_worktree(owner.name, place.absolute)


def undelegated(caller: Caller, paths: Sequence[str]) -> list[Finding]:
    """Findings for the paths that a lead must leave to its teammates. Files that git ignores are exempt."""
    guard_cache = caller.guard_cache
    if not guard_cache.lead_must_delegate:
        return []
    from gitteam.rules.conduct import lead_writes

    findings = lead_writes(guard_cache.policy, guard_cache.holders, paths)
    ignored = _ignored(caller.repo.here, [finding.path or "" for finding in findings])
    return [finding for finding in findings if finding.path not in ignored]


def settings_writes(caller: Caller, paths: Sequence[str]) -> list[Finding]:
    """Findings for writes to settings that can turn the guards off, and that ownership does not protect.

    These are the user's own, which lie outside the repository, and for a lead those of its checkout.
    """
    if caller.actor.kind == PERSON:
        return []
    findings = []
    for path in paths:
        folder, name = os.path.split(os.path.realpath(path))
        if name in ("settings.json", "settings.local.json"):
            user_folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
            own_folder = f"{caller.repo.here.root}/.claude" if caller.actor.kind == LEAD else user_folder
            if folder in (os.path.realpath(user_folder), own_folder):
                from gitteam.rules.conduct import claude_settings

                findings.append(claude_settings(path))
    return findings


def _ignored(checkout: Checkout, paths: Sequence[str]) -> list[str]:
    from gitteam.git.worktree import Worktree

    return Worktree(checkout).ignored(paths)


def _check_teammate(caller: Caller, actor: Teammate, paths: list[str], edit: FileEdit | None) -> GuardResult:
    if (record := record_path(actor.task_id)) in paths:
        return GuardResult(WRITE, [edited_record(record)])
    if blockers := caller.guard_cache.cannot_start(actor.task_id):
        return GuardResult(WRITE, blockers, needs_brief=True)
    checked = check_and_claim(
        caller.repo,
        caller.guard_cache,
        actor.task_id,
        paths,
        lambda unsettled: _ignored(actor.checkout, unsettled),
        as_name=caller.as_name,
    )
    result = GuardResult(WRITE, checked.findings)
    if not checked.findings:
        new_files = [path for path in checked.to_claim if not os.path.lexists(f"{actor.checkout.root}/{path}")]
        note_provisional_claims(caller.repo, actor.task_id, new_files)
        result.warnings = checked.warnings
        # A claim on a shared ledger has brought in what other machines did.
        is_stale = checked.to_claim and caller.guard_cache.is_shared
        guard_cache = GuardCache.current(caller.repo) if is_stale else caller.guard_cache
        contention = Contention(caller.repo, guard_cache, actor.checkout, actor.task_id, caller.as_name)
        if not guard_cache.policy.claims_merge:
            held, fold = guard_cache.write_context(actor.task_id).own.claims, guard_cache.policy.spelling.fold
            claimed = [*checked.to_claim, *(path for path in paths if fold(path) in held)]
            result.warnings += contention.behind_target(list(dict.fromkeys(claimed)))
        elif edit:
            result.findings = contention.before_write(paths[0], edit)
    return result
