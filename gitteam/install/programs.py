"""Find the programs that a project's gates need, and that this machine lacks or has in too old a version."""

import re
import shutil
import subprocess
from collections.abc import Iterable

from gitteam.install.project import ProjectFiles

Version = tuple[int, ...]

_SECONDS = 10
# The oldest version that a range such as ">=3.9,<4", "~=3.9", "^20.1" or "20.x" allows.
_LOWER_BOUND = re.compile(r"(?:^|[>^~]=?|==)\s*v?(\d+(?:\.\d+)*)")


def missing_programs(project: ProjectFiles, programs: Iterable[str]) -> list[str]:
    """Write a sentence for each program that the person must install."""
    sentences = []
    for name in dict.fromkeys(programs):
        if not shutil.which(name):
            sentences.append(f"{name} is not on PATH, and the gates need it; install it")
            continue
        oldest = _oldest_allowed(_wanted_range(project, name))
        installed = _installed_version(name) if oldest else None
        if oldest and installed and installed < oldest:
            sentences.append(
                f"the project asks for {name} {_dotted(oldest)} or newer, and the one on PATH is {_dotted(installed)};"
                " the gates may fail until you install that"
            )
    return sentences


def _wanted_range(project: ProjectFiles, program: str) -> str:
    """Read which versions the project supports. uv, Poetry, Cargo and Go see to that themselves."""
    if program == "node":
        return str(project.table("package.json", "engines").get("node", ""))
    if program == "python3":
        in_setup_cfg = project.table("setup.cfg", "options").get("python_requires", "")
        return str(project.table("pyproject.toml", "project").get("requires-python", in_setup_cfg))
    return ""


def _oldest_allowed(wanted: str) -> Version | None:
    bounds = [_LOWER_BOUND.search(choice.strip()) for choice in wanted.split("||")]
    return min(_parsed(bound[1]) for bound in bounds if bound) if all(bounds) else None


def _installed_version(program: str) -> Version | None:
    try:
        ran = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"\d+\.\d+\.\d+", ran.stdout)
    return _parsed(found[0].decode()) if found else None


def _parsed(version: str) -> Version:
    return tuple(int(part[:9]) for part in version.split("."))


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
