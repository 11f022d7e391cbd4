"""Where worktrees go, and what makes one ready for work. Teammates' and scratch worktrees are alike."""

import os

from gitteam.checks.shell import run_shell
from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.narration import say
from gitteam.team.model import Role, Team
from gitteam.text import one_line, quoted

_SETUP_TIMEOUT_SECONDS = 60 * 60


def worktrees_root(repo: Repo, team: Team) -> str:
    """Beside the repository by default: temporary folders and .claude/worktrees get swept."""
    top = repo.main_checkout.root if repo.main_checkout else repo.common_dir
    if os.path.basename(top) in (".bare", ".git"):
        top = os.path.dirname(top)
    if team.worktree.root:
        return os.path.realpath(os.path.join(top, os.path.expanduser(team.worktree.root)))
    return os.path.realpath(f"{top.removesuffix('.git')}.team")


def worktree_variables(repo: Repo, checkout: Checkout) -> dict[str, str]:
    """What setup, gates and agents are told about the worktree that they run in."""
    return {"GITTEAM_WORKTREE": checkout.root}


def worktree_environment(repo: Repo, checkout: Checkout) -> dict[str, str]:
    """The whole environment for a command in that worktree."""
    return outside_git_environment() | worktree_variables(repo, checkout)


def prepare(repo: Repo, team: Team, role: Role | None, checkout: Checkout) -> None:
    """Run `worktree.setup`. A scratch worktree has no role."""
    if not team.worktree.setup:
        return
    say(f"setting up {checkout.root}: {one_line(team.worktree.setup)}")
    env = worktree_environment(repo, checkout)
    ran = run_shell(team.worktree.setup, checkout.root, env, timeout=_SETUP_TIMEOUT_SECONDS, label="setup")
    if ran.code != 0:
        ending = "timed out" if ran.code is None else f"exited with {ran.code}"
        message = f"worktree.setup {ending} in {quoted(checkout.root)} ({team.at(team.key_lines['worktree'])})"
        hint = "mend the cause, then run the same command again"
        raise CouldNotCheck(
            "set up the worktree", Finding("setup-failed", message, hint, output=ran.output, unchecked=True)
        )
