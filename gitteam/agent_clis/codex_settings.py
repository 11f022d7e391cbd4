"""The settings that Codex gets for one launch, all as flags. Its own files are read, and never written."""

import contextlib
import hashlib
import json
import os
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gitteam.agent_clis.events import as_object
from gitteam.git.repo import Repo
from gitteam.install.assets import install_script

HOOK_SCRIPT = "codex-hook"
# By event, its name in a trust key and the seconds that its hook may take. The gates run at Stop.
EVENTS = {
    "SessionStart": ("session_start", 60),
    "PreToolUse": ("pre_tool_use", 60),
    "PostToolUse": ("post_tool_use", 60),
    "SubagentStart": ("subagent_start", 60),
    "SubagentStop": ("subagent_stop", 60),
    "Stop": ("stop", 7200),
}


def hook_script(repo: Repo) -> str:
    return f"{repo.local_dir}/{HOOK_SCRIPT}"


def install_hook_script(repo: Repo) -> None:
    install_script(f"hooks/{HOOK_SCRIPT}", hook_script(repo), common_dir=repo.common_dir)


def hook_settings(repo: Repo, search_path: str) -> dict[str, object]:
    """Name gitteam's hooks and trust them, and no others, for one launch. A project's settings cannot turn them off."""
    settings: dict[str, object] = {"features.hooks": True}
    trusted = {}
    for event, (key, seconds) in EVENTS.items():
        # Codex adds a folder of its own to PATH, with which no pass of the gates would count for anyone else.
        command = shlex.join(["/usr/bin/env", f"PATH={search_path}", "/bin/sh", hook_script(repo), event])
        handler = {"type": "command", "command": command, "timeout": seconds}
        handler |= {"async": False} | ({"onFailure": "block"} if event == "PreToolUse" else {})
        group = {"hooks": [handler]} | ({"matcher": "Bash"} if event == "PostToolUse" else {})
        settings[f"hooks.{event}"] = [group]
        spelled = json.dumps({"event_name": key} | group, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = hashlib.sha256(os.fsencode(spelled)).hexdigest()
        trusted[trust_key(event)] = {"trusted_hash": f"sha256:{digest}", "enabled": True}
    return settings | {"hooks.state": trusted}


def trust_key(event: str) -> str:
    return f"/<session-flags>/config.toml:{EVENTS[event][0]}:0:0"


def shell_settings(env: Mapping[str, str], folder: str) -> dict[str, object]:
    """Hide from its commands what only Codex may see, and keep what gitteam needs whatever the user's policy drops."""
    kept = {name: value for name, value in env.items() if name == "PATH" or name.startswith("GITTEAM_")}
    # The sandbox kills what a command leaves running. Maintenance would leave its lock, and never run again.
    kept["GIT_CONFIG_PARAMETERS"] = "'maintenance.auto=false'"
    settings: dict[str, object] = {"shell_environment_policy.set": kept}
    # A flag replaces a list, so the entries of the files are repeated.
    policies = [as_object(_read(file).get("shell_environment_policy")) for file in config_files(env, folder)]
    if hidden := env.get("GITTEAM_HIDDEN_VARIABLES", "").split():
        excluded = [name for policy in policies for name in _texts(policy.get("exclude"))]
        settings["shell_environment_policy.exclude"] = [*excluded, *hidden]
    if only := _texts(policies[0].get("include_only")):
        settings["shell_environment_policy.include_only"] = [*only, *kept]
    return settings


def has_network(env: Mapping[str, str], folder: str) -> bool:
    """True if the user's or the project's settings let commands in the sandbox use sockets."""
    configs = map(_read, config_files(env, folder))
    return any(as_object(one.get("sandbox_workspace_write")).get("network_access") for one in configs)


def as_flags(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_as_toml(value)}")]


def config_files(env: Mapping[str, str], folder: str) -> tuple[str, str]:
    """Return the paths of the user's settings, and of those of the project in `folder`."""
    return _user_file(env), f"{folder}/.codex/config.toml"


def user_config(env: Mapping[str, str]) -> dict[str, Any]:
    return _read(_user_file(env))


def own_provider(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the settings of the model provider that the user has defined and chosen, if any."""
    config = user_config(env)
    return as_object(as_object(config.get("model_providers")).get(str(config.get("model_provider"))))


def _user_file(env: Mapping[str, str]) -> str:
    return f"{env.get('CODEX_HOME') or os.path.expanduser('~/.codex')}/config.toml"


def _read(file: str) -> dict[str, Any]:
    """Parse a settings file. One that cannot be read counts as empty, as Codex itself reports it."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if (path := Path(file)).is_file():
            return tomllib.loads(path.read_text("utf-8-sig"))
    return {}


def _texts(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_toml(key)}={_as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_as_toml, value)) + "]"
    # TOML takes JSON's strings, but for surrogate pairs and a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
