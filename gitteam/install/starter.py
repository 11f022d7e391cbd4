"""Write a first team file that fits the repository."""

import json
import re
from collections.abc import Callable, Sequence

_PYTEST = "python3 -m pytest -q"
_HEAD = """\
---
# The team. Only the copy on the target branch counts, so commit changes there.
version: 2
target: {target}

roles:
  # It may write every file but the protected ones, such as this file and CI's.
  - name: coder
    # owns_files: [/src/] # no other role may write these
    # judge: reviewer # another agent must score the work 7 out of 10
    # approve: true # a person must approve the work
    # budget: 5 # US dollars for each task
  # - name: reviewer
  #   read_only: true

# Teammates may change the same file. Only a write that conflicts is refused.
claims: merge
# Each task becomes one commit on the target.
landing: squash
"""


def starter_team_file(target: str, files: Sequence[str], read: Callable[[str], bytes], *, has_venv: bool) -> str:
    """Return the file's text.

    `has_venv` says that the checkout has a virtual environment, which a new worktree lacks.
    """
    test, setup = _test_and_setup(set(files), read)
    if has_venv and test == _PYTEST:
        setup = _python_setup(files, read)
    lines = [
        _HEAD.format(target=json.dumps(target)),
        "# Each command must pass on the merged tree before a branch lands.",
    ]
    if test:
        lines += ["gates:", "  - name: tests", f"    run: {json.dumps(test)}"]
    else:
        lines += ["# gates:", "#   - name: tests", "#     run: YOUR TEST COMMAND"]
    if setup:
        lines += [
            "",
            "# Runs in each new worktree, and before the gates.",
            "worktree:",
            f"  setup: {json.dumps(setup)}",
        ]
    return "\n".join(lines) + "\n"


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
