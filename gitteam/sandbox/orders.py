"""What a sandbox's keeper is told to run, and where."""

import os
from typing import NamedTuple

from gitteam.git.repo import Repo
from gitteam.git.worktree import persons_checkout

# In a worktree's git dir: its sandbox's own home, temporary folder and git dir.
PRIVATE = "gitteam-sandbox"


class Orders(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    folder: str
    common_dir: str
    # The git dir of the worktree in `folder`. Empty if that is a throwaway copy, as a judge's is.
    git_dir: str
    role: str
    network: list[str]
    read: list[str]
    write: list[str]
    # The absolute paths of programs and scripts that the team file names.
    programs: list[str]
    # For an agent: its task's folder, and the variables that say who it is. Setup and gates get no relay.
    task_folder: str
    identity: dict[str, str]
    leaves_services: bool

    @property
    def is_agent(self) -> bool:
        return bool(self.identity)


def listed_path(repo: Repo, written: str) -> str:
    """Resolve a path of the team file. A relative one starts at the main checkout."""
    top = persons_checkout(repo)
    return os.path.abspath(os.path.join(top.root if top else repo.common_dir, os.path.expanduser(written)))
