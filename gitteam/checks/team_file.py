"""A change may not leave the target with a team file that does not load: that would stop every teammate."""

from gitteam.errors import BadInput, Finding
from gitteam.git import objects
from gitteam.git.merges import Change
from gitteam.git.teamfile import CODEOWNERS_FILES, TEAM_FILES, rules_at
from gitteam.ledger.snapshot import Snapshot


def changes_rules(change: Change) -> bool:
    """A file that conflicts holds markers, and is refused for that."""
    touched = {*TEAM_FILES, *CODEOWNERS_FILES}.intersection(change.paths).difference(change.conflicts)
    return bool(touched) and set(TEAM_FILES).isdisjoint(change.conflicts)


def deletes_team_file(snapshot: Snapshot, change: Change) -> bool:
    return snapshot.has_rules and not objects.find_blobs(snapshot.repo, change.tree, *TEAM_FILES)


def broken_by(snapshot: Snapshot, change: Change) -> list[Finding]:
    if changes_rules(change) and not deletes_team_file(snapshot, change):
        try:
            rules_at(snapshot.repo, change.tree)
        except BadInput as error:
            return error.findings
    return []
