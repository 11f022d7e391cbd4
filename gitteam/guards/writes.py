"""Check a teammate's paths against ownership, and claim them. The tool-call guard and pre-commit share this."""

from __future__ import annotations

import os

from gitteam.errors import Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.local import PROVISIONAL_CLAIMS, TaskFiles
from gitteam.rules.ownership import WriteCheck, check_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


def needs_more_facts(guard_cache: GuardCache, task_id: str, paths: Sequence[str]) -> bool:
    """True if a path would be refused or newly claimed, so that it is worth asking git whether it really changed."""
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
    as_name: str | None = None,
) -> WriteCheck:
    """Check the paths and claim the new ones. A path that is already claimed costs no further git call.

    A write that is yet to happen is all or nothing. Of those `already_written`, the good ones are claimed anyway.
    With `as_name`, the commands in hints name the teammate.
    """
    write_context = guard_cache.write_context(task_id)
    write_context.as_name = as_name
    checked = check_paths(guard_cache.policy, write_context, paths)
    unsettled = [*checked.to_claim, *(finding.path or "" for finding in checked.findings)]
    if ignored := set(find_ignored(unsettled) if unsettled else ()):
        checked = check_paths(guard_cache.policy, write_context, paths, ignored)
    # With a shared ledger, a release or a grant on another machine may have lifted a refusal.
    worth_asking = checked.findings and guard_cache.is_shared
    if not (worth_asking or (checked.to_claim and (already_written or not checked.findings))):
        return checked
    from gitteam.ledger.plain_claim import try_plain_claim

    if not checked.findings and try_plain_claim(repo, guard_cache, task_id, list(dict.fromkeys(checked.to_claim))):
        return checked
    from gitteam.work.teammate.claim import claim

    refused = {finding.path for finding in checked.findings}
    in_git = [path for path in paths if path not in ignored or path in refused]
    claimed = claim(repo, task_id, in_git, even_if_some_refused=already_written)
    # Where the ledger confirms a refusal, the first finding has the hint that was built for this caller.
    first = {(one.rule, one.path, one.message): one for one in checked.findings}
    claimed.findings = [first.get((one.rule, one.path, one.message), one) for one in claimed.findings]
    return claimed


def note_provisional_claims(repo: Repo, task_id: str, new_files: Sequence[str]) -> None:
    """Remember claims on files that are new, as they may be only scratch files."""
    if new_files:
        files = TaskFiles(repo, task_id)
        files.write(PROVISIONAL_CLAIMS, (files.read(PROVISIONAL_CLAIMS) or "") + _packed(new_files))


def release_provisional_claims(repo: Repo, task_id: str, root: str, untracked: Sequence[str]) -> None:
    """Release the claims on new files that are gone again. A file that git has begun to track keeps its claim."""
    files = TaskFiles(repo, task_id)
    watched, still_new = (files.read(PROVISIONAL_CLAIMS) or "").split("\0")[:-1], set(untracked)
    if (kept := [path for path in watched if path in still_new]) == watched:
        return
    files.write(PROVISIONAL_CLAIMS, _packed(kept))
    if vanished := [path for path in watched if not os.path.lexists(f"{root}/{path}")]:
        from contextlib import suppress

        from gitteam.work.teammate.claim import release

        # The release is refused if the branch changes one of them.
        with suppress(Refusal):
            release(repo, task_id, vanished)


def _packed(paths: Sequence[str]) -> str:
    return "".join(f"{path}\0" for path in paths)
