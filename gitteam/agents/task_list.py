"""The file behind `run --tasks`: a list of tasks, and which must land before which."""

import hashlib
import re
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from gitteam.team import values
from gitteam.team.document import Invalid, Node
from gitteam.team.model import Pattern, Team
from gitteam.team.patterns import parse_pattern
from gitteam.team.reader import Reader, child, from_text, list_of, suggestion, text
from gitteam.text import quoted
from gitteam.work.inputs import MOST_TASK_CHARACTERS

MOST_TASKS = 1000
# As in "task: Fix issue #12", where nobody means a comment.
_CUT_BY_COMMENT = r"(?m)^[ -]*+task: ++([^#\n]*[^#\s])[ \t]+(#\d+)"
_KEYS = {
    "id": from_text(values.name),
    "role": text,
    "task": text,
    "files": list_of(from_text(parse_pattern)),
    "after": list_of(text),
}


@dataclass(frozen=True)
class Entry:
    """`id` becomes the teammate's name."""

    id: str
    role: str
    task: str
    line: int
    files: tuple[Pattern, ...] = ()
    after: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """Recognises the task when the file is run again, but not another file's task with the same id."""
        return f"{self.id}:{hashlib.sha256(ascii((self.role, self.task.strip())).encode()).hexdigest()[:16]}"


def parse_tasks(data: bytes, file: str, team: Team) -> list[Entry]:
    """Raises `BadInput` with every problem, before anything is spawned."""
    reader, action = Reader(file, "bad-task-list"), f"read the tasks in {quoted(file)}"
    entries: list[Entry] = reader.read(_entries, reader.load(data, action)) or []
    reader.finish(action)
    seen: dict[str, Entry] = {}
    ids = [entry.id for entry in entries]
    cut_short = dict(re.findall(_CUT_BY_COMMENT, data.decode(errors="replace")))
    for entry in entries:
        if (first := seen.setdefault(entry.id.lower(), entry)) is not entry:
            reader.report(entry.line, f"the id {quoted(entry.id)} is already used on line {first.line}", "rename one")
        if team.role(entry.role) is None:
            hint = suggestion(entry.role, [role.name for role in team.roles], "roles")
            reader.report(entry.line, f"{team.file} has no role {quoted(entry.role)}", hint)
        if not 0 < len(entry.task.strip()) <= MOST_TASK_CHARACTERS:
            reader.report(entry.line, f"a task has 1 to {MOST_TASK_CHARACTERS:,} characters", "say what is to be done")
        if number := cut_short.get(entry.task):
            message = f"YAML reads {number} as the start of a comment, which would cut the task short"
            reader.report(entry.line, message, "put the task in quotes")
        for earlier in (name for name in entry.after if name not in ids):
            reader.report(entry.line, f"after: no task has the id {quoted(earlier)}", suggestion(earlier, ids, "ids"))
    try:
        TopologicalSorter({entry.id: entry.after for entry in entries}).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        message = f"these tasks wait for each other: {' after '.join(circle)}"
        reader.report(seen[circle[0].lower()].line, message, "take one of them out of an after list")
    reader.finish(action)
    return entries


def _entries(reader: Reader, node: Node) -> list[Entry]:
    node = child(node, "tasks") if node.pairs and len(node.pairs) == 1 else node
    if not node.items:
        raise Invalid(node.line, "expected a list of tasks", "write each as: - {id: NAME, role: ROLE, task: TEXT}")
    if len(node.items) > MOST_TASKS:
        raise Invalid(node.line, f"there are more than {MOST_TASKS} tasks", "split the file")
    return [entry for item in node.items if (entry := reader.read(_entry, item))]


def _entry(reader: Reader, node: Node) -> Entry | None:
    required = ("id", "role", "task")
    fields = reader.fields(node, _KEYS, required)
    return Entry(line=node.line, **fields) if all(key in fields for key in required) else None
