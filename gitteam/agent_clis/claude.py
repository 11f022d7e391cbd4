"""Claude Code's command line, the variables that it signs in with, and the stream that it prints."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent_clis.claude_settings import hook_settings
from gitteam.git.repo import Repo
from gitteam.rules.environment import named_by
from gitteam.team.model import Role
from gitteam.text import one_line

PROGRAM = "claude"
# These describe the session that ran gitteam, not the one that it starts.
OF_THE_CALLING_SESSION = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE", "CLAUDE_PLUGIN_*"),
    *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_AGENT", "CLAUDE_CODE_SSE_PORT"),
)
_SIGN_IN = (
    *("ANTHROPIC_*", "CLAUDE_CODE_*", "CLAUDE_CONFIG_DIR", "DISABLE_*", "API_TIMEOUT_MS", "HOME", "USER"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)
_SIGN_IN_BY_PROVIDER = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*",),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*",),
}
# A bare "Edit" would allow writing anywhere.
_TEAMMATE_MAY = ("Edit(./**)", "Bash")
# Nothing is pre-approved for a judge, so of its shell commands only those that merely read are run.
_JUDGE_HAS = ("Read", "Glob", "Grep", "Bash")
_NOT_WORTH_RETRYING = (400, 401, 402, 403, 404, 413)


def sign_in_variables(environment: Mapping[str, str]) -> dict[str, str]:
    in_use = (switch for switch in _SIGN_IN_BY_PROVIDER if environment.get(switch, "") not in ("", "0", "false"))
    return named_by([*_SIGN_IN, *(name for switch in in_use for name in _SIGN_IN_BY_PROVIDER[switch])], environment)


def common_options(repo: Repo, role: Role, identity: Mapping[str, str]) -> list[str]:
    """A resume restores none of these. `identity` goes in the settings too, where no other settings can change it."""
    settings = {"hooks": hook_settings(repo), "disableAllHooks": False, "env": dict(identity)}
    chosen = {"--agent": role.agent, "--model": role.model, "--disallowedTools": ",".join(role.disallowed_tools)}
    return [f"--settings={json.dumps(settings)}", *(f"{flag}={value}" for flag, value in chosen.items() if value)]


def teammate_options(role: Role, *, interactive: bool) -> list[str]:
    """With a person there to ask, only what the role itself lists is settled in advance."""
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


@dataclass
class Stream:
    """What a headless session has printed. `result` is its last word, which a killed one never says."""

    result: dict[str, Any] = field(default_factory=dict)
    has_answered: bool = False

    def read(self, line: str) -> list[str]:
        """Take one line in, and return what is worth showing of it."""
        try:
            event = json.loads(line)
        except ValueError:
            event = None
        if not isinstance(event, dict):
            return [line] if line.strip() else []
        if event.get("type") == "result":
            self.result = event
        elif event.get("subtype") == "api_retry":
            return [f"the API failed ({event.get('error_status') or event.get('error')}); Claude Code tries again"]
        self.has_answered |= event.get("type") == "assistant"
        message = event.get("message")
        content = message.get("content") if isinstance(message, dict) else None
        blocks = content if isinstance(content, list) else []
        return [text for block in blocks if (text := _describe(event["type"], block))]

    @property
    def dollars(self) -> float | None:
        """For the whole session so far, its earlier launches included."""
        cost = self.result.get("total_cost_usd")
        return float(cost) if isinstance(cost, int | float) else None

    @property
    def hit_budget(self) -> bool:
        return self.result.get("subtype") == "error_max_budget_usd"

    @property
    def error(self) -> str | None:
        """An API error has the subtype "success", so only `is_error` tells."""
        if self.result and not self.result.get("is_error") and self.result.get("subtype") == "success":
            return None
        said = self.result.get("result") or "; ".join(map(str, self.result.get("errors") or ()))
        return one_line(str(said or self.result.get("subtype") or "it ended without a result"), 300)

    @property
    def may_pass_by_itself(self) -> bool:
        """A rate limit, an overload or a lost connection, as opposed to a refused key or request."""
        signed_out = "/login" in str(self.result.get("result"))
        hopeless = signed_out or self.result.get("api_error_status") in _NOT_WORTH_RETRYING
        return self.result.get("terminal_reason") == "api_error" and not hopeless


def _describe(speaker: str, block: dict[str, Any]) -> str:
    if block.get("type") == "tool_use":
        given = block.get("input") or {}
        subjects = (given.get(key) for key in ("command", "file_path", "notebook_path", "pattern", "description"))
        return f"{block.get('name')} {next(filter(None, subjects), '')}".rstrip()
    if block.get("type") == "tool_result" and block.get("is_error"):
        return f"failed: {block.get('content')}"
    return str(block.get("text", "")) if speaker == "assistant" else ""
