"""Read the tests and test settings that a change touches, for the rule that notices weaker checks."""

import re

from gitteam.errors import Finding
from gitteam.git.merges import Change
from gitteam.git.repo import Repo
from gitteam.rules.weakening import Edit, concerns_checks, steers_tests, weakened
from gitteam.team.model import Team


def weakened_checks(repo: Repo, team: Team, change: Change) -> list[Finding]:
    gate_words = [word.removeprefix("./") for gate in team.gates for word in re.split(r"[\s;&|()'\"]+", gate.run)]
    paths = {path for path in change.paths if concerns_checks(path, gate_words)}
    if not paths:
        return []
    from gitteam.git.filediff import deltas, file_diffs

    touched = [delta for delta in deltas(repo, change.target, change.tree) if delta.path in paths]
    if all(delta.is_new and not steers_tests(delta.path) for delta in touched):
        return []
    edits = [
        Edit(diff.delta.path, diff.old, None if diff.delta.is_deleted else diff.new, diff.removed, diff.added)
        for diff in file_diffs(repo, touched)
    ]
    return weakened(edits, gate_words)
