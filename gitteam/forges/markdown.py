"""Markdown in which text from people and agents stays text."""

import re
from collections.abc import Sequence

from gitteam.text import one_line, shown

_WORD_JOINER = "&#8288;"


def prose(text: str, limit: int = 1000) -> str:
    """Escape text as one line with no markup, no mention, and no link that closes an issue."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#!]|^[-+=/]|(?<=\d)[.)](?= )", r"\\\g<0>", one_line(text, limit))
    return re.sub(r"@|#|:(?=//)|(?i:\bGH-)", rf"\g<0>{_WORD_JOINER}", escaped)


def code(text: str) -> str:
    text = shown(text).replace("<!--", "<!\u2060--")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def quote(text: str, limit: int = 4000) -> str:
    cut = text if len(text) <= limit else f"{text[:limit]}..."
    return "  \n".join(f"> {prose(line, limit + 3)}" for line in cut.splitlines())


def section(title: str, items: Sequence[str], most_characters: int) -> str:
    """A heading and a list of Markdown items, cut off at an item. Nothing if there are none."""
    lines: list[str] = []
    used = 0
    for item in items:
        if (used := used + len(item) + 3) > most_characters:
            lines.append(f"- ... and {len(items) - len(lines)} more")
            break
        lines.append(f"- {item}")
    return "\n".join([f"### {title}", "", *lines]) if items else ""


def document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
