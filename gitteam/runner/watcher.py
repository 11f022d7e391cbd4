"""Follow a running agent: read and show its output, flag it if it goes silent, and end it if it lingers.

The agent writes to files, since a pipe would stall it when gitteam is busy, and kill it if gitteam is killed.
"""

import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gitteam.agent_clis import cli_of
from gitteam.agent_clis.base import AgentResult, OutputReader
from gitteam.agent_clis.command import PlainText
from gitteam.ledger.delays import note_delay
from gitteam.ledger.local import TaskFiles
from gitteam.model.state import Delay, DelayKind
from gitteam.narration import say, warn
from gitteam.rules.allowance import in_time
from gitteam.rules.idleness import Idleness
from gitteam.team.model import Role

MOST_FILE_BYTES = 8 << 20
# What is still there of a file after it was emptied.
OLDER_SUFFIX = ".old"
# Of what arrives between two looks, this much is read from its start and as much from its end.
_REACH_BYTES = 1 << 20
_ENDS_OF_A_LONG_LINE = 2000
_GAP = b"[...]"

_MOST_SHOWN_CHARACTERS = 2 << 20
_MOST_CHARACTERS_IN_A_TEXT = 20_000
# Showing even a short text costs a write to each log.
_COST_OF_A_TEXT = 100
_LAST_TEXTS = 20
_KEPT_LINES, _KEPT_LINE_LENGTH = 100, 4000


class OutputFile:
    """A file that an agent appends to. Up to `whole_up_to` bytes of its output, nothing is left out."""

    def __init__(self, path: str, whole_up_to: int = 0) -> None:
        self.path, self._reach = path, max(_REACH_BYTES, whole_up_to)
        trim(path, MOST_FILE_BYTES // 4)
        self._offset = os.path.getsize(path) if os.path.exists(path) else 0
        self._unfinished = b""
        self._bytes_passed = 0

    @property
    def printed(self) -> int:
        """How many bytes the agent has printed, read or not."""
        size = os.path.getsize(self.path) if os.path.exists(self.path) else 0
        return self._bytes_passed + max(0, size - self._offset)

    def drop_unread(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.truncate(self.path, self._offset)

    def take(self, *, to_the_end: bool = False) -> str:
        """Return the whole lines that are new, each with its newline. The middle of a flood is left out."""
        data = self._unfinished + self._read()
        if to_the_end and data and not data.endswith(b"\n"):
            data += b"\n"
        lines, newline, self._unfinished = data.rpartition(b"\n")
        if len(self._unfinished) > 2 * self._reach:
            self._unfinished = self._unfinished[:_ENDS_OF_A_LONG_LINE] + _GAP + self._unfinished[-_ENDS_OF_A_LONG_LINE:]
        return (lines + newline).decode(errors="replace")

    def _read(self) -> bytes:
        try:
            file = os.open(self.path, os.O_RDWR)
        except FileNotFoundError:
            return b""
        try:
            size = os.fstat(file).st_size
            # A shell that redirects to /dev/stdout empties the file.
            offset = self._offset if size >= self._offset else 0
            head = os.pread(file, min(size - offset, self._reach), offset)
            start = max(offset + len(head), os.fstat(file).st_size - self._reach)
            is_full = size > MOST_FILE_BYTES
            older = os.pread(file, _REACH_BYTES, start - _REACH_BYTES) if is_full else b""
            tail = os.pread(file, 2 * self._reach, start)
            if is_full:
                # Straight after the read, since what is appended between the two is lost.
                os.ftruncate(file, 0)
                with open(self.path + OLDER_SUFFIX, "wb") as kept:
                    kept.write(older + tail)
        finally:
            os.close(file)
        self._bytes_passed += start + len(tail) - offset
        self._offset = 0 if is_full else start + len(tail)
        return head + tail if start == offset + len(head) else b"\n".join([head, _GAP, tail])


class Display:
    """Shows what an agent prints, up to a limit. Past that, only its last texts are shown, once it has ended."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._room = show, _MOST_SHOWN_CHARACTERS
        self._held_back: deque[str] = deque(maxlen=_LAST_TEXTS)

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def add(self, text: str) -> None:
        text = shortened(text, _MOST_CHARACTERS_IN_A_TEXT)
        if self.is_full:
            self._held_back.append(text)
            return
        self._show(text)
        self._room -= len(text) + _COST_OF_A_TEXT
        if self.is_full:
            self._show("[it prints too much for the log; its last lines follow when it ends]")

    def finish(self) -> None:
        while self._held_back:
            self._show(self._held_back.popleft())


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a text of more than `most` characters."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-(most // 2) :]}"


def trim(path: str, most_bytes: int) -> None:
    """Cut a log down to its end. It stays the same file, so that whoever appends to it can go on."""
    with contextlib.suppress(FileNotFoundError), open(path, "r+b") as log:
        if log.seek(0, os.SEEK_END) > most_bytes:
            log.seek(-(most_bytes // 2), os.SEEK_END)
            end = log.read().partition(b"\n")[2]
            log.seek(0)
            log.write(b"[earlier output left out]\n" + end)
            log.truncate()


@dataclass
class Launch:
    """An agent to start. Its output is saved under `name`. With no `stdin` it gets the terminal instead."""

    role: Role
    argv: Sequence[str]
    directory: str
    env: Mapping[str, str]
    stdin: str | None
    name: str
    most_seconds: float | None = None
    # Called once after so many seconds; the agent goes on.
    reminder: tuple[float, Callable[[], None]] | None = None
    on_answer: Callable[[], None] = lambda: None
    # With a limit, all of a command's standard output is kept; without one, its last lines.
    most_output_bytes: int | None = None
    # A teammate's agent has its closing message kept, and its session may be resumed.
    is_teammate: bool = False
    # Given a command's output so far, says whether the agent has done its job, so that it may be ended if it lingers.
    is_finished: Callable[[str], bool] = lambda _: False
    on_silence: Callable[[str], None] = lambda _: None
    # Called after `on_answer` with the session's id, if the CLI chose that itself.
    on_session: Callable[[str], None] = lambda _: None


@dataclass
class Ending:
    """How a launch ended. `stdout` is kept only for a CLI that prints plain text."""

    code: int | None = None
    seconds: float = 0
    timed_out: bool = False
    interrupted: bool = False
    printed_too_much: bool = False
    stream: OutputReader = field(default_factory=PlainText)
    # With `most_output_bytes`, an item may hold several lines.
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    result: AgentResult = field(default_factory=AgentResult)

    @property
    def last_words(self) -> str:
        ends = ("\n".join(texts[-10:]).rsplit("\n", 10)[-10:] for texts in (self.stdout, self.stderr) if texts)
        return "\n".join(line[:500] for lines in ends for line in lines)


class Watcher:
    """Fills in `ending` as the agent runs. `silence` is how many seconds it may show no sign of life."""

    def __init__(self, launch: Launch, files: TaskFiles, show: Callable[[str], None], silence: float) -> None:
        cli = cli_of(launch.role)
        self.ending, self.lingered = Ending(stream=cli.reader(files)), False
        self.paths = [files.path(f"{launch.name}.{stream}") for stream in ("stdout", "stderr")]
        self._stdout = OutputFile(self.paths[0], launch.most_output_bytes or 0)
        self._stderr = OutputFile(self.paths[1])
        self._launch, self._files, self._reminder = launch, files, launch.reminder
        self._is_plain, self._display = not cli.has_structured_output, Display(show)
        self._idleness = Idleness(silence, lambda: launch.is_finished("\n".join(self.ending.stdout)))
        self._signs_of_life, self._is_flagged = (0, 0, files.last_seen()), False

    def watch(self, elapsed: float) -> bool:
        """Returns False if the agent is to be ended."""
        self._take_output()
        if self._reminder and elapsed >= self._reminder[0]:
            self._reminder[1]()
            self._reminder = None
        signs = (self._stdout.printed, self._stderr.printed, self._files.last_seen())
        self._idleness.note(elapsed, self.ending.stream.activity, shows_life=signs != self._signs_of_life)
        self._signs_of_life = signs
        self.lingered = self._idleness.lingers(elapsed)
        if self.lingered:
            say(f"the {self._launch.name} has given its result but still runs, so it is ended")
        else:
            self._flag(is_silent=self._idleness.is_silent(elapsed))
        return not (self.lingered or self.ending.printed_too_much or self.ending.stream.must_end)

    def finish(self) -> None:
        self._flag(is_silent=False)
        self._take_output(to_the_end=True)
        self._display.finish()

    def _flag(self, *, is_silent: bool) -> None:
        if is_silent == self._is_flagged:
            return
        self._is_flagged, seconds = is_silent, self._idleness.silence
        note_delay(self._files, Delay(DelayKind.SILENCE, time.time() - seconds) if is_silent else None)
        if is_silent:
            warn(message := f"the {self._launch.name} has been silent for {in_time(seconds)}, and still runs")
            self._launch.on_silence(message)

    def _take_output(self, *, to_the_end: bool = False) -> None:
        ending, had_answered = self.ending, self.ending.stream.has_answered
        most = self._launch.most_output_bytes
        if ending.printed_too_much or (most and self._stdout.printed + self._stderr.printed > most):
            ending.printed_too_much = True
            if to_the_end:
                self._stdout.drop_unread()
                self._stderr.drop_unread()
            return
        printed, errors = (file.take(to_the_end=to_the_end) for file in (self._stdout, self._stderr))
        errors = ending.stream.reword_errors(errors)
        if self._is_plain and printed:
            ending.stdout = [*ending.stdout, printed[:-1]] if most else _last_lines(ending.stdout, printed)
        ending.stderr = _last_lines(ending.stderr, errors)
        self._show(printed, ending.stream.read, every_line=not self._is_plain)
        self._show(errors, lambda line: [line], every_line=False)
        if ending.stream.has_answered and not had_answered:
            self._launch.on_answer()
            if ending.stream.session:
                self._launch.on_session(ending.stream.session)

    def _show(self, lines: str, read: Callable[[str], list[str]], *, every_line: bool) -> None:
        """Go through the lines one at a time, as a list of very many short ones would take too much memory."""
        start = 0
        while start < len(lines) and (every_line or not self._display.is_full):
            end = lines.index("\n", start)
            for text in read(lines[start:end]):
                self._display.add(text)
            start = end + 1
        for line in _last_lines([], lines[start:]):
            for text in read(line):
                self._display.add(text)


def _last_lines(earlier: list[str], lines: str) -> list[str]:
    new = lines.rsplit("\n", _KEPT_LINES + 1)[-_KEPT_LINES - 1 : -1]
    return [*earlier, *(shortened(line, _KEPT_LINE_LENGTH) for line in new)][-_KEPT_LINES:]
