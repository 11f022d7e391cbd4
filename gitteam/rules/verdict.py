"""Parse a judge's answer. Anything that is not clearly a verdict raises `ValueError` with the reason."""

import json
import re
from collections.abc import Iterable
from typing import Any

from gitteam.rules.envelopes import last_message
from gitteam.text import one_line

MOST_FINDINGS = 100
SCHEMA = {
    "type": "object",
    "properties": {
        "score": {"type": "number", "minimum": 0, "maximum": 10},
        "findings": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"path": {"type": "string"}, "line": {"type": "integer"}, "message": {"type": "string"}},
                "required": ["message"],
            },
        },
    },
    "required": ["score", "findings"],
}

Scored = tuple[float, list[dict[str, Any]]]


def from_output(output: str, judged: Iterable[str]) -> Scored:
    """Parse a command's output: only JSON, or `VERDICT: 8/10` with a finding on each later line.

    `judged` is the text that the teammate wrote. A verdict that appears in it is refused.
    """
    output = last_message(output.removeprefix("\ufeff").strip())
    if not output:
        raise ValueError("it printed nothing")
    first, *rest = output.splitlines()
    if headline := re.fullmatch(r"VERDICT:\s*(-?\d{1,9}(?:\.\d+)?)\s*/\s*10\s*", first):
        _refuse_if_planted([first], judged)
        return _score(float(headline[1])), _findings([_from_line(line) for line in rest if line.strip()])
    try:
        answer = json.loads(output)
    except (ValueError, RecursionError):
        raise ValueError(f"it answered with no verdict: {one_line(output, 200)}") from None
    return from_object(answer, judged, output)


def from_object(answer: object, judged: Iterable[str], as_printed: str = "") -> Scored:
    if not isinstance(answer, dict) or "score" not in answer:
        raise ValueError("its answer has no score")
    scored = _score(answer["score"]), _findings(answer.get("findings") or [])
    spellings = [json.dumps(answer, ensure_ascii=False, sort_keys=in_order) for in_order in (False, True)]
    _refuse_if_planted([as_printed or spellings[0], *spellings], judged)
    return scored


def remark(message: str) -> dict[str, Any]:
    """Build a finding that gitteam itself adds to a verdict."""
    return {"path": None, "line": None, "message": message}


def _refuse_if_planted(spellings: list[str], judged: Iterable[str]) -> None:
    for text in map(_squeezed, judged):
        if any(_squeezed(spelling) in text for spelling in spellings):
            raise ValueError("its verdict appears word for word in the work that it judged")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _score(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 10:
        raise ValueError(f"its score {one_line(json.dumps(value), 40)} is not a number from 0 to 10")
    return float(value)


def _from_line(line: str) -> dict[str, Any]:
    text = line.strip().removeprefix("- ").removeprefix("* ")
    placed = re.fullmatch(r"(\S+?):(\d{1,9}):?\s+(.+)", text)
    return {"path": placed[1], "line": int(placed[2]), "message": placed[3]} if placed else {"message": text}


def _findings(given: object) -> list[dict[str, Any]]:
    if not isinstance(given, list):
        raise ValueError("its findings are not a list")
    findings = []
    for item in given[:MOST_FINDINGS]:
        fields = {"message": item} if isinstance(item, str) else item
        if not isinstance(fields, dict) or not isinstance(fields.get("message"), str):
            raise ValueError("one of its findings has no message")
        path, line = fields.get("path"), fields.get("line")
        findings.append(
            {
                "path": one_line(path, 500) if isinstance(path, str) and path else None,
                "line": line if type(line) is int and 0 < line < 10**9 else None,
                "message": one_line(fields["message"], 2000),
            }
        )
    if len(given) > MOST_FINDINGS:
        findings.append(remark(f"and {len(given) - MOST_FINDINGS} more, which were not kept"))
    return findings
