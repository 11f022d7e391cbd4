"""What gitteam needs from an agent CLI, in terms that fit any of them."""

import json
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.local import LONG_PROMPT, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.idleness import Activity
from gitteam.team.model import Role

# Linux refuses a single argument above 128 KiB.
_MOST_ARGUMENT_BYTES = 120_000
PATIENCE_SECONDS = 60
# What any CLI needs to find its saved login and to connect.
REACHING_AN_API = (
    *("HOME", "USER", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)


@dataclass(frozen=True)
class Job:
    """What an agent is started for. `identity` holds the variables that tell gitteam who the agent is."""

    repo: Repo
    role: Role
    files: TaskFiles
    prompt: str
    identity: Mapping[str, str]
    most_dollars: float | None = None
    session: str = ""
    resume: bool = False
    interactive: bool = False
    # Its environment, with what only the commands in its own sandbox get.
    env: Mapping[str, str] = field(default_factory=dict)
    # The folders beside its worktree that a sandbox of its own must let it write.
    writable: Sequence[str] = ()


@dataclass(frozen=True)
class Invocation:
    """The words after the program's name, and its input. With no `stdin`, it gets the terminal."""

    arguments: Sequence[str]
    stdin: str | None


@dataclass(frozen=True)
class AgentExit:
    """What was seen of an agent from outside. `checked_in` says whether one of gitteam's hooks ran for it.

    `code` is None if gitteam ended it because it lingered after its result.
    """

    code: int | None
    last_words: str
    interactive: bool
    checked_in: bool


@dataclass(frozen=True)
class AgentResult:
    """How one launch went."""

    error: str | None = None
    # For the whole session, its earlier launches included, unless `cost_is_own`. None if the agent did not report it.
    dollars: float | None = None
    hit_budget: bool = False
    # The error may pass by itself, as a rate limit does.
    may_be_retried: bool = False
    # The model answered several times before the error.
    made_progress: bool = False
    # A judge's structured answer, not validated yet.
    verdict: object | None = None
    # The session that a later launch can resume, if the CLI names one.
    session: str | None = None
    session_forgotten: bool = False
    # What the agent said last, if it ended by itself.
    closing_message: str = ""
    cost_is_own: bool = False
    # When the usage limit that stopped it is lifted, in seconds since the epoch.
    limit_resets_at: float | None = None
    # The API refuses this conversation, as when it is too long, and would do so again. A new session may work.
    session_refused: bool = False
    # What kept it from declaring or committing, as far as its output shows.
    obstacle: str = ""
    # For the whole session, from a CLI that reports no dollars.
    tokens: int | None = None


class OutputReader(Protocol):
    """Reads the output of one launch."""

    has_answered: bool
    # The launch is not safe to go on with. `finish` says why.
    must_end: bool
    # The session's id, as soon as a CLI that chooses it has named it.
    session: str | None

    @property
    def activity(self) -> Activity: ...

    def read(self, line: str) -> list[str]:
        """Take in one line, and return the texts in it that are worth showing."""

    def reword_errors(self, lines: str) -> str:
        """Return lines of standard error as a person should read them."""

    def finish(self, ended: AgentExit) -> AgentResult: ...


@dataclass(frozen=True)
class HealthCheck:
    """One line of `doctor`. `run` returns a summary and the findings; without it, `skipped` says why."""

    name: str
    run: Callable[[], tuple[str, list[Finding]]] | None
    skipped: str = ""


class AgentCli(Protocol):
    resumes: bool
    # It reports its cost and takes a cap, unless the session is interactive.
    reports_cost: bool
    reports_tokens: bool
    gets_brief_from_hooks: bool
    # Its output is a stream of events, and a judge's verdict is one of them. Otherwise the output is plain text.
    has_structured_output: bool
    # Its commands can write only their folder and `Job.writable`. A role's `sandbox` takes the place of this.
    has_own_sandbox: bool
    # Patterns for the variables that describe one of its sessions. No agent inherits them.
    session_variables: tuple[str, ...]
    install_hint: str

    def program(self, role: Role) -> str:
        """Return the program's name or path. Raises `BadInput` if the role is not safe to start."""

    def teammate_invocation(self, job: Job) -> Invocation: ...

    def judge_invocation(self, job: Job, verdict_schema: Mapping[str, object]) -> Invocation: ...

    def judge_abilities(self, role: Role) -> str:
        """Tell a judge what it may run, so that it spends nothing on finding out."""

    def sign_in_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Pick the variables that it needs even if the role filters them. Its hooks must hide them from its shell."""

    def reader(self, files: TaskFiles) -> OutputReader: ...

    def end_signal(self, *, interactive: bool) -> signal.Signals: ...

    def is_instruction_file(self, role: Role, path: str) -> bool:
        """True if an agent would take orders from this file of the repository."""

    def check_settings(self, checkout: Checkout) -> None:
        """Raise `BadInput` if installing or uninstalling the hooks would fail to read its settings."""

    def install_hooks(self, repo: Repo, checkout: Checkout | None) -> None:
        """Install its hook scripts and, with a `checkout`, name them in the settings there. Safe to repeat."""

    def uninstall_hooks(self, repo: Repo, checkout: Checkout) -> None: ...

    def clone_problems(self, repo: Repo) -> list[Finding]:
        """Find why its hooks would not run in this clone. `status` asks, so it starts no process."""

    def worktree_problems(self, checkout: Checkout) -> list[Finding]:
        """Like `clone_problems`, for one teammate's worktree."""

    def probe_write_guard(self, repo: Repo, checkout: Checkout) -> list[Finding]:
        """Call its hook for a write in a worktree whose task no ledger has, and report if it is not refused."""

    def commit_obstacles(self, snapshot: Snapshot, role: Role, checkout: Checkout) -> list[Finding]:
        """Find the settings that would keep the role's headless agent from declaring or committing."""

    def health_checks(self, snapshot: Snapshot, roles: Sequence[Role]) -> list[HealthCheck]:
        """List what `doctor` checks. `roles` are those that run this CLI."""


class NoInstalledHooks:
    """The part of `AgentCli` for a CLI in whose settings gitteam writes nothing."""

    def check_settings(self, checkout: Checkout) -> None:
        pass

    def install_hooks(self, repo: Repo, checkout: Checkout | None) -> None:
        pass

    def uninstall_hooks(self, repo: Repo, checkout: Checkout) -> None:
        pass

    def clone_problems(self, repo: Repo) -> list[Finding]:
        return []

    def worktree_problems(self, checkout: Checkout) -> list[Finding]:
        return []


def as_argument(prompt: str, files: TaskFiles) -> str:
    """Return the prompt as one argument. One that is too long is saved, and the argument points to the file."""
    if len(os.fsencode(prompt)) <= _MOST_ARGUMENT_BYTES:
        return prompt
    files.write(LONG_PROMPT, prompt)
    return f"Your instructions are too long for a command line. Read all of {files.path(LONG_PROMPT)} and follow them."


def ask_program(*argv: str) -> tuple[bool, str]:
    """Run a command. Returns whether it succeeded, and what it printed."""
    try:
        ran = subprocess.run(argv, input="", capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return ran.returncode == 0, (ran.stdout + ran.stderr).strip()


def is_older(version: str, than: str) -> bool:
    return list(map(int, version.split("."))) < list(map(int, than.split(".")))


def hooks_inactive(message: str, hint: str = "run gitteam init") -> Finding:
    return Finding("hooks-inactive", message, hint)


def probe_hook(
    cli_name: str, argv: Sequence[str], checkout: Checkout, tool: str, tool_input: Mapping[str, str]
) -> list[Finding]:
    """Call a hook as its CLI would before a write, in a worktree whose task no ledger has. It must refuse."""
    payload = {"hook_event_name": "PreToolUse", "session_id": "doctor-probe", "cwd": checkout.root}
    env = {name: value for name, value in outside_git_environment().items() if not name.startswith("GITTEAM_")}
    try:
        ran = subprocess.run(
            argv,
            input=json.dumps(payload | {"tool_name": tool, "tool_input": tool_input}),
            cwd=checkout.root,
            env=env | {"CLAUDE_PROJECT_DIR": checkout.root},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [probe_failed(f"the {cli_name} hook could not be run", str(error))]
    is_refused = ran.returncode == 2 or '"deny"' in ran.stdout
    if is_refused and "[removed-task]" in (ran.stderr if ran.returncode == 2 else ran.stdout):
        return []
    return [probe_failed(f"the {cli_name} hook did not refuse a write as it must", ran.stdout + ran.stderr)]


def probe_failed(message: str, output: str) -> Finding:
    return Finding("probe-failed", message, "run gitteam init, then gitteam doctor again", output=output.strip())
