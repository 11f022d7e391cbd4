"""The ledger's tree as objects, and its stored form."""

import json
import os
import time
from dataclasses import dataclass, field
from typing import Any

from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.model.names import LEDGER_BRANCH
from gitteam.model.task import Block, Completion, Decision, FileNote, Question, Step, Task, Uncertainty, Verdict
from gitteam.text import quoted

VERSION = 1

_PARTS: dict[str, type] = {
    "plan": Step,
    "code_view": FileNote,
    "uncertainties": Uncertainty,
    "questions": Question,
    "completions": Completion,
    "verdicts": Verdict,
    "decisions": Decision,
}
_STORED_ELSEWHERE_OR_DERIVED = ("claims", "counts")


@dataclass
class State:
    """The tasks that have not been removed, oldest first, as of the ledger commit `oid`."""

    oid: str | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    # What was read, so that a write stores only what changed.
    root_entries: dict[str, str] = field(default_factory=dict)
    task_entries: dict[str, str] = field(default_factory=dict)
    task_files: dict[str, bytes] = field(default_factory=dict)

    def live(self) -> list[Task]:
        return [task for task in self.tasks.values() if task.live]

    def find(self, name: str) -> Task | None:
        return next((task for task in reversed(self.tasks.values()) if task.name == name), None)

    def named(self, name: str) -> Task:
        if task := self.find(name):
            return task
        names = ", ".join(task.name for task in self.tasks.values())
        hint = f"the teammates are {names}" if names else "start one with gitteam spawn ROLE TASK"
        raise BadInput("find the teammate", Finding("unknown-teammate", f"no teammate is named {quoted(name)}", hint))


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def encode(task: Task) -> dict[str, bytes]:
    """A task's files by name. Claims can run to thousands, so they are a plain list beside it."""
    files = {f"{task.id}.json": json.dumps(task, default=_stored_fields, indent=1).encode() + b"\n"}
    if task.claims:
        files[f"{task.id}.claims"] = os.fsencode("\0".join(task.claims) + "\0")
    return files


def decode(name: str, data: bytes, claims: bytes = b"") -> Task:
    try:
        fields = json.loads(data)
        parts: dict[str, Any] = {key: [build(**item) for item in fields.get(key, ())] for key, build in _PARTS.items()}
        stored_block = fields.pop("hold", None)
        parts["block"] = Block(**stored_block) if stored_block else None
        return Task(**fields | parts, claims=os.fsdecode(claims).split("\0")[:-1])
    except (ValueError, TypeError, AttributeError) as error:
        raise damaged(f"{name} cannot be read: {error}") from None


def require_known_version(stored: bytes | None) -> None:
    version = (stored or b"").strip()
    if not version.isdigit():
        raise damaged("it has no version")
    if int(version) > VERSION:
        message = f"the ledger has version {int(version)}, and this gitteam reads up to {VERSION}"
        raise CouldNotCheck("read the ledger", Finding("newer-format", message, "upgrade gitteam", unchecked=True))


def damaged(problem: str) -> CouldNotCheck:
    hint = f"a person must move {LEDGER_BRANCH} back to its last good commit; git log {LEDGER_BRANCH} lists them"
    return CouldNotCheck(
        "read the ledger", Finding("bad-ledger", f"{LEDGER_BRANCH} is damaged: {problem}", hint, unchecked=True)
    )


def _stored_fields(part: object) -> dict[str, Any]:
    fields = vars(part).items()
    return {
        "hold" if key == "block" else key: value for key, value in fields if key not in _STORED_ELSEWHERE_OR_DERIVED
    }
