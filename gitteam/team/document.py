"""Parse YAML or JSON into a tree of text with line numbers, and read typed values out of it.

Every scalar stays a string, so that a role named `no` or `007` keeps its name; its key decides what it means.
The tree is built from parser events, which allows limits on nesting and on the expansion of aliases.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import yaml

from gitteam.errors import BadInput, Finding
from gitteam.text import quoted

MOST_BYTES = 1024 * 1024
MOST_VALUES = 200_000
MOST_DEPTH = 32
_SURROGATE_PAIR = rb"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}"
_QUOTE_PATTERNS = 'put a value that starts with * or ! in quotes, as in "*.py"'
Convert: TypeAlias = Callable[["Reader", "Node"], Any]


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


class Reader:
    def __init__(self, file: str, rule: str) -> None:
        self.file = file
        self._rule = rule
        self._problems: list[Invalid] = []
        # Each key that had a valid value: its node, its converter and that value.
        self.settings: list[tuple[Node, Convert, Any]] = []

    def report(self, line: int, message: str, hint: str) -> None:
        self._problems.append(Invalid(line, message, hint))

    def load(self, data: bytes, action: str) -> Node:
        try:
            return load(data, is_json=self.file.endswith(".json") or data.lstrip().startswith((b"{", b"[")))
        except Invalid as problem:
            raise BadInput(action, self._finding(problem)) from None

    def read(self, convert: Convert, node: Node, key: str = "") -> Any:
        """Convert a value. If it is invalid, record the problem and return None."""
        try:
            return convert(self, node)
        except Invalid as problem:
            self.report(problem.line, f"{key}: {problem.message}" if key else problem.message, problem.hint)
            return None

    def fields(self, node: Node, keys: Mapping[str, Convert], required: Iterable[str] = ()) -> dict[str, Any]:
        """Convert the values of a mapping, and return the valid ones. A key with no value counts as unset."""
        if node.pairs is None:
            raise Invalid(node.line, "expected keys with values", f"the keys here are {', '.join(keys)}")
        values: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, value in node.pairs:
            name = key.text or ""
            if name in seen:
                self.report(key.line, f"{quoted(name)} is already set on line {seen[name]}", "keep one of them")
            elif name not in keys:
                self.report(key.line, f"unknown key {quoted(name)}", suggestion(name, keys, "keys here"))
            elif not value.empty and (converted := self.read(keys[name], value, name)) is not None:
                values[name] = converted
                self.settings.append((key, keys[name], converted))
            seen.setdefault(name, key.line)
        for name in required:
            if child(node, name).empty:
                self.report(node.line, f"{quoted(name)} is missing", f"add {name}")
        return values

    def finish(self, action: str) -> None:
        if self._problems:
            in_order = sorted(self._problems, key=lambda problem: problem.line)
            raise BadInput(action, *(self._finding(problem) for problem in in_order))

    def _finding(self, problem: Invalid) -> Finding:
        message = f"{self.file}:{problem.line}: {problem.message}"
        return Finding(self._rule, message, problem.hint, path=self.file, line=problem.line)


def child(node: Node, key: str) -> Node:
    return next((value for name, value in node.pairs or () if name.text == key), Node(node.line))


def suggestion(word: str, known: Iterable[str], kind: str) -> str:
    import difflib

    choices = list(known)
    if close := difflib.get_close_matches(word[:100].lower(), choices, n=1):
        return f"did you mean {quoted(close[0])}?"
    return f"the {kind} are {', '.join(choices)}" if choices else f"there are no {kind}"


def text(_: Reader, node: Node) -> str:
    if node.text is None:
        raise Invalid(node.line, "expected text", "write one value; quote it if it holds ': ' or brackets")
    if "\0" in node.text:
        raise Invalid(node.line, "text cannot hold a NUL character", "remove it")
    return node.text


def from_text(parse: Callable[[str], Any]) -> Convert:
    """Adapt a parser that raises `ValueError(message, hint)`."""

    def convert(reader: Reader, node: Node) -> Any:
        try:
            return parse(text(reader, node))
        except ValueError as error:
            raise Invalid(node.line, *error.args) from None

    return convert


def one_of(*choices: str) -> Convert:
    def parse(value: str) -> str:
        if value.strip().lower() not in (lowered := {choice.lower(): choice for choice in choices}):
            raise ValueError(f"{quoted(value)} is not a choice", f"use one of {', '.join(choices)}")
        return lowered[value.strip().lower()]

    return from_text(parse)


def list_of(convert: Convert) -> Convert:
    """Build a converter for a list. A single value stands for a list of one."""

    def convert_all(reader: Reader, node: Node) -> tuple[Any, ...]:
        items = (node,) if node.items is None else node.items
        values = (reader.read(convert, item) for item in items if not item.empty)
        return tuple(value for value in values if value is not None)

    return convert_all


def section(build: Callable[..., Any], keys: Mapping[str, Convert]) -> Convert:
    return lambda reader, node: build(**reader.fields(node, keys))
