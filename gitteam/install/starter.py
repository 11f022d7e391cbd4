"""Write a first team file that fits the repository's toolchains and the programs on this machine.

It must pass Prettier and yamllint, which disagree about comments after a value and about quotes. So it has neither.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import yaml

from gitteam.install.node_toolchain import is_modern_yarn, node_toolchain
from gitteam.install.project import ProjectFiles, Toolchain
from gitteam.install.python_toolchain import python_toolchain
from gitteam.rules.manifests import is_manifest
from gitteam.text import listed

Version = tuple[int, ...]

_SECONDS = 10
# The oldest version that a range such as ">=3.9,<4", "~=3.9", "^20.1" or "20.x" allows.
_LOWER_BOUND = re.compile(r"(?:^|[>^~]=?|==)\s*v?(\d+(?:\.\d+)*)")
_WIDTH = 80
_HEAD = """\
# The team. Only the copy on the target branch counts, so commit changes there.
{for_prettier}---
version: 2
target: {target}

roles:
  # It may write every file but the protected ones, such as this file and CI's.
  - name: coder
  #   # No other role may write these paths.
  #   owns_files: [/src/]
  #   # Another agent, the role below, must score the work 7 out of 10.
  #   judge: reviewer
  #   # A person must approve the work.
  #   approve: true
  #   # US dollars for each task.
  #   budget: 5
  # - name: reviewer
  #   read_only: true

# Teammates may change the same file. Only a write that conflicts is refused.
claims: merge
# Each task becomes one commit on the target.
landing: squash
"""


def find_toolchains(project: ProjectFiles) -> list[Toolchain]:
    """Return a toolchain for each language with a manifest at the top. A Makefile counts if they give no test."""
    has_python = any(name in project.paths for name in ("pyproject.toml", "setup.py", "requirements.txt"))
    python = python_toolchain(project) if has_python else None
    found = [one for one in (python, node_toolchain(project), _cargo(project), _go(project)) if one]
    if tested := [one for one in found if one.test]:
        return tested
    if make := _make(project):
        return [*(Toolchain(one.name, None, one.setup, one.programs) for one in found), make]
    if found:
        return found
    if others := sorted(path for path in project.paths if path.count("/") <= 1 and is_manifest(path.split("/")[-1])):
        missing = (
            f"no test command follows from {listed(others)}: init knows Python, Node, Cargo, Go and Make, at the top"
        )
        return [Toolchain("tests", None, missing=missing)]
    if (scripts := python_toolchain(project)).test:
        return [scripts]
    missing = "there is no pyproject.toml, package.json, Cargo.toml, go.mod or Makefile with a test target"
    return [Toolchain("tests", None, missing=missing)]


def _cargo(project: ProjectFiles) -> Toolchain | None:
    if "Cargo.toml" not in project.paths:
        return None
    is_workspace = "workspace" in project.table("Cargo.toml")
    # If the teammate's first build wrote the lock file instead, `remove` would take it for work.
    ignores_lock = "Cargo.lock" not in project.paths and project.ignores("Cargo.lock")
    test = "cargo test --workspace" if is_workspace else "cargo test"
    return Toolchain("cargo", test, ["cargo fetch"] if ignores_lock else [], ["cargo"])


def _go(project: ProjectFiles) -> Toolchain | None:
    modules = re.findall(r"^\s*(?:use\s+)?(\.\S*)\s*(?://.*)?$", project.text("go.work"), re.MULTILINE)
    if not modules and "go.mod" not in project.paths:
        return None
    packages = [f"{module.rstrip('/')}/..." for module in modules or ["."]]
    return Toolchain("go", shlex.join(["go", "test", *packages]), programs=["go"])


def _make(project: ProjectFiles) -> Toolchain | None:
    makefile = next(filter(None, map(project.text, ("GNUmakefile", "makefile", "Makefile"))), "")
    targets = " ".join(re.findall(r"^([\w -]+):(?!:?=)", makefile, re.MULTILINE)).split()
    target = next((name for name in ("test", "tests", "check") if name in targets), None)
    return Toolchain("make", f"make {target}", programs=["make"]) if target else None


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


@dataclass(frozen=True)
class Starter:
    """`missing` has a sentence for each thing that the person must still provide."""

    text: str
    gates: list[str]
    setup: str | None
    missing: list[str]


def starter_for(target: str, project: ProjectFiles) -> Starter:
    toolchains = find_toolchains(project)
    gates = {one.name: one.test for one in toolchains if one.test}
    steps = ["git submodule update --init --recursive"] if project.text(".gitmodules").strip() else []
    # With no gate, nothing shows that the setup is right, and a wrong one would stop every spawn.
    if gates:
        steps += [step for one in toolchains for step in one.setup]

    for_prettier = "# prettier-ignore\n" if _configures_prettier(project) else ""
    lines = [_HEAD.format(target=target if _is_plain(target) else json.dumps(target), for_prettier=for_prettier)]
    if steps:
        lines += ["# Runs in each new worktree, and before the gates.", "worktree:", *_setting("  setup", steps), ""]
    lines.append("# Each command must pass on the merged tree before a branch lands.")
    lines += ["gates:"] if gates else ["# gates:", "#   - name: tests", "#     run: YOUR TEST COMMAND"]
    for name, test in gates.items():
        lines += [f"  - name: {name if len(gates) > 1 else 'tests'}", *_setting("    run", test.split(" && "))]

    missing = [f"{one.missing}; add your test command under gates" for one in toolchains if one.missing]
    if gates:
        missing += missing_programs(project, (program for one in toolchains for program in one.programs))
    return Starter("\n".join(lines) + "\n", list(gates.values()), " && ".join(steps) or None, missing)


def _configures_prettier(project: ProjectFiles) -> bool:
    """True if Prettier may run with other options than its defaults, such as a wider indent."""
    has_config = any(path.startswith((".prettierrc", "prettier.config.")) for path in project.paths)
    return has_config or "prettier" in project.text("package.json") + project.text(".pre-commit-config.yaml")


def _setting(key: str, steps: Sequence[str]) -> list[str]:
    """Write a key whose value runs the shell commands in turn: on one line if that fits, else as a block."""
    whole = " && ".join(steps)
    if len(line := f"{key}: {whole}") <= _WIDTH and _is_plain(whole):
        return [line]
    indent = " " * (len(key) - len(key.lstrip()) + 2)
    lines = [f"{key}: |-"]
    for position, step in enumerate(steps, 1):
        first, *words = re.findall(r"(?:'[^']*'|\S)+", step)
        lines.append(indent + first)
        for word in words:
            if len(f"{lines[-1]} {word} &&") <= _WIDTH:
                lines[-1] += f" {word}"
            else:
                lines[-1] += " \\"
                lines.append(f"{indent}  {word}")
        if position < len(steps):
            lines[-1] += " &&"
    return lines


def _is_plain(value: str) -> bool:
    """True if YAML reads the value as that very text when it has no quotes."""
    try:
        return bool(yaml.safe_load(f"key: {value}") == {"key": value})
    except (yaml.YAMLError, ValueError):
        return False
