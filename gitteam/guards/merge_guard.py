"""Run the gates of `land` on a plain `git merge` of a teammate's work into the target."""

import os

from gitteam.checks.attribution import Attribution, role_of_branch
from gitteam.checks.ranges import check_range, run_all_commands
from gitteam.errors import Finding, GitteamError, Refusal, require_none
from gitteam.git import history
from gitteam.git.merges import trial_merge
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS
from gitteam.narration import warn
from gitteam.text import quoted
from gitteam.work.check import branch_named

_INCOMING_PREFIX = "GITHEAD_"


def guard_merge(repo: Repo) -> None:
    """Check the merge that git is about to make. Git names each incoming commit in a GITHEAD_ variable."""
    target = repo.config.get(TARGET_KEY)
    if target is None or Worktree(repo.here).branch() != target:
        return
    incoming = {
        name[len(_INCOMING_PREFIX) :]: spelt for name, spelt in os.environ.items() if name.startswith(_INCOMING_PREFIX)
    }
    for head, spelt in incoming.items():
        if _brings_teammates_work(repo, head):
            if len(incoming) > 1:
                message = "the gates cannot try the result of merging several branches in one commit"
                hint = "merge them one at a time, or name them all to gitteam land"
                raise Refusal(f"merge {quoted(spelt)}", Finding("octopus-merge", message, hint))
            snapshot = Snapshot.take(repo)
            result = check_range(snapshot, head, branch_named(repo, spelt))
            run_all_commands(snapshot, result)
            for warning in result.warnings:
                warn(warning.message)
            require_none(f"merge {quoted(spelt)}", result.findings)


def _brings_teammates_work(repo: Repo, head: str) -> bool:
    """True if a commit that the merge adds is a teammate's.

    Commits of the upstream do not count: they were checked on their way there, and `git pull` must work.
    """
    upstream = repo.upstream(repo.target)
    known = [repo.target_tip(), *filter(None, [repo.commit(upstream) if upstream else None])]
    fresh = history.commits(repo, head, "--not", *known)
    if not fresh:
        return False
    if any(commit.values("Task") for commit in fresh) or _has_teammates_tip(repo, {commit.oid for commit in fresh}):
        return True
    return any(path.startswith(f"{RECORDS}/") for path in trial_merge(repo, known[0], head).paths)


def _has_teammates_tip(repo: Repo, commits: set[str]) -> bool:
    """True if one of the commits is the tip of a task's or a role's branch."""
    branches = [ref.removeprefix("refs/heads/") for ref, tip in repo.refs("refs/heads").items() if tip in commits]
    if not branches:
        return False
    try:
        snapshot = Snapshot.take(repo)
    except GitteamError as error:
        # A person's own merges must not depend on the ledger. Trailers and records still show a teammate's.
        warn(f"cannot tell whether a teammate works on this branch: {error.findings[0].message}")
        return False
    if any(map(Attribution(snapshot).tasks_on, branches)):
        return True
    return snapshot.has_rules and any(role_of_branch(snapshot.team, branch) for branch in branches)
