"""The setup and the gates that `init` works out from a project's files."""

import json
import re
import subprocess

import pytest

from gitteam.install.project import ProjectFiles
from gitteam.install.starter import starter_for
from gitteam.team.parse import parse_team

from support.linters import OTHER_STYLE, assert_linters_pass
from support.project import Place

VENV = "python3 -m venv .venv && .venv/bin/python -m pip install -q"
PYTEST = ".venv/bin/python -m pytest -q"
PYTHON = {"tests/test_a.py": "", ".gitignore": "/.venv/\n"}
LOCK = 'name = "pytest"\n'


def package(**fields):
    return json.dumps(fields)


TESTED = package(scripts={"test": "echo start && jest"})
WORKSPACES = {"package.json": package(workspaces={"packages": ["./libs/*"]}), "libs/a/package.json": TESTED}
PROJECTS = {
    "pip, src layout": (
        PYTHON | {"pyproject.toml": "[project]\noptional-dependencies = {docs = [], dev = [], tests = []}"},
        f"{VENV} pytest -e '.[tests]'",
        [PYTEST],
    ),
    "pip, no package": (
        {"requirements.txt": "", "requirements/test.txt": "", "src/a.py": "", "a_test.py": ""},
        "python3 -m venv .venv && echo '*' >.venv/.gitignore && .venv/bin/python -m pip install -q pytest"
        " --requirement=requirements.txt --requirement=requirements/test.txt",
        [f"{PYTEST} -o pythonpath=src"],
    ),
    "pip, groups": (
        PYTHON | {"pyproject.toml": "[project]\n[dependency-groups]\ndev = ['ruff']\nqa = ['pytest-cov']"},
        f"{VENV} 'pip>=25.1' && .venv/bin/python -m pip install -q pytest -e . --group=qa",
        [PYTEST],
    ),
    "setup.py and tox": (
        PYTHON | {"setup.py": "extras_require={'test': []}", "tox.ini": "[testenv]\ndeps =\n py: x\n mock >= 4 # why"},
        f"{VENV} pytest -e '.[test]' 'mock >= 4'",
        [PYTEST],
    ),
    "tox with a requirements file, and coverage in pytest's options": (
        PYTHON
        | {
            "setup.py": "",
            "ci/deps.txt": "",
            "tox.ini": "[testenv]\ndeps =\n -r{toxinidir}/ci/deps.txt\n -r gone.txt\n[pytest]\naddopts = -x --cov=a",
        },
        f"{VENV} pytest -e . --requirement=ci/deps.txt pytest-cov",
        [PYTEST],
    ),
    "Hatch, PDM and uv with no lock file": (
        PYTHON
        | {
            "pyproject.toml": "[project]\n[tool]\n"
            "hatch.envs = {default.dependencies = ['x'], test.dependencies = ['a']}"
            "\npdm.dev-dependencies = {docs = ['y'], test = ['b', '-e ../c']}"
            "\nuv.dev-dependencies = ['pytest', 'b', 'd']"
        },
        f"{VENV} pytest -e . a b d",
        [PYTEST],
    ),
    "one test.py": (
        {"setup.py": "", ".gitignore": ".venv", "test.py": "def test_it(): ...", "a/tests.py": ""},
        f"{VENV} pytest -e .",
        [f"{PYTEST} -o 'python_files=test.py tests.py'"],
    ),
    "Django": (
        PYTHON | {"requirements.txt": "django", "manage.py": ""},
        f"{VENV} pytest --requirement=requirements.txt",
        [".venv/bin/python manage.py test"],
    ),
    "uv workspace": (
        PYTHON | {"uv.lock": LOCK, "pyproject.toml": "dependency-groups.test = []\ntool.uv.workspace.members = []"},
        "uv sync --frozen --all-packages --group=test",
        [PYTEST],
    ),
    "uv without pytest": (
        PYTHON | {"uv.lock": "", "pyproject.toml": ""},
        "uv sync --frozen && uv pip install pytest",
        [PYTEST],
    ),
    "Poetry": (
        PYTHON
        | {"poetry.lock": LOCK, "my_app/a.py": "", "pyproject.toml": "[tool.poetry]\nname='My-App'\ngroup.test={}"},
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --with=test",
        [PYTEST],
    ),
    "Poetry, no package": (
        PYTHON | {"poetry.lock": LOCK, "pyproject.toml": "[tool.poetry]\nname = 'site'"},
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-root",
        [PYTEST],
    ),
    "Poetry, no lock file": (
        PYTHON | {"site.py": "", "pyproject.toml": "[tool.poetry]\nname = 'site'\ndev-dependencies.pytest = '*'"},
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install && git clean -fq poetry.lock",
        [PYTEST],
    ),
    "npm, with a stray Python file": (
        {"package.json": TESTED, "tools/test_x.py": ""},
        "npm install --no-package-lock",
        ["npm run test"],
    ),
    "npm, a script that watches": (
        {"package.json": package(scripts={"test": "jest --watch", "test:ci": "jest"}), "package-lock.json": ""},
        "npm ci",
        ["npm run test:ci"],
    ),
    "npm, whose CI does not insist on the lock file": (
        {"package.json": TESTED, "package-lock.json": "", ".github/workflows/a.yml": "- run: npm install && npm t"},
        "npm install --no-save",
        ["npm run test"],
    ),
    "Bun, whose CI does not either": (
        {"package.json": TESTED, "bun.lock": "", ".circleci/config.yml": "- run: bun install\r\n"},
        "bun install --no-save",
        ["bun run test"],
    ),
    "npm, whose CI also installs a tool": (
        {"package.json": TESTED, "package-lock.json": "", ".gitlab-ci.yml": "- npm install -g x\n- npm ci\n"},
        "npm ci",
        ["npm run test"],
    ),
    "Yarn 1 workspaces": (
        WORKSPACES | {"yarn.lock": ""},
        "yarn install --frozen-lockfile",
        ["npm run test --workspaces --if-present"],
    ),
    "Yarn 4 workspaces": (
        WORKSPACES | {"yarn.lock": "# generated\n\n__metadata:\n"},
        "yarn install --immutable",
        ["yarn workspaces foreach --all --topological run test"],
    ),
    "pnpm workspaces that import each other's builds": (
        {
            "package.json": package(packageManager="pnpm@9.0.0"),
            "pnpm-lock.yaml": "",
            "package-lock.json": "",
            "pnpm-workspace.yaml": "packages:\n  - 'libs/**'\n",
            "libs/a/package.json": package(name="a", main="dist/a.js", scripts={"build": "tsc"}),
            "libs/b/package.json": package(dependencies={"a": "*"}, scripts={"test": "vitest"}),
        },
        "pnpm install --frozen-lockfile",
        ["pnpm --recursive run build && pnpm --recursive run test"],
    ),
    "two languages": (
        {"Cargo.toml": "[workspace]", "go.work": "use (\n\t./a\n\t./b // why\n)\n", "Makefile": "test:\n"},
        None,
        ["cargo test --workspace", "go test ./a/... ./b/..."],
    ),
    "a crate that ignores its lock file": (
        {"Cargo.toml": "", ".gitignore": "target\r\n/Cargo.lock\r\n"},
        "cargo fetch",
        ["cargo test"],
    ),
    "Make, with submodules": (
        {"Makefile": "test := 1\nall check: x\n", ".gitmodules": "[submodule]"},
        "git submodule update --init --recursive",
        ["make check"],
    ),
}


def starter(files, target="main"):
    return starter_for(target, ProjectFiles(files, lambda path: files[path].encode()))


def as_one_line(script):
    return script and " ".join(script.replace("\\\n", "").split())


@pytest.mark.parametrize(("files", "setup", "gates"), PROJECTS.values(), ids=PROJECTS)
def test_the_starter_has_the_projects_setup_and_tests(files, setup, gates):
    text = starter(files).text
    team = parse_team(text.encode(), "team.yaml")

    assert (as_one_line(team.worktree.setup), [as_one_line(gate.run) for gate in team.gates]) == (setup, gates)
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        ({"notes.txt": ""}, "there is no pyproject.toml, package.json"),
        ({"pom.xml": "", "web/package.json": TESTED}, "follows from pom.xml, web/package.json"),
        ({"pyproject.toml": "not = [toml"}, "no file is named test_*.py"),
        ({"setup.py": "", "test.py": "print(1)"}, "no file is named test_*.py"),
        ({"package.json": "[]"}, 'package.json has no "test" script'),
        ({"package.json": package(scripts={"test": 'echo "none" && exit 1'}), "demo/package.json": TESTED}, "has no"),
    ],
)
def test_what_cannot_be_worked_out_is_named_and_nothing_is_guessed(files, missing):
    found = starter(files)

    assert (found.gates, found.setup, [missing in line for line in found.missing]) == ([], None, [True])


def test_a_program_that_is_not_installed_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "node").touch(0o755)

    assert starter(WORKSPACES | {"yarn.lock": ""}).missing == ["yarn is not on PATH, and the gates need it; install it"]


@pytest.mark.parametrize(
    ("wanted", "oldest"),
    [(">=22", "22"), ("^20.19 || >=22.12", "20.19"), ("<24 >= 21.1", "21.1"), ("22.x", "22")]
    + [(wanted, None) for wanted in (">=20", "20.9.0", "^18 || ^22", "<24", "*", "", "22 || *")],
)
def test_a_node_that_is_too_old_is_named(monkeypatch, tmp_path, wanted, oldest):
    Place(tmp_path).write({"node": "#!/bin/sh\necho v20.9.0", "npm": "#!/bin/sh\n"})
    monkeypatch.setenv("PATH", str(tmp_path))

    missing = starter({"package.json": package(scripts={"test": "jest"}, engines={"node": wanted})}).missing

    said = f"the project asks for node {oldest} or newer, and the one on PATH is 20.9.0"
    assert [line.partition(";")[0] for line in missing] == ([said] if oldest else [])


def test_a_python_without_venv_and_a_yarn_without_corepack_are_named(monkeypatch, tmp_path):
    answers = {"python3": "None", "node": "v22.0.0", "yarn": "1.22.22"}
    Place(tmp_path).write({name: f"#!/bin/sh\necho {answer}" for name, answer in answers.items()})
    monkeypatch.setenv("PATH", str(tmp_path))
    modern = {"package.json": package(packageManager="yarn@4.5.0", scripts={"test": "jest"})}

    assert "such as python3-venv" in starter(PYTHON).missing[0]
    assert "run corepack enable" in starter(modern).missing[0]
    assert starter(modern | {".yarnrc.yml": "yarnPath: .yarn/releases/yarn.cjs"}).missing == []
    assert starter({"package.json": TESTED, "yarn.lock": ""}).missing == []


def test_a_python_that_is_too_old_is_named():
    too_new = {"pyproject.toml": "project.requires-python = '!=3.1.*, >=3.99'"}

    assert "asks for python3 3.99 or newer" in starter(PYTHON | too_new).missing[0]
    assert starter(PYTHON | {"setup.py": "", "setup.cfg": "[options]\npython_requires = ~=3.8"}).missing == []


@pytest.mark.slow
def test_every_starter_passes_prettier_and_yamllint_at_their_defaults(tmp_path):
    texts = [starter(files).text for files, _, _ in PROJECTS.values()]
    texts += [starter({}, target).text for target in ("main", "no", "1.10", "it's")]
    folder = Place(tmp_path / "starters")
    folder.write({f"{number}.yaml": text for number, text in enumerate(texts)})

    assert_linters_pass(folder)


@pytest.mark.slow
def test_the_starter_passes_a_prettier_that_the_project_has_configured(tmp_path):
    folder = Place(tmp_path / "starters")
    folder.write({"a.yaml": starter({".prettierrc.json": ""}, "it's: so").text})
    folder.write({"b.yaml": starter({"package.json": package(scripts={"test": "prettier --check ."})}).text})

    assert_linters_pass(folder, *OTHER_STYLE)


@pytest.mark.parametrize("target", ["release/1.x", "1.10", "no", "#1", "2024-13-01"])
def test_any_target_and_the_commented_settings_can_be_read(target):
    text = re.sub(r"(?m)^  # (?=  |- )", "  ", starter({}, target).text)
    team = parse_team(text.encode(), "team.yaml")

    assert (team.target, team.claims, team.landing, team.newer_settings) == (target, "merge", "squash", ())
    assert [(role.name, role.judge) for role in team.roles] == [("coder", "reviewer"), ("reviewer", None)]


def test_a_long_setup_still_stops_at_its_first_failure(tmp_path):
    (tmp_path / "python3").symlink_to("/bin/false")
    (tmp_path / ".venv").mkdir()
    setup = parse_team(starter(PROJECTS["pip, no package"][0]).text.encode(), "team.yaml").worktree.setup

    ran = subprocess.run(["/bin/sh", "-c", setup], cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True)

    assert (ran.returncode, ran.stderr, list((tmp_path / ".venv").iterdir())) == (1, b"", [])
