"""Check Codex's setup with no call to a model: its version, its sign-in, its sandbox, and that it trusts the hooks."""

import json
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Sequence
from typing import Any

from gitteam.agent_clis import codex_settings
from gitteam.agent_clis.base import PATIENCE_SECONDS, ask_program, hooks_inactive, is_older, probe_hook
from gitteam.agent_clis.events import as_object, as_objects, parse_event
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.teamfile import rules_at
from gitteam.ledger.snapshot import Snapshot
from gitteam.team.model import Role
from gitteam.text import listed, quoted

TESTED_VERSION = "0.177.3"
INSTALL_HINT = "run npm install -g @openai/codex"
_NO_CODEX = "no-codex"


def examine(snapshot: Snapshot, roles: Sequence[Role]) -> tuple[str, list[Finding]]:
    if (program := shutil.which("codex")) is None:
        return "", [Finding(_NO_CODEX, "codex is not on PATH, so gitteam run cannot start it", INSTALL_HINT)]
    said = ask_program(program, "--version")[1]
    if (found := re.search(r"(?m)^codex-cli (\d+\.\d+\.\d+)", said)) is None:
        return "", [Finding(_NO_CODEX, f"{quoted(program)} did not tell its version", INSTALL_HINT, output=said)]
    version = found[1]
    uses_own_sandbox = not all(role.sandbox for role in roles)
    findings = [
        *_untrusted_hooks(program, snapshot.repo, version),
        *_noisy_shell(),
        *_sign_in(program),
        *(_sandbox(program) if uses_own_sandbox else ()),
    ]
    if is_older(version, TESTED_VERSION):
        message = f"Codex {version} is older than {TESTED_VERSION}, on which gitteam's hooks were tested"
        findings.append(Finding("old-codex", message, "run codex update"))
    for role in (role for role in roles if role.budget):
        message = f"Codex reports tokens and no dollars, so the budget of role {quoted(role.name)} cannot stop it"
        findings.append(
            Finding("unenforced-budget", message, f"limit it with timeout at {snapshot.team.at(role.line)}")
        )
    return f"{version}; it trusts gitteam's hooks" + (", and its sandbox starts" if uses_own_sandbox else ""), findings


def probe_write_guard(repo: Repo, checkout: Checkout) -> list[Finding]:
    """Call the hook as Codex would, for a patch to the team file. Nothing is tried if no role runs Codex."""
    if not any(role.cli == "codex" for role in rules_at(repo, repo.target_tip()).team.roles):
        return []
    codex_settings.install_hook_script(repo)
    script = codex_settings.hook_script(repo)
    patch = "*** Begin Patch\n*** Delete File: .gitteam/team.yaml\n*** End Patch\n"
    return probe_hook("Codex", [script, "PreToolUse"], checkout, "apply_patch", {"command": patch})


def _noisy_shell() -> list[Finding]:
    """Report a shell that prints as it starts. Codex runs hooks through it, and drops a reply that follows text."""
    shell = os.environ.get("SHELL") or "/bin/sh"
    works, said = ask_program("/bin/sh", "-c", '"$0" -c : 2>/dev/null', shell)
    if not (works and said):
        return []
    message = f"{quoted(shell)} prints as it starts, so Codex would lose gitteam's messages and warnings"
    return [hooks_inactive(message, "have its start-up files print only in an interactive shell")]


def _sign_in(program: str) -> list[Finding]:
    if provider := codex_settings.own_provider(os.environ):
        if (key := provider.get("env_key")) and not os.environ.get(str(key)):
            return [Finding(_NO_CODEX, f"Codex's model provider needs {key}, which is not set", f"export {key}")]
        return []
    is_openai = codex_settings.user_config(os.environ).get("model_provider", "openai") == "openai"
    if not is_openai or os.environ.get("CODEX_API_KEY") or ask_program(program, "login", "status")[0]:
        return []
    hint = "run codex login, or set CODEX_API_KEY; codex exec ignores OPENAI_API_KEY"
    return [Finding(_NO_CODEX, "Codex is not signed in", hint)]


def _sandbox(program: str) -> list[Finding]:
    works, said = ask_program(program, "sandbox", "--", "true")
    hint = "on Linux it needs bubblewrap and the right to make user namespaces, which a container often lacks"
    return [] if works else [Finding(_NO_CODEX, "Codex could not run a command in its sandbox", hint, output=said)]


def _untrusted_hooks(program: str, repo: Repo, version: str) -> list[Finding]:
    argv = [program, *codex_settings.as_flags(codex_settings.hook_settings(repo, os.defpath)), "app-server"]
    hooks = _list_hooks(argv, repo.here.root)
    if hooks is None:
        hint = "run codex doctor; gitteam run still checks at each launch that the hooks fire"
        return [Finding(_NO_CODEX, f"Codex {version} did not list its hooks", hint, unchecked=True)]
    active = {one.get("key") for one in hooks if one.get("enabled") and one.get("trustStatus") == "trusted"}
    skipped = [event for event in codex_settings.EVENTS if codex_settings.trust_key(event) not in active]
    if not skipped:
        return []
    hint = f"unless an administrator's requirements.toml forbids hooks, {INSTALL_HINT}@{TESTED_VERSION}"
    return [hooks_inactive(f"Codex {version} would skip gitteam's hooks for {listed(skipped, 10)}", hint)]


def _list_hooks(argv: list[str], folder: str) -> list[dict[str, Any]] | None:
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "gitteam", "version": "0"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [folder]}},
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, cwd=folder) as server:
        assert server.stdin and server.stdout
        # It stops at the end of its input, answered or not, so that stays open until the answer has come.
        timer = threading.Timer(PATIENCE_SECONDS, server.terminate)
        timer.start()
        try:
            os.write(server.stdin.fileno(), "".join(json.dumps(request) + "\n" for request in requests).encode())
            answer = next((one for one in map(parse_event, server.stdout) if one and one.get("id") == 2), {})
        except BrokenPipeError:
            answer = {}
        finally:
            timer.cancel()
            server.terminate()
    places = as_objects(as_object(answer.get("result")).get("data"))
    return as_objects(places[0].get("hooks")) if places else None
