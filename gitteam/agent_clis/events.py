"""What the readers of the CLIs' JSON events have in common."""

import json
import re
from typing import Any

from gitteam.text import one_line

# The shell commands without which no task can be finished.
_NEEDED_COMMAND = r"\bgit\b[^;&|\n]*?\s(add|commit)\b|\bgitteam\s+(declare|step|done)\b"
# gitteam's own refusals, which tell the agent what to do, and git's word that all is committed.
_NO_OBSTACLE = r"(?m)\bcause: .* \[[a-z-]+\]$|^nothing to commit|^no(thing| changes) added to commit"
# Parsed, each takes far more memory than its few bytes. No event has nearly so many.
_MOST_CONTAINERS = 100_000


def parse_event(line: str) -> dict[str, Any] | None:
    if not line.lstrip().startswith("{") or line.count("{") + line.count("[") > _MOST_CONTAINERS:
        return None
    try:
        return dict(json.loads(line))
    except (ValueError, RecursionError):
        return None


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def needed_command(holder: object) -> str:
    """Return the `command` of a tool call if no task can be finished without such a one."""
    command = str(as_object(holder).get("command") or "")[:2000]
    return command if re.search(_NEEDED_COMMAND, command) else ""


def obstacles_by_verb(command: str, output: str, *, failed: bool) -> dict[str, str]:
    """Say for each needed verb of a command why it failed. The text is empty if nothing stood in its way."""
    is_obstacle = failed and not re.search(_NO_OBSTACLE, output[-20_000:])
    # Claude Code appends advice for the model to a denial.
    said = one_line(output[-20_000:].partition(" IMPORTANT:")[0][-300:])
    why = f"{named(command)} failed: {said}" if is_obstacle else ""
    return {"".join(verb): why for verb in re.findall(_NEEDED_COMMAND, command)}


def named(command: str) -> str:
    return f"'{one_line(command, 80)}'"
