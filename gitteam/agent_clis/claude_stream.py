"""Read the events that a headless Claude Code session prints."""

import re
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent_clis.base import AgentExit, AgentResult
from gitteam.agent_clis.events import as_object, as_objects, named, needed_command, obstacles_by_verb, parse_event
from gitteam.rules.idleness import Activity
from gitteam.text import one_line

# From this version on, a resumed session's cost includes that of its earlier launches.
_SUMS_COST_SINCE = [2, 1, 277]
_NOT_WORTH_RETRYING = (400, 401, 402, 403, 404, 413, 422)
# The conversation itself is what the API refuses, so it will do so at each resume.
_REFUSED_STATUSES = (400, 413, 422)
_REFUSED_REASONS = ("prompt_too_long", "blocking_limit", "image_error")
_TOO_MANY_REQUESTS = 429
_MOST_REMEMBERED = 100


@dataclass
class Stream:
    """Reads one launch's events. `result` is the latest result, and stays empty if the session is killed first.

    A session goes on after a result if a command that it left in the background wakes it.
    """

    result: dict[str, Any] = field(default_factory=dict)
    has_answered: bool = False
    must_end: bool = False
    # gitteam chooses it.
    session: str | None = None
    _is_idle: bool = False
    _background: set[str] = field(default_factory=set)
    _init: dict[str, Any] = field(default_factory=dict)
    _resets_at: float | None = None
    _api_error: str = ""
    # The needed commands by the id of their tool call, and by their verb why the latest failed, if it did.
    _needed: dict[str, str] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)

    @property
    def activity(self) -> Activity:
        if not self._is_idle:
            return Activity.WORKING
        return Activity.AWAITS_BACKGROUND if self._background else Activity.ANSWERED

    def read(self, line: str) -> list[str]:
        if (event := parse_event(line)) is None:
            return [line] if line.strip() else []
        kind = event.get("type")
        if kind == "result":
            self._take_result(event)
        elif kind == "rate_limit_event":
            self._take_limit(event)
        elif kind == "system":
            return self._take_system(event)
        elif kind == "assistant" and (event.get("error") or event.get("is_api_error_message")):
            # Claude Code words an API error as if the model had said it.
            self._api_error = str(event.get("error"))
            self._take_limit(as_object(event.get("api_error_params")))
        elif kind == "assistant":
            self.has_answered = True
            # A subagent in the background may speak while the session itself is idle.
            self._is_idle &= bool(event.get("parent_tool_use_id"))
        blocks = as_objects(as_object(event.get("message")).get("content"))
        for block in blocks:
            self._follow_needed_commands(block)
        return list(filter(None, (_describe(str(kind), block) for block in blocks)))

    def reword_errors(self, lines: str) -> str:
        return lines

    def finish(self, ended: AgentExit) -> AgentResult:
        if ended.interactive:
            # It prints no events. A session that cannot be resumed fails before any hook runs.
            error = f"it exited with {ended.code}" if ended.code else None
            return AgentResult(error, session_forgotten=ended.code == 1 and not ended.checked_in)
        not_found = "No conversation found" in f"{self.error} {ended.last_words}"
        turns, session = self.result.get("num_turns"), self.result.get("session_id")
        at_limit = self.error and not self.hit_budget and self._status in (None, _TOO_MANY_REQUESTS)
        resets_at = self._resets_at if at_limit else None
        return AgentResult(
            self.error,
            self.dollars,
            self.hit_budget,
            may_be_retried=self.may_pass_by_itself or resets_at is not None,
            made_progress=isinstance(turns, int) and turns > 2,
            verdict=self.result.get("structured_output"),
            session=session if self.has_answered and isinstance(session, str) else None,
            session_forgotten=not_found and not self.has_answered,
            closing_message="" if self.error else str(self.result.get("result") or ""),
            cost_is_own=self._version < _SUMS_COST_SINCE,
            limit_resets_at=resets_at,
            session_refused=self._is_refused or self._failed_to_load(ended),
            obstacle=self._why_it_cannot_commit(),
        )

    @property
    def dollars(self) -> float | None:
        """The cost as reported. For a resumed session, it depends on the version what that covers."""
        cost = self.result.get("total_cost_usd")
        return float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e9 else None

    @property
    def hit_budget(self) -> bool:
        return self.result.get("subtype") == "error_max_budget_usd"

    @property
    def error(self) -> str | None:
        """Why the session failed, if it did. An API error has the subtype "success" too, so `is_error` decides."""
        if self.result and not self.result.get("is_error") and self.result.get("subtype") == "success":
            return None
        errors = self.result.get("errors")
        said = self.result.get("result") or "; ".join(map(str, errors if isinstance(errors, list) else ()))
        return one_line(str(said or self.result.get("subtype") or "it ended without a result")[:2000], 300)

    @property
    def may_pass_by_itself(self) -> bool:
        """True for a rate limit, an overload or a lost connection, as opposed to a refused key or request."""
        hopeless = "/login" in str(self.result.get("result")) or self._status in _NOT_WORTH_RETRYING
        # Older versions give the reason "completed" for an API error too.
        from_api = self.result.get("terminal_reason") == "api_error" or bool(self._status or self._api_error)
        return bool(self.result.get("is_error")) and from_api and not (hopeless or self._is_refused or self.hit_budget)

    @property
    def _status(self) -> object:
        return self.result.get("api_error_status")

    @property
    def _is_refused(self) -> bool:
        refused = self._status in _REFUSED_STATUSES or self.result.get("terminal_reason") in _REFUSED_REASONS
        return refused and bool(self.error) and self._api_error != "billing_error"

    def _failed_to_load(self, ended: AgentExit) -> bool:
        """True if it failed by itself before the API said anything, as it would over a damaged transcript."""
        has_no_cause = not self.result or self.result.get("subtype") == "error_during_execution"
        return (ended.code or 0) > 0 and has_no_cause and not (self.has_answered or self._api_error or self._status)

    @property
    def _version(self) -> list[int]:
        found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", str(self._init.get("claude_code_version")))
        return list(map(int, found.groups())) if found else _SUMS_COST_SINCE

    def _take_result(self, event: dict[str, Any]) -> None:
        # Being ended while idle changes nothing about how the work went.
        if self._is_idle and event.get("subtype") == "error_during_execution":
            event = self.result | {"total_cost_usd": event.get("total_cost_usd") or self.dollars}
        # A session that was woken after its verdict does not repeat it.
        self.result, self._is_idle = {"structured_output": self.result.get("structured_output")} | event, True

    def _take_system(self, event: dict[str, Any]) -> list[str]:
        subtype = event.get("subtype")
        if subtype == "init":
            self._init, self._is_idle = event, False
        elif subtype == "background_tasks_changed":
            self._background = {str(task.get("task_id"))[:100] for task in as_objects(event.get("tasks"))}
        elif subtype == "task_started" and len(self._background) < _MOST_REMEMBERED:
            self._background.add(str(event.get("task_id"))[:100])
        elif subtype == "task_notification":
            self._background.discard(str(event.get("task_id"))[:100])
        elif subtype == "api_retry":
            return [f"the API failed ({event.get('error_status') or event.get('error')}); Claude Code tries again"]
        return []

    def _take_limit(self, holder: dict[str, Any]) -> None:
        if limit := as_object(holder.get("rate_limit_info")):
            # With paid overage, work goes on although the limit is reached.
            stops_work = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
            time = limit.get("resetsAt")
            self._resets_at = time if stops_work and isinstance(time, int | float) else None

    def _follow_needed_commands(self, block: dict[str, Any]) -> None:
        if block.get("type") == "tool_use" and (command := needed_command(block.get("input"))):
            self._needed = dict([*self._needed.items(), (str(block.get("id"))[:100], command)][-_MOST_REMEMBERED:])
        elif block.get("type") == "tool_result" and (command := self._needed.get(str(block.get("tool_use_id")), "")):
            self._failures |= obstacles_by_verb(command, str(block.get("content")), failed=bool(block.get("is_error")))

    def _why_it_cannot_commit(self) -> str:
        tools = self._init.get("tools")
        if isinstance(tools, list) and "Bash" not in tools and "PowerShell" not in tools:
            return "its session has no Bash tool"
        if self._needed:
            return next(filter(None, self._failures.values()), "")
        denied = (needed_command(one.get("tool_input")) for one in as_objects(self.result.get("permission_denials")))
        return next((f"Claude Code denied it permission to run {named(command)}" for command in denied if command), "")


def _describe(speaker: str, block: dict[str, Any]) -> str:
    if block.get("type") == "tool_use":
        given = as_object(block.get("input"))
        subjects = (given.get(key) for key in ("command", "file_path", "notebook_path", "pattern", "description"))
        return f"{block.get('name')} {next(filter(None, subjects), '')}".rstrip()
    if block.get("type") == "tool_result" and block.get("is_error"):
        return f"failed: {block.get('content')}"
    return str(block.get("text", "")) if speaker == "assistant" else ""
