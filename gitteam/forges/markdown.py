"""Markdown for a forge. An agent's text mentions nobody and closes no issue; a person's keeps its links and code."""

import re
from collections.abc import Sequence

from gitteam.text import one_line, printable, shown

_WORD_JOINER = "&#8288;"
# What a forge turns into a link or a mention, however it is escaped.
_REFERENCE = r"@|#|!(?=\d)|:(?=//)|(?i:\bGH-|\bwww(?=\.))"
_CODE_SPAN = r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)"
_BULLET = r" *[-*+] +(?=\S)"
_CLOSING = (
    r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)):? +"
    r"(?:[\w./-]*#\d+|https?://[\w.:/-]+/issues/\d+)"
)


def prose(text: str, limit: int = 1000) -> str:
    """Escape text as one line with no markup, no mention, and no link that closes an issue."""
    return _escaped(one_line(text, limit))


def remark(text: str, limit: int = 1000) -> str:
    """Like `prose`, but a name in backticks shows as code."""
    parts = re.split(r"`([^`]+)`", one_line(text, limit))
    for at, part in enumerate(parts):
        # GitLab looks for what to close in code too.
        is_harmless = at % 2 and not re.search(f"{_REFERENCE}|<!", part) and (parts[at + 1] or at + 2 == len(parts))
        parts[at] = f"`{part}`" if is_harmless else _escaped(f"`{part}`" if at % 2 else part)
    return "".join(parts)


def paragraphs(text: str, limit: int) -> str:
    """Like `remark`, but paragraphs and bullets stay."""
    blocks = re.split(rf"(\n\s*\n|\n(?={_BULLET}))", _cut(text.strip(), limit))
    for at, block in enumerate(blocks):
        if at % 2:
            blocks[at] = "\n" * min(block.count("\n"), 2)
        else:
            bullet = re.match(_BULLET, block)
            blocks[at] = f"- {remark(block[bullet.end() :], limit + 3)}" if bullet else remark(block, limit + 3)
    return "".join(blocks)


def code(text: str) -> str:
    text = re.sub(r"<!(?=--)|#(?=\d)|/issues(?=/\d)", "\\g<0>\u2060", shown(text))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def quote(text: str, limit: int = 4000) -> str:
    return "  \n".join(f"> {remark(line, limit + 3)}" for line in _cut(text, limit).splitlines())


def persons_quote(text: str, limit: int = 4000) -> str:
    """Quote a person's Markdown. Its HTML and headings could take over the page, so those become text.

    Nobody is mentioned, as it was written to an agent. The quotation ends a fence that is left open.
    """
    lines: list[str] = []
    fence = ""
    for line in printable(_cut(text, limit)).replace("<!-- gitteam:", "<!\u2060-- gitteam:").split("\n"):
        if fence:
            fence = "" if re.fullmatch(rf"\s*{fence}{fence[0]}*\s*", line) else fence
        elif opening := re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line):
            fence = opening[1]
        elif not (line.startswith(("    ", "\t")) and _may_be_code(lines)):
            line = re.sub(rf"{_CODE_SPAN}|\\.|<https?://[^\s<>]+>|(<|(?<![\w/])@)", _defused, line)
            line = re.sub(r"^ *#{1,6} +(.*\S) *$", r"**\1**", line)
        lines.append(line)
    return "\n".join(f"> {line}".rstrip() for line in lines)


def closing_phrases(text: str) -> list[str]:
    """Each "Fixes #1" and the like that is not in code."""
    outside = re.sub(r"(?ms)^\s*(`{3,}|~{3,})[^`\n]*$.*?(?:^\s*\1|\Z)", "", text)
    return list(dict.fromkeys(re.findall(_CLOSING, re.sub(_CODE_SPAN, "`", outside))))


def closing_nothing(title: str) -> str:
    """Turn "Fixes #1" into "Fixes issue 1". A title has no escapes, and closes issues as a description does."""
    return re.sub(_CLOSING, lambda match: re.sub(r"\S*[#/](?=\d+$)", "issue ", match[0]), title)


def bullets(items: Sequence[str], most_characters: int) -> str:
    """A list of Markdown items, cut off at an item."""
    lines: list[str] = []
    used = 0
    for item in items:
        if (used := used + len(item) + 3) > most_characters:
            lines.append(f"- ... and {len(items) - len(lines)} more")
            break
        lines.append(f"- {item}")
    return "\n".join(lines)


def section(title: str, items: Sequence[str], most_characters: int) -> str:
    """A heading and a list. Nothing if there are no items."""
    return f"### {title}\n\n{bullets(items, most_characters)}" if items else ""


def document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def _escaped(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#!]|^[-+=/]|(?<=\d)[.)](?= )", r"\\\g<0>", text)
    return re.sub(_REFERENCE, rf"\g<0>{_WORD_JOINER}", escaped)


def _defused(match: re.Match[str]) -> str:
    return {"<": "&lt;", "@": f"@{_WORD_JOINER}"}.get(match[2], match[0])


def _may_be_code(before: Sequence[str]) -> bool:
    """An indented line is code unless it goes on with a paragraph."""
    return not before or not before[-1].strip() or before[-1].startswith(("    ", "\t"))


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}..."
