"""Install the sh scripts that ship with gitteam, filling in the path of the running interpreter."""

from __future__ import annotations

import os
import shlex
import site
import sys
from typing import TYPE_CHECKING

import gitteam
from gitteam.git.layout import read_bytes, relative_to, write_file
from gitteam.git.repo import Repo

if TYPE_CHECKING:
    from pathlib import Path

_PACKAGE = os.path.dirname(gitteam.__file__)
# A wheel has hooks/ and githooks/ inside the package; a clone has them beside it.
_SHIPPED = _PACKAGE if os.path.isdir(f"{_PACKAGE}/githooks") else os.path.dirname(_PACKAGE)


def shipped(name: str) -> Path:
    # Every command loads this module to look for damage, and few have a use for pathlib.
    from pathlib import Path

    return Path(_SHIPPED, name)


def python_command() -> list[str]:
    """Return the command that starts Python isolated from the project's modules and PYTHON* variables."""
    installed_for_user = relative_to(_PACKAGE, os.path.normpath(site.getusersitepackages())) is not None
    return [sys.executable, "-EP" if installed_for_user else "-I"]


def install_script(name: str, destination: str, **values: str) -> None:
    """Copy a script, replacing each @NAME@ with its shell-quoted value. This is safe while the script is running."""
    python, flags = python_command()
    text = shipped(name).read_text()
    for key, value in {"python": python, "python_flags": flags, **values}.items():
        text = text.replace(f"@{key.upper()}@", shlex.quote(value))
    script = os.fsencode(text)
    if not (os.access(destination, os.X_OK) and read_bytes(destination) == script):
        write_file(destination, script, 0o777)


def is_damaged(name: str, path: str) -> bool:
    """True if an installed copy of a shipped script is empty, cut short or zeroed. A missing or other one is not."""
    if not os.path.isfile(path):
        return False
    data = read_bytes(path) or b""
    *whole, last = data.rstrip(b"\0").split(b"\n")
    with open(f"{_SHIPPED}/{name}", "rb") as file:
        lines = file.read().split(b"\n")
    if len(whole) >= len(lines) - 1 and b"\0" not in data:
        return False
    # A first line alone is how a person writes a hook that does nothing.
    if data == lines[0] + b"\n":
        return False
    if b"\0" in (data := data.rstrip(b"\0")):
        return data.startswith((b"\0", b"#!"))
    # Lines with a placeholder differ from one install to the next.
    pairs = zip([*(line + b"\n" for line in whole), last], lines, strict=False)
    return all(b"@" in line or (line + b"\n").startswith(found) for found, line in pairs)


def bin_folder(repo: Repo) -> str:
    """The folder of gitteam's launchers. It has no Python in it, so it is safe to put on an agent's PATH."""
    return f"{repo.local_dir}/bin"
