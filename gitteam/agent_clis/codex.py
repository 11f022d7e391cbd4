"""Codex: its command line, and the variables that it signs in with."""

import json
import signal
from collections.abc import Mapping, Sequence
from typing import Any

from gitteam.agent_clis import codex_health, codex_settings, signing
from gitteam.agent_clis.base import REACHING_AN_API, HealthCheck, Invocation, Job, NoInstalledHooks, as_argument
from gitteam.agent_clis.codex_stream import CodexStream
from gitteam.agent_clis.events import as_object
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.ledger.local import ANSWER_SCHEMA, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.environment import named_by
from gitteam.team.model import Role

_SIGN_IN = ("CODEX_*", "OPENAI_*", "DBUS_SESSION_BUS_ADDRESS", *REACHING_AN_API)
_ALWAYS = {
    # A login shell would reset PATH, and export again what the role may not see.
    "allow_login_shell": False,
    "features.shell_snapshot": False,
    # No hook sees what is typed into a command that has a terminal.
    "features.unified_exec_tty": False,
}
_UNATTENDED = {
    "approval_policy": "never",
    # It would wait for the network for ever, and unseen.
    "features.unbounded_connection_retries": False,
}


class Codex(NoInstalledHooks):
    """Each launch brings its own hooks, as flags."""

    resumes = True
    reports_cost = False
    reports_tokens = True
    gets_brief_from_hooks = True
    has_structured_output = True
    has_own_sandbox = True
    session_variables: tuple[str, ...] = (
        *("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_PERMISSION_PROFILE", "CODEX_SANDBOX*", "CODEX_CI"),
    )
    install_hint = codex_health.INSTALL_HINT

    def program(self, role: Role) -> str:
        return "codex"

    def teammate_invocation(self, job: Job) -> Invocation:
        # A resumed session restores none of these.
        options = [*_options(job, "workspace-write"), *(f"--add-dir={folder}" for folder in job.writable)]
        resume = ["resume", job.session] if job.resume else []
        if job.interactive:
            return Invocation(["--no-daemon", *options, *resume, "--", as_argument(job.prompt, job.files)], None)
        return Invocation(["exec", "--json", *options, *resume, "-"], job.prompt)

    def judge_invocation(self, job: Job, verdict_schema: Mapping[str, object]) -> Invocation:
        job.files.write(ANSWER_SCHEMA, json.dumps(strict(verdict_schema)))
        own = ["--ephemeral", f"--output-schema={job.files.path(ANSWER_SCHEMA)}"]
        return Invocation(["exec", "--json", *_options(job, "read-only"), *own, "-"], job.prompt)

    def judge_abilities(self, role: Role) -> str:
        may = "You may run shell commands that only read, such as git diff HEAD^, git log and grep."
        cannot = "Nothing can be written, not even a temporary file, so expect a test run or a build to fail."
        return may if role.sandbox else f"{may} {cannot}"

    def sign_in_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        provider = codex_settings.own_provider(environment)
        own = [provider.get("env_key"), *as_object(provider.get("env_http_headers")).values()]
        return named_by([*_SIGN_IN, *(name for name in own if isinstance(name, str))], environment)

    def reader(self, files: TaskFiles) -> CodexStream:
        return CodexStream(files)

    def end_signal(self, *, interactive: bool) -> signal.Signals:
        return signal.SIGTERM

    def is_instruction_file(self, role: Role, path: str) -> bool:
        # A `command` may run Codex too, so its files are listed there.
        return False

    def probe_write_guard(self, repo: Repo, checkout: Checkout) -> list[Finding]:
        return codex_health.probe_write_guard(repo, checkout)

    def commit_obstacles(self, snapshot: Snapshot, role: Role, checkout: Checkout) -> list[Finding]:
        return signing.blocked_by_codex(role, checkout)

    def health_checks(self, snapshot: Snapshot, roles: Sequence[Role]) -> list[HealthCheck]:
        return [HealthCheck("Codex", lambda: codex_health.examine(snapshot, roles))] if roles else []


def _options(job: Job, mode: str) -> list[str]:
    codex_settings.install_hook_script(job.repo)
    settings = {**_ALWAYS, **({} if job.interactive else _UNATTENDED)}
    settings |= codex_settings.hook_settings(job.repo, job.env["PATH"])
    settings |= codex_settings.shell_settings(job.env, job.env["PWD"])
    # The role's sandbox is around all of Codex. Codex's own may not start in it, and would shut what the role opens.
    sandbox = f"--sandbox={'danger-full-access' if job.role.sandbox else mode}"
    return [*codex_settings.as_flags(settings), sandbox, *([f"--model={job.role.model}"] if job.role.model else [])]


def strict(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Reword a JSON Schema for OpenAI's strict mode: objects are closed, and an optional key may be null instead."""
    if "items" in schema:
        return {**schema, "items": strict(schema["items"])}
    if "properties" not in schema:
        return dict(schema)
    properties = {
        name: strict(one) | ({} if name in schema["required"] else {"type": [one["type"], "null"]})
        for name, one in schema["properties"].items()
    }
    return {**schema, "properties": properties, "required": list(properties), "additionalProperties": False}
