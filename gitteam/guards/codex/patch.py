"""Read what a call of Codex's `apply_patch` would do. It comes as one text, with no list of paths."""

from __future__ import annotations

from gitteam.guards.caller import FileEdit

_ADD, _UPDATE, _DELETE, _MOVE = "*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"


class Section:
    """The part of a patch that is about one path."""

    def __init__(self, header: str, path: str) -> None:
        self.header = header
        self.path = path
        self.lines: list[str] = []

    @property
    def edit(self) -> FileEdit | None:
        """None for a file that is deleted or moved."""
        if self.header == _ADD:
            return FileEdit("".join(f"{line[1:]}\n" for line in self.lines if line.startswith("+")))
        return _Hunks(self.lines) if self.header == _UPDATE and self.lines else None


def read_patch(text: str) -> list[Section]:
    """Split a patch by path. Codex allows space around a header, so a line that may be one counts as one."""
    sections: list[Section] = []
    for line in text.replace("\r\n", "\n").rstrip().split("\n"):
        bare = line.strip()
        if header := next(filter(bare.startswith, (_ADD, _UPDATE, _DELETE, _MOVE)), None):
            sections.append(Section(header, bare.removeprefix(header).removeprefix(" ")))
        elif sections and not line.startswith("***"):
            sections[-1].lines.append(line)
    return sections


class _Hunks(FileEdit):
    """The hunks of an update. They have no line numbers: each applies at its first match after the one before."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__("")
        self._lines = [line.encode(errors="replace") for line in lines]

    def applied_to(self, content: bytes | None) -> bytes | None:
        if content is None:
            return None
        lines, at = content.splitlines(keepends=True), 0
        bare = [line.strip() for line in lines]
        ending = b"\r\n" if content.count(b"\r\n") * 2 > content.count(b"\n") else b"\n"
        result: list[bytes] = []
        for anchor, body in self._hunks():
            start = at
            if anchor:
                if anchor not in bare[at:]:
                    return None
                start = bare.index(anchor, at) + 1
            old = [line[1:].strip() for line in body if not line.startswith(b"+")]
            if old:
                matches = (one for one in range(start, len(lines)) if bare[one : one + len(old)] == old)
                if (start := next(matches, -1)) < 0:
                    return None
            elif body:
                # With nothing to match, Codex adds the lines to the end.
                start = len(lines)
            result += lines[at:start]
            at = start
            for line in body:
                if line.startswith(b"+"):
                    result.append(line[1:] + ending)
                    continue
                if not line.startswith(b"-"):
                    result.append(lines[at])
                at += 1
        return b"".join([*result, *lines[at:]])

    def _hunks(self) -> list[tuple[bytes, list[bytes]]]:
        """Pair each hunk's lines with the line that it names as standing somewhere above them."""
        hunks: list[tuple[bytes, list[bytes]]] = [(b"", [])]
        for line in self._lines:
            if line.startswith(b"@@"):
                hunks.append((line[2:].strip(), []))
            else:
                hunks[-1][1].append(line)
        return hunks
