"""Let a command that only looks work in a repository that it cannot write, although trial merges make objects."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.git.layout import write_file
from gitteam.git.repo import Repo


@contextmanager
def with_temporary_objects(repo: Repo) -> Iterator[Repo]:
    """Open the repository so that new objects go into a temporary folder. No ref may come to point at one."""
    with tempfile.TemporaryDirectory(prefix="gitteam-objects-", ignore_cleanup_errors=True) as folder:
        write_file(f"{folder}/info/alternates", os.fsencode(f"{repo.common_dir}/objects\n"), durable=False)
        yield Repo(repo.here, {"GIT_OBJECT_DIRECTORY": folder})
