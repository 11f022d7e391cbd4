"""Change the clone's own config file."""

import time

from gitteam.git.repo import Repo

_LOCKED = 255
_NO_SUCH_KEY = 5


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
