"""Test that git really calls the hooks, and that it could commit, leaving no change behind.

Each `try_` function returns whether git refused, and what it printed.
"""

import os
from collections.abc import Mapping

from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, Git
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


def what_a_commit_needs(directory: str, env: Mapping[str, str]) -> tuple[bool, str | None]:
    """Say whether git knows who commits, and which program it signs with, if `env` is all of its environment."""
    git = Git(directory)
    hidden: dict[str, str | None] = {name: None for name in os.environ if name not in env and name != "PATH"}

    def setting(*args: str) -> str:
        return git("config", *args, ok=None, env=hidden).text

    has_identity = git("var", "GIT_COMMITTER_IDENT", ok=None, env=hidden).code == 0
    if setting("--type=bool", "commit.gpgsign") != "true":
        return has_identity, None
    kind = setting("gpg.format") or "openpgp"
    keys = [f"gpg.{kind}.program", *(["gpg.program"] if kind == "openpgp" else [])]
    named = next(filter(None, (setting("--type=path", key) for key in keys)), None)
    return has_identity, named or {"ssh": "ssh-keygen", "x509": "gpgsm"}.get(kind, "gpg")
