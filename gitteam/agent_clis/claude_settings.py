"""Add gitteam's hooks and permissions to Claude Code's settings, and take them out again. All else there stays."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from gitteam.errors import BadInput, Finding
from gitteam.git.layout import Checkout, write_file
from gitteam.git.repo import Repo
from gitteam.install import originals
from gitteam.install.assets import install_script, shipped
from gitteam.team.patterns import literal_pattern

LOCAL_SETTINGS = ".claude/settings.local.json"
_HOOK_SCRIPT = "claude-hook"

# Lists the permission rules that gitteam added. Claude Code ignores keys that it does not know.
_ADDED = "gitteamAddedRules"


def install_hook_script(repo: Repo) -> None:
    install_script(f"hooks/{_HOOK_SCRIPT}", f"{repo.local_dir}/{_HOOK_SCRIPT}", common_dir=repo.common_dir)


def hook_settings(repo: Repo) -> dict[str, list[Any]]:
    """Return the `hooks` value for a settings file: the plugin's events, calling this clone's script."""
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
    _write(checkout, (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(errors="surrogateescape"))


def file_that_disables_hooks(checkout: Checkout) -> str | None:
    """Find the settings file that turns hooks off. The most specific file that has disableAllHooks decides."""
    user_folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    project = (f"{checkout.root}/{LOCAL_SETTINGS}", f"{checkout.root}/.claude/settings.json")
    for file in filter(os.path.isfile, (*project, f"{user_folder}/settings.json")):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            return file if json.loads(Path(file).read_bytes())["disableAllHooks"] else None
    return None


def without_our_hooks(hooks: dict[str, list[Any]]) -> dict[str, list[Any]]:
    kept = {event: [rest for group in groups for rest in _others_in(group)] for event, groups in hooks.items()}
    return {event: groups for event, groups in kept.items() if groups or not hooks[event]}


def install_hooks(repo: Repo, checkout: Checkout) -> None:
    """Add the hooks to the local settings. The main checkout's apply in every worktree, and are never committed."""
    settings = read_settings(checkout)
    hooks = without_our_hooks(settings.get("hooks", {}))
    for event, groups in hook_settings(repo).items():
        hooks[event] = [*hooks.get(event, []), *groups]
    originals.remember(repo, _settings_path(checkout))
    originals.exclude(repo, checkout, LOCAL_SETTINGS)
    if hooks != settings.get("hooks"):
        write_settings(checkout, settings | {"hooks": hooks})


def uninstall_hooks(repo: Repo, checkout: Checkout) -> None:
    restore(repo, checkout, without_added_rules(without_ours(read_settings(checkout))))


def without_ours(settings: dict[str, Any]) -> dict[str, Any]:
    hooks = without_our_hooks(settings.get("hooks", {}))
    if hooks == settings.get("hooks", {}):
        return settings
    return settings | {"hooks": hooks} if hooks else {key: settings[key] for key in settings if key != "hooks"}


def restore(repo: Repo, checkout: Checkout, rest: dict[str, Any]) -> None:
    """Write `rest` as the settings. If it says what the file said before `init`, restore the original bytes."""
    path = _settings_path(checkout)
    before = originals.original(repo, path)
    if not os.path.exists(path) or rest == read_settings(checkout):
        return
    if before is None and not rest:
        originals.delete(repo, path)
    elif before is not None and _pruned(json.loads(before.strip() or b"{}")) == _pruned(rest):
        _write(checkout, before)
    else:
        write_settings(checkout, rest)


def allow_worktrees(checkout: Checkout, worktrees_root: str) -> None:
    """Let the agents inside a session read and edit the teammates' worktrees."""
    settings = read_settings(checkout)
    permissions = settings.get("permissions", {})
    allowed = permissions.get("allow", [])
    rules = [f"{tool}({literal_pattern(worktrees_root)}/**)" for tool in ("Read", "Edit")]
    if missing := [rule for rule in rules if rule not in allowed]:
        added = [*settings.get(_ADDED, []), *missing]
        write_settings(checkout, settings | {"permissions": permissions | {"allow": allowed + missing}, _ADDED: added})


def without_added_rules(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings without the rules that `allow_worktrees` added."""
    if _ADDED not in settings:
        return settings
    permissions = dict(settings.get("permissions", {}))
    if kept := [rule for rule in permissions.pop("allow", []) if rule not in settings[_ADDED]]:
        permissions["allow"] = kept
    rest = {key: value for key, value in settings.items() if key not in (_ADDED, "permissions")}
    return rest | ({"permissions": permissions} if permissions else {})


def _pruned(value: Any) -> Any:
    """Drop the keys that hold an empty list or object, at any depth."""
    if not isinstance(value, dict):
        return value
    pruned = {key: _pruned(item) for key, item in value.items()}
    return {key: item for key, item in pruned.items() if item not in ({}, [])}


def _settings_path(checkout: Checkout) -> str:
    return os.path.realpath(f"{checkout.root}/{LOCAL_SETTINGS}")


def _write(checkout: Checkout, data: bytes) -> None:
    path = _settings_path(checkout)
    write_file(path, data, os.stat(path).st_mode & 0o777 if os.path.exists(path) else 0o666)


def _others_in(group: Any) -> list[Any]:
    """Return the group without gitteam's handler, or no group if that was its only one."""
    handlers = group.get("hooks") if isinstance(group, dict) else None
    if not handlers or not isinstance(handlers, list):
        return [group]
    others = [handler for handler in handlers if not _is_ours(handler)]
    return [group | {"hooks": others}] if others else []


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and str(handler.get("command")).endswith(f"/gitteam/{_HOOK_SCRIPT}")


def _unreadable(path: Path, problem: str) -> BadInput:
    finding = Finding("bad-settings", f"{path} cannot be read: {problem}", "fix it, then run this again")
    return BadInput("install the Claude Code hooks", finding)
