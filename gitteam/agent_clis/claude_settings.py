"""Add gitteam's hooks and permissions to Claude Code's settings, and take them out again. All else there stays."""

import contextlib
import glob
import json
import os
from pathlib import Path
from typing import Any

from gitteam.errors import BadInput, Finding
from gitteam.git.inventory import note_setup_file, setup_files
from gitteam.git.layout import Checkout, enclosing, relative_to, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import originals
from gitteam.install.assets import install_script, shipped
from gitteam.narration import warn
from gitteam.team.patterns import literal_pattern

LOCAL_SETTINGS = ".claude/settings.local.json"
PROJECT_SETTINGS = ".claude/settings.json"
_HOOK_SCRIPT = "claude-hook"
_EVENTS_AFTER_0_1_0 = ("UserPromptSubmit",)
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")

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


def events_without_hook(repo: Repo, hooks: dict[str, list[Any]]) -> list[str]:
    """List the events for which `hooks` lacks gitteam's handler. What release 0.1.0 wrote is enough."""
    return [
        event
        for event, groups in hook_settings(repo).items()
        if event not in _EVENTS_AFTER_0_1_0
        and any(all(form not in hooks.get(event, ()) for form in (one, _as_in_0_1_0(event, one))) for one in groups)
    ]


def _as_in_0_1_0(event: str, group: dict[str, Any]) -> dict[str, Any]:
    if event == "PermissionRequest":
        return group | {"matcher": "Read|Glob|Grep|Write|Edit|NotebookEdit"}
    return group | {"matcher": group["matcher"].replace("|PowerShell", "")} if "matcher" in group else group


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
    """Write the settings in the project's style. What a person has written or formatted there keeps its text."""
    from gitteam.install.json_style import project_style, render

    before, path = read_settings(checkout), Path(checkout.root, LOCAL_SETTINGS)
    data = path.read_bytes() if before else b""
    old = data.decode(json.detect_encoding(data), errors="surrogatepass")
    is_only_ours = not without_added_rules(without_ours(before))
    # Release 0.1.0 wrote this layout, which Prettier refuses.
    if is_only_ours and old == json.dumps(before, indent=2, ensure_ascii=False) + "\n":
        old = ""
    text = render(settings, project_style(checkout.root, LOCAL_SETTINGS), old)
    _write(checkout, text.encode(errors="surrogateescape"))


def file_that_disables_hooks(checkout: Checkout) -> str | None:
    """Find the settings file that turns hooks off. The most specific file that has disableAllHooks decides."""
    for file in _settings_files(checkout):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            return file if json.loads(Path(file).read_bytes())["disableAllHooks"] else None
    return None


def tools_with_ask_rules(*checkouts: Checkout) -> set[str]:
    """Name the tools for which a person or their administrator has asked to be prompted, for any path."""
    return {rule.partition("(")[0] for _, rule in permission_rules("ask", *checkouts)}


def permission_rules(kind: str, *checkouts: Checkout) -> list[tuple[str, str]]:
    """List the `ask` or `deny` rules that apply in these checkouts, each after the file that has it."""
    managed = [file for folder in _MANAGED_FOLDERS for file in glob.glob(f"{folder}/managed-settings*/*.json")]
    managed += [f"{folder}/managed-settings.json" for folder in _MANAGED_FOLDERS]
    rules = []
    for file in dict.fromkeys([*managed, *(file for checkout in checkouts for file in _settings_files(checkout))]):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            rules += [(file, str(rule)) for rule in json.loads(Path(file).read_bytes())["permissions"][kind]]
    return rules


def sandbox_settings(checkout: Checkout) -> list[dict[str, Any]]:
    """List what each settings file says of Claude Code's own sandbox, the most specific first."""
    found = []
    for file in _settings_files(checkout):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            found.append(dict(json.loads(Path(file).read_bytes())["sandbox"]))
    return found


def user_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def _settings_files(checkout: Checkout) -> list[str]:
    """List the project's and the user's settings files, the most specific first."""
    project = (f"{checkout.root}/{LOCAL_SETTINGS}", f"{checkout.root}/{PROJECT_SETTINGS}")
    return list(filter(os.path.isfile, (*project, f"{user_folder()}/settings.json")))


def without_our_hooks(hooks: dict[str, list[Any]]) -> dict[str, list[Any]]:
    kept = {event: [rest for group in groups for rest in _others_in(group)] for event, groups in hooks.items()}
    return {event: groups for event, groups in kept.items() if groups or not hooks[event]}


def has_hooks(repo: Repo, checkout: Checkout) -> bool:
    """True if the checkout's own local settings call this clone's script before a tool runs."""
    groups = read_settings(checkout).get("hooks", {}).get("PreToolUse", [])
    handlers = [handler for group in groups if isinstance(group, dict) for handler in group.get("hooks") or ()]
    return any(_is_ours(handler) and handler["command"] == f"{repo.local_dir}/{_HOOK_SCRIPT}" for handler in handlers)


def main_settings_reach_worktrees(repo: Repo) -> bool:
    """True if Claude Code also reads the main checkout's local settings in a linked worktree."""
    main = repo.main_checkout
    if main is None or repo.common_dir != f"{main.root}/.git" or main.root == os.path.realpath(Path.home()):
        return False
    places = filter(os.path.lexists, (main.root, repo.common_dir, f"{main.root}/.claude"))
    return all(os.lstat(place).st_uid == os.geteuid() for place in places)


def install_hooks(repo: Repo, checkout: Checkout) -> None:
    """Add the hooks to a checkout's local settings, which are never committed.

    A teammate's worktree gets them too, as the main checkout's do not always apply there. Claude Code runs a
    handler once, however many files name it.
    """
    if checkout.marker() is None and _is_empty_submodule(checkout):
        # A file in its folder would keep git from cloning it.
        warn("Claude Code's hooks are not installed: run git submodule update --init .claude, then gitteam init")
    elif checkout.marker() is None:
        _add_hooks(repo, checkout)
        _exclude_settings(repo, checkout)
    elif _can_hold_settings(repo, checkout):
        path = os.path.relpath(settings_path(checkout), checkout.root)
        is_disposable = not os.path.lexists(settings_path(checkout)) or path in setup_files(checkout)
        # Settings that cannot be read are left as they are, and reported among the worktree's problems.
        with contextlib.suppress(BadInput):
            _add_hooks(repo, checkout)
        if is_disposable:
            note_setup_file(checkout, path)


def _is_empty_submodule(checkout: Checkout) -> bool:
    folder = Path(checkout.root, ".claude")
    is_empty = folder.is_dir() and not folder.is_symlink() and not os.listdir(folder)
    return is_empty and Worktree(checkout).tracked(".claude") == [".claude"]


def _add_hooks(repo: Repo, checkout: Checkout) -> None:
    settings = read_settings(checkout)
    hooks = without_our_hooks(settings.get("hooks", {}))
    for event, groups in hook_settings(repo).items():
        hooks[event] = [*hooks.get(event, []), *groups]
    originals.remember(repo, settings_path(checkout))
    if hooks != settings.get("hooks"):
        write_settings(checkout, settings | {"hooks": hooks})


def _exclude_settings(repo: Repo, checkout: Checkout) -> None:
    """Have git ignore the settings where they really are: `.claude` may be a link or a submodule."""
    path = settings_path(checkout)
    if relative_to(path, checkout.root) is not None:
        holder = next(enclosing(os.path.dirname(path)))
        originals.exclude(repo, holder, os.path.relpath(path, holder.root))


def _can_hold_settings(repo: Repo, checkout: Checkout) -> bool:
    """Have git ignore a teammate's local settings, and return whether writing them leaves its worktree clean.

    It does not if the file is committed, or lies in a submodule or outside the worktree.
    """
    path = relative_to(settings_path(checkout), checkout.root)
    if path is None or next(enclosing(os.path.dirname(settings_path(checkout)))).root != checkout.root:
        return False
    worktree = Worktree(checkout)
    if worktree.ignored([path]):
        return True
    originals.exclude(repo, checkout, path)
    return bool(worktree.ignored([path]))


def uninstall_hooks(repo: Repo, checkout: Checkout) -> None:
    restore(repo, checkout, without_added_rules(without_ours(read_settings(checkout))))


def without_ours(settings: dict[str, Any]) -> dict[str, Any]:
    hooks = without_our_hooks(settings.get("hooks", {}))
    if hooks == settings.get("hooks", {}):
        return settings
    return settings | {"hooks": hooks} if hooks else {key: settings[key] for key in settings if key != "hooks"}


def restore(repo: Repo, checkout: Checkout, rest: dict[str, Any]) -> None:
    """Write `rest` as the settings. If it says what the file said before `init`, restore the original bytes."""
    path = settings_path(checkout)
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


def settings_path(checkout: Checkout) -> str:
    return os.path.realpath(f"{checkout.root}/{LOCAL_SETTINGS}")


def _write(checkout: Checkout, data: bytes) -> None:
    path = settings_path(checkout)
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
    return BadInput("read Claude Code's settings", finding)
