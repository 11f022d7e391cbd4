"""Show where each teammate stands, and which branches will conflict."""

import contextlib
import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.reports.board import Board, board

GROUP = "look"
_PAUSE_SECONDS = 2
# Wide enough that nothing which a script looks for is wrapped.
_PIPE_WIDTH = 200


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--watch", action="store_true", help="keep it live; in a pipe, print it at each change")


def run(args: Namespace) -> Answer:
    current = board(Repo.open())
    if not args.watch:
        return Answer(_as_json(current), draw=lambda: _print(current))
    with contextlib.suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not args.json:
            _watch_on_screen(current)
        else:
            _watch_in_pipe(current, args.json)
    raise SystemExit(0)


def _as_json(current: Board) -> dict[str, object]:
    return {
        "target": current.target,
        "commit": current.commit,
        "teammates": [vars(row) | {"problems": [one.as_json() for one in row.problems]} for row in current.rows],
        "overlaps": [asdict(overlap) for overlap in current.overlaps],
        "deadlocks": current.deadlocks,
        "problems": [problem.as_json() for problem in current.problems],
    }


def _print(current: Board) -> None:
    from rich.console import Console

    from gitteam.cli.board_view import render

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    console.print(render(current, time.time(), console.width))


def _boards(first: Board) -> Iterator[Board | GitteamError]:
    yield first
    pause: float = _PAUSE_SECONDS
    while True:
        time.sleep(pause)
        started = time.monotonic()
        try:
            yield board(Repo.open())
        except GitteamError as error:
            yield error
        # Watching a large team must not take a core from it.
        pause = max(_PAUSE_SECONDS, 3 * (time.monotonic() - started))


def _watch_on_screen(first: Board) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from gitteam.cli.board_view import render

    console = Console()
    with Live(console=console, auto_refresh=False) as live:
        for current in _boards(first):
            if isinstance(current, Board):
                live.update(render(current, time.time(), console.width), refresh=True)
            else:
                live.update(Text(str(current)), refresh=True)


def _watch_in_pipe(first: Board, as_json: bool) -> None:
    shown = None
    for current in _boards(first):
        if isinstance(current, GitteamError):
            print(current, file=sys.stderr)
        elif (line := json.dumps({"ok": True, **_as_json(current)})) != shown:
            shown = line
            if as_json:
                print(line)
            else:
                _print(current)
                print()
            sys.stdout.flush()
