"""Write JSON as a project's Prettier would, and keep the text of whatever a person wrote in the file before.

Prettier does not read .git/info/exclude, so it checks the settings file that gitteam hides there.
"""

import contextlib
import json
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from gitteam.install.project import table_in

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[][{},]')
_OPTION = re.compile(r"""\b(tabWidth|useTabs|printWidth|endOfLine)["']?\s*[:=]\s*["']?(\w+)""")
_EDITORCONFIG_KEYS = {"indent_size": "tabWidth", "max_line_length": "printWidth", "end_of_line": "endOfLine"}


@dataclass(frozen=True)
class Style:
    """Prettier's options that shape JSON, at their defaults."""

    indent: str = "  "
    tab_width: int = 2
    width: int = 80
    newline: str = "\n"


def project_style(root: str, path: str) -> Style:
    """Read the options for `path` from the top of a checkout. Those that only running code would show are missed."""
    options = _editorconfig(_text(Path(root, ".editorconfig")), path) | _prettier_config(root, path)
    numbers = {key: int(str(value)) for key, value in options.items() if re.fullmatch(r"[0-9]{1,4}", str(value))}
    tab_width = numbers.get("tabWidth", Style.tab_width)
    indent = "\t" if str(options.get("useTabs")).lower() == "true" else " " * tab_width
    newline = "\r\n" if options.get("endOfLine") == "crlf" else "\n"
    return Style(indent, tab_width, numbers.get("printWidth", Style.width), newline)


def render(value: dict[str, Any], style: Style, old: str = "") -> str:
    """Write `value`. `old` is valid JSON or empty; its indent stays, and so does the text of each unchanged value."""
    if indent := re.match(r'\s*\{\r?\n([ \t]+)"', old):
        style = replace(style, indent=indent[1], newline="\r\n" if "\r\n" in old else "\n")
    return _render(value, style, old.strip(), "", 0) + style.newline


def _render(value: Any, style: Style, old: str, margin: str, beside: int) -> str:
    """`beside` counts the characters that share the value's line: its key and its comma."""
    if old and json.loads(old) == value:
        return old
    flat = json.dumps(value, ensure_ascii=False)
    if not value or not isinstance(value, dict | list):
        return flat
    inner, lines = margin + style.indent, []
    if isinstance(value, dict):
        texts = _members(old) if old.startswith("{") else {}
        for position, (key, item) in enumerate(value.items(), 1):
            label = f"{json.dumps(key, ensure_ascii=False)}: "
            lines.append(label + _render(item, style, texts.get(key, ""), inner, len(label) + (position < len(value))))
    else:
        fits = len(margin.expandtabs(style.tab_width)) + beside + len(flat) <= style.width
        if fits and not any(isinstance(item, dict | list) for item in value):
            return flat
        earlier = _parts(old) if old.startswith("[") else []
        for item in value:
            same = next((text for text in earlier if json.loads(text) == item), "")
            lines.append(_render(item, style, same, inner, 1))
    body = f",{style.newline}".join(inner + line for line in lines)
    return style.newline.join([flat[0], body, margin + flat[-1]])


def _parts(text: str) -> list[str]:
    """Split the text of an array or an object at its own commas."""
    parts, depth, start = [], 0, 1
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return list(filter(None, parts))


def _members(text: str) -> dict[str, str]:
    """Map an object's keys to the text of their values."""
    members = {}
    for part in _parts(text):
        key, end = json.JSONDecoder().raw_decode(part)
        members[key] = part[end:].partition(":")[2].strip()
    return members


def _prettier_config(root: str, path: str) -> dict[str, Any]:
    config: dict[str, Any] = {}
    with contextlib.suppress(ValueError):
        config = table_in(json.loads(_text(Path(root, "package.json"))), "prettier")
    files = sorted([*Path(root).glob(".prettierrc*"), *Path(root).glob("prettier.config.*")])
    if files and not config:
        config = _parsed(files[0])
    overrides = config.get("overrides")
    for override in map(table_in, overrides if isinstance(overrides, list) else ()):
        if _matches(override.get("files"), path) and not _matches(override.get("excludeFiles"), path):
            config = config | table_in(override, "options")
    return config


def _parsed(file: Path) -> dict[str, Any]:
    text = _text(file)
    if file.suffix in ("", ".json", ".yaml", ".yml"):
        with contextlib.suppress(yaml.YAMLError, ValueError):
            return table_in(yaml.safe_load(text.expandtabs(2)))
    # JavaScript, JSON5 or TOML: take the plain options before any overrides.
    return dict(_OPTION.findall(re.sub(r"(?m)^\s*(//|#).*", "", text).partition("overrides")[0]))


def _editorconfig(text: str, path: str) -> dict[str, Any]:
    settings, applies = {}, False
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            applies = _matches(line[1:].removesuffix("]"), path)
        elif applies:
            key, _, value = line.lower().partition("=")
            settings[key.strip()] = value.strip()
    options = {option: settings[key] for key, option in _EDITORCONFIG_KEYS.items() if key in settings}
    return options | {"useTabs": settings.get("indent_style") == "tab"}


def _matches(globs: object, path: str) -> bool:
    """True if a glob, or one in a list, matches the path or its last part."""
    if isinstance(globs, list):
        return any(_matches(glob, path) for glob in globs)
    glob = str(globs)
    if braces := re.search(r"\{([^{}]*)\}", glob):
        return _matches([glob.replace(braces[0], choice, 1) for choice in braces[1].split(",")], path)
    return fnmatchcase(path, glob.lstrip("/")) or fnmatchcase(path.rpartition("/")[2], glob)


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_bytes().decode("utf-8-sig", errors="replace")
    return ""
