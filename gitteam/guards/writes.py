"""Let a teammate's writes through, or not. The tool-call guard and pre-commit share this."""

from __future__ import annotations

from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache
from gitteam.rules.ownership import WriteCheck, check_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


def needs_more_facts(guard_cache: GuardCache, task_id: str, paths: Sequence[str]) -> bool:
    """False if the teammate may write all of these as things stand, so that no more facts are needed."""
    checked = check_paths(guard_cache.policy, guard_cache.write_context(task_id), paths)
    return bool(checked.findings or checked.to_claim)


def check_and_claim(
    repo: Repo,
    guard_cache: GuardCache,
    task_id: str,
    paths: Sequence[str],
    find_ignored: Callable[[Sequence[str]], list[str]] = lambda _: [],
    *,
    already_written: bool = False,
) -> WriteCheck:
    """Rule on the paths and claim the new ones. A path that is already held costs no further git call.

    A write that is yet to happen is all or nothing. Of those `already_written`, the good ones are claimed anyway.
    """
    write_context = guard_cache.write_context(task_id)
    checked = check_paths(guard_cache.policy, write_context, paths)
    unsettled = [*checked.to_claim, *(finding.path or "" for finding in checked.findings)]
    if ignored := set(find_ignored(unsettled) if unsettled else ()):
        checked = check_paths(guard_cache.policy, write_context, paths, ignored)
    # With a shared ledger, a release or a grant on another machine may have lifted a refusal.
    worth_asking = checked.findings and guard_cache.is_shared
    if not (worth_asking or (checked.to_claim and (already_written or not checked.findings))):
        return checked
    from gitteam.work.teammate.claim import claim

    refused = {finding.path for finding in checked.findings}
    in_git = [path for path in paths if path not in ignored or path in refused]
    return claim(repo, task_id, in_git, even_if_some_refused=already_written)
