"""Parse YAML or JSON into a tree of text with line numbers.

Every scalar stays a string, so that a role named `no` or `007` keeps its name; its key decides what it means.
The tree is built from parser events, which allows limits on nesting and on the expansion of aliases.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

MOST_BYTES = 1024 * 1024
MOST_VALUES = 200_000
MOST_DEPTH = 32
_SURROGATE_PAIR = rb"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}"
_QUOTE_PATTERNS = 'put a value that starts with * or ! in quotes, as in "*.py"'


class Node(NamedTuple):
    """A scalar, list or mapping. `size` counts its values with aliases expanded. Mappings keep duplicate keys."""

    line: int
    text: str | None = None
    items: tuple[Node, ...] | None = None
    pairs: tuple[tuple[Node, Node], ...] | None = None
    size: int = 1

    @property
    def empty(self) -> bool:
        return self.text is None and self.items is None and self.pairs is None

    def plain(self) -> object:
        if self.items is not None:
            return [item.plain() for item in self.items]
        if self.pairs is not None:
            return {key.text: value.plain() for key, value in self.pairs}
        return self.text


class Invalid(Exception):
    """Something wrong on one line of a document."""

    def __init__(self, line: int, message: str, hint: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message
        self.hint = hint


def load(data: bytes, *, is_json: bool = False, most_bytes: int = MOST_BYTES) -> Node:
    if len(data) > most_bytes:
        raise Invalid(1, f"the file is larger than {most_bytes // 1024} KiB", "shorten it")
    if is_json:
        # JSON has tabs only between tokens, where YAML wants spaces, and it escapes an emoji as two halves.
        data = re.sub(_SURROGATE_PAIR, lambda pair: json.loads(b'"%s"' % pair[0]).encode(), data.replace(b"\t", b" "))
    try:
        return _Builder(yaml.parse(data, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data, is_json) from None
    except yaml.YAMLError as error:
        reason = getattr(error, "reason", error)
        raise Invalid(1, f"the file is not plain text: {reason}", "save it as UTF-8") from None


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes, is_json: bool) -> Invalid:
    index = error.problem_mark.line if error.problem_mark else 0
    source = b"".join(data.splitlines()[index : index + 1])
    context, problem = error.context or "", error.problem or "syntax error"
    if "alias" in context or "tag" in context:
        return Invalid(index + 1, "YAML gives an unquoted * or ! a meaning of its own", _QUOTE_PATTERNS)
    if "escape" in problem or "hexdecimal" in problem:
        hint = "write paths with forward slashes; for a real backslash, double it"
    elif b"\t" in source:
        hint = "indent with spaces, not tabs"
    elif is_json:
        hint = "check the commas, quotes and brackets here; JSON has no // comments"
    else:
        hint = "check the indentation, quotes and brackets here; quote text that holds ': ' or starts with @"
    return Invalid(index + 1, f"{problem} {context}".strip(), hint)


class _Builder:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        first = next(starts, None)
        root = self._node(first, 0) if first else Node(1)
        for event in starts:
            if not (extra := self._node(event, 0)).empty:
                raise Invalid(extra.line, "a second document starts here", "remove the --- line above it")
        return root

    def _node(self, event: yaml.Event, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        anchor = getattr(event, "anchor", None)
        if isinstance(event, yaml.AliasEvent):
            if anchor not in self._anchors:
                raise Invalid(line, f"YAML reads *{anchor} as an alias, and none is defined", _QUOTE_PATTERNS)
            return self._anchors[anchor]
        if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
            raise Invalid(line, f"YAML reads {tag} as a tag", _QUOTE_PATTERNS)
        if isinstance(event, yaml.ScalarEvent):
            null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            node = Node(line, None if null else event.value)
        else:
            node = self._collection(line, depth, isinstance(event, yaml.MappingStartEvent))
        if anchor:
            self._anchors[anchor] = node
        return node

    def _collection(self, line: int, depth: int, is_mapping: bool) -> Node:
        if depth >= MOST_DEPTH:
            raise Invalid(line, f"values are nested more than {MOST_DEPTH} deep", "flatten them")
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        size = 1 + sum(child.size for child in children)
        if size > MOST_VALUES:
            message = f"this holds more than {MOST_VALUES:,} values once its aliases are expanded"
            raise Invalid(line, message, "shorten it, or use fewer aliases")
        if is_mapping:
            return Node(line, pairs=_merged(list(zip(children[::2], children[1::2], strict=True))), size=size)
        return Node(line, items=tuple(children), size=size)


def _merged(pairs: list[tuple[Node, Node]]) -> tuple[tuple[Node, Node], ...]:
    """Apply YAML's `<<: *defaults`: the mapping's own keys win."""
    own = [(key, value) for key, value in pairs if key.text != "<<"]
    taken = {key.text for key, _ in own}
    for sources in (value for key, value in pairs if key.text == "<<"):
        for source in sources.items or (sources,):
            if source.pairs is None:
                raise Invalid(sources.line, "<< needs a mapping to merge", "write <<: *ALIAS")
            own += [(key, value) for key, value in source.pairs if key.text not in taken]
            taken |= {key.text for key, _ in source.pairs}
    return tuple(own)
