"""Change the clone's own config file, and those of its worktrees."""

import os
import time

from gitteam.git.layout import Checkout, delete_file, linked_checkouts, read_text
from gitteam.git.repo import Repo
from gitteam.model.names import INCLUDED_CONFIG

_LOCKED = 255
_NO_SUCH_KEY = 5
_EXTENSION = "extensions.worktreeConfig"
# Set while the extension is on for gitteam's sake alone.
_WE_TURNED_IT_ON = "gitteam.worktreeConfig"


def local_entries(repo: Repo) -> list[tuple[str, str]]:
    entries = (entry.partition("\n") for entry in repo.git("config", "--local", "--list", "-z").fields)
    return [(key, value) for key, _, value in entries]


def change(repo: Repo, *arguments: str, ok: tuple[int, ...] = (0,)) -> None:
    """Run `git config --local`, retrying while the file is locked.

    Git does not wait for that lock, and a hook manager in another worktree's setup may have it.
    """
    for _ in range(40):
        if repo.git("config", "--local", *arguments, ok=(*ok, _LOCKED)).code != _LOCKED:
            return
        time.sleep(0.05)
    repo.git("config", "--local", *arguments, ok=ok)


def unset(repo: Repo, key: str) -> None:
    change(repo, "--unset-all", key, ok=(0, _NO_SUCH_KEY))


def unset_in_file(repo: Repo, file: str, key: str) -> None:
    """Remove a key from another config file, if it is there."""
    repo.git("config", "--file", file, "--unset", key, ok=(0, _NO_SUCH_KEY))


def unset_section(repo: Repo, section: str) -> None:
    for key in dict(local_entries(repo)):
        if key.rpartition(".")[0] == section:
            unset(repo, key)


def worktree_file(checkout: Checkout) -> str:
    return f"{checkout.git_dir}/config.worktree"


def can_configure_worktrees(repo: Repo) -> bool:
    """True if each worktree can safely have a config file of its own.

    In a submodule it cannot. With the extension on, core.worktree must leave the shared file, but
    `git submodule update` writes it back, and every linked worktree then takes the wrong folder for its own.
    """
    return "core.worktree" not in repo.config


def has_needless_include(repo: Repo) -> bool:
    """True if the clone turns its hooks on with an includeIf, as release 0.1.0 did, and that can be changed."""
    has_include = os.path.exists(f"{repo.common_dir}/{INCLUDED_CONFIG}")
    return has_include and can_configure_worktrees(repo) and os.access(f"{repo.common_dir}/config", os.W_OK)


def add_for_worktree(repo: Repo, checkout: Checkout, key: str, value: str) -> None:
    """Add a value that holds in one worktree only, after any that the key has there. Call it under the team lock."""
    shared = {name: text.lower() for name, text in local_entries(repo)}
    if shared.get(_EXTENSION.lower(), "false") in ("false", "no", "off", "0"):
        change(repo, _WE_TURNED_IT_ON, "true")
        # With the extension on, this would make every linked worktree bare.
        if "core.bare" in shared and repo.config_flag("core.bare"):
            repo.git("config", "--file", f"{repo.common_dir}/config.worktree", "core.bare", "true")
            unset(repo, "core.bare")
        change(repo, _EXTENSION, "true")
    repo.git("config", "--file", worktree_file(checkout), "--add", key, value)


def unset_for_worktree(repo: Repo, checkout: Checkout, key: str, ending: str) -> None:
    """Remove the values of a key that end in `ending` from one worktree's config."""
    file = worktree_file(checkout)
    if ending in (read_text(file) or ""):
        repo.git("config", "--file", file, "--unset-all", key, f"{ending}$", ok=(0, _NO_SUCH_KEY))
        if not read_text(file):
            os.remove(file)


def release_worktree_config(repo: Repo) -> None:
    """Turn the extension off again, if gitteam turned it on and no worktree uses it. Call it under the team lock."""
    if any(read_text(worktree_file(checkout)) for checkout in linked_checkouts(repo.common_dir)):
        return
    if _WE_TURNED_IT_ON.lower() not in dict(local_entries(repo)):
        return
    main_file = f"{repo.common_dir}/config.worktree"
    in_main = repo.git("config", "--file", main_file, "--list", "-z").fields if os.path.exists(main_file) else []
    if set(in_main) - {"core.bare\ntrue"}:
        return
    unset(repo, _EXTENSION)
    if in_main:
        change(repo, "core.bare", "true")
    delete_file(main_file)
    unset(repo, _WE_TURNED_IT_ON)
