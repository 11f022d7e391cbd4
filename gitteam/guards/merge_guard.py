"""A plain `git merge` of a teammate's work into the target meets the gates of `land`."""

import os

from gitteam.checks.ranges import check_range, run_all_commands
from gitteam.errors import Finding, Refusal, require_none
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
                warn(f"{warning.message}")
            require_none(f"merge {quoted(spelt)}", result.findings)


def _brings_teammates_work(repo: Repo, head: str) -> bool:
    """What the upstream already has was checked on its way there; refusing it would refuse `git pull`."""
    upstream = repo.upstream(repo.target)
    known = [repo.target_tip(), *filter(None, [repo.commit(upstream) if upstream else None])]
    fresh = history.commits(repo, head, "--not", *known)
    if not fresh:
        return False
    teammate_tips = set(repo.refs("refs/heads/team").values())
    if any(commit.values("Task") or commit.oid in teammate_tips for commit in fresh):
        return True
    return any(path.startswith(f"{RECORDS}/") for path in trial_merge(repo, known[0], head).paths)
