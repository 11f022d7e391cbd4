"""Lay out a record as YAML that Prettier and yamllint accept at their defaults, whatever text it holds.

PyYAML's emitter cannot: it overruns its width, and quotes and indents in ways that Prettier rewrites.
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
_LEAVE_AS_IT_IS = "# prettier-ignore"


def lay_out(fields: Mapping[str, Any]) -> str:
    """Write fields whose values are numbers, texts, and lists of texts or of such mappings."""
    lines = []
    for key, value in fields.items():
        written, is_stable = _field(key, value)
        lines += written if is_stable else [_LEAVE_AS_IT_IS, *written]
    return "".join(f"{line}\n" for line in lines)


def _field(key: str, value: Any) -> tuple[list[str], bool]:
    """Return a top-level field's lines, and whether every version of Prettier keeps them."""
    if isinstance(value, str):
        return _text(f"{key}:", value, "  ")
    if not isinstance(value, list) or not value:
        return [f"{key}: {value}"], True
    parts = []
    for item in value:
        if isinstance(item, str):
            parts.append(_text("  -", item, "    "))
            continue
        for position, (name, text) in enumerate(item.items()):
            parts.append(_text(f"  {' ' if position else '-'} {name}:", text, "      "))
    return [f"{key}:", *(line for lines, _ in parts for line in lines)], all(is_stable for _, is_stable in parts)


def _text(head: str, text: str, indent: str) -> tuple[list[str], bool]:
    """Write a text after `head`, in the most readable style that keeps it exactly."""
    room = _WIDTH - len(indent)
    if text.isprintable() and len(head) + len(text) + 3 <= _WIDTH:
        # Prettier counts a wide character twice, and may then break the line.
        is_stable = text.isascii() or len(head) + 2 * len(text) + 3 <= _WIDTH
        if _PLAIN.fullmatch(text) and Resolver().resolve(ScalarNode, text, (True, False)).endswith(":str"):  # type: ignore[no-untyped-call]
            return [f"{head} {text}"], is_stable
        if '"' not in text and "\\" not in text:
            return [f'{head} "{text}"'], is_stable
    lines = text.split("\n")
    if text and text == text.strip() and all(line.isprintable() and line == line.rstrip() for line in lines):
        if all(len(line) <= room for line in lines) and "\n\n\n" not in text:
            return [f"{head} |-", *(f"{indent}{line}".rstrip() for line in lines)], True
        folded = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
        if " ".join(folded) == text and max(map(len, folded)) <= room:
            return [f"{head} >-", *(indent + line for line in folded)], False
    return [head, *(indent + line for line in _double_quoted(text, room))], False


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
