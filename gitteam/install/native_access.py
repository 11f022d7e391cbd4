"""Let native teammates in tmux use their worktrees without a prompt for each file.

Their worktrees lie outside the lead's project, and their prompts go to the lead without firing any hook,
so this takes a permission rule. It is added when the first native teammate is spawned. The guard still
refuses anyone a write in a worktree that is not theirs.
"""

from typing import Any

from gitteam.git.layout import Checkout
from gitteam.install.claude_settings import read_settings, write_settings
from gitteam.team.patterns import literal_pattern

# Claude Code passes over keys that it does not know. This one tells gitteam's rules from the person's.
_ADDED = "gitteamAddedRules"


def allow(checkout: Checkout, worktrees_root: str) -> None:
    settings = read_settings(checkout)
    permissions = settings.get("permissions", {})
    allowed = permissions.get("allow", [])
    rules = [f"{tool}({literal_pattern(worktrees_root)}/**)" for tool in ("Read", "Edit")]
    if missing := [rule for rule in rules if rule not in allowed]:
        added = [*settings.get(_ADDED, []), *missing]
        write_settings(checkout, settings | {"permissions": permissions | {"allow": allowed + missing}, _ADDED: added})


def withdraw(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings without what `allow` added."""
    if _ADDED not in settings:
        return settings
    permissions = dict(settings.get("permissions", {}))
    if kept := [rule for rule in permissions.pop("allow", []) if rule not in settings[_ADDED]]:
        permissions["allow"] = kept
    rest = {key: value for key, value in settings.items() if key not in (_ADDED, "permissions")}
    return rest | ({"permissions": permissions} if permissions else {})
