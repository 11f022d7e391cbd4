"""The record: the ledger's view of one task, laid out as a YAML file that a reviewer reads in the diff.

yamllint must accept it at its defaults, whatever text it holds. PyYAML's emitter cannot promise that:
it overruns its width, and does not indent lists.
"""

import re
from collections.abc import Mapping
from typing import Any

import yaml
from yaml import ScalarNode
from yaml.resolver import Resolver

from gitteam.errors import Finding
from gitteam.model.task import Task, Uncertainty
from gitteam.team import document
from gitteam.text import printable, quoted, shown

VERSION = 1
_MOST_BYTES = 16 * 1024 * 1024
# A record that is too large to parse could never show that its task has landed.
_MOST_CLAIMS_LISTED = 20_000
# Just above the dashes, the comment covers the whole file, whatever options the project gives Prettier.
_HEADER = "# Written by gitteam done, from the ledger. Do not edit it.\n# prettier-ignore\n---\n"
_WIDTH = 80
_PLAIN = re.compile(r"[\w/.(](?:[^:#]|:(?=\S)|(?<=\S)#)*(?<! )")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def view(task: Task) -> dict[str, object]:
    """Return the record's fields. `done` is the commit that passed; once that is on the target, the task has landed."""
    return {
        "version": VERSION,
        "id": task.id,
        "teammate": task.name,
        "role": task.role,
        "task": printable(task.text),
        "intent": printable(task.intent),
        "confidence": task.confidence,
        "reason": printable(task.reason),
        "plan": [
            {"step": printable(step.text), "state": step.state} | ({"why": printable(step.why)} if step.why else {})
            for step in task.plan
        ],
        "code_view": [{"files": shown(entry.pattern), "why": printable(entry.why)} for entry in task.code_view],
        "claims": _claims(task),
        "grants": [shown(path) for path in sorted(task.held_grants())],
        "uncertainties": [_uncertainty(task, doubt) for doubt in task.uncertainties],
    } | ({"done": task.completion.commit} if task.completion else {})


def render(task: Task) -> bytes:
    return (_HEADER + lay_out(view(task))).encode()


def readable(task: Task) -> str:
    """Write the record's fields for a reviewer, without what only linters need."""
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(view(task), Dumper=dumper, sort_keys=False, allow_unicode=True, width=100)


def parse(data: bytes | None) -> dict[str, object]:
    """Parse a record, with every scalar as text. Invalid data gives no fields, and a newer format only its version."""
    try:
        parsed = document.load(data or b"", most_bytes=_MOST_BYTES).plain()
    except document.Invalid:
        return {}
    fields = parsed if isinstance(parsed, dict) else {}
    return {"version": fields["version"]} if _is_newer(fields) else fields


def stale(task: Task, data: bytes | None) -> list[Finding]:
    """Report a record that is missing or differs from the ledger. Formatting and line endings do not count."""
    if data == (expected := render(task)) or (parsed := parse(data)) == parse(expected):
        return []
    path = task.record_path
    if _is_newer(parsed):
        message = f"{quoted(path)} has version {parsed['version']}, and this gitteam reads up to {VERSION}"
        return [Finding("newer-format", message, "upgrade gitteam", path=path, unchecked=True)]
    message = f"{quoted(path)} {'is missing' if data is None else 'differs from the ledger'}"
    return [Finding("stale-record", message, f"run gitteam done --as {task.name}, which rewrites it", path=path)]


def _claims(task: Task) -> list[str]:
    paths = [shown(path) for path in sorted(task.claims)[:_MOST_CLAIMS_LISTED]]
    if len(task.claims) > len(paths):
        paths.append(f"and {len(task.claims) - len(paths)} more")
    return paths


def _is_newer(fields: dict[str, object]) -> bool:
    version = str(fields.get("version"))
    return version.isdecimal() and len(version) < 10 and int(version) > VERSION


def _uncertainty(task: Task, doubt: Uncertainty) -> dict[str, str]:
    answer = task.answer_to(doubt.id)
    fields = {"id": doubt.id, "doubt": doubt.text, "evidence": doubt.evidence, "answer": answer.text if answer else ""}
    return {key: printable(value) for key, value in fields.items() if value}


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
        import textwrap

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
