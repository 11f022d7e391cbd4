"""Match a path against the segments of a gitignore pattern.

It keeps the set of positions that the steps so far can reach, so no pattern takes exponential time,
and the tool-call guard need not import `re`, which costs half an interpreter start.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from gitteam.team.patterns import Segment, Step


def depths_matched(segments: Sequence[Segment], names: Sequence[str]) -> Sequence[int]:
    """How many of a path's leading names the pattern can stand for, in rising order."""
    ends: Sequence[int] = (0,)
    for segment in segments:
        if segment is None:
            ends = range(ends[0], len(names) + 1)
        elif not (ends := [end + 1 for end in ends if end < len(names) and _is_name(segment, names[end])]):
            break
    return ends


def _is_name(segment: str | tuple[Step, ...], name: str) -> bool:
    if isinstance(segment, str):
        return segment == name
    ends: Sequence[int] = (0,)
    for step in segment:
        if step is None:
            ends = range(ends[0], len(name) + 1)
        elif not (ends := list(_after(step, name, ends))):
            return False
    return ends[-1] == len(name)


def _after(step: str | tuple[bool, str], name: str, starts: Sequence[int]) -> Iterable[int]:
    if isinstance(step, str):
        return (start + len(step) for start in starts if name.startswith(step, start))
    negated, ranges = step
    return (start + 1 for start in starts if start < len(name) and _in_ranges(name[start], ranges) != negated)


def _in_ranges(char: str, ranges: str) -> bool:
    return any(ranges[at] <= char <= ranges[at + 1] for at in range(0, len(ranges), 2))
