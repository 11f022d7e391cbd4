"""The sh scripts that ship with gitteam, bound to the interpreter that runs it."""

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
    """A wheel carries hooks/ and githooks/ inside the package; a clone has them beside it."""
    return _PACKAGE / name if (_PACKAGE / "githooks").is_dir() else _PACKAGE.parent / name


def python_command() -> list[str]:
    """Isolated, so that neither the project's modules nor PYTHON* variables get into a guard."""
    installed_for_user = _PACKAGE.is_relative_to(site.getusersitepackages())
    return [sys.executable, "-EP" if installed_for_user else "-I"]


def install_script(name: str, destination: str, **values: str) -> None:
    """Copy a script, putting shell-quoted `values` for its @NAME@ blanks. Safe while it is running."""
    python, flags = python_command()
    text = shipped(name).read_text()
    for key, value in {"python": python, "python_flags": flags, **values}.items():
        text = text.replace(f"@{key.upper()}@", shlex.quote(value))
    script = os.fsencode(text)
    if not (os.access(destination, os.X_OK) and Path(destination).read_bytes() == script):
        write_file(destination, script, 0o777)


def bin_folder(repo: Repo) -> str:
    """Holds only gitteam's launchers, so it can go on an agent's PATH without bringing a Python along."""
    return f"{repo.local_dir}/bin"
