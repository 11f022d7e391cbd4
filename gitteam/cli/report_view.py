"""Lay a report out to fit a screen. What people or agents wrote goes in as plain text, never as markup."""

import re
import shutil
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from gitteam.api import Document
from gitteam.cli.command import spend_of
from gitteam.model.task import Verdict
from gitteam.rules.allowance import in_dollars, in_time, in_tokens
from gitteam.rules.review import verdict_lines
from gitteam.text import counted, one_line, printable, shown

_USUAL_SIZE = (120, 50)
_SMALLEST_HEIGHT = 24
# The most lines that a task gets under its row, unless the whole report is asked for.
_MOST_NOTES = 12
_INDENT = "    "
_GAP = " ... "
# Words with which an agent tells of what it left undone or unsure.
_CAVEAT = re.compile(
    r"n\Wt\b|\b(caveats?|note|warning|however|but|not|cannot|unable|untested|todo|skipped"
    r"|assum\w+|limitations?|risks?|workaround|still|yet|failing|fails?)\b",
    re.IGNORECASE,
)


class _Section(NamedTuple):
    outcome: str
    title: str
    colour: str


_SECTIONS = (
    _Section("needs-you", "Needs you", "red"),
    _Section("landed", "Landed", "green"),
    _Section("reverted", "Reverted", "yellow"),
    _Section("under-way", "Under way", "cyan"),
    _Section("dropped", "Dropped", "default"),
)


def print_report(report: Document, *, whole: bool) -> None:
    width, height = shutil.get_terminal_size(_USUAL_SIZE)
    console = Console()
    # Two lines stay free, for the next command and the shell's prompt.
    for line in draw(report, width, None if whole else max(height, _SMALLEST_HEIGHT) - 2):
        console.print(line, soft_wrap=True)


def draw(report: Document, width: int, height: int | None) -> list[Text]:
    """Return the report's lines, with as much of each task as fits in `height`. None stands for all of it."""
    page = _Page(report, width)
    if height is None:
        return page.lines(None)
    depths = {_key(task): 0 for task in report["tasks"]}
    if _height(lines := page.lines(depths), width) > height:
        for most in range(min(len(depths), height), 0, -1):
            if _height(lines := page.lines(depths, most), width) <= height:
                break
        return lines
    # Hand out the spare lines in turns, first to the tasks that a person would want to read about.
    for task in sorted(report["tasks"], key=_interest, reverse=True) * _MOST_NOTES:
        deeper = depths | {_key(task): depths[_key(task)] + 1}
        if _height(longer := page.lines(deeper), width) <= height:
            depths, lines = deeper, longer
    return lines


def gist(message: str, characters: int) -> str:
    """Shorten an agent's message to whole sentences. Its caveats come first, then its opening, then its end."""
    sentences = [one.strip() for one in re.split(r"\n|(?<=[.!?]) +(?=[A-Z])", message) if one.strip()]
    places = range(len(sentences))
    caveats = [at for at in reversed(places) if _CAVEAT.search(sentences[at])]
    # A heading or a lead-in says nothing alone. What it announces follows it.
    caveats = [min(at + 1, places[-1]) if re.match(r"#|.*:\**$", sentences[at]) else at for at in caveats]
    kept: list[int] = []
    for at in dict.fromkeys([*caveats, *places[:1], *reversed(places)]):
        if kept and len(_joined(sentences, sorted([*kept, at]))) > characters:
            break
        kept.append(at)
    return _joined(sentences, sorted(kept))


def _joined(sentences: Sequence[str], kept: Sequence[int]) -> str:
    return "".join((" " if at == 0 or at - 1 in kept else _GAP) + sentences[at] for at in kept).lstrip()


def _height(lines: Sequence[Text], width: int) -> int:
    """A command is never cut short, so its line may wrap."""
    return sum(max(1, -(-line.cell_len // width)) for line in lines)


class _Page:
    def __init__(self, report: Document, width: int) -> None:
        self._report, self._width = report, width
        self._cells = {_key(task): _cells(task) for task in report["tasks"]}
        self._widths = [max(map(cell_len, column)) for column in zip(*self._cells.values(), strict=True)]
        self._is_cut = False
        self._entries: dict[tuple[str, int | None], tuple[list[Text], bool]] = {}

    def lines(self, depths: Mapping[str, int] | None, most: int | None = None) -> list[Text]:
        """Give each task as many lines under its row as `depths` says, and each section at most `most` entries."""
        lines, self._is_cut = list(map(self._fitted, _heading(self._report))), False
        lines += self._needs(self._report["needs"], None if depths is None else 0)
        for section in _SECTIONS:
            tasks = [task for task in self._report["tasks"] if task["outcome"] == section.outcome]
            if tasks:
                lines += [Text(), Text.assemble((section.title, f"bold {section.colour}"), (f" {len(tasks)}", "dim"))]
                lines += self._section(section.outcome, tasks, depths, most)
        if self._is_cut:
            lines += [Text(), Text("more: gitteam report --all, or gitteam show NAME", "dim")]
        return lines

    def _section(
        self, outcome: str, tasks: list[Document], depths: Mapping[str, int] | None, most: int | None
    ) -> Iterator[Text]:
        if most is None:
            for task in tasks:
                yield from self._entry(task, depths[_key(task)] if depths else None)
            return
        self._is_cut = True
        if outcome == "needs-you":
            yield from self._brief_needs(tasks, 2 * most)
            return
        # Those that a person would want to read about come first.
        ranked = sorted(tasks, key=_interest, reverse=True)
        count = most if outcome == "landed" else most // 4
        yield from map(self._row, ranked[:count])
        if rest := ranked[count:]:
            yield self._names(f"and {len(rest)} more: " if count else "", rest)

    def _entry(self, task: Document, depth: int | None) -> list[Text]:
        """Lay one task out. The result is kept, as fitting the page asks for it many times."""
        key, was_cut = (_key(task), depth), self._is_cut
        if key not in self._entries:
            self._is_cut = False
            needs = self._needs(task["needs"], depth)
            self._entries[key] = [self._row(task), *needs, *self._notes(task, depth)], self._is_cut
        lines, is_cut = self._entries[key]
        self._is_cut = was_cut or is_cut
        return lines

    def _row(self, task: Document) -> Text:
        styles = ("bold", "green", "red", "", "", "yellow", "dim", "dim")
        line = Text("  ")
        for column, (cell, size) in enumerate(zip(self._cells[_key(task)], self._widths, strict=True)):
            padding = " " * (size - cell_len(cell))
            if size:
                line.append(padding + cell if column else cell + padding, styles[column])
                line.append(" " if column == 1 else "  ")
        return self._fitted(line.append(one_line(task["task"].partition("\n")[0], 300)))

    def _needs(self, needs: Sequence[Document], depth: int | None) -> Iterator[Text]:
        for need in needs:
            *above, last = self._wrapped(need["message"], "! ", "", None if depth is None else min(3, depth + 1))
            command = Text.assemble("  ", (shown(need["command"]), "magenta"))
            fits = last.cell_len + command.cell_len <= self._width
            yield from [*above, last + command] if fits else [*above, last, Text(_INDENT) + command]
            details = need["details"] if depth is None else need["details"][: max(0, depth - 3)]
            for detail in details:
                yield from self._wrapped(detail, "  ", "", None if depth is None else 2)
            self._is_cut |= len(details) < len(need["details"])

    def _brief_needs(self, tasks: list[Document], most: int) -> Iterator[Text]:
        """Give each need a line, and tasks that need the very same one between them."""
        alike: dict[tuple[str, str], list[Document]] = defaultdict(list)
        for task in tasks:
            for need in task["needs"]:
                words = ["NAME" if word == task["name"] else word for word in need["command"].split(" ")]
                alike[need["message"], " ".join(words)].append(task | {"command": need["command"]})
        for (message, pattern), group in list(alike.items())[:most]:
            command = group[0]["command"] if len(group) == 1 else pattern
            line = Text.assemble("  ", (shown(command), "magenta"), "  ")
            yield line + self._fitted(Text(one_line(message)), max(20, self._width - line.cell_len))
            if len(group) > 1:
                yield self._names(f"  for {len(group)}: ", group)
        if len(alike) > most:
            yield Text.assemble((f"  and {len(alike) - most} more: ", "dim"), ("gitteam inbox", "magenta"))

    def _notes(self, task: Document, depth: int | None) -> list[Text]:
        """Return what goes under a task's row. When room is short, doubts and findings keep half of it."""
        each = None if depth is None else 1 if depth < 8 else 2
        notes = [line for mark, text in _remarks(task) for line in self._wrapped(text, mark, "yellow", each)]
        said = task["closing_messages"] if depth is None else task["closing_messages"][-1:]
        message = "\n".join(said or [task["summary"]])
        words = [line for line in message.splitlines() if line.strip()]
        quote = [line for text in words for line in self._wrapped(text, "| ", "", None, "| ")]
        if depth is None or len(quote) + len(notes) <= depth:
            return [*quote, *notes]
        self._is_cut = True
        notes = notes[: max(depth // 2, depth - len(quote))]
        room = depth - len(notes)
        if len(quote) > room:
            # Wrapping leaves the end of each line but the last unused.
            characters = room * (self._width - len(_INDENT) - 2) - 10 * (room - 1)
            quote = self._wrapped(gist(message, characters), "| ", "", room, "| ") if room else []
        return [*quote, *notes]

    def _wrapped(self, text: str, mark: str, style: str, most: int | None, later_mark: str = "  ") -> list[Text]:
        room = max(20, self._width - len(_INDENT) - len(mark))
        lines = textwrap.wrap(printable(text), room, break_on_hyphens=False) or [""]
        if most and len(lines) > most:
            lines, self._is_cut = [*lines[: most - 1], " ".join(lines[most - 1 :])], True
        marked = [
            Text.assemble(_INDENT, (later_mark if number else mark, style or "dim"), line)
            for number, line in enumerate(lines)
        ]
        return list(map(self._fitted, marked)) if most else marked

    def _names(self, lead: str, tasks: Sequence[Document]) -> Text:
        return self._fitted(Text(f"  {lead}{', '.join(task['name'] for task in tasks)}", "dim"))

    def _fitted(self, line: Text, width: int | None = None) -> Text:
        line.rstrip()
        if line.cell_len > (width := width or self._width):
            line.truncate(width - 3)
            line.append("...")
        return line


def _heading(report: Document) -> Iterator[Text]:
    totals, since = report["totals"], time.strftime("%a %d %b %H:%M", time.localtime(report["since"]))
    counts = totals["outcomes"]
    if not totals["tasks"]:
        yield Text(f"Nothing has happened since {since}, and no task is open. To look further back, raise --since.")
        return
    words = {"needs-you": "needs you" if counts["needs-you"] == 1 else "need you", "under-way": "under way"}
    parts = [
        Text(f"{counts[outcome]} {words.get(outcome, outcome)}", f"bold {colour}")
        for outcome, _, colour in sorted(_SECTIONS, key=lambda section: section.outcome != "landed")
        if counts[outcome] or outcome == "landed"
    ]
    yield Text(f"Since {since}: ") + Text(", ").join(
        [*parts, *([] if counts["needs-you"] or report["needs"] else [Text("nothing needs you")])]
    )
    figures = []
    if counts["landed"]:
        lines = f"+{totals['landed_added']:,} -{totals['landed_removed']:,}"
        figures.append(f"{lines} in {counted(totals['landed_files'], 'file')} on {shown(report['target'])}")
    if totals["launches"]:
        figures += [f"{_duration(totals['seconds'])} of work", f"spend {spend_of(totals['spend'])}"]
    if totals["planner_spend"] and totals["planner_spend"]["at_least_usd"]:
        figures.append(f"{spend_of(totals['planner_spend'])} {'of it ' if totals['launches'] else ''}for planning")
    if figures:
        yield Text(", ".join(figures))


def _key(task: Document) -> str:
    """An entry of a task list has no id until it is spawned."""
    return str(task["task_id"] or task["name"])


def _cells(task: Document) -> tuple[str, ...]:
    stat, cost = task["diffstat"], spend_of(task["spend"])
    size = (
        (f"+{stat['added']}", f"-{stat['removed']}", counted(len(stat["files"]), "file"))
        if stat and stat["files"]
        else ("", "", "")
    )
    price = str(cost) if cost.complete else f"{in_dollars(cost.known)}+?" if cost.known else "$?"
    if cost.tokens:
        price = (f"{in_dollars(cost.known)}+" if cost.known else "") + in_tokens(cost.tokens)
    return (
        task["name"],
        *size,
        f"{task['verdict']['score']:g}/10" if task["verdict"] else "",
        counted(len(task["uncertainties"]), "doubt") if task["uncertainties"] else "",
        _duration(task["seconds"]) if task["launches"] else "",
        price if task["launches"] else "",
    )


def _remarks(task: Document) -> Iterator[tuple[str, str]]:
    """Yield what a reader should know beside the agent's own words, each with its mark."""
    if task["outcome"] == "under-way":
        separator = " " if task["detail"].startswith("for ") else ": "
        yield "> ", separator.join(filter(None, [task["state"], task["detail"]]))
    elif task["outcome"] in ("landed", "reverted") and task["detail"] not in ("", "removed"):
        yield "> ", task["detail"]
    for doubt in task["uncertainties"]:
        closing = next((f"{key}: {doubt[key]}" for key in ("answer", "evidence") if key in doubt), "open")
        yield "? ", f"{doubt['doubt']} ({closing})"
    for line in verdict_lines(Verdict(**task["verdict"]))[1:] if task["verdict"] else []:
        yield "* ", f"judge: {line.removeprefix('- ')}"


def _interest(task: Document) -> tuple[float, ...]:
    """Rank a task by its doubts and caveats, then by how low it was scored, then by its size."""
    stat, score = task["diffstat"], task["verdict"]["score"] if task["verdict"] else 10
    has_caveat = any(map(_CAVEAT.search, task["closing_messages"][-1:]))
    return len(task["uncertainties"]), has_caveat, -score, stat["added"] + stat["removed"] if stat else 0


def _duration(seconds: float) -> str:
    return in_time(seconds if seconds < 60 else 60 * round(seconds / 60))
