"""The fields of a form or of an address, each a list of texts."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from gitteam.api import BadInput, Finding
from gitteam.team import values


class Form:
    def __init__(self, fields: Mapping[str, list[str]]) -> None:
        self._fields = fields

    @classmethod
    def of_json(cls, body: bytes) -> "Form | None":
        try:
            fields = json.loads(body)
            is_whole = all(isinstance(one, list) and {str} >= set(map(type, one)) for one in fields.values())
        except (ValueError, AttributeError, RecursionError):
            return None
        return cls(fields) if is_whole else None

    def __getitem__(self, name: str) -> str:
        return next(reversed(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        return self._fields.get(name, [])

    def flag(self, name: str) -> bool:
        return bool(self[name])

    def items_of(self, name: str, kind: type) -> list[Any]:
        """Read a field that holds a JSON list, which keeps any file's name exact."""
        try:
            items = json.loads(self[name] or "[]")
        except (ValueError, RecursionError):
            items = None
        if not (isinstance(items, list) and all(isinstance(item, kind) for item in items)):
            raise BadInput("read the form", Finding("bad-usage", f"{name} is no list", "reload the page"))
        return items

    def dollars(self, name: str) -> float | None:
        return self._number(name, values.dollars)

    def duration(self, name: str) -> float | None:
        return self._number(name, values.duration)

    def count(self, name: str) -> int | None:
        number = self._number(name, values.whole_number(1))
        return None if number is None else int(number)

    def _number(self, name: str, parse: Callable[[str], float]) -> float | None:
        try:
            return parse(self[name].strip()) if self[name].strip() else None
        except ValueError as error:
            message, *hint = error.args
            raise BadInput(f"read the {name}", Finding("bad-usage", message, "; ".join(hint))) from None
