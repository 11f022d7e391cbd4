"""Parse a CODEOWNERS file by GitHub's rules."""

import re
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding
from gitteam.team.model import Pattern
from gitteam.team.patterns import parse_pattern
from gitteam.text import quoted

MOST_BYTES = 3 * 1024 * 1024
_OWNER = r"@[\w.-]+(?:/[\w.-]+)?|[^@\s]+@[^@\s]+"


@dataclass(frozen=True)
class CodeOwners:
    """Each entry is a pattern and its owners in lower case. `skipped` has the lines that GitHub would ignore."""

    file: str
    entries: list[tuple[Pattern, list[str]]]
    skipped: list[str]


def parse_codeowners(data: bytes, file: str) -> CodeOwners:
    if len(data) > MOST_BYTES:
        message = f"{file} is larger than 3 MiB, and GitHub would not read it either"
        raise BadInput("use the team file", Finding("bad-team-file", message, "shorten it", path=file))
    found = CodeOwners(file, [], [])
    for number, line in enumerate(data.decode("utf-8-sig", "surrogateescape").split("\n"), 1):
        if words := re.findall(r"(?:\\.|\S)+", re.sub(r"(?:^|\s)#.*", "", line)):
            try:
                found.entries.append((_pattern(words[0], number), [_owner(word) for word in words[1:]]))
            except ValueError as error:
                found.skipped.append(f"{file}:{number} is skipped: {error.args[0]}")
    return found


def _pattern(written: str, line: int) -> Pattern:
    if written.startswith(("!", "\\#", "./", "[", "^[")):
        raise ValueError(f"{quoted(written)} uses syntax that CODEOWNERS lacks")
    # CODEOWNERS has no character classes, so a bracket is part of a name.
    pattern = parse_pattern(re.sub(r"(?<!\\)\[", r"\\[", written), line)
    if not written.endswith("/*") or written.lstrip("/") == "**/*":
        return pattern
    # Unlike git, GitHub stops here at the folder's own files.
    return pattern._replace(shallow=True)


def _owner(word: str) -> str:
    if not re.fullmatch(_OWNER, word):
        raise ValueError(f"{quoted(word)} is no user, team or email address")
    return word.lower()
