"""Find a repository's checkouts without running git, from the files described in gitrepository-layout."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


MARKER = "gitteam-teammate"


class Marker:
    """Names the teammate that a worktree belongs to. It is stored in the worktree's git dir, as three lines for sh."""

    def __init__(self, name: str, role: str, task_id: str) -> None:
        self.name = name
        self.role = role
        self.task_id = task_id


class Checkout:
    """A working tree and its git dirs. For a bare repository, `root` is the git dir."""

    def __init__(self, root: str, git_dir: str) -> None:
        self.root = root
        self.git_dir = git_dir
        pointer = read_text(f"{git_dir}/commondir")
        self.common_dir = os.path.realpath(os.path.join(git_dir, pointer)) if pointer else git_dir

    @property
    def is_linked(self) -> bool:
        return self.git_dir != self.common_dir

    @property
    def links_back(self) -> bool:
        """True if a linked worktree's folder exists and points to this git dir. A move or a copy breaks that."""
        if not os.path.isfile(f"{self.root}/.git"):
            return False
        named = (read_text(f"{self.root}/.git") or "").removeprefix("gitdir: ")
        return os.path.realpath(os.path.join(self.root, named)) == os.path.realpath(self.git_dir)

    def marker(self) -> Marker | None:
        lines = (read_text(f"{self.git_dir}/{MARKER}") or "").split("\n")
        return Marker(*lines[:3]) if len(lines) >= 3 else None

    def mark(self, marker: Marker) -> None:
        write_file(f"{self.git_dir}/{MARKER}", f"{marker.name}\n{marker.role}\n{marker.task_id}\n".encode())


def read_text(path: str) -> str | None:
    """Read a file without its final line breaks. None if it does not exist."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_file(path: str, data: bytes, mode: int = 0o666) -> None:
    """Replace a file atomically, so that neither a reader nor a crash sees half of it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.{os.urandom(6).hex()}.tmp"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
    os.replace(draft, path)


def relative_to(path: str, root: str) -> str | None:
    """Make `path` relative to `root`: None if it is outside, and the empty string for the root itself."""
    return "" if path == root else path[len(root) + 1 :] if path.startswith(f"{root}/") else None


def enclosing(path: str) -> Iterator[Checkout]:
    """Yield the checkouts that contain a resolved path, innermost first: a submodule, then its superproject."""
    while True:
        if os.path.isfile(f"{path}/.git/HEAD"):
            yield Checkout(path, os.path.realpath(f"{path}/.git"))
        elif os.path.isfile(f"{path}/.git"):
            git_dir = os.path.join(path, (read_text(f"{path}/.git") or "").removeprefix("gitdir: "))
            if os.path.isfile(f"{git_dir}/HEAD"):
                yield Checkout(path, os.path.realpath(git_dir))
        elif not path.endswith("/.git") and os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects"):
            yield Checkout(path, path)
        if (parent := os.path.dirname(path)) == path:
            return
        path = parent


def find_checkout(directory: str) -> Checkout | None:
    """Find the checkout that contains a folder. Inside a submodule of a teammate's worktree, that is the worktree."""
    around = list(enclosing(os.path.realpath(directory)))
    if len(around) > 1 and around[1].marker() and relative_to(around[0].git_dir, around[1].git_dir):
        return around[1]
    return around[0] if around else None


def linked_checkouts(common_dir: str) -> list[Checkout]:
    """List the linked worktrees, including those whose folder is gone.

    It reads git's files, because `git worktree list` fails while another worktree is being added.
    """
    admin = f"{common_dir}/worktrees"
    found = []
    for name in sorted(os.listdir(admin)) if os.path.isdir(admin) else ():
        if pointer := read_text(f"{admin}/{name}/gitdir"):
            root = os.path.dirname(os.path.realpath(os.path.join(admin, name, pointer)))
            found.append(Checkout(root, f"{admin}/{name}"))
    return found


def teammate_checkouts(common_dir: str) -> dict[str, Checkout]:
    """Map task ids to their worktrees."""
    return {marker.task_id: checkout for checkout in linked_checkouts(common_dir) if (marker := checkout.marker())}
