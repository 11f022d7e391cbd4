"""Check gitignore patterns, and compile them into steps for matching."""

import re
from functools import cache

from gitteam.team.model import Pattern
from gitteam.text import quoted

# A step is plain text, None for a wildcard that takes any run, or a class of one character:
# whether it is negated, the two ends of each of its ranges, and its own text. A class also matches that text,
# since web frameworks name folders [id].
Step = str | tuple[bool, str, str] | None
# A segment of a path is a plain name, None for any run of folders, or the steps of a name.
PathPart = str | tuple[Step, ...] | None

MOST_CHARACTERS = 4096
PROTECTED_BY_DEFAULT = (
    "/.gitteam/",
    "/.claude/team.json",
    "/.claude/settings*.json",
    "/.claude/agents/",
    "/.codex/",
    "/.gemini/",
    "/.opencode/",
    "/opencode.json",
    "/opencode.jsonc",
    "/.github/workflows/",
    "/.gitea/workflows/",
    "/.forgejo/workflows/",
    "/.gitlab-ci.yml",
    "/.gitlab/gitteam.yml",
    "/.circleci/",
    "/CODEOWNERS",
    "/.github/CODEOWNERS",
    "/.gitlab/CODEOWNERS",
    "/docs/CODEOWNERS",
)
_STEP = re.compile(r"\*+|\?|\[[!^]?+\]?+(?:\\.|[^\]\\])*+\]|\\.|[^*?\[\\]+|.", re.DOTALL)
_CONTROL = "[\x00-\x1f\x7f\x85\u2028\u2029]"
_SPECIAL = frozenset("*?[\\")
_ANY_CHARACTER = (True, "", "")


def parse_pattern(written: str, line: int = 0) -> Pattern:
    """Check and normalise a pattern. Raises `ValueError(message, hint)`."""
    negation = "!" if written.startswith("!") else ""
    body = written.removeprefix("!")
    body = "/**" if body in (".", "./") else body[1:] if body.startswith("./") else body
    # As in git, spaces at the end count only if they are escaped.
    trimmed = body.rstrip(" ")
    body = f"{trimmed} " if trimmed != body and trimmed.endswith("\\") else trimmed
    _refuse_lookalikes(written, body)
    if not body.strip("/") or body.startswith(("!", "#")) or ("[" in body and not _brackets_are_valid(body)):
        raise ValueError(f"{quoted(written)} is not a gitignore pattern", "write it as in /src/ or *.md")
    return Pattern(negation + body, line)


def literal_pattern(path: str) -> str:
    """Build the pattern that matches this path. A control character cannot be written, so ? replaces it."""
    return "/" + re.sub(_CONTROL, "?", re.sub(r"([\\*?\[]| $)", r"\\\1", path))


@cache
def segments_of(body: str) -> tuple[PathPart, ...]:
    """Compile a pattern into its parts. One with no slash before its end matches at any depth."""
    names = body.strip("/").split("/")
    segments = [None if len(name) > 1 and not name.strip("*") else _segment(name) for name in names]
    if segments[-1] is None:
        # "a/**" is everything inside a, but not a itself.
        segments.append((None,))
    return tuple(segments) if "/" in body.rstrip("/") else (None, *segments)


def _segment(name: str) -> PathPart:
    if _SPECIAL.isdisjoint(name):
        return name
    steps = tuple(_step(part) for part in _STEP.findall(name))
    plain = [step for step in steps if isinstance(step, str)]
    return "".join(plain) if len(plain) == len(steps) else steps


def _step(part: str) -> Step:
    if part[0] == "*":
        return None
    if part == "?":
        return _ANY_CHARACTER
    if part[0] != "[" or len(part) == 1:
        return part[1:] if part[0] == "\\" else part
    negated = part[1] in "!^"
    ranges = re.findall(r"\\?(.)(?:-\\?(.))?", part[1 + negated : -1], re.DOTALL)
    return negated, "".join(low + (high or low) for low, high in ranges), part


def _brackets_are_valid(body: str) -> bool:
    """False for a bracket that is never closed, and for a lone range that runs backwards, as in [z-a]."""
    parts = [part for name in body.split("/") for part in _STEP.findall(name)]
    return "[" not in parts and not any(re.fullmatch(r"\[.-.\]", part) and part[1] > part[3] for part in parts)


def _refuse_lookalikes(written: str, body: str) -> None:
    if len(body) > MOST_CHARACTERS:
        raise ValueError(f"a pattern is longer than {MOST_CHARACTERS:,} characters", "shorten it")
    if "\\" in body and "\\" in re.sub(r"\\[\\*?\[\]!# ]", "", body):
        forward = written.replace("\\", "/")
        raise ValueError(f"{quoted(written)} has a backslash", f"use forward slashes: {forward}")
    if not body.isprintable() and re.search(_CONTROL, body):
        # In double quotes, "src\tests" holds a tab.
        message = f"{quoted(written)} holds a line break, or a backslash that became a control character"
        raise ValueError(message, "use forward slashes, and give each pattern as an item of the list")
    if "//" in body or {".", ".."} & set(body.split("/")):
        raise ValueError(f"{quoted(written)} can match nothing", "write it from the repository's top, as /src/")
    if "[:" in body and ":]" in body:
        raise ValueError(f"{quoted(written)} uses a character class", "write a range such as [a-z]")
