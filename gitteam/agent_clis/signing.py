"""Find out whether a CLI's own sandbox keeps a teammate from signing its commits. Both refuse Unix sockets."""

import os
import subprocess

from gitteam.agent_clis import claude_settings, codex_settings
from gitteam.agent_clis.events import as_object
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.git.runner import Git
from gitteam.model.rules import CANNOT_COMMIT
from gitteam.team.model import Role

_PATIENCE_SECONDS = 10


def blocked_by_codex(role: Role, checkout: Checkout) -> list[Finding]:
    if role.sandbox or codex_settings.has_network(os.environ, checkout.root):
        return []
    way_out = "set sandbox_workspace_write.network_access = true in ~/.codex/config.toml, which opens the network too"
    return _if_git_needs_a_socket(checkout, "Codex", way_out)


def blocked_by_claude(role: Role, checkout: Checkout) -> list[Finding]:
    settings = claude_settings.sandbox_settings(checkout)
    if role.sandbox or not next((one["enabled"] for one in settings if "enabled" in one), False):
        return []
    if any(map(_lets_git_out, settings)):
        return []
    way_out = 'add "git *" and "gitteam *" to sandbox.excludedCommands in ~/.claude/settings.json'
    return _if_git_needs_a_socket(checkout, "Claude Code", way_out)


def _lets_git_out(sandbox: dict[str, object]) -> bool:
    excluded, network = sandbox.get("excludedCommands"), as_object(sandbox.get("network"))
    if isinstance(excluded, list) and any(str(one).replace(":", " ").split(" ")[0] == "git" for one in excluded):
        return True
    return bool(network.get("allowAllUnixSockets") or network.get("allowUnixSockets"))


def _if_git_needs_a_socket(checkout: Checkout, cli_name: str, way_out: str) -> list[Finding]:
    def setting(kind: str, key: str) -> str:
        return Git(checkout.root)("config", f"--type={kind}", key, ok=None).text

    if setting("bool", "commit.gpgsign") != "true":
        return []
    if setting("path", "gpg.format") == "ssh" and _is_plain_key(setting("path", "user.signingKey"), checkout.root):
        return []
    message = f"{cli_name}'s sandbox cuts git off from the gpg-agent or ssh-agent that signs each commit"
    return [Finding(CANNOT_COMMIT, message, f"run git config commit.gpgsign false, or {way_out}")]


def _is_plain_key(key: str, folder: str) -> bool:
    """True if the private half of this SSH key is a file with no passphrase."""
    argv = ["ssh-keygen", "-y", "-P", "", "-f", key.removesuffix(".pub")]
    try:
        ran = subprocess.run(argv, cwd=folder, input=b"", capture_output=True, timeout=_PATIENCE_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return ran.returncode == 0
