"""A conflict that was committed, not settled. Test commands miss one in a file that they do not run."""

import re

from gitteam.errors import Finding
from gitteam.git.filediff import deltas, read_sides
from gitteam.git.merges import Change
from gitteam.git.repo import Repo
from gitteam.text import quoted

_MARKERS = (re.compile(rb"^<{7} ", re.MULTILINE), re.compile(rb"^>{7} ", re.MULTILINE))


def conflict_markers(repo: Repo, change: Change, name: str) -> list[Finding]:
    """`name` is the teammate's. Markers that the target has already, as in a fixture, do not count."""
    suspects = deltas(repo, change.target, change.tree, "-G^<<<<<<< ")
    suspects = [delta for delta in suspects if delta.path not in change.conflicts]
    content = read_sides(repo, suspects) if suspects else {}
    override = f"gitteam approve {name} --override conflict-markers --why TEXT"
    hint = f"settle the conflict and commit; if the markers are meant, a person runs {override}"
    return [
        Finding("conflict-markers", f"{quoted(delta.path)} holds conflict markers", hint, path=delta.path)
        for delta in suspects
        if _conflicts_in(content.get(delta.new_oid, b"")) > _conflicts_in(content.get(delta.old_oid, b""))
    ]


def _conflicts_in(content: bytes) -> int:
    return min(len(marker.findall(content)) for marker in _MARKERS)
