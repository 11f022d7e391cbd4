"""Look up which role owns each path, and which teammate has claimed it."""

from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.git import objects
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.teamfile import TEAM_FILES, working_copy_rules
from gitteam.ledger.snapshot import Snapshot
from gitteam.narration import say
from gitteam.rules.ownership import ClaimSet
from gitteam.rules.policy import Policy
from gitteam.text import quoted


@dataclass(frozen=True)
class Owned:
    """Who may write one path."""

    path: str
    owner: str | None
    # One of owned, shared, protected, contested and unowned.
    rule: str
    # The line that decides it.
    source: str
    held_by: str | None


def owners(repo: Repo, paths: Sequence[str]) -> list[Owned]:
    if TARGET_KEY in repo.config and objects.find_blobs(repo, repo.target_tip(), *TEAM_FILES):
        snapshot = Snapshot.take(repo)
        policy, holders = snapshot.policy, [snapshot.holder(task) for task in snapshot.state.live()]
    else:
        policy, holders = working_copy_rules(repo).policy, []
        lacking = f"{quoted(repo.target)} has no team file" if TARGET_KEY in repo.config else "gitteam init has not run"
        say(f"{lacking}, so this reads the team file of the working copy")
    return [owned(policy, holders, path) for path in paths]


def owned(policy: Policy, holders: Sequence[ClaimSet], path: str) -> Owned:
    ownership = policy.ownership(path)
    held_by = next((holder.name for holder in holders if holder.holds(policy.spelling.fold(path))), None)
    if ownership.protected:
        return Owned(path, None, "protected", policy.source(ownership.protected), held_by)
    if ownership.shared:
        return Owned(path, None, "shared", policy.source(ownership.shared), held_by)
    if listed := ownership.codeowners_line:
        roles = [match.group for match in ownership.owners]
        lines = dict.fromkeys(map(policy.source, ownership.owners or [listed]))
        source = " and ".join(lines) + (f", for {' and '.join(roles)}" if ownership.joint else "")
        return Owned(path, next(iter(roles), None), "owned" if roles else "unowned", source, held_by)
    source = " and ".join(map(policy.source, ownership.owners))
    if len(ownership.owners) == 1:
        return Owned(path, ownership.owners[0].group, "owned", source, held_by)
    return Owned(path, None, "contested" if ownership.owners else "unowned", source, held_by)
