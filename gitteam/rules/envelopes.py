"""Take an agent's last message out of the JSON in which Gemini CLI and opencode print it."""

import json
import re
from typing import Any


def last_message(output: str) -> str:
    """Return the message without a code fence around it. Output in neither format, or with an error, stays as it is."""
    message = _from_gemini(_object(output)) or _from_opencode([_object(line) for line in output.split("\n")])
    if not isinstance(message, str):
        return output
    fenced = re.fullmatch(r"```\w*\r?\n(.*)```", message.strip(), re.DOTALL)
    return (fenced[1] if fenced else message).strip()


def _from_gemini(document: dict[str, Any]) -> object:
    return None if "score" in document or document.get("error") else document.get("response")


def _from_opencode(events: list[dict[str, Any]]) -> object:
    if not all("sessionID" in event and event.get("type") != "error" for event in events):
        return None
    parts = [event.get("part") for event in events if event.get("type") == "text"]
    return parts[-1].get("text") if parts and isinstance(parts[-1], dict) else None


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text) if text.startswith("{") else None
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
