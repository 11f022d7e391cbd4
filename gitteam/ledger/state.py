"""The ledger's tree as objects, and its stored form.

Format 1 is what gitteam 0.1.0 reads and writes. Format 2 may hold fields that 0.1.0 does not know, and would
report as damage. To store a new attribute, give it a default in model/task.py and a row in `FIELDS`:

    Field("priority", since=2, feature="a task's priority"),
"""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.model.names import LEDGER_BRANCH
from gitteam.model.task import Block, Completion, Decision, FileNote, Question, Step, Stored, Task, Uncertainty, Verdict
from gitteam.text import quoted

# The format of a new ledger, and the newest that this gitteam reads.
FIRST_VERSION = 1
VERSION = 2

_Part = TypeVar("_Part", bound=Stored)


class Field(NamedTuple):
    """One key of a stored object."""

    key: str
    # The format that introduced it. A field from after the first is left out while it has its default.
    since: int
    # What a user knows it as, to fit "... needs ledger format 2".
    feature: str = ""
    # The class of the objects in its list, or of its one optional object.
    list_of: type[Stored] | None = None
    one: type[Stored] | None = None
    # The attribute that holds it, if that is not named like the key.
    attribute: str = ""


def _first(*keys: str) -> list[Field]:
    return [Field(key, since=1) for key in keys]


# In the order in which they are written. A task's claims have a file of their own.
FIELDS: dict[type[Stored], list[Field]] = {
    Task: [
        *_first("id", "name", "role", "text", "branch", "base", "created", "after", "batch_key"),
        *_first("intent", "confidence", "reason"),
        Field("plan", since=1, list_of=Step),
        Field("code_view", since=1, list_of=FileNote),
        Field("grants", since=1),
        Field("uncertainties", since=1, list_of=Uncertainty),
        Field("questions", since=1, list_of=Question),
        Field("completions", since=1, list_of=Completion),
        Field("verdicts", since=1, list_of=Verdict),
        Field("decisions", since=1, list_of=Decision),
        *_first("spend", "seconds"),
        Field("hold", since=1, one=Block, attribute="block"),
        *_first("pull_request", "removed"),
        Field("model", since=2, feature="a task's own model"),
        Field("tokens", since=2, feature="a count of tokens"),
        Field("made_branch", since=2, feature="a branch with a name of your choice"),
    ],
    Step: [*_first("text", "state", "why")],
    FileNote: [*_first("pattern", "why")],
    Uncertainty: [*_first("id", "text", "evidence")],
    Question: [*_first("id", "text", "paths")],
    Completion: [*_first("commit", "at", "gates", "landed", "returned")],
    Verdict: [*_first("commit", "at", "judge", "score", "findings", "covers")],
    Decision: [*_first("kind", "by", "at", "subject", "text", "rule", "paths", "amounts", "signature")],
    Block: [*_first("rule", "message")],
}


@dataclass
class State:
    """The tasks that have not been removed, oldest first, as of the ledger commit `oid`."""

    oid: str | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    # What was read, so that a write stores only what changed.
    root_entries: dict[str, str] = field(default_factory=dict)
    task_entries: dict[str, str] = field(default_factory=dict)
    task_files: dict[str, bytes] = field(default_factory=dict)
    version: int = FIRST_VERSION

    def raise_version(self, version: int) -> None:
        """Have the next write store this format's number, unless the ledger has a later one."""
        if version > self.version:
            self.version = version
            self.root_entries.pop("version", None)

    def unknown_task_entries(self) -> dict[str, str]:
        """The entries of the tasks folder that are neither a task nor its claims."""
        return {name: entry for name, entry in self.task_entries.items() if name not in self.task_files}

    def live(self) -> list[Task]:
        return [task for task in self.tasks.values() if task.live]

    def find(self, name: str) -> Task | None:
        return next((task for task in reversed(self.tasks.values()) if task.name == name), None)

    def named(self, name: str) -> Task:
        if task := self.find(name):
            return task
        names = ", ".join(task.name for task in self.tasks.values())
        hint = f"the teammates are {names}" if names else "start one with gitteam spawn [ROLE] 'TASK'"
        raise BadInput("find the teammate", Finding("unknown-teammate", f"no teammate is named {quoted(name)}", hint))


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def encode(task: Task) -> dict[str, bytes]:
    """Return a task's files by name. There can be thousands of claims, so they get a plain file of their own."""
    files = {f"{task.id}.json": json.dumps(to_json(task), indent=1).encode() + b"\n"}
    if task.claims:
        files[f"{task.id}.claims"] = os.fsencode("\0".join(task.claims) + "\0")
    return files


def decode(name: str, data: bytes, claims: bytes = b"") -> Task:
    try:
        task = from_json(Task, json.loads(data))
    except (ValueError, TypeError, AttributeError) as error:
        raise damaged(f"{name} cannot be read: {error}") from None
    task.claims = os.fsdecode(claims).split("\0")[:-1]
    return task


def to_json(part: Stored, *, with_defaults: bool = False) -> dict[str, Any]:
    """Return the stored form of a task or a part. `with_defaults` leaves no field out."""
    stored: dict[str, Any] = {}
    for row, value in _values(part, with_defaults):
        if row.list_of:
            stored[row.key] = [to_json(item, with_defaults=with_defaults) for item in value]
        elif row.one and value:
            stored[row.key] = to_json(value, with_defaults=with_defaults)
        else:
            stored[row.key] = value
    return stored | part.unknown_fields


def from_json(kind: type[_Part], stored: dict[str, Any]) -> _Part:
    if not isinstance(stored, dict):
        raise TypeError(f"expected an object, and found {type(stored).__name__}")
    unknown = dict(stored)
    values: dict[str, Any] = {}
    for row in FIELDS[kind]:
        if row.key in stored:
            value = unknown.pop(row.key)
            if row.list_of:
                value = [from_json(row.list_of, item) for item in value]
            elif row.one:
                value = from_json(row.one, value) if value else None
            values[row.attribute or row.key] = value
    return kind(**values, unknown_fields=unknown)


def fields_newer_than(version: int, part: Stored) -> Iterator[Field]:
    """Yield the fields in use, at any depth, that a ledger of this format cannot hold."""
    for row, value in _values(part, with_defaults=False):
        if row.since > version:
            yield row
        if row.list_of:
            for item in value:
                yield from fields_newer_than(version, item)
        elif row.one and value:
            yield from fields_newer_than(version, value)


def require_known_version(stored: bytes | None) -> None:
    version = (stored or b"").strip()
    if not version.isdigit():
        raise damaged("it has no version")
    if int(version) > VERSION:
        message = f"the ledger has version {int(version)}, and this gitteam reads up to {VERSION}"
        raise CouldNotCheck("read the ledger", Finding("newer-format", message, "upgrade gitteam", unchecked=True))


def damaged(problem: str, hint: str = "") -> CouldNotCheck:
    hint = (
        hint or f"a person must move {LEDGER_BRANCH} back to its last good commit; git log {LEDGER_BRANCH} lists them"
    )
    return CouldNotCheck(
        "read the ledger", Finding("bad-ledger", f"{LEDGER_BRANCH} is damaged: {problem}", hint, unchecked=True)
    )


def _values(part: Stored, with_defaults: bool) -> Iterator[tuple[Field, Any]]:
    for row in FIELDS[type(part)]:
        attribute = row.attribute or row.key
        value = getattr(part, attribute)
        if with_defaults or row.since == FIRST_VERSION or value != _default(part, attribute):
            yield row, value


def _default(part: Stored, attribute: str) -> object:
    declared = part.__dataclass_fields__[attribute]
    return declared.default_factory() if callable(declared.default_factory) else declared.default
