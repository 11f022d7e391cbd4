"""Put gitteam's hooks into Claude Code's settings, beside whatever is there."""

import json
import os
from pathlib import Path
from typing import Any

from gitteam.errors import BadInput, Finding
from gitteam.git.layout import Checkout, write_file
from gitteam.git.repo import Repo
from gitteam.install.assets import install_script, shipped
from gitteam.install.excludes import exclude

LOCAL_SETTINGS = ".claude/settings.local.json"
_HOOK_SCRIPT = "claude-hook"


def bin_folder(repo: Repo) -> str:
    """Holds only gitteam's launchers, so it can go on an agent's PATH without bringing a Python along."""
    return f"{repo.local_dir}/bin"


def install_launchers(repo: Repo) -> None:
    install_script(f"hooks/{_HOOK_SCRIPT}", f"{repo.local_dir}/{_HOOK_SCRIPT}", common_dir=repo.common_dir)
    install_script("hooks/gitteam", f"{bin_folder(repo)}/gitteam")


def hook_settings(repo: Repo) -> dict[str, list[Any]]:
    """The `hooks` value for a settings file: the plugin's events, calling this clone's script."""
    events: dict[str, list[Any]] = json.loads(shipped("hooks/hooks.json").read_bytes())["hooks"]
    for groups in events.values():
        for handler in (handler for group in groups for handler in group["hooks"]):
            handler["command"] = f"{repo.local_dir}/{_HOOK_SCRIPT}"
    return events


def read_settings(checkout: Checkout) -> dict[str, Any]:
    path = Path(checkout.root, LOCAL_SETTINGS)
    try:
        settings = json.loads(path.read_bytes().strip() or b"{}") if path.exists() else {}
    except ValueError as error:
        raise _unreadable(path, str(error)) from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(groups, list) for groups in hooks.values()):
        raise _unreadable(path, "it is not an object whose hooks are lists")
    return dict(settings)


def write_settings(checkout: Checkout, settings: dict[str, Any]) -> None:
    path = os.path.realpath(f"{checkout.root}/{LOCAL_SETTINGS}")
    mode = os.stat(path).st_mode & 0o777 if os.path.exists(path) else 0o666
    write_file(path, (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(errors="surrogateescape"), mode)


def without_our_hooks(hooks: dict[str, list[Any]]) -> dict[str, list[Any]]:
    kept = {event: [group for group in groups if not _is_ours(group)] for event, groups in hooks.items()}
    return {event: groups for event, groups in kept.items() if groups or not hooks[event]}


def install_hooks(repo: Repo, checkout: Checkout) -> None:
    """The main checkout's local settings apply in every worktree, and colleagues never see them."""
    settings = read_settings(checkout)
    hooks = without_our_hooks(settings.get("hooks", {}))
    for event, groups in hook_settings(repo).items():
        hooks[event] = [*hooks.get(event, []), *groups]
    exclude(repo, checkout, LOCAL_SETTINGS)
    if hooks != settings.get("hooks"):
        write_settings(checkout, settings | {"hooks": hooks})


def _is_ours(group: Any) -> bool:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    commands = [str(handler.get("command")) for handler in handlers or () if isinstance(handler, dict)]
    return bool(commands) and all(command.endswith(f"/gitteam/{_HOOK_SCRIPT}") for command in commands)


def _unreadable(path: Path, problem: str) -> BadInput:
    finding = Finding("bad-settings", f"{path} cannot be read: {problem}", "mend it, then run this again")
    return BadInput("install the Claude Code hooks", finding)
