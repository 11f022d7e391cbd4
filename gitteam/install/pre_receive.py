"""Install gitteam's pre-receive hook in a repository that others push to, keeping any existing hook."""

import os

from gitteam.errors import BadInput, Finding
from gitteam.git.layout import read_text, relative_to
from gitteam.git.repo import Repo
from gitteam.install.assets import install_script
from gitteam.install.git_hooks import DISPLACED_SUFFIX, project_hooks_folder
from gitteam.text import quoted

_SIGNATURE = "gitteam's pre-receive hook"


def install(repo: Repo) -> str:
    """Install the hook and return its path."""
    hook = _path(repo)
    if relative_to(hook, repo.common_dir) is None:
        raise _by_hand(f"the hooks folder of this repository lies outside its git dir: {quoted(hook)}")
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(hook + DISPLACED_SUFFIX):
            raise _by_hand(f"both {quoted(hook)} and pre-receive{DISPLACED_SUFFIX} beside it hold other hooks")
        os.rename(hook, hook + DISPLACED_SUFFIX)
    install_script("githooks/pre-receive", hook)
    return hook


def uninstall(repo: Repo) -> None:
    if _is_ours(hook := _path(repo)):
        os.remove(hook)
        if os.path.lexists(hook + DISPLACED_SUFFIX):
            os.rename(hook + DISPLACED_SUFFIX, hook)


def _path(repo: Repo) -> str:
    return f"{project_hooks_folder(repo)}/pre-receive"


def _is_ours(hook: str) -> bool:
    return _SIGNATURE in (read_text(hook) or "")[:200]


def _by_hand(message: str) -> BadInput:
    hint = "have the server's own pre-receive hook pipe its input to gitteam check --pre-receive"
    return BadInput("install the hook", Finding("hook-in-the-way", message, hint))
