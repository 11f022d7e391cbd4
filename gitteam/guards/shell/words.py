"""What a word of a shell command expands to, as far as that can be known before it runs."""

import glob
import os
import re
from collections.abc import Mapping

from tree_sitter import Node

from gitteam.git.layout import enclosing

# Stands for a part that only the running shell knows. No real word contains a NUL.
UNKNOWN = "\0"
# What $(mktemp) prints: unknown too, but outside any repository.
SCRATCH = f"/{UNKNOWN}mktemp"
_MOST_BRACE_WORDS = 200


def source(node: Node) -> str:
    return os.fsdecode(node.text or b"")


def expand(node: Node, variables: Mapping[str, str], cwd: str) -> list[str]:
    """Expand quotes, the variables that the command itself sets, ~, braces and globs."""
    parts = _parts(node, variables)
    if not any(char in text for text, is_quoted in parts if not is_quoted for char in "*?[{"):
        return ["".join(text for text, _ in parts)]
    # Quoted characters must stay plain, so they pass through the private use area.
    masked = "".join(text.translate(_MASK) if is_quoted else text for text, is_quoted in parts)
    return [found for word in _braces(masked) for found in _globbed(word, cwd)]


def text_of(node: Node, variables: Mapping[str, str]) -> str:
    """Expand a word without braces and globs, as the shell does in an assignment."""
    return "".join(text for text, _ in _parts(node, variables))


_SPECIAL = "*?[{},"
_MASK = {ord(char): 0xF0000 + ord(char) for char in _SPECIAL}
_UNMASK = {masked: plain for plain, masked in _MASK.items()}
_UNMASK_FOR_GLOB = {masked: glob.escape(chr(plain)) for plain, masked in _MASK.items()}


def _parts(node: Node, variables: Mapping[str, str], first: bool = True) -> list[tuple[str, bool]]:
    """Pieces of text, each with whether it was quoted."""
    text = source(node)
    if node.type in ("word", "number"):
        home = first and (text == "~" or text.startswith("~/"))
        pieces = re.split(r"\\(.)", text[home:].replace("\\\n", ""), flags=re.DOTALL)
        parts = [(piece, bool(odd % 2)) for odd, piece in enumerate(pieces)]
        return [(variables["HOME"], True), *parts] if home else parts
    if node.type == "raw_string":
        return [(text[1:-1], True)]
    if node.type == "ansi_c_string":
        return [
            (
                os.fsdecode(os.fsencode(text[2:-1]).decode("unicode_escape", "replace").encode("latin-1", "replace")),
                True,
            )
        ]
    if node.type == "string":
        return [(_double_quoted(node, variables), True)]
    if node.type in ("simple_expansion", "expansion"):
        return [(variables.get(text.lstrip("${").rstrip("}"), UNKNOWN), True)]
    if node.type in ("concatenation", "command_name"):
        return [part for at, child in enumerate(node.children) for part in _parts(child, variables, first and not at)]
    return [(_output_of(node, variables) if node.is_named else text, True)]


def _output_of(node: Node, variables: Mapping[str, str]) -> str:
    words, cwd = source(node).strip().strip("$()`").split(), variables["PWD"]
    if words == ["git", "rev-parse", "--show-toplevel"] and UNKNOWN not in cwd:
        return next((checkout.root for checkout in enclosing(os.path.realpath(cwd))), UNKNOWN)
    return cwd if words == ["pwd"] else SCRATCH if words[:1] == ["mktemp"] else UNKNOWN


def _double_quoted(node: Node, variables: Mapping[str, str]) -> str:
    """Expand a double-quoted string from its source, as the grammar's content nodes lack newlines and blanks."""
    raw, text, position = node.text or b"", "", 1
    for child in (child for child in node.named_children if child.type != "string_content"):
        start = child.start_byte - node.start_byte + len(child.text or b"") - len((child.text or b"").lstrip())
        is_variable = child.type in ("simple_expansion", "expansion")
        name = source(child).strip().lstrip("${").rstrip("}")
        value = variables.get(name, UNKNOWN) if is_variable else _output_of(child, variables)
        text += _unescaped(raw[position:start]) + value
        position = child.end_byte - node.start_byte
    return text + _unescaped(raw[position:-1])


def _unescaped(raw: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', lambda match: match[1] or "", os.fsdecode(raw))


def _braces(word: str) -> list[str]:
    words = [word]
    done: list[str] = []
    while words and len(words) + len(done) < _MOST_BRACE_WORDS:
        current = words.pop(0)
        if group := re.search(r"\{([^{}]*,[^{}]*)\}", current):
            words[:0] = [current[: group.start()] + choice + current[group.end() :] for choice in group[1].split(",")]
        else:
            done.append(current)
    return [*done, UNKNOWN] if words else done


def _globbed(word: str, cwd: str) -> list[str]:
    is_pattern = any(char in word for char in "*?[") and UNKNOWN not in word + cwd
    # Without globstar, which is off by default, ** is a plain *.
    found = sorted(glob.glob(word.translate(_UNMASK_FOR_GLOB), root_dir=cwd)) if is_pattern else []
    return found or [word.translate(_UNMASK)]
