"""Check a push on a self-hosted remote: the target must pass `check`, and the ledger may only grow."""

import os

from gitteam.checks.ranges import check_proposal, check_range
from gitteam.errors import Finding, require_none
from gitteam.git import objects
from gitteam.git.layout import Checkout
from gitteam.git.repo import TARGET_KEY, Repo, require_recent_git
from gitteam.git.teamfile import TEAM_FILES
from gitteam.git.worktree import Worktree
from gitteam.ledger import store
from gitteam.ledger.events import earlier_events, events
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import LEDGER_BRANCH
from gitteam.model.rules import rule
from gitteam.narration import say, warn
from gitteam.text import quoted

# Until the hook has passed, the pushed objects can be found only through these.
_QUARANTINE = ("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH")


def guard_push(updates: str) -> None:
    """Check the ref updates that git gives to a pre-receive hook, which it runs in the git dir."""
    git_dir = os.path.realpath(os.environ.get("GIT_DIR", "."))
    repo = Repo(Checkout(git_dir, git_dir), {name: os.environ[name] for name in _QUARANTINE if name in os.environ})
    require_recent_git(repo.git)
    rows = (line.split(" ", 2) for line in updates.split("\n") if line.count(" ") >= 2)
    pushed = {
        ref.removeprefix("refs/heads/"): new if new.strip("0") else None
        for _, new, ref in rows
        if ref.startswith("refs/heads/")
    }
    ledger = store.tip(repo)
    if LEDGER_BRANCH in pushed:
        old, ledger = ledger, pushed.pop(LEDGER_BRANCH)
        require_none("accept the ledger", _rewritten_ledger(repo, old, ledger))
    target = repo.config.get(TARGET_KEY) or Worktree(repo.here).branch() or ""
    base = repo.branch_tip(target)
    if target in pushed:
        old, base = base, pushed.pop(target)
        if old and objects.find_blobs(repo, old, *TEAM_FILES):
            require_none(f"accept {quoted(target)}", _target_findings(repo, target, old, base, ledger))
    if base is None:
        warn(f"nothing was checked, as the target {quoted(target)} does not exist; set {TARGET_KEY} here")
    elif pushed and (snapshot := Snapshot.at(repo, base, ledger)).has_rules:
        for branch, head in pushed.items():
            if head and repo.merge_base(base, head):
                require_none(f"accept {quoted(branch)}", _work_in_progress(snapshot, head, branch))


def _rewritten_ledger(repo: Repo, old: str | None, new: str | None) -> list[Finding]:
    if new and (old is None or _grows_from(repo, old, new)):
        store.read(repo, new)
        return []
    message = f"this push would drop events from {LEDGER_BRANCH}"
    return [Finding("ledger-rewritten", message, "run gitteam sync, which joins ledgers and loses nothing")]


def _grows_from(repo: Repo, old: str, new: str) -> bool:
    """True if the new ledger has every event of the old one.

    Being an ancestor is not enough, as only a join's second parent is part of the ledger.
    """
    return old == new or any(old in earlier_events(event) for event in events(repo, new, old))


def _target_findings(repo: Repo, target: str, old: str, new: str | None, ledger: str | None) -> list[Finding]:
    if new is None or not repo.is_ancestor(old, new):
        message = f"this push would drop commits from {quoted(target)}"
        hint = f"pull {quoted(target)} and merge it first; undo a change with git revert"
        return [Finding("target-rewritten", message, hint)]
    proposal = check_proposal(Snapshot.at(repo, old, ledger), new)
    for warning in proposal.result.warnings:
        warn(warning.message)
    for line in proposal.team_changes:
        say(f"notice: {line}")
    return proposal.findings


def _work_in_progress(snapshot: Snapshot, head: str, branch: str) -> list[Finding]:
    """Check a branch other than the target, for ownership only. A landed task's commits may go anywhere."""
    findings = []
    for part in check_range(snapshot, head, branch).segments:
        if part.task is None or part.task.live:
            refused = [finding for finding in part.findings if rule(finding.rule).ownership]
            findings += refused + [finding for finding in part.findings if refused and finding.unchecked]
    return findings
