"""Work out from a task's events where its time went."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from gitteam.model.events import EventKind

WORKING, GATES, JUDGE, PERSON, WAITING = PHASES = ("working", "gates", "judge", "person", "waiting")
_OWN_WORK = {
    *(EventKind.DECLARE, EventKind.CLAIM, EventKind.RELEASE, EventKind.STEP, EventKind.DOUBT, EventKind.RESOLVE),
    *(EventKind.ASK, EventKind.WRAP_UP, EventKind.DONE),
}
_BY_A_PERSON = {
    *(EventKind.APPROVE, EventKind.REJECT, EventKind.OVERRIDE, EventKind.ANSWER, EventKind.GRANT),
    *(EventKind.EXTEND, EventKind.RETRY),
}
# These may come in the middle of any phase, and say nothing about it.
_ASIDES = {EventKind.TELL, EventKind.OVERLAP, EventKind.JOIN, EventKind.UPGRADE, EventKind.REBASED}


class Moment(NamedTuple):
    """An event. `of_judge` tells a judge's launch and its end from the teammate's."""

    time: float
    kind: str
    of_judge: bool = False


class Span(NamedTuple):
    phase: str
    start: float
    end: float


def spans(
    moments: Sequence[Moment], gates: Sequence[tuple[float, float]], present: str | None, now: float
) -> list[Span]:
    """Divide a task's life into phases. `present` is its phase now, or None if it is over.

    Outside a launch, a stretch is named after the event that ends it: if that is a person's decision, the task was
    waiting for one. `gates` are the starts and ends of the gate commands' runs.
    """
    told = [one for one in moments if one.kind not in _ASIDES]
    found: list[Span] = []
    agent = judge = has_landed = False
    for earlier, later in pairwise(told):
        if earlier.kind in (EventKind.LAUNCH, EventKind.SPEND):
            is_running = earlier.kind == EventKind.LAUNCH
            agent, judge = (agent, is_running) if earlier.of_judge else (is_running, False)
        has_landed = earlier.kind == EventKind.LANDED or (
            has_landed and earlier.kind not in (EventKind.UNDO, *_OWN_WORK)
        )
        # A launch that another follows was killed, at a time that nothing records.
        was_killed = later.kind == EventKind.LAUNCH and (judge if later.of_judge else agent)
        if has_landed:
            continue
        if (agent or judge) and not was_killed:
            phase = JUDGE if judge else WORKING
        else:
            phase = PERSON if later.kind in _BY_A_PERSON else WORKING if later.kind in _OWN_WORK else WAITING
        found.append(Span(phase, earlier.time, later.time))
    if present and told:
        found.append(Span(present, told[-1].time, max(now, told[-1].time)))
    for start, end in gates:
        found = [piece for span in found for piece in _with_gates(span, start, end)]
    return _joined([span for span in found if span.end > span.start])


def _with_gates(span: Span, start: float, end: float) -> list[Span]:
    start, end = max(start, span.start), min(end, span.end)
    if start >= end:
        return [span]
    return [span._replace(end=start), Span(GATES, start, end), span._replace(start=end)]


def _joined(found: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in found:
        if joined and (joined[-1].phase, joined[-1].end) == (span.phase, span.start):
            joined[-1] = joined[-1]._replace(end=span.end)
        else:
            joined.append(span)
    return joined
