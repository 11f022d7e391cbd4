"""Install the sh scripts that ship with gitteam, filling in the path of the running interpreter."""

import os
import shlex
import site
import sys
from pathlib import Path

import gitteam
from gitteam.git.layout import write_file
from gitteam.git.repo import Repo

_PACKAGE = Path(gitteam.__file__).parent


def shipped(name: str) -> Path:
    """Find a shipped file. A wheel has hooks/ and githooks/ inside the package; a clone has them beside it."""
    return _PACKAGE / name if (_PACKAGE / "githooks").is_dir() else _PACKAGE.parent / name


def python_command() -> list[str]:
    """Return the command that starts Python isolated from the project's modules and PYTHON* variables."""
    installed_for_user = _PACKAGE.is_relative_to(site.getusersitepackages())
    return [sys.executable, "-EP" if installed_for_user else "-I"]


def install_script(name: str, destination: str, **values: str) -> None:
    """Copy a script, replacing each @NAME@ with its shell-quoted value. This is safe while the script is running."""
    python, flags = python_command()
    text = shipped(name).read_text()
    for key, value in {"python": python, "python_flags": flags, **values}.items():
        text = text.replace(f"@{key.upper()}@", shlex.quote(value))
    script = os.fsencode(text)
    if not (os.access(destination, os.X_OK) and Path(destination).read_bytes() == script):
        write_file(destination, script, 0o777)


def is_damaged(name: str, path: str) -> bool:
    """True if an installed copy of a shipped script is empty, cut short or zeroed. A missing or other one is not."""
    if not os.path.isfile(path):
        return False
    data = Path(path).read_bytes()
    *whole, last = data.rstrip(b"\0").split(b"\n")
    lines = shipped(name).read_bytes().split(b"\n")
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
