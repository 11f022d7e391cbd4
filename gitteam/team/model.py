"""What a team file says, once it has been checked.

Named tuples: as frozen dataclasses, merely defining these would cost half an interpreter start.
"""

from collections.abc import Mapping
from typing import NamedTuple

REQUIREMENTS = ("understanding", "plan", "code_view", "uncertainties")


class Pattern(NamedTuple):
    """A gitignore pattern. `text` keeps its `!`; line 0 means that no file holds it.

    A `shallow` one matches only files, not everything in a folder whose name it matches.
    """

    text: str
    line: int = 0
    shallow: bool = False

    @property
    def negated(self) -> bool:
        return self.text.startswith("!")


class Role(NamedTuple):
    name: str
    line: int = 0
    description: str = ""
    agent: str | None = None
    model: str | None = None
    command: tuple[str, ...] = ()
    owns_files: tuple[Pattern, ...] = ()
    handles: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()
    read_only: bool = False
    judge: str | None = None
    judge_pass: float = 7
    judge_rounds: int = 3
    approve: bool = False
    approve_plan: bool = False
    resolve_by: str = "self"
    budget: float | None = None
    budget_action: str = "pause"
    timeout: float | None = None
    timeout_action: str = "pause"
    env_allow: tuple[str, ...] | None = None
    env_deny: tuple[str, ...] = ()
    permission_mode: str | None = None
    allowed_tools: tuple[str, ...] = ()
    disallowed_tools: tuple[str, ...] = ()


class Gate(NamedTuple):
    name: str
    run: str
    line: int = 0
    timeout: float = 30 * 60
    paths: tuple[Pattern, ...] = ()
    roles: tuple[str, ...] = ()


class Lead(NamedTuple):
    delegate_only: bool = False
    may_write: tuple[Pattern, ...] = ()


class Limits(NamedTuple):
    teammates: int | None = None
    subagents: int | None = None


class WorktreeOptions(NamedTuple):
    setup: str | None = None
    root: str | None = None
    copy: tuple[Pattern, ...] = ()


class CiOptions(NamedTuple):
    unattributed: str = "allow"
    allow: tuple[str, ...] = ()


class Team(NamedTuple):
    file: str
    roles: tuple[Role, ...]
    key_lines: Mapping[str, int] = {}
    version: int = 1
    target: str | None = None
    shared: tuple[Pattern, ...] = ()
    protected: tuple[Pattern, ...] = ()
    unowned: str = "claim"
    claims: str = "exclusive"
    codeowners: bool = False
    require: tuple[str, ...] = REQUIREMENTS
    gates: tuple[Gate, ...] = ()
    lead: Lead = Lead()
    limits: Limits = Limits()
    worktree: WorktreeOptions = WorktreeOptions()
    landing: str = "merge"
    approvers: tuple[str, ...] = ()
    notify: str | None = None
    ci: CiOptions = CiOptions()

    def role(self, name: str | None) -> Role | None:
        return next((role for role in self.roles if role.name == name), None)

    def at(self, line: int) -> str:
        return f"{self.file}:{line}"
