"""What became of `gitteam.install`."""

from collections.abc import Callable, Sequence

from gitteam.agent_clis import claude_settings, install_agent_hooks
from gitteam.compat.old_modules import Names
from gitteam.git.repo import Repo
from gitteam.install import assets, git_hooks, originals
from gitteam.install.project import ProjectFiles
from gitteam.install.starter import starter_for
from gitteam.work.setup import health


def install_launchers(repo: Repo) -> None:
    install_agent_hooks(repo, None)


def starter_team_file(target: str, files: Sequence[str], read: Callable[[str], bytes], *, has_venv: bool) -> str:
    """Every Python project gets a virtual environment, so `has_venv` changes nothing."""
    return starter_for(target, ProjectFiles(files, read)).text


MODULES = {
    "gitteam.install.starter": Names(starter_team_file=starter_team_file),
    "gitteam.install.claude_settings": Names(
        claude_settings, bin_folder=assets.bin_folder, install_launchers=install_launchers
    ),
    "gitteam.install.excludes": Names(originals),
    "gitteam.install.health": Names(health),
    "gitteam.install.managers": Names(git_hooks),
    "gitteam.install.native_access": Names(
        claude_settings, allow=claude_settings.allow_worktrees, withdraw=claude_settings.without_added_rules
    ),
}
