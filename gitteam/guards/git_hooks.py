"""Entry point of the git hooks. Git stops on any exit code but 0, so a crash never passes."""

from __future__ import annotations

import os
import sys

from gitteam import narration
from gitteam.errors import Finding, GitteamError, Refusal, require_none
from gitteam.git.layout import Marker, find_checkout, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.guards.writes import admit, needs_a_closer_look
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.standing import Standing
from gitteam.text import quoted, shown

# pre-commit leaves trailers here for prepare-commit-msg, which is plain sh.
_TRAILERS_FILE = "gitteam-trailers"
_MOST_CLAIM_TRAILERS = 20


def main() -> None:
    narration.listen(narration.to_stderr)
    checkout = find_checkout(".")
    if checkout is None:
        return
    repo, hook, marker = Repo(checkout), sys.argv[1], checkout.marker()
    try:
        if hook == "merge":
            from gitteam.guards.merge_guard import guard_merge

            guard_merge(repo)
        elif marker and hook == "pre-commit":
            _pre_commit(repo, marker)
        elif marker and hook == "pre-push":
            _pre_push(repo, marker, sys.stdin.read())
    except GitteamError as error:
        narration.to_stderr(str(error))
        if marker and isinstance(error, Refusal):
            from gitteam.work.people.attention import note_refusal

            note_refusal(repo, marker.task_id, hook, error.findings)
        sys.exit(error.exit_code)


def _pre_commit(repo: Repo, marker: Marker) -> None:
    standing = Standing.current(repo)
    # Under `commit -a` and `commit PATH`, git names a temporary index.
    index_file = os.environ.get("GIT_INDEX_FILE")
    worktree = Worktree(repo.here, os.path.abspath(index_file) if index_file else None)
    paths = _own_changes(worktree, standing, marker, worktree.staged("HEAD"))
    ruling = admit(repo, standing, marker.task_id, paths)
    require_none("commit", ruling.findings)
    for warning in ruling.warnings:
        narration.say(f"warning: {warning.message}")
    held, fold = standing.seat(marker.task_id).own.claims, standing.policy.spelling.fold
    claimed = [path for path in paths if path in ruling.to_claim or fold(path) in held][:_MOST_CLAIM_TRAILERS]
    trailers = "".join(f"Gitteam-Claim: {shown(path)}\n" for path in claimed)
    write_file(f"{repo.here.git_dir}/{_TRAILERS_FILE}", trailers.encode())
    TaskFiles(repo, marker.task_id).check_in()


def _own_changes(worktree: Worktree, standing: Standing, marker: Marker, staged: list[str]) -> list[str]:
    """Leave out what the commit takes from the target or puts back: that is never an offence."""
    if not needs_a_closer_look(standing, marker.task_id, staged):
        return staged
    own = set(staged)
    for version in worktree.versions_of_target(standing.target):
        own &= set(worktree.staged(version))
    return [path for path in staged if path in own]


def _pre_push(repo: Repo, marker: Marker, updates: str) -> None:
    from gitteam.ledger.state import REF

    destinations = {line.split()[-2] for line in updates.splitlines() if line.strip()}
    for ref in destinations & {f"refs/heads/{repo.target}", REF}:
        message = f"teammate {quoted(marker.name)} may not push to {quoted(ref.removeprefix('refs/heads/'))}"
        hint = "push your own branch; work reaches the target through gitteam done, then land or pr"
        raise Refusal("push", Finding("protected-branch", message, hint))
