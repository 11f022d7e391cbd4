"""Work out how to install a Python project with pip, uv or Poetry, and how to run its tests."""

import re
import shlex
from collections.abc import Mapping
from posixpath import basename
from typing import Any

from gitteam.install.project import ProjectFiles, Toolchain, table_in
from gitteam.rules.manifests import is_manifest

_PYTHON = ".venv/bin/python"
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_PYTHON_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py")
_REQUIREMENT = re.compile(r"\w[\w .,<>=!~*\[\]-]*")


def python_toolchain(project: ProjectFiles) -> Toolchain:
    pyproject = project.table("pyproject.toml")
    if "uv.lock" in project.paths:
        program, setup = "uv", _uv_setup(project, pyproject)
    elif "poetry.lock" in project.paths or table_in(pyproject, "tool", "poetry"):
        program, setup = "poetry", _poetry_setup(project, pyproject)
    else:
        program, setup = "python3", _pip_setup(project, pyproject)
    # A test.py is as often a script to try by hand.
    tests = [
        path
        for path in sorted(filter(_PYTHON_TEST.fullmatch, project.paths))
        if basename(path) != "test.py" or "def test" in project.text(path)
    ]
    configured = any(_pytest_settings(project)) or "pytest.ini" in project.paths
    if not (tests or configured):
        return Toolchain("python", None, setup, [program], "there are no Python tests: no file is named test_*.py")
    manifests = "".join(project.text(path) for path in project.paths if is_manifest(path))
    if "manage.py" in project.paths and "pytest" not in manifests:
        return Toolchain("python", f"{_PYTHON} manage.py test", setup, [program])
    test = f"{_PYTHON} -m pytest -q"
    if not _is_package(project, pyproject) and any(re.fullmatch(r"src/.*\.py", path) for path in project.paths):
        test += " -o pythonpath=src"
    names = {basename(path) for path in tests}
    if not configured and names <= {"test.py", "tests.py"}:
        test += f" -o {shlex.quote('python_files=' + ' '.join(sorted(names)))}"
    return Toolchain("python", test, setup, [program])


def _pytest_settings(project: ProjectFiles) -> list[dict[str, Any]]:
    in_pyproject = project.table("pyproject.toml", "tool", "pytest")
    sections = (("pytest.ini", "pytest"), ("tox.ini", "pytest"), ("setup.cfg", "tool:pytest"))
    return [in_pyproject, table_in(in_pyproject, "ini_options"), *(project.table(*one) for one in sections)]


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
    if table_in(pyproject, "tool", "uv", "workspace"):
        words.append("--all-packages")
    words += [f"--group={name}" for name in _for_tests(table_in(pyproject, "dependency-groups"))]
    words += [f"--extra={name}" for name in _for_tests(table_in(pyproject, "project", "optional-dependencies"))]
    return [shlex.join(words), *([] if _locks_pytest(project, "uv.lock") else ["uv pip install pytest"])]


def _poetry_setup(project: ProjectFiles, pyproject: dict[str, Any]) -> list[str]:
    poetry = table_in(pyproject, "tool", "poetry")
    words = ["POETRY_VIRTUALENVS_IN_PROJECT=true", "poetry", "install"]
    groups = table_in(poetry, "group") | table_in(pyproject, "dependency-groups")
    words += [f"--with={name}" for name in _for_tests(groups)]
    extras = table_in(poetry, "extras") | table_in(pyproject, "project", "optional-dependencies")
    words += [f"--extras={name}" for name in _for_tests(extras)]
    module = re.sub(r"[-.]", "_", str(table_in(pyproject, "project").get("name") or poetry.get("name"))).lower()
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
    if not project.ignores(".venv"):
        # Before Python 3.13, a virtual environment does not hide itself from git add.
        steps.append("echo '*' >.venv/.gitignore")
    words = ["pytest", *(f"--requirement={path}" for path in _requirement_files(project))]
    if _is_package(project, pyproject):
        in_setup_py = project.text("setup.py").partition("extras_require")[2]
        extras = {
            **dict.fromkeys(re.findall(r"""["'](tests?|testing|dev)["']\s*:""", in_setup_py), ""),
            **project.table("setup.cfg", "options.extras_require"),
            **table_in(pyproject, "project", "optional-dependencies"),
        }
        words += ["-e", "." + "".join(f"[{name}]" for name in _for_tests(extras))]
    if groups := _for_tests(table_in(pyproject, "dependency-groups")):
        steps.append(f"{install} 'pip>=25.1'")
        words.append(f"--group={groups[0]}")
    words += [word for word in dict.fromkeys(_other_tools_requirements(project, pyproject)) if word not in words]
    return [*steps, f"{install} {shlex.join(words)}"]


def _other_tools_requirements(project: ProjectFiles, pyproject: dict[str, Any]) -> list[str]:
    """Collect as pip's arguments what tox, Hatch, PDM or uv would install for the tests."""
    tools = table_in(pyproject, "tool")
    hatch, pdm = table_in(tools, "hatch", "envs"), table_in(tools, "pdm", "dev-dependencies")
    environment = next((name for name in ("hatch-test", *_TEST_GROUPS, "default") if name in hatch), "")
    lists = [
        str(project.table("tox.ini", "testenv").get("deps", "")).splitlines(),
        table_in(tools, "tox", "env_run_base").get("deps"),
        *(table_in(hatch, environment).get(key) for key in ("dependencies", "extra-dependencies")),
        *(pdm[name] for name in _for_tests(pdm)),
        table_in(tools, "uv").get("dev-dependencies"),
    ]
    words = []
    for line in (str(line).partition("#")[0].strip() for lines in lists if isinstance(lines, list) for line in lines):
        file = re.sub(r"^-r\s*(\{tox_?(inidir|root)\}/)?", "", line)
        if file != line and file in project.paths:
            words.append(f"--requirement={file}")
        # A line with a condition or a substitution means something only to its tool.
        elif _REQUIREMENT.fullmatch(line):
            words.append(line)
    if any(re.search(r"--cov\b", str(one.get("addopts"))) for one in _pytest_settings(project)):
        words.append("pytest-cov")
    return words


def _requirement_files(project: ProjectFiles) -> list[str]:
    shapes = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
    candidates = [
        shape.format(name) for name in _TEST_GROUPS for shape in (*shapes, "requirements/{}.txt", "{}/requirements.txt")
    ]
    for_tests = [path for path in candidates if path in project.paths][:1]
    return ["requirements.txt", *for_tests] if "requirements.txt" in project.paths else for_tests
