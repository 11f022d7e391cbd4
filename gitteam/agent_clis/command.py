"""A role's own `command`: any program that takes a prompt. It has no hooks, sessions or reported cost."""

import os
import re
import signal
from collections import deque
from collections.abc import Mapping, Sequence

from gitteam.agent_clis import codex_settings
from gitteam.agent_clis.base import AgentExit, AgentResult, HealthCheck, Invocation, Job, NoInstalledHooks, as_argument
from gitteam.errors import BadInput, Finding
from gitteam.git.layout import Checkout, read_text
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import COMMAND_CLI_VARIABLES
from gitteam.model.rules import CANNOT_COMMIT
from gitteam.rules.idleness import Activity
from gitteam.team.model import Role
from gitteam.text import quoted
from gitteam.vendor_sandbox import GIT_DIR_IS_READ_ONLY

PROMPT = "{prompt}"
# In words joined by NULs: an interpreter, its options, and the prompt in the first word after the options.
_PROMPT_IN_SCRIPT = (
    r"(?:^|[/\0])((?:ba|da|a|k|z|fi)?sh|python[\d.]*|node|perl|ruby)\0"
    r"(?:-\w*o\0\w+\0|-[-\w]+\0)+[^\0]*\{prompt\}"
)
# Those of the CLIs that a command commonly runs. From .env, Gemini CLI takes its system prompt and its model's address.
_INSTRUCTION_FILES = (
    r"(?i)(^|/)(\.(agents|codex|gemini|opencode|cursor|qwen|clinerules|windsurf)(/|$)"
    r"|((AGENTS|GEMINI|QWEN)(\.\w+)?|CONTEXT)\.md$"
    r"|\.github/(copilot-instructions\.md$|(agents|copilot|hooks|instructions|skills)(/|$))"
    r"|(opencode\.jsonc?|\.(gemini|cursor|qwen|aider)ignore|\.(cursor|windsurf)rules|\.goosehints|\.aider\.conf\.yml)$"
    r")|^(\.env|AGENT\.md)$"
)
READ_ONLY_GIT_DIR = (
    f"the sandbox of its command {GIT_DIR_IS_READ_ONLY}\n"
    "let that sandbox write the git dir, or use the role's sandbox: true in its place; for Codex, use cli: codex"
)
_GITS_DENIAL = "index.lock': Read-only file system"
# With any of these in its arguments or its settings, Codex may be able to write the git dir.
_OPENS_CODEX = (
    r"danger-full-access|--dangerously-bypass-approvals|--yolo|--add-dir|writable_roots|permissions|--profile|-p\0"
)
# Nothing marks where a command's closing message starts, so its last lines stand for it.
_CLOSING_LINES, _CLOSING_LINE_LENGTH = 12, 2000


class PlainText:
    """Output with no structure. Only the exit code tells how the launch went."""

    has_answered = False
    must_end = False
    session: str | None = None
    activity = Activity.UNKNOWN

    def __init__(self) -> None:
        self._last_lines: deque[str] = deque(maxlen=_CLOSING_LINES)
        self._was_denied = False

    def read(self, line: str) -> list[str]:
        # Of a progress bar, only what a terminal would be left showing.
        self._last_lines.append(line.rstrip().rpartition("\r")[2][-_CLOSING_LINE_LENGTH:])
        self._was_denied = self._was_denied or _shows_denial(line)
        return [line]

    def reword_errors(self, lines: str) -> str:
        return lines

    def finish(self, ended: AgentExit) -> AgentResult:
        obstacle = READ_ONLY_GIT_DIR if self._was_denied or _shows_denial(ended.last_words) else ""
        if ended.code:
            return AgentResult("; ".join(filter(None, [f"it exited with {ended.code}", obstacle])))
        return AgentResult(closing_message="\n".join(self._last_lines), obstacle=obstacle)


def _shows_denial(output: str) -> bool:
    return GIT_DIR_IS_READ_ONLY in output or _GITS_DENIAL in output


class OwnCommand(NoInstalledHooks):
    resumes = False
    reports_cost = False
    reports_tokens = False
    gets_brief_from_hooks = False
    has_structured_output = False
    has_own_sandbox = False
    session_variables: tuple[str, ...] = (*COMMAND_CLI_VARIABLES, "OPENCODE_PID")
    install_hint = "put it on PATH"

    def program(self, role: Role) -> str:
        # Pasted into a script, a task or a diff would run as part of it, however the script quotes it.
        if script := re.search(_PROMPT_IN_SCRIPT, "\0".join(role.command)):
            message = f"role {quoted(role.name)} puts {PROMPT} inside a script, where {script[1]} would run it as code"
            hint = f"""pass it as an argument: [sh, -c, 'PROGRAM "$1"', sh, "{PROMPT}"]"""
            raise BadInput("launch the agent", Finding("prompt-as-code", message, hint, line=role.line))
        return role.command[0]

    def teammate_invocation(self, job: Job) -> Invocation:
        invocation = with_prompt(job.role, job.prompt, job.files)
        return Invocation(invocation.arguments, None) if job.interactive else invocation

    def judge_invocation(self, job: Job, verdict_schema: Mapping[str, object]) -> Invocation:
        return with_prompt(job.role, job.prompt, job.files)

    def judge_abilities(self, role: Role) -> str:
        return "You may run commands that only read, such as git diff HEAD^ and grep, if you have a shell."

    def sign_in_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        return {}

    def reader(self, files: TaskFiles) -> PlainText:
        return PlainText()

    def end_signal(self, *, interactive: bool) -> signal.Signals:
        return signal.SIGTERM

    def is_instruction_file(self, role: Role, path: str) -> bool:
        # The scripts that the command names count too.
        named = {os.path.normpath(part) for word in role.command for part in (word, *word.split())}
        return path in named or re.search(_INSTRUCTION_FILES, path) is not None

    def probe_write_guard(self, repo: Repo, checkout: Checkout) -> list[Finding]:
        return []

    def commit_obstacles(self, snapshot: Snapshot, role: Role, checkout: Checkout) -> list[Finding]:
        # Codex is the one known CLI whose sandbox is on unless it is turned off.
        if os.path.basename(role.command[0]) != "codex":
            return []
        files = codex_settings.config_files(os.environ, checkout.root)
        if re.search(_OPENS_CODEX, "\0".join([*role.command, *(read_text(path) or "" for path in files)])):
            return []
        message = f"role {quoted(role.name)} runs Codex as a command, and Codex's sandbox {GIT_DIR_IS_READ_ONLY}"
        return [Finding(CANNOT_COMMIT, message, f"replace its command with cli: codex ({snapshot.team.at(role.line)})")]

    def health_checks(self, snapshot: Snapshot, roles: Sequence[Role]) -> list[HealthCheck]:
        return []


def with_prompt(role: Role, prompt: str, files: TaskFiles) -> Invocation:
    """Put the prompt in place of each `{prompt}`, or else on standard input. No shell ever reads it."""
    words = role.command[1:]
    if not any(PROMPT in word for word in words):
        return Invocation(words, prompt)
    return Invocation([word.replace(PROMPT, as_argument(prompt, files)) for word in words], "")
