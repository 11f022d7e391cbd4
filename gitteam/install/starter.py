"""Write a first team file that fits the repository."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence

from gitteam.rules.manifests import is_manifest
from gitteam.team import values
from gitteam.team.patterns import literal_pattern

_MOST_FOLDER_ROLES = 6
_PYTEST = "python3 -m pytest -q"
_DOCS = ("docs", "doc", "documentation")
# Whoever changes code also changes these, so each file goes to the first teammate that writes it.
_UNOWNED_FOLDERS = {"test", "tests", "testing", "spec", "specs", "__tests__", "e2e", "examples", "scripts", "vendor"}
_CHANGELOG = re.compile(r"(?i:changelog|changes|history|news)(\.\w+)?")


def starter_team_file(target: str, files: Sequence[str], read: Callable[[str], bytes], *, has_venv: bool) -> str:
    """Return the file's text.

    `has_venv` says that the checkout has a virtual environment, which a new worktree lacks.
    """
    at_top = (file for file in files if "/" not in file)
    shared = [literal_pattern(file) for file in at_top if is_manifest(file) or _CHANGELOG.fullmatch(file)]
    test, setup = _test_and_setup(set(files), read)
    if has_venv and test == _PYTEST:
        setup = _python_setup(files, read)
    lines = [
        "# The team. Only the copy on the target branch counts, so commit each change there.",
        "version: 1",
        f"target: {json.dumps(target)}",
        "",
        "# Paths are gitignore patterns. A file that no role owns goes to the first teammate that writes it.",
        "roles:",
        *_roles(files),
        "  - name: reviewer",
        "    read_only: true",
        "",
        "# Anyone may edit these, and git merges the edits.",
        f"shared: {json.dumps(shared)}",
        "",
        "# Each command must pass on the merged tree before a branch lands.",
        *(
            ["gates:", f"  - {{name: tests, run: {json.dumps(test)}, timeout: 10m}}"]
            if test
            else ["# gates:", '#   - {name: tests, run: "YOUR TEST COMMAND", timeout: 10m}']
        ),
    ]
    if setup:
        lines += ["", "# Runs in each new worktree, and before the gates.", f"worktree: {{setup: {json.dumps(setup)}}}"]
    return "\n".join(lines) + "\n"


def _roles(files: Sequence[str]) -> list[str]:
    sizes = Counter(file.partition("/")[0] for file in files if "/" in file)
    folders = [name for name, _ in sizes.most_common() if _is_role_name(name) and name.lower() not in _UNOWNED_FOLDERS]
    code = list({name.lower(): name for name in folders if name.lower() not in _DOCS}.values())[:_MOST_FOLDER_ROLES]
    owned = {name: [name] for name in code} if len(code) > 1 else {"coder": code}
    if docs := [name for name in folders if name.lower() in _DOCS]:
        owned["docs"] = docs
    lines = []
    for position, (role, names) in enumerate(owned.items()):
        lines.append(f"  - name: {role if role.isalpha() and role.lower() != 'null' else json.dumps(role)}")
        lines += [f"    owns_files: [{', '.join(f'/{name}/' for name in names)}]"] if names else []
        if position == 0:
            lines += [
                "    # judge: reviewer    # another agent must score the work 7 out of 10 or better",
                "    # approve: true      # a person must approve it",
                "    # budget: 5          # US dollars for each task",
            ]
    return lines


def _is_role_name(folder: str) -> bool:
    try:
        return values.name(folder).lower() != "reviewer" and not folder.endswith(".egg-info")
    except ValueError:
        return False


def _test_and_setup(files: set[str], read: Callable[[str], bytes]) -> tuple[str | None, str | None]:
    if "package.json" in files and re.search(rb'"test"\s*:\s*"(?!echo)', read("package.json")):
        if "pnpm-lock.yaml" in files:
            return "pnpm test", "pnpm install --frozen-lockfile"
        if "yarn.lock" in files:
            return "yarn test", "yarn install --frozen-lockfile"
        return "npm test", "npm ci" if "package-lock.json" in files else "npm install --no-package-lock"
    if "Cargo.toml" in files:
        return "cargo test", None
    if "go.mod" in files:
        return "go test ./...", None
    if any(re.fullmatch(r"(.*/)?(test_[^/]*|[^/]*_test)\.py", file) for file in files):
        return "uv run pytest -q" if "uv.lock" in files else _PYTEST, None
    if "Makefile" in files and re.search(rb"^test\s*:", read("Makefile"), re.MULTILINE):
        return "make test", None
    return None, None


def _python_setup(files: Sequence[str], read: Callable[[str], bytes]) -> str:
    packages = [f"-r {file}" for file in files if re.fullmatch(r"requirements([-_.](dev|tests?))?\.txt", file)]
    pyproject = read("pyproject.toml")
    if "setup.py" in files or re.search(rb"^\[(project|tool\.poetry)\]", pyproject, re.MULTILINE):
        extras = pyproject.partition(b"[project.optional-dependencies]")[2].partition(b"\n[")[0]
        extra = re.search(rb"^(tests?|testing|dev) *=", extras, re.MULTILINE)
        packages.append(f"-e '.[{extra[1].decode()}]'" if extra else "-e .")
    return " ".join(["python3 -m venv .venv && pip install -q pytest", *packages])
