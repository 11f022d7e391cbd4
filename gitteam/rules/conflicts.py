"""Describe conflicts between a teammate's work and someone else's, before either has landed."""

from __future__ import annotations

from gitteam.errors import Finding
from gitteam.text import one_line, quoted

_MOST_LINES_SHOWN = 30
_MOST_CHARACTERS_IN_A_LINE = 200


class Side:
    """Someone whose version of a file counts: another live teammate, or the target, which has no `task_id`."""

    def __init__(self, name: str, task_id: str | None, intent: str, ref: str, root: str | None = None) -> None:
        self.name = name
        self.task_id = task_id
        self.intent = intent
        # Its commits, and its worktree if this machine has one.
        self.ref = ref
        self.root = root


class Conflict:
    """`hunks` has the other side's text of each conflict. If git marks no lines, `remark` says what happened."""

    def __init__(self, side: Side, path: str, hunks: list[str], remark: str = "") -> None:
        self.side = side
        self.path = path
        self.hunks = hunks
        self.remark = remark


def their_hunks(merged: str, label: str) -> list[str]:
    """Extract the second side of each conflict from a file with markers. `label` is git's name for that side."""
    lines, hunks = merged.split("\n"), []
    for end, line in enumerate(lines):
        marker, _, name = line.partition(" ")
        if set(marker) == {">"} and name.startswith(label):
            start = end
            while start and lines[start - 1].rstrip("\r") != "=" * len(marker):
                start -= 1
            hunks.append("\n".join(text.rstrip("\r") for text in lines[start:end]))
    return hunks


def before_write(conflict: Conflict, update: str) -> Finding:
    """Build the refusal of a write. `update` is the command that brings in the target."""
    if conflict.side.task_id:
        hint = (
            "write it differently, or repeat the same write, which then goes through; whoever lands second settles it"
        )
    else:
        hint = f"commit, run {update} and write on top of that; or write it differently; or repeat the same write"
    return _finding(conflict, f"this change to {quoted(conflict.path)} would conflict with", hint)


def after_write(conflict: Conflict, update: str) -> Finding:
    """Build the warning about a change that is made already."""
    if conflict.side.task_id:
        hint = "change it to keep clear of that, or go on; whoever lands second settles it"
    else:
        hint = f"commit, run {update} and settle it"
    return _finding(conflict, f"your change to {quoted(conflict.path)} conflicts with", hint)


def update_first(path: str, target: str, update: str) -> Finding:
    """Warn of a file that the target has changed since the branch last had it, as a freed one usually is."""
    message = f"{quoted(path)} has changed on {quoted(target)}, and your branch lacks that; run {update} first"
    return Finding("would-conflict", message, path=path)


def _finding(conflict: Conflict, opening: str, hint: str) -> Finding:
    side = conflict.side
    message = f"{opening} {'teammate' if side.task_id else 'the target'} {quoted(side.name)}"
    if side.intent:
        message += f" (its intent: {one_line(side.intent, 200)})"
    message += f", which {conflict.remark or 'has these lines there'}"
    lines = "\n...\n".join(hunk or "(it deleted the lines)" for hunk in conflict.hunks).split("\n")
    shown = [line[:_MOST_CHARACTERS_IN_A_LINE] for line in lines[:_MOST_LINES_SHOWN]]
    if len(lines) > len(shown):
        shown.append(f"... and {len(lines) - len(shown)} more lines")
    return Finding("would-conflict", message, hint, path=conflict.path, output="\n".join(shown))
