"""Lay a changed file out in rows: which lines are shown, which are folded, and where findings stand."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from zlib import crc32

from markupsafe import Markup, escape

from gitteam.api import Document
from gitteam.text import printable
from gitteam.ui.colours import Palette, Pieces

_CONTEXT = 3
# In changed lines: of one file among others, and of all that are unfolded unasked.
_LARGE_FILE, _MOST_UNFOLDED = 1500, 10_000
_LONG_LINE = 5000


@dataclass(frozen=True)
class Layout:
    """`opened` are the folded files that the person has asked for, and `whole` those to show with every line."""

    is_split: bool
    opened: list[str]
    whole: list[str]


@dataclass(slots=True)
class Line:
    """`kind` is same, del or add. A line that one version lacks has 0 for its number there."""

    kind: str
    old: int
    new: int
    html: Markup = field(default_factory=Markup)
    notes: Sequence[str] = ()


@dataclass
class File:
    """A hunk is the number of lines skipped before it, and its lines. `notes` are the findings at no line."""

    about: Document
    id: str
    folded: str = ""
    hunks: list[tuple[int, list[Line]]] = field(default_factory=list)
    skipped_at_end: int = 0
    notes: list[str] = field(default_factory=list)
    findings: int = 0
    is_coloured: bool = False

    @property
    def lines_shown(self) -> int:
        return sum(len(lines) for _, lines in self.hunks)

    @property
    def version(self) -> str:
        """Changes whenever its rows do, so that the browser can leave the others alone."""
        notes = [line.notes for _, lines in self.hunks for line in lines if line.notes]
        shape = [(skipped, len(lines)) for skipped, lines in self.hunks]
        return f"{crc32(ascii((self.about['blobs'], shape, notes, self.is_coloured)).encode()):x}"

    @staticmethod
    def pairs(lines: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
        """Put lines side by side."""
        for is_same, run in groupby(lines, lambda line: line.kind == "same"):
            together = list(run)
            left, right = ([line for line in together if line.kind == kind] for kind in ("del", "add"))
            yield from zip(together, together, strict=True) if is_same else zip_longest(left, right)


def lay_out(
    changed: list[Document], findings: list[Document], layout: Layout, palette: Palette
) -> tuple[list[File], list[Document]]:
    """Return the files in the order of a tree, and the findings that are about none of them."""
    by_path: dict[str, list[Document]] = defaultdict(list)
    for finding in findings:
        by_path[str(finding.get("path") or "").removeprefix("./")].append(finding)
    files, room = [], _MOST_UNFOLDED
    largest = _LARGE_FILE if changed[1:] else _MOST_UNFOLDED
    for about in sorted(changed, key=_tree_order):
        own, size = by_path.pop(about["path"], []), len(about["added"]) + len(about["removed"])
        file = File(about, f"file-{crc32(os.fsencode(about['path'])):08x}", findings=len(own))
        is_asked_for = about["path"] in layout.opened or about["path"] in layout.whole
        file.folded = "" if is_asked_for or about["unshown"] else _why_folded(about, size, largest, room)
        at_lines: dict[int, list[str]] = defaultdict(list)
        for finding in own:
            line, message = finding.get("line"), str(finding.get("message", ""))
            if isinstance(line, int) and 0 < line <= len(about["new"]) and not file.folded:
                at_lines[line].append(message)
            else:
                file.notes.append(f"line {line}: {message}" if line else message)
        if not file.folded:
            _fill(file, at_lines, palette, is_whole=about["path"] in layout.whole)
            room -= size
        files.append(file)
    return files, [finding for rest in by_path.values() for finding in rest]


def plain(about: Document, palette: Palette) -> File:
    file = File(about, "")
    _fill(file, {}, palette, is_whole=False)
    return file


def clashes(lines: Sequence[str]) -> list[tuple[int, list[tuple[str, str]]]]:
    """Find the marked stretches of a merge that conflicts: each one's first line, and its lines with their side."""
    found: list[tuple[int, list[tuple[str, str]]]] = []
    side = ""
    for number, line in enumerate(lines, 1):
        if line.startswith("<<<<<<<") and not side:
            found.append((number, []))
        after = {"<<<<<<<": "ours", "|||||||": "base", "=======": "theirs", ">>>>>>>": ""}.get(line[:7])
        if side or after == "ours":
            found[-1][1].append(("marker" if after is not None else side, line.removesuffix("\r")))
            side = side if after is None else after
    return found


def _tree_order(about: Document) -> list[tuple[bool, str]]:
    *folders, name = about["path"].split("/")
    return [*((False, folder) for folder in folders), (True, name)]


def _why_folded(about: Document, size: int, largest: int, room: int) -> str:
    if about["is_generated"]:
        return "It is a generated file."
    if size > largest or any(len(about["new"][number - 1]) > _LONG_LINE for number in about["added"]):
        return "It is a large change."
    return "The change has many files." if size > room else ""


def _fill(file: File, notes: dict[int, list[str]], palette: Palette, *, is_whole: bool) -> None:
    about = file.about
    lines = _all_lines(about)
    wanted = set(range(len(lines))) if is_whole else set()
    for position, line in enumerate(lines):
        line.notes = notes.get(line.new, ())
        if line.kind != "same" or line.notes:
            wanted.update(range(position - _CONTEXT, position + _CONTEXT + 1))
    skipped = 0
    for is_shown, run in groupby(range(len(lines)), wanted.__contains__):
        together = [lines[position] for position in run]
        if is_shown:
            file.hunks.append((skipped, together))
        skipped = 0 if is_shown else len(together)
    file.skipped_at_end = skipped
    old, new = about["old"], about["new"]
    old_pieces = palette.lines(about["path"], about["blobs"][0], old) if about["removed"] else None
    new_pieces = palette.lines(about["path"], about["blobs"][1], new) if file.hunks else None
    file.is_coloured = bool((old_pieces or not about["removed"]) and (new_pieces or not new))
    for _, shown in file.hunks:
        marks = _changed_parts(shown, old, new)
        for line in shown:
            texts, pieces, number = (old, old_pieces, line.old) if line.kind == "del" else (new, new_pieces, line.new)
            own = pieces[number - 1] if pieces else [("", texts[number - 1])]
            line.html = _html(own, marks.get((line.old, line.new)))


def _all_lines(about: Document) -> list[Line]:
    removed, added = set(about["removed"]), set(about["added"])
    lines, old, new = [], 1, 1
    while old <= len(about["old"]) or new <= len(about["new"]):
        kind = "del" if old in removed else "add" if new in added else "same"
        lines.append(Line(kind, 0 if kind == "add" else old, 0 if kind == "del" else new))
        old, new = old + (kind != "add"), new + (kind != "del")
    return lines


def _changed_parts(lines: list[Line], old: list[str], new: list[str]) -> dict[tuple[int, int], tuple[int, int]]:
    """For each pair of lines that are mostly alike, find the stretch of each that differs."""
    marks = {}
    for left, right in File.pairs(lines):
        if left and right and left is not right:
            before, after = old[left.old - 1], new[right.new - 1]
            start = _alike(before, after)
            end = _alike(before[start:][::-1], after[start:][::-1])
            indent = len(before) - len(before.lstrip())
            if 3 * (start + end - indent) >= min(len(before), len(after)) - indent:
                marks[left.old, 0], marks[0, right.new] = (start, len(before) - end), (start, len(after) - end)
    return marks


def _alike(one: str, other: str) -> int:
    """Count the characters with which both begin."""
    return next(
        (count for count, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]),
        min(len(one), len(other)),
    )


def _html(pieces: Pieces, mark: tuple[int, int] | None) -> Markup:
    """Render a line, with the stretch `mark` highlighted. A closing CR is shown only where it is what changed."""
    if len(pieces) == 1 and not (mark or pieces[0][0]):
        return escape(printable(pieces[0][1].removesuffix("\r")))
    (start, end), position, parts = mark or (0, 0), 0, []
    length = sum(len(text) for _, text in pieces)
    for style, text in pieces:
        first, last = (min(max(0, edge - position), len(text)) for edge in (start, end))
        position += len(text)
        tail = text[last:].removesuffix("\r") if position == length else text[last:]
        inner = (
            f"{_escaped(text[:first])}<mark>{_escaped(text[first:last])}</mark>"
            if first < last
            else _escaped(text[:last])
        )
        inner += _escaped(tail)
        parts.append(f'<span class="{style}">{inner}</span>' if style else inner)
    return Markup("".join(parts))


def _escaped(text: str) -> str:
    return str(escape(printable(text))) if text else ""
