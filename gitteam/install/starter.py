"""Write a first team file that fits the repository.

It must pass Prettier and yamllint, which disagree about comments after a value and about quotes. So it has neither.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from gitteam.install.programs import missing_programs
from gitteam.install.project import ProjectFiles
from gitteam.install.toolchains import find_toolchains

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
    steps += [step for one in toolchains for step in one.setup] if gates else []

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
