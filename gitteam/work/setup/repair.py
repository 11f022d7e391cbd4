"""Find and rewrite the damaged files without which a guard would be silently off. Every command does this first.

An empty sh script exits with 0, and a worktree whose marker cannot be read would pass for a person's.
"""

import os

from gitteam.errors import GitteamError
from gitteam.git.layout import (
    MARKER,
    Checkout,
    Marker,
    has_damaged_marker,
    linked_checkouts,
    set_aside,
    teammate_checkouts,
)
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks
from gitteam.install.assets import bin_folder, is_damaged
from gitteam.ledger import store
from gitteam.narration import warn
from gitteam.text import listed, quoted


def repair(repo: Repo, *, scripts: bool = True) -> None:
    """Repair what is damaged, and say so. What cannot be repaired gets a warning, and stops no command.

    Without `scripts`, those are only reported: `doctor` tries them as they are.
    """
    damaged = _damaged_scripts(repo)
    names = listed([os.path.relpath(path, repo.common_dir) for path in damaged])
    if damaged and not scripts:
        warn(f"hook files in {quoted(repo.common_dir)} are damaged: {names}; run gitteam init")
    elif damaged:
        try:
            _rewrite_scripts(repo, damaged)
            warn(f"damaged hook files in {quoted(repo.common_dir)} may have let work pass, and are rewritten: {names}")
        except (OSError, GitteamError) as error:
            warn(f"guards are off, as {names} cannot be repaired: {error}; fix that, then run gitteam init")
    for checkout in linked_checkouts(repo.common_dir, has_damaged_marker):
        repair_marker(repo, checkout)


def repair_marker(repo: Repo, checkout: Checkout) -> None:
    """Write a worktree's marker again, for the task whose branch it is on, or else whose name it has."""
    path, marked = f"{checkout.git_dir}/{MARKER}", teammate_checkouts(repo.common_dir)
    try:
        tasks = [task for task in store.read(repo, store.tip(repo)).tasks.values() if task.id not in marked]
        branch = Worktree(checkout).branch() if checkout.links_back else None
        fitting = [task for task in tasks if task.branch == branch]
        fitting = fitting or [task for task in tasks if task.name == os.path.basename(checkout.root)]
        if len(fitting) == 1:
            checkout.mark(Marker(fitting[0].name, fitting[0].role, fitting[0].id))
            warn(f"{quoted(path)} was damaged, and is rewritten for {quoted(fitting[0].name)}")
        else:
            warn(f"{quoted(path)} is damaged; switch {quoted(checkout.root)} to its task's branch, or delete that file")
    except (OSError, GitteamError) as error:
        warn(f"{quoted(path)} is damaged, and cannot be repaired: {error}")


def _damaged_scripts(repo: Repo) -> list[str]:
    scripts = {f"{bin_folder(repo)}/gitteam": "hooks/gitteam", f"{repo.local_dir}/claude-hook": "hooks/claude-hook"}
    return [*(path for path, name in scripts.items() if is_damaged(name, path)), *git_hooks.damaged_files(repo)]


def _rewrite_scripts(repo: Repo, damaged: list[str]) -> None:
    from gitteam.agent_clis import install_agent_hooks

    install_agent_hooks(repo, None)
    git_hooks.rewrite(repo, damaged)
    # What is left is a hook that is not in use any more.
    for path in _damaged_scripts(repo):
        set_aside(path)
