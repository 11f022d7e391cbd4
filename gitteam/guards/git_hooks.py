"""Entry point of the git hooks. Git stops on any exit code but 0, so a crash never passes."""

from __future__ import annotations

import os
import sys

from gitteam import narration
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal, describe, require_none, unexpected
from gitteam.git.layout import Marker, find_checkout, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.guards.contention import Contention
from gitteam.guards.writes import check_and_claim, needs_more_facts
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.local import UNGUARDED_COMMIT, TaskFiles, unguarded_agent
from gitteam.model.names import CLAUDE_CODE_VARIABLES, LEDGER_REF, claims_to_name
from gitteam.sandbox import client
from gitteam.text import quoted, shown
from gitteam.work.identity import own_marker

# pre-commit leaves trailers here for prepare-commit-msg, which is plain sh.
_TRAILERS_FILE = "gitteam-trailers"


def main() -> None:
    if sys.argv[1] != "merge":
        client.forward(client.GIT_HOOK, sys.argv[1:])
    narration.listen(narration.to_stderr)
    checkout = find_checkout(".")
    if checkout is None:
        return
    repo, hook = Repo(checkout), sys.argv[1]
    marker = own_marker(repo)
    try:
        if not marker and checkout.has_damaged_marker():
            message = "the file that names this worktree's teammate is damaged"
            raise CouldNotCheck("go on", Finding("hooks-inactive", message, "see the warning above", unchecked=True))
        if hook == "merge":
            from gitteam.guards.merge_guard import guard_merge

            guard_merge(repo)
        elif marker and hook == "pre-commit":
            _pre_commit(repo, marker)
        elif marker and hook == "pre-push":
            _pre_push(repo, marker, sys.stdin.read())
    except (GitteamError, OSError) as failed:
        from gitteam.vendor_sandbox import explained

        error = explained(failed, repo.common_dir)
        error = unexpected(error) if isinstance(error, OSError) else error
        narration.to_stderr(str(error))
        if marker and isinstance(error, Refusal):
            from gitteam.work.people.attention import note_refusal

            note_refusal(repo, marker.task_id, hook, error.findings)
        sys.exit(error.exit_code)


def _pre_commit(repo: Repo, marker: Marker) -> None:
    guard_cache = GuardCache.current(repo)
    # Under `commit -a` and `commit PATH`, git names a temporary index.
    index_file = os.environ.get("GIT_INDEX_FILE")
    worktree = Worktree(repo.here, os.path.abspath(index_file) if index_file else None)
    paths = _own_changes(worktree, guard_cache, marker, worktree.staged("HEAD"))
    checked = check_and_claim(repo, guard_cache, marker.task_id, paths)
    require_none("commit", checked.findings)
    for warning in checked.warnings:
        narration.warn(warning.message)
    if conflicts := Contention(repo, guard_cache, repo.here, marker.task_id).at_commit(worktree, paths):
        narration.warn(f"this commit conflicts with other work\n{describe(conflicts)}")
    held, fold = guard_cache.write_context(marker.task_id).own.claims, guard_cache.policy.spelling.fold
    claimed = claims_to_name([path for path in paths if path in checked.to_claim or fold(path) in held])
    trailers = "".join(f"Gitteam-Claim: {shown(path)}\n" for path in claimed)
    write_file(f"{repo.here.git_dir}/{_TRAILERS_FILE}", trailers.encode(), durable=False)
    files = TaskFiles(repo, marker.task_id)
    files.check_in()
    # A person, or an agent CLI without hooks, is not expected to set any off.
    if any(map(os.environ.get, CLAUDE_CODE_VARIABLES)) and not files.hook_has_fired():
        files.write(UNGUARDED_COMMIT, "")
        finding = unguarded_agent()
        narration.warn(f"{marker.name}: {finding.message}; {finding.hint}")


def _own_changes(worktree: Worktree, guard_cache: GuardCache, marker: Marker, staged: list[str]) -> list[str]:
    """The staged paths that the teammate itself changes. Those that match the target's version are left out."""
    if not needs_more_facts(guard_cache, marker.task_id, staged):
        return staged
    own = set(staged)
    for version in worktree.versions_of_target(guard_cache.target):
        own &= set(worktree.staged(version))
    return [path for path in staged if path in own]


def _pre_push(repo: Repo, marker: Marker, updates: str) -> None:
    destinations = {line.split()[-2] for line in updates.splitlines() if line.strip()}
    for ref in destinations & {f"refs/heads/{repo.target}", LEDGER_REF}:
        message = f"teammate {quoted(marker.name)} may not push to {quoted(ref.removeprefix('refs/heads/'))}"
        hint = f"push your own branch; gitteam done is the way to {quoted(repo.target)}"
        raise Refusal("push", Finding("protected-branch", message, hint))
