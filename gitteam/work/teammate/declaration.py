"""Read a declaration from flags or from YAML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding
from gitteam.model.names import CONFIDENCES
from gitteam.model.task import FileNote
from gitteam.team.document import Convert, Invalid, Node, Reader, child, list_of, one_of, text
from gitteam.team.patterns import parse_pattern
from gitteam.text import quoted
from gitteam.work.inputs import checked_text

_ACTION = "read the declaration"


@dataclass(frozen=True)
class Declaration:
    intent: str = ""
    confidence: str = ""
    reason: str = ""
    steps: Sequence[str] = ()
    files: Sequence[FileNote] = ()


@dataclass(frozen=True)
class WrapUp:
    """What a teammate adds to its declaration when it runs `done`."""

    all_steps: bool = False
    steps: Sequence[int] = ()
    files: Sequence[FileNote] = ()
    summary: str = ""
    # For a fix to work that had passed `done`: its commits say why any further files changed.
    reasons_from_commits: bool = False


def from_flags(intent: str, confidence: str, reason: str, steps: Sequence[str], files: Sequence[str]) -> Declaration:
    return _checked(intent, confidence, reason, steps, _from_entries(files, _ACTION))


def wrap_up_from_flags(steps: Sequence[int | str], files: Sequence[str], summary: str) -> WrapUp:
    """Read what was given to `done`. Each of `steps` is a number or "all"."""
    action, words = "read the options of done", [str(step) for step in steps]
    for word in words:
        if not re.fullmatch(r"all|[0-9]{1,9}", word):
            hint = "give --steps all, or numbers as in --steps 1 2"
            raise BadInput(action, Finding("bad-usage", f"{quoted(word)} is not a step's number", hint))
    return WrapUp(
        all_steps="all" in words,
        steps=[int(word) for word in words if word != "all"],
        files=_checked_files(_from_entries(files, action)),
        summary=checked_text(summary, "the summary", may_be_empty=True),
    )


def from_yaml(data: bytes) -> Declaration:
    """Read a declaration whose keys are the flags' names, or the record's `plan` and `code_view`."""
    reader = Reader("stdin", "bad-declaration")
    fields = reader.read(lambda _, node: reader.fields(node, _KEYS), reader.load(data, _ACTION)) or {}
    reader.finish(_ACTION)
    steps = [step for key in ("step", "steps", "plan") for step in fields.get(key, ())]
    files = [entry for key in ("file", "files", "code_view") for group in fields.get(key, ()) for entry in group]
    return _checked(fields.get("intent", ""), fields.get("confidence", ""), fields.get("reason", ""), steps, files)


def _checked(intent: str, confidence: str, reason: str, steps: Sequence[str], files: Sequence[FileNote]) -> Declaration:
    if not (intent or confidence or reason or steps or files):
        raise BadInput(_ACTION, Finding("bad-usage", "it says nothing", "gitteam declare --help lists what to give"))
    return Declaration(
        checked_text(intent, "the intent", may_be_empty=True),
        confidence,
        checked_text(reason, "the reason", may_be_empty=True),
        [checked_text(step, "a step") for step in steps],
        _checked_files(files),
    )


def _checked_files(files: Sequence[FileNote]) -> list[FileNote]:
    return [FileNote(entry.pattern, checked_text(entry.why, "the reason for a file")) for entry in files]


def _from_entries(entries: Sequence[str], action: str) -> list[FileNote]:
    try:
        return [_split(entry) for entry in entries]
    except ValueError as error:
        raise BadInput(action, Finding("bad-usage", *error.args)) from None


def _split(entry: str) -> FileNote:
    pattern, _, why = entry.partition(":")
    return _described(pattern, why)


def _described(pattern: str, why: str) -> FileNote:
    if not why.strip():
        raise ValueError(f"{quoted(pattern)} does not say why it changes", "write it as PATTERN:WHY")
    return FileNote(parse_pattern(pattern).text, why)


def _file_entries(reader: Reader, node: Node) -> list[FileNote]:
    """`PATTERN:WHY`, `{PATTERN: WHY, ...}` or `{files: PATTERN, why: WHY}`."""
    try:
        if node.pairs is None:
            return [_split(text(reader, node))]
        if len(node.pairs) == 2 and not child(node, "why").empty:
            pattern = next((value for key, value in node.pairs if key.text != "why"), node)
            return [_described(text(reader, pattern), text(reader, child(node, "why")))]
        return [_described(text(reader, key), value.text or "") for key, value in node.pairs]
    except ValueError as error:
        raise Invalid(node.line, *error.args) from None


def _step(reader: Reader, node: Node) -> str:
    # YAML reads "- parser: accept tabs" as a mapping, where its author wrote a sentence.
    if node.pairs is not None and len(node.pairs) == 1:
        return ": ".join(text(reader, part) for part in node.pairs[0] if not part.empty)
    return text(reader, node)


_KEYS: dict[str, Convert] = {
    "intent": text,
    "confidence": one_of(*CONFIDENCES),
    "reason": text,
    **dict.fromkeys(["steps", "step", "plan"], list_of(_step)),
    **dict.fromkeys(["files", "file", "code_view"], list_of(_file_entries)),
}
