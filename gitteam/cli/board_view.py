"""Draw the board, once or as it changes. What people or agents wrote goes in as plain text, never as markup."""

import contextlib
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.text import Text

from gitteam.api import Document, GitteamError
from gitteam.cli.next_step import SPAWN
from gitteam.model.state import TaskState
from gitteam.rules.allowance import in_dollars, in_tokens
from gitteam.text import counted, listed, one_line, shown

_COLOURS = {
    TaskState.WORKING: "cyan",
    TaskState.WAITING: "yellow",
    TaskState.NEEDS_HUMAN: "bold red",
    TaskState.STOPPED: "red",
    TaskState.DONE: "blue",
    TaskState.READY: "bold green",
    TaskState.LANDED: "dim",
}
_REQUEST_COLOURS = {"checks failing": "red", "changes requested": "yellow", "approved": "green", "closed": "red"}
_STALE_SECONDS = 600
_COLUMNS = ("NAME", "STATE", "PLAN", "CLAIMS", "DOUBTS", "SCORE", "SPEND", "SEEN")
_MOST_OVERLAPS = 8
_MOST_REASONS = 5
MOST_FINISHED = 5
_PAUSE_SECONDS = 2
# Wide enough that nothing which a script looks for is wrapped.
_PIPE_WIDTH = 200


def print_board(board: Document) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    console.print(draw(board, time.time(), console.width))


def watch(look: Callable[[], Document], first: Document, *, as_json: bool) -> None:
    """Keep the board on the screen until Ctrl-C. In a pipe, print it at each change."""
    with contextlib.suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _watch_on_screen(_boards(look, first))
        else:
            _watch_in_pipe(_boards(look, first), as_json)


def draw(board: Document, now: float, width: int) -> RenderableType:
    heading = Text.assemble((shown(board["target"]), "bold"), f" at {board['commit'][:12]}, ", _tally(board))
    notes = [*_warnings(board), *_forecast(board), *_queued(board)]
    rows = board["teammates"]
    finished = [*board.get("landed", ()), *(row["name"] for row in rows if _is_finished(row))]
    if not (rows or finished):
        return Group(heading, *notes, Text(f"start one with {SPAWN}"))
    if len(finished) > MOST_FINISHED:
        rows = [row for row in rows if not _is_finished(row)]
        names = listed(finished[::-1], 3)
        notes.append(_note("landed:", "dim", f"{names}; clear them away with gitteam remove --landed"))
    return Group(heading, *notes, *([Text(), *_table(rows, now, width)] if rows else []))


def age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit} ago"
    return f"{max(0, int(seconds))}s ago"


def spend_cell(row: Document) -> str:
    if tokens := row.get("tokens"):
        return (f"{in_dollars(row['spend'])}+" if row["spend"] else "") + in_tokens(tokens)
    if row["spend_unknown"]:
        return f"{in_dollars(row['spend'])}+?" if row["spend"] else "unknown"
    return "-" if row["spend"] is None else in_dollars(row["spend"])


def _boards(look: Callable[[], Document], first: Document) -> Iterator[Document | GitteamError]:
    yield first
    pause: float = _PAUSE_SECONDS
    while True:
        time.sleep(pause)
        started = time.monotonic()
        try:
            yield look()
        except GitteamError as error:
            yield error
        # Watching a large team must not take a core from it.
        pause = max(_PAUSE_SECONDS, 3 * (time.monotonic() - started))


def _watch_on_screen(boards: Iterator[Document | GitteamError]) -> None:
    console = Console()
    with Live(console=console, auto_refresh=False) as live:
        for board in boards:
            view = Text(str(board)) if isinstance(board, GitteamError) else draw(board, time.time(), console.width)
            live.update(view, refresh=True)


def _watch_in_pipe(boards: Iterator[Document | GitteamError], as_json: bool) -> None:
    last = None
    for board in boards:
        if isinstance(board, GitteamError):
            print(board, file=sys.stderr)
        elif board != last:
            last = board
            if as_json:
                print(json.dumps(board))
            else:
                print_board(board)
                print()
            sys.stdout.flush()


def _is_finished(row: Document) -> bool:
    return bool(row["state"] == TaskState.LANDED and not row["detail"])


def _tally(board: Document) -> str:
    states = [row["state"] for row in board["teammates"]]
    count = len(states) + len(board.get("landed", ()))
    if not count:
        return "no teammates yet"
    pressing = [
        f"{states.count(state)} {state}"
        for state in (TaskState.NEEDS_HUMAN, TaskState.STOPPED, TaskState.READY)
        if state in states
    ]
    return counted(count, "teammate") + (f": {', '.join(pressing)}" if pressing else "")


def _table(rows: list[Document], now: float, width: int) -> Iterator[RenderableType]:
    """A line of figures for each teammate, and below it what to do next, so that no command is cut short."""
    cells = [_cells(row, now) for row in rows]
    widths = [max(len(line[column]) for line in (_COLUMNS, *cells)) for column in range(len(_COLUMNS))]
    room = width - sum(widths) - 2 * len(widths)

    def line(values: tuple[str, ...], styles: tuple[str, str], task: str) -> Text:
        padded = [value.ljust(size) for value, size in zip(values, widths, strict=True)]
        text = Text.assemble((padded[0], styles[0]), "  ", (padded[1], styles[1]), "  ", "  ".join(padded[2:]))
        if room >= 10:
            words = Text(task, "dim")
            words.truncate(room, overflow="ellipsis")
            text += Text("  ") + words
        text.rstrip()
        return text

    header = line(_COLUMNS, ("", ""), "TASK")
    header.stylize("dim")
    yield header
    for row, values in zip(rows, cells, strict=True):
        yield line(values, ("bold", _COLOURS.get(row["state"], "")), one_line(row["task"], 200))
        if request := row.get("pull_request"):
            yield _pull_request(request, now)
        detail, step = Text(one_line(row["detail"], 150)), Text(shown(row["next"]), "magenta")
        if detail and len(detail) + len(step) + 4 <= width:
            yield Text.assemble("  ", detail, ": ", step)
        else:
            yield from (_Hanging(Text(" "), text) for text in (detail, step) if text)


def _pull_request(request: Document, now: float) -> RenderableType:
    state = request["state"].replace("-", " ")
    notes = [f"failing: {listed(request['failing'], 3)}"] if request["failing"] else []
    notes += ["it lacks the latest commits"] if request["ahead"] else []
    if request["read_at"] and request["state"] != "merged" and now - request["read_at"] > _STALE_SECONDS:
        notes.append(f"as of {age(now - request['read_at'])}")
    notes += [one_line(request["problem"], 200)] if request["problem"] else []
    link = f" {shown(request['url'])}" if request["url"] else ""
    text = Text.assemble("pull request: ", (state, _REQUEST_COLOURS.get(state, "")), link)
    return _Hanging(Text(" "), text + (f" ({'; '.join(notes)})" if notes else ""))


def _cells(row: Document, now: float) -> tuple[str, ...]:
    return (
        row["name"],
        row["state"],
        f"{row['steps_closed']}/{row['steps']}" if row["steps"] else "-",
        str(len(row["claims"])),
        str(len(row["open_uncertainties"])),
        "-" if row["score"] is None else f"{row['score']:g}/10",
        spend_cell(row),
        "-" if row["last_seen"] is None else age(now - row["last_seen"]),
    )


def _warnings(board: Document) -> Iterator[RenderableType]:
    for problem in board["problems"][:5]:
        yield _note("warning:", "bold red", _with_hint(problem))
    affected: dict[str, list[str]] = defaultdict(list)
    for row in board["teammates"]:
        for problem in row["problems"]:
            affected[_with_hint(problem)].append(row["name"])
    for message, names in affected.items():
        yield _note("warning:", "bold red", f"{listed(names)}: {message}")
    for ring in board["deadlocks"]:
        yield _note("deadlock:", "bold red", f"{_joined(ring)} wait for each other; see gitteam inbox")


def _forecast(board: Document) -> Iterator[RenderableType]:
    """One line for each set of teammates, however many files and pairs it comes to."""
    for clash in board["number_clashes"][:_MOST_OVERLAPS]:
        sides = clash["between"] if len(clash["between"]) > 1 else [*clash["between"], board["target"]]
        yield _note("numbering:", "bold yellow", f"{_joined(sides)} take one number: {listed(clash['paths'], 4)}")
    by_path: dict[tuple[bool, str], dict[str, None]] = defaultdict(dict)
    for overlap in board["overlaps"]:
        if len(overlap["between"]) == 1:
            name, paths = overlap["between"][0], listed(overlap["conflicts"], 3)
            message = f"{name} and {shown(board['target'])} in {paths}; gitteam update --as {name}"
            yield _note("conflict:", "bold yellow", message)
            continue
        for path in overlap["paths"]:
            by_path[path not in overlap["conflicts"], path].update(dict.fromkeys(overlap["between"]))
    by_names: dict[tuple[bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for (clean, path), members in sorted(by_path.items()):
        by_names[clean, tuple(members)].append(path)
    for (clean, group), shared in list(by_names.items())[:_MOST_OVERLAPS]:
        message = f"{_joined(list(group))} in {listed(shared, 3)}"
        yield (
            _note("overlap:", "dim", f"{message}, merging cleanly")
            if clean
            else _note("conflict:", "bold yellow", message)
        )
    if len(by_names) > _MOST_OVERLAPS:
        yield Text(f"and {len(by_names) - _MOST_OVERLAPS} more overlaps; --json lists them all", "dim")


def _queued(board: Document) -> Iterator[RenderableType]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for entry in board["queued"]:
        by_reason[one_line(entry["detail"], 150)].append(entry["name"])
    for reason, names in list(by_reason.items())[:_MOST_REASONS]:
        yield _note("queued:", "yellow", f"{listed(names)}: {reason}")
    if others := [name for names in list(by_reason.values())[_MOST_REASONS:] for name in names]:
        yield _note("queued:", "yellow", f"{len(others)} more; --json lists them all")


def _joined(names: list[str]) -> str:
    return " and ".join(names) if len(names) == 2 else listed(names)


def _with_hint(problem: Document) -> str:
    return one_line(f"{problem['message']}; {problem['hint']}" if problem["hint"] else problem["message"])


def _note(label: str, style: str, message: str) -> RenderableType:
    return _Hanging(Text(label, style), Text(message))


class _Hanging:
    """Text that wraps beside its label, with no padding at the ends of its lines."""

    def __init__(self, label: Text, text: Text) -> None:
        self._label = label
        self._text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = len(self._label) + 1
        for number, line in enumerate(self._text.wrap(console, max(20, options.max_width - indent))):
            line.rstrip()
            yield Text.assemble(Text(" " * indent) if number else self._label + " ", line)
