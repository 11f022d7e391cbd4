"""Claude Code: its command line, and the variables that it signs in with."""

import json
import re
import signal
from collections.abc import Mapping, Sequence
from typing import Any

from gitteam.agent_clis import claude_health, claude_settings, signing
from gitteam.agent_clis.base import REACHING_AN_API, HealthCheck, Invocation, Job, as_argument
from gitteam.agent_clis.claude_stream import Stream
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.environment import named_by
from gitteam.team.model import Role

PROGRAM = "claude"
# These describe the session that ran gitteam, not the one that it starts.
OF_THE_CALLING_SESSION = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE", "CLAUDE_PLUGIN_*"),
    *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_AGENT", "CLAUDE_CODE_SSE_PORT"),
    *("CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ATTENDED"),
)
_SIGN_IN = ("ANTHROPIC_*", "CLAUDE_CODE_*", "CLAUDE_CONFIG_DIR", "DISABLE_*", "API_TIMEOUT_MS", *REACHING_AN_API)
_SIGN_IN_BY_PROVIDER = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*",),
    "CLAUDE_CODE_USE_MANTLE": ("AWS_*",),
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": ("AWS_*",),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*",),
}
# A bare "Edit" would allow writing anywhere.
_TEAMMATE_MAY = ("Edit(./**)", "Bash")
# Nothing is pre-approved for a judge, so of its shell commands only those that merely read are run.
_JUDGE_HAS = ("Read", "Glob", "Grep", "Bash")
_INSTRUCTION_FILES = r"(?i)(^|/)(\.claude(/|$)|CLAUDE(\.local)?\.md$|\.mcp\.json$)"


class ClaudeCode:
    resumes = True
    reports_cost = True
    reports_tokens = False
    gets_brief_from_hooks = True
    has_structured_output = True
    has_own_sandbox = False
    session_variables: tuple[str, ...] = OF_THE_CALLING_SESSION
    install_hint = "install Claude Code, or give the role a command"

    def program(self, role: Role) -> str:
        return PROGRAM

    def teammate_invocation(self, job: Job) -> Invocation:
        options = [
            f"--{'resume' if job.resume else 'session-id'}={job.session}",
            *common_options(job.repo, job.role, job.identity),
            *teammate_options(job.role, interactive=job.interactive),
        ]
        if job.interactive:
            return Invocation([*options, "--", as_argument(job.prompt, job.files)], None)
        return Invocation([*options, *headless_options(job.most_dollars)], job.prompt)

    def judge_invocation(self, job: Job, verdict_schema: Mapping[str, object]) -> Invocation:
        options = [*headless_options(job.most_dollars), *judge_options(job.role, verdict_schema)]
        return Invocation([*options, *common_options(job.repo, job.role, job.identity)], job.prompt)

    def judge_abilities(self, role: Role) -> str:
        also = f", and also {', '.join(role.allowed_tools)}" if role.allowed_tools else ""
        but = f" You may not use {', '.join(role.disallowed_tools)}." if role.disallowed_tools else ""
        return (
            f"You may run shell commands that only read, such as git diff HEAD^, git log and grep{also}.{but}"
            " Expect any other command, such as a test run or a build, to be denied."
        )

    def sign_in_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        return sign_in_variables(environment)

    def reader(self, files: TaskFiles) -> Stream:
        return Stream()

    def end_signal(self, *, interactive: bool) -> signal.Signals:
        # A headless session reports its cost after SIGINT, and not after SIGTERM.
        return signal.SIGTERM if interactive else signal.SIGINT

    def is_instruction_file(self, role: Role, path: str) -> bool:
        return re.search(_INSTRUCTION_FILES, path) is not None

    def check_settings(self, checkout: Checkout) -> None:
        claude_settings.read_settings(checkout)

    def install_hooks(self, repo: Repo, checkout: Checkout | None) -> None:
        claude_settings.install_hook_script(repo)
        if checkout:
            claude_settings.install_hooks(repo, checkout)

    def uninstall_hooks(self, repo: Repo, checkout: Checkout) -> None:
        claude_settings.uninstall_hooks(repo, checkout)

    def clone_problems(self, repo: Repo) -> list[Finding]:
        return claude_health.missing_hooks(repo)

    def worktree_problems(self, checkout: Checkout) -> list[Finding]:
        return claude_health.disabled_hooks(checkout) or claude_health.unloaded_hooks(checkout)

    def probe_write_guard(self, repo: Repo, checkout: Checkout) -> list[Finding]:
        return claude_health.probe_write_guard(repo, checkout)

    def commit_obstacles(self, snapshot: Snapshot, role: Role, checkout: Checkout) -> list[Finding]:
        return [*claude_health.commit_obstacles(snapshot, role, checkout), *signing.blocked_by_claude(role, checkout)]

    def health_checks(self, snapshot: Snapshot, roles: Sequence[Role]) -> list[HealthCheck]:
        named = sum(role.agent is not None for role in snapshot.team.roles)
        version = claude_health.claude_version if roles else None
        return [
            HealthCheck("Claude Code", version, skipped="no role runs it"),
            HealthCheck("agents", lambda: (f"{named} named by roles", claude_health.missing_agents(snapshot))),
        ]


def sign_in_variables(environment: Mapping[str, str]) -> dict[str, str]:
    in_use = (switch for switch in _SIGN_IN_BY_PROVIDER if environment.get(switch, "") not in ("", "0", "false"))
    return named_by([*_SIGN_IN, *(name for switch in in_use for name in _SIGN_IN_BY_PROVIDER[switch])], environment)


def common_options(repo: Repo, role: Role, identity: Mapping[str, str]) -> list[str]:
    """Return the options that every launch needs, since a resumed session restores none of them.

    `identity` goes into the settings as well as the environment, so that no other settings can change it.
    """
    settings = {"hooks": claude_settings.hook_settings(repo), "disableAllHooks": False, "env": dict(identity)}
    if role.sandbox:
        # Inside the role's, its own would shut the way to gitteam, or fail and warn that nothing is confined.
        settings["sandbox"] = {"enabled": False}
    chosen = {"--agent": role.agent, "--model": role.model, "--disallowedTools": ",".join(role.disallowed_tools)}
    return [f"--settings={json.dumps(settings)}", *(f"{flag}={value}" for flag, value in chosen.items() if value)]


def teammate_options(role: Role, *, interactive: bool) -> list[str]:
    """Return a teammate's permissions. An interactive one asks the person about all that its role does not list."""
    mode = role.permission_mode or (None if interactive else "dontAsk")
    allowed = role.allowed_tools if interactive else (*_TEAMMATE_MAY, *role.allowed_tools)
    return [*([f"--permission-mode={mode}"] if mode else []), *_allowing(allowed)]


def judge_options(role: Role, schema: Mapping[str, Any]) -> list[str]:
    fixed = ["--permission-mode=dontAsk", f"--tools={','.join(_JUDGE_HAS)}", "--no-session-persistence"]
    return [*fixed, f"--json-schema={json.dumps(schema)}", *_allowing(role.allowed_tools)]


def headless_options(most_dollars: float | None) -> list[str]:
    cap = [] if most_dollars is None else [f"--max-budget-usd={max(most_dollars, 1e-6):.6f}"]
    return ["--print", "--output-format=stream-json", "--verbose", *cap]


def _allowing(tools: tuple[str, ...]) -> list[str]:
    return [f"--allowedTools={','.join(tools)}"] if tools else []
