"""Find the patterns that match a path, and which of two matches is the more specific.

An index is plain data that `marshal` can store. Patterns are filed under a literal part, and a file
is unpacked only when a path has that part, so a lookup costs the same among 20,000 patterns as 20.
"""

from __future__ import annotations

import marshal
import re
from collections.abc import Iterable, Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitteam.team.model import Pattern

    # group, position in the group, text, line, regex, and a run of text that a match must hold
    _Entry = tuple[str, int, str, int, str, str]

_WILDCARD = r"\\.|\[[!^]?\]?[^\]]*\]|[*?]"
_CATCH_ALLS = ("*", "**", "/*", "/**", "**/*", "/**/*")


class Spelling:
    """Which different spellings the disk takes for one path."""

    def __init__(self, ignore_case: bool = False, normalize: bool = False) -> None:
        self.ignore_case = ignore_case
        self.normalize = normalize

    def fold(self, path: str) -> str:
        if self.normalize and not path.isascii():
            import unicodedata

            path = unicodedata.normalize("NFC", path)
        return path.lower() if self.ignore_case else path


class Match:
    """The last pattern of one list that matches a path. `file` is set if that is not the team file."""

    def __init__(self, group: str, text: str, line: int, spelling: Spelling, file: str | None = None) -> None:
        self.file = file
        self.group = group
        self.text = text
        self.line = line
        self._folded = spelling.fold(text)

    def beats(self, other: Match, path: str) -> bool:
        """Whether this match settles the folded `path` against `other`."""
        if other._names(path):
            return False
        if self._names(path):
            return True
        if other._folded in _CATCH_ALLS:
            return self._folded not in _CATCH_ALLS
        above = other._directory_depth(path)
        return above is not None and self._anchored_depth() > above

    def _names(self, path: str) -> bool:
        literal = _unescaped(self._folded)
        if literal is None or literal.endswith("/"):
            return False
        return literal.removeprefix("/") == (path if "/" in literal else path.rpartition("/")[2])

    def _directory_depth(self, path: str) -> int | None:
        """How deep the plain directory is that this pattern stands for, if it stands for one."""
        whole = _without_trailing_wildcards(self._folded)
        literal = _unescaped(whole)
        if literal is None:
            return None
        if _is_anchored(self._folded):
            return len(literal.strip("/").split("/"))
        folders = path.split("/")[:-1]
        return len(folders) - folders[::-1].index(literal) if literal in folders else None

    def _anchored_depth(self) -> int:
        """The literal folders from the top, and one more if a wildcard narrows them down."""
        if not _is_anchored(self._folded):
            return 0
        segments = _without_trailing_wildcards(self._folded).strip("/").split("/")
        literal = _literal_head(segments)
        return len(literal) + (0 < len(literal) < len(segments))


class PatternIndex:
    def __init__(self, files: Mapping[str, bytes], spelling: Spelling) -> None:
        self.files = files
        self.spelling = spelling
        self._unpacked: dict[str, list[_Entry]] = {}
        self._compiled: dict[str, re.Pattern[str]] = {}

    @classmethod
    def build(cls, groups: Mapping[str, Iterable[Pattern]], spelling: Spelling | None = None) -> PatternIndex:
        spelling = spelling or Spelling()
        unicode_only = Spelling(normalize=spelling.normalize)
        files: dict[str, list[_Entry]] = {}
        for group, patterns in groups.items():
            for position, pattern in enumerate(patterns):
                body = spelling.fold(pattern.text.removeprefix("!"))
                needle = max((run.strip("/ ") for run in re.split(_WILDCARD, body)), key=len)
                entry = (group, position, pattern.text, pattern.line, unicode_only.fold(pattern.regex), needle)
                files.setdefault(_file_key(body), []).append(entry)
        return cls({key: marshal.dumps(entries) for key, entries in files.items()}, spelling)

    def matches(self, path: str) -> dict[str, Match]:
        """For each list that takes in `path`, the pattern that does so."""
        path = self.spelling.fold(path)
        last: dict[str, tuple[int, str, int]] = {}
        for key in _lookup_keys(path):
            for group, position, text, line, regex, needle in self._entries(key):
                if needle in path and position > last.get(group, (-1,))[0] and self._search(regex, path):
                    last[group] = (position, text, line)
        return {
            group: Match(group, text, line, self.spelling)
            for group, (_, text, line) in last.items()
            if not text.startswith("!")
        }

    def _entries(self, key: str) -> list[_Entry]:
        if key not in self.files:
            return []
        if key not in self._unpacked:
            self._unpacked[key] = marshal.loads(self.files[key])
        return self._unpacked[key]

    def _search(self, regex: str, path: str) -> bool:
        if regex not in self._compiled:
            self._compiled[regex] = re.compile(regex, re.DOTALL | (re.I if self.spelling.ignore_case else 0))
        return self._compiled[regex].search(path) is not None


def matching(patterns: Iterable[Pattern], paths: Iterable[str], spelling: Spelling | None = None) -> list[str]:
    """The paths that one list of patterns takes in."""
    index = PatternIndex.build({"": patterns}, spelling)
    return [path for path in paths if index.matches(path)]


def literal_path(pattern: Pattern) -> str | None:
    """The one file that a pattern spells out, read from the top of the repository."""
    literal = None if pattern.negated else _unescaped(pattern.text)
    return None if literal is None or literal.endswith("/") else literal.removeprefix("/")


def _file_key(body: str) -> str:
    segments = body.rstrip(" ").strip("/").split("/")
    if _is_anchored(body.rstrip(" ")) and (head := _literal_head(segments)):
        return "/" + "/".join(head)
    if literal := next((segment for segment in segments if _is_plain(segment)), None):
        return literal
    _, dot, extension = segments[-1].rpartition(".")
    return f"*.{extension}" if dot and _is_plain(extension) and "]" not in extension else ""


def _lookup_keys(path: str) -> set[str]:
    keys = {""}
    prefix = ""
    for segment in path.split("/"):
        prefix += f"/{segment}"
        keys.update((prefix, segment, f"*.{segment.rpartition('.')[2]}"))
    return keys


def _is_plain(segment: str) -> bool:
    return not any(special in segment for special in "*?[\\")


def _literal_head(segments: list[str]) -> list[str]:
    end = next((index for index, segment in enumerate(segments) if not _is_plain(segment)), len(segments))
    return segments[:end]


def _is_anchored(body: str) -> bool:
    return "/" in body.rstrip("/")


def _without_trailing_wildcards(body: str) -> str:
    """`/src/`, `/src/*` and `/src/**` all stand for the folder."""
    return body.removesuffix("/*").removesuffix("/**").rstrip("/")


def _unescaped(body: str) -> str | None:
    """The text of a pattern that has no wildcard."""
    if "\\" not in body:
        return body if _is_plain(body) else None
    return re.sub(r"\\(.)", r"\1", body) if _is_plain(re.sub(r"\\.", "", body)) else None
