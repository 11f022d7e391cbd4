"""Read a project's tracked files, from which `init` works out its toolchains."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Toolchain:
    """How one language's part of a project is tested. `missing` says what could not be worked out."""

    name: str
    test: str | None
    setup: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    missing: str | None = None


class ProjectFiles:
    """The tracked files. One that is absent or does not parse reads as empty."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.paths = set(paths)
        self._read = read

    def text(self, path: str) -> str:
        return self._read(path).decode("utf-8-sig", errors="replace") if path in self.paths else ""

    def ignores(self, name: str) -> bool:
        """True if the top .gitignore lists this file or folder by its name."""
        line = rf"^(/|\*\*/)?{re.escape(name)}\*?/?\s*$"
        return bool(re.search(line, self.text(".gitignore"), re.MULTILINE))

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        """Parse a JSON, TOML or INI file, and follow `keys` to a table in it."""
        try:
            if path.endswith(".json"):
                return table_in(json.loads(self.text(path)), *keys)
            if path.endswith(".toml"):
                return table_in(tomllib.loads(self.text(path)), *keys)
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(self.text(path))
            return table_in({name: dict(section) for name, section in parser.items()}, *keys)
        except (ValueError, RecursionError, configparser.Error):
            return {}


def table_in(value: object, *keys: str) -> dict[str, Any]:
    """Follow keys through nested tables. Anything that is not a table counts as an empty one."""
    if not isinstance(value, dict):
        return {}
    return table_in(value.get(keys[0]), *keys[1:]) if keys else value


def manifest_advice(project: ProjectFiles) -> str | None:
    """Say how to keep check-manifest passing, if the project uses it. It wants every tracked file in the sdist."""
    usual = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "noxfile.py", "Makefile", ".pre-commit-config.yaml")
    others = [path for path in project.paths if re.fullmatch(r"\.github/workflows/.*|.*requirements.*\.(txt|in)", path)]
    texts = [text for text in map(project.text, [*usual, *others]) if re.search("check[-_]manifest", text)]
    if not texts or any(".gitteam" in text for text in [*texts, project.text("MANIFEST.in")]):
        return None
    # It reads setup.cfg only if pyproject.toml has no table for it.
    if project.table("pyproject.toml", "tool", "check-manifest") or "setup.cfg" not in project.paths:
        fix = 'add ".gitteam/**" to ignore under [tool.check-manifest] in pyproject.toml'
    else:
        fix = "add .gitteam/** to ignore under [check-manifest] in setup.cfg"
    return f"check-manifest will report the files in .gitteam as missing from the sdist; {fix}"
