"""Find the files from which an agent would take orders: the CLIs' own, and those that they link to, import or name."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import escape

from gitteam.git import objects
from gitteam.git.repo import Repo

# Loaded whole into a prompt, together with each file that they import as @PATH.
_IMPORTING = r"(?i)(^|/)(CLAUDE|GEMINI|QWEN|AGENTS)(\.\w+)?\.md$|(^|/)\.claude/rules/"
_IMPORT = r"(?<!\S)@(\S*[\w-])"
_SETTINGS = r"(?i)(^|/)(settings(\.local)?\.json|opencode\.jsonc?|hooks\.json|\.mcp\.json|config\.toml)$"
# Settings that give further instruction files by a pattern, by a name that counts in any folder, or in a command.
_PATTERN_KEYS = ("instructions", "model_instructions_file")
_NAME_KEYS = ("fileName", "project_doc_fallback_filenames")
_COMMAND_KEYS = ("command", "args", "plugin")
_STRING_OR_JSONC_EXTRA = r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n)*[\]}])'


def with_references(repo: Repo, commit: str, is_own: Callable[[str], bool]) -> Callable[[str], bool]:
    """Widen `is_own`, a test for instruction files, by all that those files refer to in `commit`."""
    files = {path: entry for path, entry in objects.file_entries(repo, commit).items() if " blob " in entry}
    patterns: set[str] = set()
    found = {path for path in files if is_own(path)}
    unread = [(path, re.search(_IMPORTING, path) is not None) for path in found]
    while unread:
        path, imports = unread.pop()
        is_link = files[path].startswith("120000")
        if not (is_link or imports or re.search(_SETTINGS, path)):
            continue
        text = objects.read_blobs(repo, [objects.entry_oid(files[path])])[0].decode("utf-8-sig", "replace")
        new = set(_linked(path, text) if is_link else _referred_to(path, text)) - patterns
        patterns |= new
        reached = {one for one in files if one not in found and _matches(one, new)} if new else set()
        found |= reached
        unread += [(one, one.endswith(".md") or (imports and is_link)) for one in reached]
    return lambda path: is_own(path) or _matches(path, patterns)


def _matches(path: str, patterns: set[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def _beside(path: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))


def _linked(path: str, destination: str) -> list[str]:
    place = escape(_beside(path, destination))
    return [place, f"{place}/*"]


def _referred_to(path: str, text: str) -> Iterator[str]:
    """Yield a pattern for each file that this one refers to."""
    if not re.search(_SETTINGS, path):
        yield from (escape(_beside(path, name)) for name in re.findall(_IMPORT, text))
        return
    for key, value in _strings(_parsed(path, text)):
        if key in _PATTERN_KEYS:
            yield from (posixpath.normpath(value).replace("**/", "*"), _beside(path, value))
        elif key in _NAME_KEYS:
            yield from (escape(value), f"*/{escape(value)}")
        elif key in _COMMAND_KEYS:
            # A hook's script is usually named from a variable that holds the project's folder.
            words = re.sub(r"""\$(\w+|\{\w+\}|\([^)]*\))/""", "", re.sub("[\"']", "", value)).split()
            yield from (escape(posixpath.normpath(word)) for word in words)
        yield from (escape(_beside(path, name)) for name in re.findall(r"\{file:([^}]+)\}", value))


def _parsed(path: str, text: str) -> object:
    """Parse TOML, or JSON with comments. None if that fails, as the CLI would not load the file either."""
    with suppress(ValueError, RecursionError):
        if path.endswith(".toml"):
            return tomllib.loads(text)
        return json.loads(re.sub(_STRING_OR_JSONC_EXTRA, lambda match: match[1] or "", text, flags=re.DOTALL))
    return None


def _strings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string in parsed settings, with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _strings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner, key)
