"""Parse a CODEOWNERS file by GitHub's rules, or by GitLab's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gitteam.errors import BadInput, Finding
from gitteam.team.model import Pattern
from gitteam.team.patterns import parse_pattern
from gitteam.text import quoted

MOST_BYTES = 3 * 1024 * 1024
_WORD = r"(?:\\.|\S)+"
_OWNER = r"@[\w.-]+(?:/[\w.-]+)?|[^@\s]+@[^@\s]+"
_GITLAB_OWNER = r"@@?[\w.-]+(?:/[\w.-]+)*|[^@\s]+@[^@\s]+"
_HEADING = r"\s*\^?\[([^\]]+)\](?:\[[^\]]*\])?(\s.*)?"


@dataclass(frozen=True)
class CodeOwners:
    """Each entry is a pattern and its owners in lower case. `skipped` has the lines that the forge would ignore.

    In each section, the last entry that matches wins. `sections` names the section of each line that is in one.
    """

    file: str
    entries: list[tuple[Pattern, list[str]]]
    skipped: list[str]
    sections: dict[int, str] = field(default_factory=dict)


def parse_codeowners(data: bytes, file: str, forge: str | None = None) -> CodeOwners:
    """Unless the team file names the `forge`, a file is GitLab's if its folder or a section's heading says so."""
    if len(data) > MOST_BYTES:
        message = f"{file} is larger than 3 MiB, and GitHub would not read it either"
        raise BadInput("use the team file", Finding("bad-team-file", message, "shorten it", path=file))
    lines = data.decode("utf-8-sig", "surrogateescape").split("\n")
    is_gitlabs = forge == "gitlab" if forge else any(re.fullmatch(_HEADING, line) for line in lines)
    if file.startswith(".gitlab/") or (is_gitlabs and not file.startswith(".github/")):
        return _as_gitlab(lines, file)
    found = CodeOwners(file, [], [])
    for number, line in enumerate(lines, 1):
        if words := re.findall(_WORD, re.sub(r"(?:^|\s)#.*", "", line)):
            try:
                found.entries.append((_pattern(words[0], number), [_owner(word) for word in words[1:]]))
            except ValueError as error:
                found.skipped.append(f"{file}:{number} is skipped: {error.args[0]}")
    return found


def _pattern(written: str, line: int) -> Pattern:
    if written.startswith(("!", "\\#", "./", "[", "^[")):
        raise ValueError(f"{quoted(written)} uses syntax that CODEOWNERS lacks")
    # CODEOWNERS has no character classes, so a bracket is part of a name.
    return _stopping_at_files(parse_pattern(re.sub(r"(?<!\\)\[", r"\\[", written), line))


def _stopping_at_files(pattern: Pattern) -> Pattern:
    """Unlike git, the forges take only the folder's own files for docs/*."""
    return pattern._replace(shallow=pattern.text.endswith("/*") and pattern.text.lstrip("!/") != "**/*")


def _owner(word: str) -> str:
    if not re.fullmatch(_OWNER, word):
        raise ValueError(f"{quoted(word)} is no user, team or email address")
    return word.lower()


def _as_gitlab(lines: Sequence[str], file: str) -> CodeOwners:
    found = CodeOwners(file, [], [])
    section = ""
    defaults: list[str] = []
    for number, line in enumerate(lines, 1):
        words = re.findall(_WORD, line)
        if heading := re.fullmatch(_HEADING, line):
            section, defaults = heading[1].strip().lower(), [*_gitlab_owners(heading[2] or "")]
        elif words and not words[0].startswith("#"):
            try:
                pattern = _gitlab_pattern(words[0], number)
            except ValueError as error:
                found.skipped.append(f"{file}:{number} is skipped: {error.args[0]}")
                continue
            owners = [*_gitlab_owners(" ".join(words[1:]))] or defaults
            found.entries.append((pattern, [] if pattern.negated else owners))
            if section:
                found.sections[number] = section
    # No later line takes an exclusion back.
    found.entries.sort(key=lambda entry: entry[0].negated)
    return found


def _gitlab_pattern(written: str, line: int) -> Pattern:
    if written.startswith(("[", "^[")):
        raise ValueError(f"{quoted(written)} starts no section's heading")
    path = written.removeprefix("!")
    # A path without a leading slash matches at any depth, even if it has a slash further on.
    anywhere = "**/" if "/" in path.rstrip("/") and not path.startswith(("/", "**/")) else ""
    return _stopping_at_files(parse_pattern(written.removesuffix(path) + anywhere + path, line))


def _gitlab_owners(text: str) -> Iterator[str]:
    """GitLab passes over a malformed owner, and takes those after a # too."""
    return (word.lower() for word in re.split(r"[\s,]+", text) if re.fullmatch(_GITLAB_OWNER, word))
