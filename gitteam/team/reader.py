"""Read typed values out of a document, collecting every problem instead of stopping at the first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from gitteam.errors import BadInput, Finding
from gitteam.team import document
from gitteam.team.document import Invalid, Node
from gitteam.text import quoted

Convert: TypeAlias = Callable[["Reader", Node], Any]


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
            return document.load(data, is_json=self.file.endswith(".json") or data.lstrip().startswith((b"{", b"[")))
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
