"""Where things stand on the timeline, in per cent of its width."""

import time

from gitteam.api import Document

_MOST_LANES = 100
_MOST_TICKS = 6
_MINUTE, _HOUR = 60, 3600
_STEPS = (5, 10, 15, 30, *(_MINUTE * n for n in (1, 2, 5, 10, 15, 30)), *(_HOUR * n for n in (1, 2, 3, 6, 12, 24, 48)))


class Chart:
    """It spans only the time in which something happened, so that a short run fills it too."""

    def __init__(self, timeline: Document) -> None:
        lanes = timeline["lanes"]
        moments = [edge for lane in lanes for span in lane["spans"] for edge in (span["start"], span["end"])]
        self._costs = sorted((one["time"], one["usd"]) for lane in lanes for one in lane["launches"] if one["usd"])
        moments += [moment for lane in lanes for moment in lane["landed"]] + [moment for moment, _ in self._costs]
        self.start: float = min(moments, default=timeline["since"])
        # The margin leaves room for the last mark.
        self._length: float = max(10, max(moments, default=0) - self.start) * 1.015
        self.end = self.start + self._length
        kept = sorted(lanes, key=lambda lane: (lane["is_open"], _last_moment(lane)))[-_MOST_LANES:]
        ids = {lane["task_id"] for lane in kept}
        self.lanes = [lane for lane in lanes if lane["task_id"] in ids]
        self.spent = sum(cost for _, cost in self._costs)

    def x(self, moment: float) -> float:
        return round(100 * (moment - self.start) / self._length, 3)

    def width(self, span: Document) -> float:
        return round(max(0.15, 100 * float(span["end"] - span["start"]) / self._length), 3)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = next((one for one in _STEPS if self._length / one <= _MOST_TICKS), _STEPS[-1])
        form = "%H:%M:%S" if step < _MINUTE else "%H:%M" if self._length < 24 * _HOUR else "%a %H:%M"
        offset = time.localtime(self.start).tm_gmtoff
        first = int((self.start + offset) // step + 1) * step - offset
        found = [(self.x(one), time.strftime(form, time.localtime(one))) for one in range(first, int(self.end), step)]
        return [(x, label) for x, label in found if 4 < x < 96]

    @property
    def spend_line(self) -> str:
        """Draw the running total as steps, in a box of 100 by 100."""
        total, steps = 0.0, ["M0 100"]
        for moment, cost in self._costs:
            total += cost
            steps.append(f"H{self.x(moment)}V{100 - 94 * total / self.spent:.2f}")
        return "".join([*steps, "H100"])


def _last_moment(lane: Document) -> float:
    return float(max([0, *lane["landed"], *(span["end"] for span in lane["spans"])]))
