"""Work out from a project's tracked files how to install it and how to run its tests."""

import re
import shlex

from gitteam.install.node_toolchain import node_toolchain
from gitteam.install.project import ProjectFiles, Toolchain
from gitteam.install.python_toolchain import python_toolchain
from gitteam.rules.manifests import is_manifest
from gitteam.text import listed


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
