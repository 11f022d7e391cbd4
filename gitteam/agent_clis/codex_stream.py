"""Read the events that `codex exec --json` prints."""

import contextlib
import os
import re
import shlex
import time
from typing import Any

from gitteam.agent_clis.base import AgentExit, AgentResult
from gitteam.agent_clis.events import as_object, as_objects, needed_command, obstacles_by_verb, parse_event
from gitteam.ledger.local import STARTED_SESSION, Sessions, TaskFiles
from gitteam.model.names import TRANSCRIPT_NOTE
from gitteam.rules.idleness import Activity
from gitteam.text import one_line

# Codex gives an error as prose, with no code.
_USAGE_LIMIT = r"hit your usage limit"
_MAY_PASS = (
    r"(?i)^(exceeded retry limit|rate limit|unexpected status (408|409|429|5\d\d)|connection failed|request timed out"
    r"|stream disconnected)|experiencing high demand|is at capacity"
)
# A 400 comes as the response's body.
_CONVERSATION_REFUSED = r"^Codex ran out of room|^unexpected status (413|422)|invalid_request_error"
_NOT_SIGNED_IN = r"^unexpected status 401"
_RESET_TIME = r"(?i)try again at (?:([a-z]{3}) (\d\d?)[a-z]{2}, (\d{4}) )?(\d\d?):(\d\d) ([AP]M)"
# Codex logs a hook's refusal as an error of its own.
_LOG_PREFIX = (
    r"(?m)^[\d:.T-]+Z ERROR codex_[\w:]+: (?:error=)?"
    r"(?P<by_hook>(?:Command|Tool call) blocked by PreToolUse hook: (?:gitteam: error: )?)?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TOOL_ITEMS = ("command_execution", "file_change")
_END_OF_TRANSCRIPT_BYTES = 1 << 20
_MOST_PATHS_SHOWN, _LONGEST_UNQUOTED = 20, 20_000
_PROVEN_EVENTS = ("SessionStart", "PreToolUse")


class CodexStream:
    """Reads one launch's events, and checks on the way that gitteam's hooks have fired for them."""

    def __init__(self, files: TaskFiles) -> None:
        self.has_answered = False
        self.must_end = False
        self.session: str | None = None
        self._files, self._sessions = files, Sessions(files.repo)
        self._began = time.time()
        self._unproven = set(_PROVEN_EVENTS)
        self._skipped_hook = ""
        self._last_event: dict[str, Any] = {}
        self._message = ""
        self._answers = 0
        self._failures: dict[str, str] = {}

    @property
    def activity(self) -> Activity:
        return Activity.ANSWERED if self._last_event else Activity.WORKING

    def read(self, line: str) -> list[str]:
        if (event := parse_event(line)) is None:
            return [line] if line.strip() else []
        kind = event.get("type")
        if kind == "thread.started" and isinstance(event.get("thread_id"), str):
            self.session = event["thread_id"][:100]
        elif kind in ("turn.completed", "turn.failed"):
            self._last_event = event
        elif kind == "error":
            return [f"Codex: {event.get('message')}"]
        elif kind in ("item.started", "item.completed"):
            return self._take_item(as_object(event.get("item")), is_complete=kind == "item.completed")
        return []

    def reword_errors(self, lines: str) -> str:
        return re.sub(_LOG_PREFIX, lambda found: "refused: " if found["by_hook"] else "Codex: ", lines)

    def finish(self, ended: AgentExit) -> AgentResult:
        result = self._finish_interactive(ended) if ended.interactive else self._finish_headless(ended)
        for kind in (*_PROVEN_EVENTS, TRANSCRIPT_NOTE):
            self._sessions.take(self.session or "", kind)
        return result

    def _finish_headless(self, ended: AgentExit) -> AgentResult:
        failure = str(as_object(self._last_event.get("error")).get("message") or "")[:2000]
        error, at_limit = self._error(failure, ended), re.search(_USAGE_LIMIT, failure) is not None
        tokens = _tokens(self._last_event.get("usage")) or self._tokens_in_transcript()
        # It failed by itself before it had a session, as it would over a damaged transcript.
        failed_to_load = (ended.code or 0) > 0 and self.session is None
        return AgentResult(
            error,
            may_be_retried=not self.must_end and (at_limit or re.search(_MAY_PASS, failure) is not None),
            made_progress=self._answers > 1,
            verdict=None if error else parse_event(self._message),
            session=self.session if self.has_answered or tokens else None,
            session_forgotten=failed_to_load and "no rollout found" in ended.last_words,
            closing_message="" if error else self._message,
            limit_resets_at=reset_time(failure, time.time()) if at_limit else None,
            session_refused=failed_to_load or re.search(_CONVERSATION_REFUSED, failure) is not None,
            obstacle=next(filter(None, self._failures.values()), "") or self._obstacle_in_transcript(),
            tokens=tokens,
        )

    def _finish_interactive(self, ended: AgentExit) -> AgentResult:
        # It prints no events, so only a hook knows its session.
        self.session = self._files.read(STARTED_SESSION)
        if not self._has_fired("SessionStart"):
            self.session = None
        return AgentResult(
            f"it exited with {ended.code}" if ended.code else None,
            session=self.session,
            session_forgotten=ended.code == 1 and self.session is None,
            tokens=self._tokens_in_transcript(),
        )

    def _error(self, failure: str, ended: AgentExit) -> str | None:
        if self._skipped_hook:
            return f"Codex skipped gitteam's {self._skipped_hook} hook, so it was ended; gitteam doctor says why"
        if self._last_event.get("type") == "turn.completed":
            return None
        if re.search(_NOT_SIGNED_IN, failure):
            return f"Codex is not signed in; run codex login, or set CODEX_API_KEY: {one_line(failure, 200)}"
        return one_line(failure, 300) or (f"it exited with {ended.code}" if ended.code else "it ended without a result")

    def _take_item(self, item: dict[str, Any], *, is_complete: bool) -> list[str]:
        kind = item.get("type")
        if kind == "error":
            return [f"Codex: {item.get('message')}"]
        self.has_answered = True
        self._require_hook("SessionStart")
        if kind in _TOOL_ITEMS:
            self._require_hook("PreToolUse")
        if not is_complete:
            return _describe(item)
        self._answers += 1
        if kind == "agent_message":
            self._message = str(item.get("text") or "")
            return [self._message]
        output, failed = str(item.get("aggregated_output") or ""), item.get("status") == "failed"
        if command := needed_command({"command": _command(item)}):
            self._failures |= obstacles_by_verb(command, output, failed=failed)
        return [f"failed: {output.rstrip() or kind}"] if failed else []

    def _require_hook(self, event: str) -> None:
        if event in self._unproven and not self._has_fired(event) and not self.must_end:
            self._skipped_hook, self.must_end = event, True
        self._unproven.discard(event)

    def _has_fired(self, event: str) -> bool:
        """True if the hook for this event has run during this launch, and not just in an earlier one."""
        with contextlib.suppress(ValueError):
            return float(self._sessions.noted(self.session, event) or 0) >= self._began
        return False

    def _tokens_in_transcript(self) -> int | None:
        """Read the transcript's running total of tokens. A turn that fails or is cut short reports no usage."""
        for entry in reversed(self._end_of_transcript()):
            info = as_object(as_object(entry.get("payload")).get("info"))
            if total := _tokens(info.get("total_token_usage")):
                return total
        return None

    def _obstacle_in_transcript(self) -> str:
        """Find a needed command that failed. Codex at times prints no event for one that its sandbox denied."""
        began = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(self._began))
        commands: dict[str, str] = {}
        failures: dict[str, str] = {}
        for entry in self._end_of_transcript():
            payload = as_object(entry.get("payload"))
            call = str(payload.get("call_id"))
            if payload.get("type") == "function_call" and str(entry.get("timestamp")) >= began:
                arguments = as_object(parse_event(str(payload.get("arguments"))))
                commands[call] = needed_command({"command": arguments.get("cmd")})
            elif payload.get("type") == "function_call_output" and commands.get(call):
                head, _, output = str(payload.get("output")).partition("Output:\n")
                failed = re.search(r"exited with code [1-9]", head) is not None
                failures |= obstacles_by_verb(commands[call], output, failed=failed)
        return next(filter(None, failures.values()), "")

    def _end_of_transcript(self) -> list[dict[str, Any]]:
        path = self._sessions.noted(self.session, TRANSCRIPT_NOTE) or ""
        if not os.path.isfile(path):
            return []
        with contextlib.suppress(OSError), open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - _END_OF_TRANSCRIPT_BYTES))
            lines = file.read(_END_OF_TRANSCRIPT_BYTES).decode(errors="replace").split("\n")
            return list(filter(None, map(parse_event, lines)))
        return []


def reset_time(message: str, now: float) -> float | None:
    """Read when a usage limit is lifted. Codex gives the local minute, with its date unless that is today."""
    if (found := re.search(_RESET_TIME, message)) is None:
        return None
    month, day, year, hour, minute, half = found.groups()
    try:
        date = (int(year), _MONTHS.index(month.lower()) + 1, int(day)) if month else time.localtime(now)[:3]
        start = time.mktime((*date, int(hour) % 12 + (12 if half.upper() == "PM" else 0), int(minute), 0, 0, 0, -1))
    except (ValueError, OverflowError):
        return None
    # The seconds are cut off, so only the end of that minute is sure to be late enough.
    return start + 60


def _tokens(usage: object) -> int | None:
    """Add up the input and output tokens, which include the cached and the reasoning ones."""
    counts = [as_object(usage).get(key) for key in ("input_tokens", "output_tokens")]
    return sum(count for count in counts if type(count) is int and 0 < count < 10**15) or None


def _command(item: dict[str, Any]) -> str:
    """Return a command as the model gave it, without the shell that runs it."""
    line = str(item.get("command") or "")
    with contextlib.suppress(ValueError):
        words = shlex.split(line) if len(line) <= _LONGEST_UNQUOTED else []
        if words[1:-1] == ["-c"]:
            return words[-1]
    return line


def _describe(item: dict[str, Any]) -> list[str]:
    if item.get("type") == "command_execution":
        return [f"Bash {_command(item)}"]
    if item.get("type") == "file_change":
        changes = as_objects(item.get("changes"))[:_MOST_PATHS_SHOWN]
        return [f"Patch {', '.join(str(change.get('path')) for change in changes)}"]
    return [f"{item.get('type')} {item.get('tool') or item.get('query') or ''}".rstrip()]
