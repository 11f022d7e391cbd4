"""Find the programs that a project's gates need, and that this machine lacks or has in too old a version."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable

from gitteam.install.node_toolchain import is_modern_yarn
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
        if name == "python3" and _lacks_venv():
            sentences.append(
                "python3 cannot make a virtual environment; install its venv package, such as python3-venv"
            )
        if name == "yarn" and _needs_corepack(project):
            sentences.append("the project asks for Yarn 2 or newer, and the one on PATH is Yarn 1; run corepack enable")
        oldest = _oldest_allowed(_wanted_range(project, name))
        installed = _installed_version(name) if oldest else None
        if oldest and installed and installed < oldest:
            sentences.append(
                f"the project asks for {name} {_dotted(oldest)} or newer, and the one on PATH is {_dotted(installed)};"
                " the gates may fail until you install that"
            )
    return sentences


def _lacks_venv() -> bool:
    """True for a Python such as Debian's, which has what `venv` needs in a package of its own."""
    return _answer("python3", "-Ic", "import importlib.util as u; print(u.find_spec('ensurepip'))") == "None"


def _needs_corepack(project: ProjectFiles) -> bool:
    """True if `yarn` is the classic one, which starts a newer Yarn only if the project has a copy of it."""
    if not is_modern_yarn(project) or "yarnPath" in project.text(".yarnrc.yml"):
        return False
    is_corepack = "corepack" in os.path.realpath(shutil.which("yarn") or "")
    # Asked in the project, Yarn might run the project's code.
    return not is_corepack and _answer("yarn", "--version", folder="/").startswith("1.")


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
    found = re.search(r"\d+\.\d+\.\d+", _answer(program, "--version"))
    return _parsed(found[0]) if found else None


def _answer(*argv: str, folder: str | None = None) -> str:
    """Return what a program prints, or nothing if it cannot be asked."""
    try:
        ran = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return ran.stdout.decode(errors="replace").strip()


def _parsed(version: str) -> Version:
    return tuple(int(part[:9]) for part in version.split("."))


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
