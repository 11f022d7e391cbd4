"""The contents of a team file that has been checked.

These are named tuples, because defining frozen dataclasses would cost half an interpreter start.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

REQUIREMENTS = ("understanding", "plan", "code_view", "uncertainties")


class Pattern(NamedTuple):
    """A gitignore pattern. `text` keeps its `!`; line 0 means that it comes from no file.

    A `shallow` one matches only files, not everything in a folder whose name it matches.
    """

    text: str
    line: int = 0
    shallow: bool = False

    @property
    def negated(self) -> bool:
        return self.text.startswith("!")


class Sandbox(NamedTuple):
    """What a confined role may reach beyond its own work."""

    network: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()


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
    cli: str = "claude"
    sandbox: Sandbox | None = None
    # It says `sandbox: false`, and so does not take the sandbox of a role that it judges.
    unconfined: bool = False

    def judging(self, author: "Role") -> "Role":
        """Return this role as it runs on the author's code: confined if that is, with nothing more to write."""
        if self.sandbox or self.unconfined or not author.sandbox:
            return self
        return self._replace(sandbox=author.sandbox._replace(write=()))


class Gate(NamedTuple):
    name: str
    run: str
    line: int = 0
    timeout: float = 30 * 60
    paths: tuple[Pattern, ...] = ()
    roles: tuple[str, ...] = ()
    retries: int = 1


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
    teardown: str | None = None


class CiOptions(NamedTuple):
    unattributed: str = "allow"
    allow: tuple[str, ...] = ()


class PullRequestOptions(NamedTuple):
    draft: bool = False
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    approvals: bool = False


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
    branch: str = "team/{name}"
    # The settings that came after the file's `version`: each one's line, its spelling, and the version that has it.
    newer_settings: tuple[tuple[int, str, int], ...] = ()
    planner: str | None = None
    forge: str | None = None
    pull_request: PullRequestOptions = PullRequestOptions()

    def role(self, name: str | None) -> Role | None:
        return next((role for role in self.roles if role.name == name), None)

    def branch_for(self, name: str, role: str) -> str:
        return self.branch.replace("{name}", name).replace("{role}", role)

    def at(self, line: int) -> str:
        return f"{self.file}:{line}"


_RECORD_TYPES: dict[str, Any] = {name: value for name, value in globals().items() if hasattr(value, "_fields")}


def to_plain(value: object) -> Any:
    """Convert a team to built-in types for the cache. A record becomes a list of its type's name and its fields."""
    if not isinstance(value, tuple):
        return value
    items = [to_plain(item) for item in value]
    return tuple(items) if type(value) is tuple else [type(value).__name__, *items]


def from_plain(value: Any) -> Any:
    """Reverse `to_plain`. It builds only the records above, and raises LookupError or TypeError for others."""
    if isinstance(value, list):
        return _RECORD_TYPES[value[0]]._make(map(from_plain, value[1:]))
    return tuple(map(from_plain, value)) if isinstance(value, tuple) else value
