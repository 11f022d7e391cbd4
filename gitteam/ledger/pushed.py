"""Remember what this clone last pushed to each branch of the remote, or took in from it."""

from urllib.parse import quote

from gitteam.git.layout import read_local, write_file
from gitteam.git.repo import Repo
from gitteam.model.task import Task


def last_pushed(repo: Repo, branch: str) -> tuple[str, str]:
    """Return the commit and the id of its task. Both are empty if nothing is known."""
    commit, _, task_id = (read_local(_path(repo, branch), str) or "").partition(" ")
    return commit, task_id


def note_pushed(repo: Repo, task: Task, commit: str) -> None:
    write_file(_path(repo, task.branch), f"{commit} {task.id}".encode())


def _path(repo: Repo, branch: str) -> str:
    return f"{repo.local_dir}/pushed/{quote(branch, safe='')}"
