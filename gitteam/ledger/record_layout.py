"""Lay out a record as YAML that yamllint accepts at its defaults, whatever text it holds.

PyYAML's emitter cannot: it overruns its width, and does not indent lists.
"""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

from yaml import ScalarNode
from yaml.resolver import Resolver

_WIDTH = 80
_PLAIN = re.compile(r"[\w/.(](?:[^:#]|:(?=\S)|(?<=\S)#)*(?<! )")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def lay_out(fields: Mapping[str, Any]) -> str:
    """Write fields whose values are numbers, texts, and lists of texts or of such mappings."""
    return "".join(f"{line}\n" for key, value in fields.items() for line in _field(key, value))


def _field(key: str, value: Any) -> list[str]:
    if isinstance(value, str):
        return _text(f"{key}:", value, "  ")
    if not isinstance(value, list) or not value:
        return [f"{key}: {value}"]
    lines = [f"{key}:"]
    for item in value:
        if isinstance(item, str):
            lines += _text("  -", item, "    ")
            continue
        for position, (name, text) in enumerate(item.items()):
            lines += _text(f"  {' ' if position else '-'} {name}:", text, "      ")
    return lines


def _text(head: str, text: str, indent: str) -> list[str]:
    """Write a text after `head`, in the most readable style that keeps it exactly."""
    room = _WIDTH - len(indent)
    if text.isprintable() and len(head) + len(text) + 3 <= _WIDTH:
        if _PLAIN.fullmatch(text) and Resolver().resolve(ScalarNode, text, (True, False)).endswith(":str"):  # type: ignore[no-untyped-call]
            return [f"{head} {text}"]
        if '"' not in text and "\\" not in text:
            return [f'{head} "{text}"']
    lines = text.split("\n")
    if text and text == text.strip() and all(line.isprintable() and line == line.rstrip() for line in lines):
        if all(len(line) <= room for line in lines) and "\n\n\n" not in text:
            return [f"{head} |-", *(f"{indent}{line}".rstrip() for line in lines)]
        folded = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
        if " ".join(folded) == text and max(map(len, folded)) <= room:
            return [f"{head} >-", *(indent + line for line in folded)]
    return [head, *(indent + line for line in _double_quoted(text, room))]


def _double_quoted(text: str, room: int) -> list[str]:
    """Quote a text over as many lines as it needs. A backslash at the end of a line joins it to the next."""
    lines = ['"']
    for word in re.findall(r"[^ \n]*[ \n]|[^ \n]+", text):
        pieces = [_ESCAPES.get(one) or (one if one.isprintable() else ascii(one)[1:-1]) for one in word]
        for piece in ["".join(pieces)] if sum(map(len, pieces)) < room - 2 else pieces:
            if len(lines[-1]) + len(piece) >= room or lines[-1].endswith("\\n"):
                lines.append("")
            # YAML drops the spaces that start a line.
            lines[-1] += f"\\{piece}" if not lines[-1] and piece.startswith(" ") else piece
    return [*(f"{line}\\" for line in lines[:-1]), f'{lines[-1]}"']
