"""Find the gitignore patterns that match a path, and decide which of two matches is more specific.

An index is plain data that `marshal` can store. Each pattern is filed under one of its literal parts, in one of
a fixed number of buckets. A lookup unpacks only the buckets for the path's parts, so 20,000 patterns cost
little more than 20. Wildcards are matched without `re`, which is too slow to import for the tool-call guard.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence

    from gitteam.team.model import Pattern
    from gitteam.team.patterns import PathPart, Step

    # group, position in the group, text, line, segments, and whether it leaves out what is in subfolders
    _Entry = tuple[str, int, str, int, tuple[PathPart, ...], bool]


_ANY_NAME = (None,)
_BUCKETS = 1021


class PathFolding:
    """How a repository reads paths: which spellings are one path, and which paths are submodules.

    Git lists a submodule like a file. `is_submodule` is asked only if a folder pattern names that very path.
    """

    def __init__(
        self, ignore_case: bool = False, normalize: bool = False, is_submodule: Callable[[str], bool] = lambda _: False
    ) -> None:
        self.is_submodule = is_submodule
        self.ignore_case = ignore_case
        self.normalize = normalize

    def fold(self, path: str) -> str:
        if self.normalize and not path.isascii():
            import unicodedata

            path = unicodedata.normalize("NFC", path)
        return path.lower() if self.ignore_case else path


class Match:
    """The last pattern in a list that matches a path. `file` is set if it is not from the team file."""

    def __init__(self, group: str, text: str, line: int, file: str | None = None) -> None:
        self.group = group
        self.text = text
        self.line = line
        self.file = file
        self.names_the_file = False
        self.is_catch_all = False
        # If the pattern means a whole folder, as /src/ does, that folder's depth.
        self.folder_depth: int | None = None
        # The number of literal names that it starts with, plus one if a wildcard follows them.
        self.anchored_depth = 0

    def beats(self, other: Match) -> bool:
        """True if this match is more specific than the other."""
        if self.names_the_file or other.names_the_file:
            return not other.names_the_file
        if other.is_catch_all:
            return not self.is_catch_all
        return other.folder_depth is not None and self.anchored_depth > other.folder_depth


class PatternIndex:
    def __init__(self, buckets: Mapping[int, bytes], spelling: PathFolding) -> None:
        self.buckets = buckets
        self.spelling = spelling
        self._unpacked: dict[int, dict[str, list[_Entry]]] = {}

    @classmethod
    def build(cls, groups: Mapping[str, Iterable[Pattern]], spelling: PathFolding | None = None) -> PatternIndex:
        from gitteam.team.patterns import segments_of

        spelling = spelling or PathFolding()
        buckets: dict[int, dict[str, list[_Entry]]] = {}
        for group, patterns in groups.items():
            for position, pattern in enumerate(patterns):
                segments = segments_of(spelling.fold(pattern.text.removeprefix("!")))
                entry = (group, position, pattern.text, pattern.line, segments, pattern.shallow)
                key = _index_key(segments)
                buckets.setdefault(_bucket(key), {}).setdefault(key, []).append(entry)
        return cls({number: marshal.dumps(files) for number, files in buckets.items()}, spelling)

    def matches(self, path: str) -> dict[str, Match]:
        """Map each list of patterns that matches `path` to the pattern that decides it."""
        names = self.spelling.fold(path).split("/")
        last: dict[str, tuple[_Entry, int]] = {}
        for entry in (entry for key in _lookup_keys(names) for entry in self._entries(key)):
            group, position = entry[:2]
            if group in last and position < last[group][0][1]:
                continue
            if depth := _depth_matched(entry, names):
                last[group] = (entry, depth)
            elif _depth_matched(entry, [*names, ""]) and self.spelling.is_submodule(path):
                last[group] = (entry, len(names))
        return {group: _match(*found, names) for group, found in last.items() if not found[0][2].startswith("!")}

    def _entries(self, key: str) -> Sequence[_Entry]:
        if (number := _bucket(key)) not in self._unpacked:
            self._unpacked[number] = marshal.loads(self.buckets[number]) if number in self.buckets else {}
        return self._unpacked[number].get(key, ())


def matching(patterns: Iterable[Pattern], paths: Iterable[str], spelling: PathFolding | None = None) -> list[str]:
    """Keep the paths that a list of patterns matches."""
    index = PatternIndex.build({"": patterns}, spelling)
    return [path for path in paths if index.matches(path)]


def literal_path(pattern: Pattern) -> str | None:
    """Return the one file that a pattern names, from the top of the repository. None if it has a wildcard."""
    from gitteam.team.patterns import segments_of

    segments = [_as_name(part) for part in segments_of("/" + pattern.text.removeprefix("/"))]
    names = _literal_head(segments)
    return "/".join(names) if len(names) == len(segments) and not pattern.negated and pattern.text[-1] != "/" else None


def depths_matched(segments: Sequence[PathPart], names: Sequence[str]) -> Sequence[int]:
    """List each number of leading path names that the pattern matches, in rising order."""
    ends: Sequence[int] = (0,)
    for segment in segments:
        if segment is None:
            ends = range(ends[0], len(names) + 1)
        elif not (ends := [end + 1 for end in ends if end < len(names) and _matches_name(segment, names[end])]):
            break
    return ends


def _depth_matched(entry: _Entry, names: Sequence[str]) -> int:
    """Return the depth of the file, or of its deepest folder, that the pattern matches; 0 if there is none."""
    _, _, text, _, segments, shallow = entry
    depths = depths_matched(segments, names[:-1] if text.endswith("/") else names)
    return depths[-1] if depths and not (shallow and depths[-1] < len(names)) else 0


def _match(entry: _Entry, depth: int, names: Sequence[str]) -> Match:
    group, _, text, line, written, _ = entry
    # Where [id] matched as a name, it is as specific as any other name.
    segments = [name if (name := _as_name(part)) in names else part for part in written]
    match = Match(group, text, line)
    # "/src/", "/src/*" and "/src/**" all stand for the folder.
    stem = list(segments)
    while stem and stem[-1] in (None, _ANY_NAME):
        stem.pop()
    head = _literal_head(stem)
    is_bare_name = len(segments) == 2 and segments[0] is None and isinstance(segments[1], str)
    match.is_catch_all = not stem
    match.names_the_file = depth == len(names) and (len(head) == len(segments) or is_bare_name)
    match.folder_depth = depth if is_bare_name else len(head) if len(head) == len(stem) else None
    match.anchored_depth = len(head) + (0 < len(head) < len(stem))
    return match


def _as_name(part: PathPart) -> str | None:
    """The name that a part spells with its brackets read as text. None if it has any other wildcard."""
    if part is None or isinstance(part, str):
        return part
    texts = [step if isinstance(step, str) else step and step[2] for step in part]
    return "".join(filter(None, texts)) if all(texts) else None


def _literal_head(segments: Sequence[PathPart]) -> list[str]:
    head = []
    for segment in segments:
        if not isinstance(segment, str):
            break
        head.append(segment)
    return head


def _index_key(segments: Sequence[PathPart]) -> str:
    if head := _literal_head(segments):
        return "/" + "/".join(head)
    if name := next((segment for segment in segments if isinstance(segment, str)), None):
        return name
    ending = segments[-1][-1] if segments[-1] else None
    return f"*.{ending.rpartition('.')[2]}" if isinstance(ending, str) and "." in ending else ""


def _lookup_keys(names: Sequence[str]) -> set[str]:
    keys = {""}
    prefix = ""
    for name in names:
        prefix += f"/{name}"
        keys.update((prefix, name, f"*.{name.rpartition('.')[2]}"))
    return keys


def _bucket(key: str) -> int:
    """Choose a key's bucket. Unlike `hash`, this gives the same result in every process."""
    return int.from_bytes(key.encode(errors="surrogatepass")) % _BUCKETS


def _matches_name(segment: str | tuple[Step, ...], name: str) -> bool:
    if isinstance(segment, str):
        return segment == name
    ends: Sequence[int] = (0,)
    for step in segment:
        if step is None:
            ends = range(ends[0], len(name) + 1)
        elif not (ends := list(_ends_after(step, name, ends))):
            return False
    return ends[-1] == len(name)


def _ends_after(step: str | tuple[bool, str, str], name: str, starts: Sequence[int]) -> Iterable[int]:
    if isinstance(step, str):
        return (start + len(step) for start in starts if name.startswith(step, start))
    negated, ranges, text = step
    ends = [start + 1 for start in starts if start < len(name) and _in_ranges(name[start], ranges) != negated]
    return sorted({*ends, *_ends_after(text, name, starts)}) if text and "[" in name else ends


def _in_ranges(char: str, ranges: str) -> bool:
    return any(ranges[at] <= char <= ranges[at + 1] for at in range(0, len(ranges), 2))
