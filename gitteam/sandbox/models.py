"""What each known agent CLI needs inside a sandbox: its model's hosts, and its own settings and sign-in."""

import contextlib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit


class Needs(NamedTuple):
    hosts: tuple[str, ...] = ()
    # Variables that name another server for the model, in place of `hosts`.
    url_variables: tuple[str, ...] = ()
    # Its folder in the home, and the variable that moves it.
    folder: str = ""
    folder_variable: str = ""
    # What it may read there. The rest, such as the user's other sessions, stays hidden.
    shown: tuple[str, ...] = ()

    def folder_in(self, home: str, env: Mapping[str, str]) -> str:
        return os.path.realpath(env.get(self.folder_variable) or f"{home}/{self.folder}")


_KNOWN = {
    "claude": Needs(
        ("api.anthropic.com",),
        tuple(f"ANTHROPIC_{kind}BASE_URL" for kind in ("", "BEDROCK_", "VERTEX_", "FOUNDRY_")),
        ".claude",
        "CLAUDE_CONFIG_DIR",
        (".credentials.json", "settings.json", "CLAUDE.md", "agents", "commands", "rules", "skills", "plugins"),
    ),
    "codex": Needs(
        ("api.openai.com", "chatgpt.com"),
        ("OPENAI_BASE_URL",),
        ".codex",
        "CODEX_HOME",
        ("auth.json", "config.toml", "AGENTS.md", "rules"),
    ),
    "gemini": Needs(
        ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
        ("GOOGLE_GEMINI_BASE_URL",),
        ".gemini",
        shown=("settings.json", "oauth_creds.json", "GEMINI.md"),
    ),
    "opencode": Needs(folder=".config/opencode", shown=("opencode.json", "opencode.jsonc", "AGENTS.md")),
}
# Any other program gets the hosts of the providers whose key it is given.
_PROVIDERS = {"ANTHROPIC_API_KEY": "claude", "OPENAI_API_KEY": "codex", "GEMINI_API_KEY": "gemini"}
# Agents keep these, and setup and gates do not.
MODEL_KEYS = ("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "*_API_KEY")


def needs_of(program: str) -> Needs:
    return _KNOWN.get(os.path.basename(program), Needs())


def model_hosts(program: str, env: Mapping[str, str]) -> list[str]:
    own = needs_of(program)
    hosts: list[str] = []
    for needs in [own] if own.hosts else [_KNOWN[name] for key, name in _PROVIDERS.items() if env.get(key)]:
        urls = [urlsplit(env[name]).netloc.rpartition("@")[2] for name in needs.url_variables if env.get(name)]
        hosts += urls or needs.hosts
    if own is _KNOWN["codex"]:
        hosts += _codex_provider(own.folder_in(os.path.expanduser("~"), env))
    region = env.get("AWS_REGION", "")
    if env.get("CLAUDE_CODE_USE_BEDROCK") and own is _KNOWN["claude"] and re.fullmatch(r"[a-z0-9-]+", region):
        hosts += [f"bedrock-runtime.{region}.amazonaws.com", f"bedrock.{region}.amazonaws.com"]
    return hosts


def _codex_provider(folder: str) -> list[str]:
    """Find the host of the provider that the user's own settings choose. Codex reports a file that is unsound."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        config = tomllib.loads(Path(folder, "config.toml").read_text("utf-8-sig"))
        return [urlsplit(config["model_providers"][config["model_provider"]]["base_url"]).netloc.rpartition("@")[2]]
    return []
