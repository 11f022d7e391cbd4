"""Test that git really calls the hooks, leaving no change behind.

Each function returns whether git refused, and what it printed.
"""

from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS
from gitteam.git.worktree import Worktree

_TIMEOUT_SECONDS = 60


def try_commit(throwaway: Worktree, path: str) -> tuple[bool, str]:
    """Try to commit a file on the detached HEAD of a throwaway worktree."""
    throwaway.git(*NO_HOOKS, "read-tree", "HEAD")
    throwaway.stage_blob(path, throwaway.git("hash-object", "-w", "--stdin").text)
    settings = ("-c", "user.name=gitteam", "-c", "user.email=gitteam@localhost", "-c", "maintenance.auto=false")
    commit = (*Repo(throwaway.checkout).without_config_hooks(), "commit", "-q", "--no-gpg-sign", "-m", "Probe")
    result = throwaway.git(*settings, *commit, ok=None, timeout=_TIMEOUT_SECONDS)
    return result.code != 0, result.err


def try_start_of_merge(worktree: Worktree, commit: str) -> tuple[bool, str]:
    """Try the ref update with which every merge begins, and abort it before it takes effect."""
    steps = f"start\nupdate ORIG_HEAD {commit}\nprepare\nabort\n".encode()
    env = {f"GITHEAD_{commit}": "doctor-probe"}
    update = (*Repo(worktree.checkout).without_config_hooks(), "update-ref", "--stdin")
    result = worktree.git(*update, stdin=steps, env=env, ok=None, timeout=_TIMEOUT_SECONDS)
    return result.code != 0, result.err
