"""The agent programs that a role can run. To add one, implement `base.AgentCli` and give it a row in `CLIS`."""

from gitteam.agent_clis.base import AgentCli
from gitteam.agent_clis.claude import ClaudeCode
from gitteam.agent_clis.codex import Codex
from gitteam.agent_clis.command import OwnCommand
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.install.assets import bin_folder, install_script
from gitteam.team.model import Role

CLIS: dict[str, AgentCli] = {"claude": ClaudeCode(), "codex": Codex(), "command": OwnCommand()}


def cli_of(role: Role) -> AgentCli:
    return CLIS["command" if role.command else role.cli]


def install_agent_hooks(repo: Repo, checkout: Checkout | None) -> None:
    """Install the `gitteam` that agents call, and each CLI's hooks. With no `checkout`, no settings are written."""
    install_script("hooks/gitteam", f"{bin_folder(repo)}/gitteam")
    for cli in CLIS.values():
        cli.install_hooks(repo, checkout)
