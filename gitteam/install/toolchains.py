"""Work out from a project's tracked files how to install it and how to run its tests."""

import configparser
import json
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from posixpath import dirname, normpath
from typing import Any

from gitteam.rules.manifests import is_manifest
from gitteam.text import listed

_PYTHON = ".venv/bin/python"
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_PYTHON_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests)\.py")
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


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

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        """Parse a JSON, TOML or INI file, and follow `keys` to a table in it."""
        try:
            if path.endswith(".json"):
                return _table(json.loads(self.text(path)), *keys)
            if path.endswith(".toml"):
                return _table(tomllib.loads(self.text(path)), *keys)
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(self.text(path))
            return _table({name: dict(section) for name, section in parser.items()}, *keys)
        except (ValueError, RecursionError, configparser.Error):
            return {}


def find_toolchains(project: ProjectFiles) -> list[Toolchain]:
    """Return a toolchain for each language with a manifest at the top. A Makefile counts if they give no test."""
    has_python = any(name in project.paths for name in ("pyproject.toml", "setup.py", "requirements.txt"))
    found = [
        one for one in (_python(project) if has_python else None, _node(project), _cargo(project), _go(project)) if one
    ]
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
    if (scripts := _python(project)).test:
        return [scripts]
    missing = "there is no pyproject.toml, package.json, Cargo.toml, go.mod or Makefile with a test target"
    return [Toolchain("tests", None, missing=missing)]


def _table(value: object, *keys: str) -> dict[str, Any]:
    """Follow keys through nested tables. Anything that is not a table counts as an empty one."""
    if not isinstance(value, dict):
        return {}
    return _table(value.get(keys[0]), *keys[1:]) if keys else value


# Python


def _python(project: ProjectFiles) -> Toolchain:
    pyproject = project.table("pyproject.toml")
    if "uv.lock" in project.paths:
        program, setup = "uv", _uv_setup(project, pyproject)
    elif "poetry.lock" in project.paths or _table(pyproject, "tool", "poetry"):
        program, setup = "poetry", _poetry_setup(project, pyproject)
    else:
        program, setup = "python3", _pip_setup(project, pyproject)
    tests = sorted(filter(_PYTHON_TEST.fullmatch, project.paths))
    configured = _table(pyproject, "tool", "pytest") or "pytest.ini" in project.paths
    if not (tests or configured):
        return Toolchain("python", None, setup, [program], "there are no Python tests: no file is named test_*.py")
    manifests = "".join(project.text(path) for path in project.paths if is_manifest(path))
    if "manage.py" in project.paths and "pytest" not in manifests:
        return Toolchain("python", f"{_PYTHON} manage.py test", setup, [program])
    test = f"{_PYTHON} -m pytest -q"
    if not _is_package(project, pyproject) and any(re.fullmatch(r"src/.*\.py", path) for path in project.paths):
        test += " -o pythonpath=src"
    if tests and not configured and all(path.split("/")[-1] == "tests.py" for path in tests):
        test += " -o python_files=tests.py"
    return Toolchain("python", test, setup, [program])


def _for_tests(groups: Mapping[str, object]) -> list[str]:
    """Choose among extras or dependency groups the one, if any, that holds what the tests need."""
    usual = [name for name in _TEST_GROUPS if name in groups]
    with_pytest = [name for name in [*usual, *groups] if "pytest" in str(groups[name])]
    return [*[name for name in usual if name != "dev"], *with_pytest, *usual][:1]


def _is_package(project: ProjectFiles, pyproject: dict[str, Any]) -> bool:
    return "setup.py" in project.paths or "project" in pyproject or "build-system" in pyproject


def _locks_pytest(project: ProjectFiles, lock: str) -> bool:
    return 'name = "pytest"' in project.text(lock)


def _uv_setup(project: ProjectFiles, pyproject: dict[str, Any]) -> list[str]:
    words = ["uv", "sync", "--frozen"]
    if _table(pyproject, "tool", "uv", "workspace"):
        words.append("--all-packages")
    words += [f"--group={name}" for name in _for_tests(_table(pyproject, "dependency-groups"))]
    words += [f"--extra={name}" for name in _for_tests(_table(pyproject, "project", "optional-dependencies"))]
    return [shlex.join(words), *([] if _locks_pytest(project, "uv.lock") else ["uv pip install pytest"])]


def _poetry_setup(project: ProjectFiles, pyproject: dict[str, Any]) -> list[str]:
    poetry = _table(pyproject, "tool", "poetry")
    words = ["POETRY_VIRTUALENVS_IN_PROJECT=true", "poetry", "install"]
    words += [f"--with={name}" for name in _for_tests(_table(poetry, "group") | _table(pyproject, "dependency-groups"))]
    extras = _table(poetry, "extras") | _table(pyproject, "project", "optional-dependencies")
    words += [f"--extras={name}" for name in _for_tests(extras)]
    module = re.sub(r"[-.]", "_", str(_table(pyproject, "project").get("name") or poetry.get("name"))).lower()
    if "packages" not in poetry and not any(
        re.match(rf"(src/)?{re.escape(module)}(/|\.py$)", path) for path in project.paths
    ):
        words.append("--no-root")
    has_pytest = _locks_pytest(project, "poetry.lock") or "pytest" in str(poetry)
    steps = [shlex.join(words), *([] if has_pytest else [f"{_PYTHON} -m pip install -q pytest"])]
    # Poetry always writes a lock file, which would count as the teammate's uncommitted work.
    return steps if "poetry.lock" in project.paths else [*steps, "git clean -fq poetry.lock"]


def _pip_setup(project: ProjectFiles, pyproject: dict[str, Any]) -> list[str]:
    steps, install = ["python3 -m venv .venv"], f"{_PYTHON} -m pip install -q"
    if not re.search(r"^/?\.venv\*?/?\s*$", project.text(".gitignore"), re.MULTILINE):
        # Before Python 3.13, a virtual environment does not hide itself from git add.
        steps.append("echo '*' >.venv/.gitignore")
    words = ["pytest", *(f"--requirement={path}" for path in _requirement_files(project))]
    if _is_package(project, pyproject):
        in_setup_py = project.text("setup.py").partition("extras_require")[2]
        extras = {
            **dict.fromkeys(re.findall(r"""["'](tests?|testing|dev)["']\s*:""", in_setup_py), ""),
            **project.table("setup.cfg", "options.extras_require"),
            **_table(pyproject, "project", "optional-dependencies"),
        }
        words += ["-e", "." + "".join(f"[{name}]" for name in _for_tests(extras))]
    if groups := _for_tests(_table(pyproject, "dependency-groups")):
        steps.append(f"{install} 'pip>=25.1'")
        words.append(f"--group={groups[0]}")
    # Lines with a condition or a substitution mean something only to tox.
    for line in str(project.table("tox.ini", "testenv").get("deps", "")).splitlines():
        requirement = line.partition("#")[0].strip()
        if re.fullmatch(r"\w[\w .,<>=!~*\[\]-]*", requirement) and requirement != "pytest":
            words.append(requirement)
    return [*steps, f"{install} {shlex.join(words)}"]


def _requirement_files(project: ProjectFiles) -> list[str]:
    shapes = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
    candidates = [
        shape.format(name) for name in _TEST_GROUPS for shape in (*shapes, "requirements/{}.txt", "{}/requirements.txt")
    ]
    for_tests = [path for path in candidates if path in project.paths][:1]
    return ["requirements.txt", *for_tests] if "requirements.txt" in project.paths else for_tests


# Node


def _node(project: ProjectFiles) -> Toolchain | None:
    if "package.json" not in project.paths:
        return None
    package = project.table("package.json")
    manager, install = _node_install(project, package)
    members = _workspace_members(project, package)
    setup, programs = [install], [manager] if manager == "bun" else ["node", manager]
    if script := _test_script(package):
        test, tested = f"{manager} run {script}", [package]
    elif tested := [member for member in members if _test_script(member) == "test"]:
        test = _in_each_workspace(project, manager, "test")
    else:
        where = "package.json has no" if not members else "neither package.json nor any workspace has a"
        return Toolchain("node", None, setup, programs, f'{where} "test" script that runs tests once and ends')
    if any("react-scripts" in str(_table(one, "scripts")) for one in tested):
        # It would otherwise wait for changes.
        test = f"CI=true {test}"
    scripts = _table(package, "scripts")
    if "build" not in f"{scripts.get('pretest')} {scripts.get(script or '')}" and _needs_build(members):
        build = f"{manager} run build" if "build" in scripts else _in_each_workspace(project, manager, "build")
        test = f"{build} && {test}"
    return Toolchain("node", test, setup, programs)


def _node_install(project: ProjectFiles, package: dict[str, Any]) -> tuple[str, str]:
    """Return the package manager, and its command that installs without writing a lock file."""
    locked = [manager for lock, manager in _NODE_LOCKS.items() if lock in project.paths]
    if project.paths & {"package-lock.json", "npm-shrinkwrap.json"}:
        locked.append("npm")
    manager = str(package.get("packageManager")).partition("@")[0]
    if manager not in ("npm", *_NODE_LOCKS.values()):
        manager = next(iter(locked), "pnpm" if "pnpm-workspace.yaml" in project.paths else "npm")
    if manager == "npm":
        return manager, "npm ci" if manager in locked else "npm install --no-package-lock"
    if manager == "yarn" and _is_modern_yarn(project):
        return manager, "yarn install --immutable" if manager in locked else "yarn install"
    unlocked = "--no-save" if manager == "bun" else "--no-lockfile"
    return manager, f"{manager} install {'--frozen-lockfile' if manager in locked else unlocked}"


def _is_modern_yarn(project: ProjectFiles) -> bool:
    named = re.match(r"yarn@(?!1\.)", str(project.table("package.json").get("packageManager")))
    return bool(named) or "\n__metadata:" in project.text("yarn.lock")


def _in_each_workspace(project: ProjectFiles, manager: str, script: str) -> str:
    if manager == "pnpm":
        return f"pnpm --recursive run {script}"
    if manager == "bun":
        return f"bun run --filter '*' {script}"
    if manager == "yarn" and _is_modern_yarn(project):
        return f"yarn workspaces foreach --all --topological run {script}"
    # Also for Yarn 1, whose own command fails at a workspace that lacks the script.
    return f"npm run {script} --workspaces --if-present"


def _test_script(package: dict[str, Any]) -> str | None:
    """Name the script that runs the tests. A placeholder is none, nor is one that waits for changes."""
    for name in ("test", "test:ci", "test:unit"):
        script = str(_table(package, "scripts").get(name, ""))
        is_placeholder = re.fullmatch(r"\s*(echo\b[^&;|]*)?(&&|;)?\s*(exit \d+|true)?\s*", script)
        if not is_placeholder and not re.search(r"--watch(All)?(\s|$)", script):
            return name
    return None


def _workspace_members(project: ProjectFiles, package: dict[str, Any]) -> list[dict[str, Any]]:
    declared = _table(package, "workspaces").get("packages") or package.get("workspaces")
    patterns = [str(pattern) for pattern in declared] if isinstance(declared, list) else []
    if "pnpm-workspace.yaml" in project.paths:
        patterns = re.findall(r"[\w.*!][^\s\"',\]]*", project.text("pnpm-workspace.yaml"))
    folders = sorted(dirname(path) for path in project.paths if path.endswith("/package.json"))
    return [
        project.table(f"{folder}/package.json")
        for folder in folders
        if any(fnmatchcase(folder, normpath(pattern)) for pattern in patterns)
    ]


def _needs_build(members: list[dict[str, Any]]) -> bool:
    """True if one workspace imports what another builds."""
    wanted = {name for one in members for key in ("dependencies", "devDependencies") for name in _table(one, key)}
    return any(
        str(one.get("name")) in wanted
        and "build" in _table(one, "scripts")
        and re.search(r"\b(dist|build|lib|out)/", f"{one.get('main')} {one.get('exports')}")
        for one in members
    )


# Cargo, Go and Make


def _cargo(project: ProjectFiles) -> Toolchain | None:
    if "Cargo.toml" not in project.paths:
        return None
    is_workspace = "workspace" in project.table("Cargo.toml")
    return Toolchain("cargo", "cargo test --workspace" if is_workspace else "cargo test", programs=["cargo"])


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
