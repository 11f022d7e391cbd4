"""The commit that a new task starts from, and what comes along with it."""

import re

from gitteam.errors import BadInput, Finding
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import Repo
from gitteam.ledger.remote_refs import as_fetched, remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.narration import say
from gitteam.rules.completion import open_uncertainties
from gitteam.rules.task import Uncertainty
from gitteam.team.model import Role
from gitteam.text import counted, quoted
from gitteam.work.removal.rescue import RESCUE_REFS


def starting_commit(snapshot: Snapshot, revision: str | None, branch: str | None) -> str:
    repo = snapshot.repo
    if branch is None:
        start = snapshot.target if revision is None else repo.require_commit(revision)
    elif found := branch_to_adopt(repo, branch):
        start = found
    else:
        remote = remote_name(repo)
        message = f"there is no branch {quoted(branch)} here" + (f" or on {quoted(remote)}" if remote else "")
        raise BadInput("spawn", Finding("unknown-revision", message, "give its name without the remote's"))
    _warn_if_apart(snapshot)
    return start


def branch_to_adopt(repo: Repo, branch: str) -> str | None:
    """Its tip. One that was pushed from elsewhere, such as a cloud agent's, is fetched."""
    ours, name = repo.branch_tip(branch), remote_name(repo)
    if not (name and repo.is_branch_name(branch)) or (ours and not as_fetched(repo, branch)):
        return ours
    try:
        # With the target, so that what the branch took from there is not mistaken for its own work.
        theirs = Remote(repo, name).fetch(branch, repo.target).get(branch)
    except RemoteFailed:
        if ours is None:
            raise
        theirs = as_fetched(repo, branch)
    if ours and theirs and (behind := repo.ahead_behind(ours, theirs)[1]):
        lag = f"{quoted(branch)} is {counted(behind, 'commit')} behind {name}/{branch}"
        say(f"warning: {lag}; to have them, run git merge {name}/{branch} in the worktree")
    return ours or theirs


def inherited_doubts(snapshot: Snapshot, revision: str | None) -> list[Uncertainty]:
    """Work that `remove --force` saved brings its open uncertainties to its new task."""
    match = re.fullmatch(rf"{RESCUE_REFS}/(.+-[0-9a-f]{{6}})(-\w+)*", revision or "")
    if not (match and (earlier := snapshot.any_task(match[1]))):
        return []
    doubts = open_uncertainties(snapshot.team.role(earlier.role) or Role(earlier.role), earlier)
    return [Uncertainty(f"U{number}", doubt.text) for number, doubt in enumerate(doubts, 1)]


def _warn_if_apart(snapshot: Snapshot) -> None:
    repo = snapshot.repo
    if (theirs := as_fetched(repo, repo.target)) is None or theirs == snapshot.target:
        return
    ahead, behind = repo.ahead_behind(snapshot.target, theirs)
    here, there = quoted(repo.target), quoted(f"{remote_name(repo)}/{repo.target}")
    if behind:
        say(f"warning: {here} is {counted(behind, 'commit')} behind {there}; the work is judged by the local branch")
    if ahead and snapshot.team.landing == "pr":
        say(f"warning: {here} has {counted(ahead, 'commit')} that {there} lacks; they must get there before the work")
