"""Where in the repository a path lies."""

from __future__ import annotations

import os

from gitteam.git.layout import Checkout, enclosing, relative_to
from gitteam.git.repo import Repo


class Place:
    """`checkout` is None for git's own files. `relative` is empty for a checkout's top folder."""

    def __init__(self, absolute: str, checkout: Checkout | None, relative: str = "") -> None:
        self.absolute = absolute
        self.checkout = checkout
        self.relative = relative

    def is_in(self, checkout: Checkout) -> bool:
        return self.checkout is not None and self.checkout.git_dir == checkout.git_dir


def locate(repo: Repo, path: str, *, follow_link: bool = True) -> Place | None:
    """None for a path outside the repository, which is not gitteam's business."""
    folder, name = os.path.split(path.rstrip("/") or "/")
    keep_name = not follow_link and name not in ("", ".", "..")
    resolved = os.path.join(os.path.realpath(folder), name) if keep_name else os.path.realpath(path)
    if relative_to(resolved, repo.common_dir) is not None:
        return Place(resolved, None)
    for checkout in enclosing(os.path.dirname(resolved) if os.path.islink(resolved) else resolved):
        # Compared by inode, since a case-insensitive disk keeps whatever spelling it is given.
        if checkout.common_dir == repo.common_dir or os.path.samefile(checkout.common_dir, repo.common_dir):
            relative = relative_to(resolved, checkout.root) or ""
            return Place(resolved, None if relative.lower().split("/")[0] == ".git" else checkout, relative)
    return None
