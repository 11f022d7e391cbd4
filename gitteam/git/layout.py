"""Where a repository's checkouts are, read from the files that git documents in gitrepository-layout."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


MARKER = "gitteam-teammate"


class Marker:
    """Says whose a worktree is. It lies in the worktree's own git dir, as three lines that sh can read."""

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
        """Whether a linked worktree's folder is there and names this git dir. Moving or copying either breaks that."""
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
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_file(path: str, data: bytes, mode: int = 0o666) -> None:
    """Replace a file in one step, so that no reader and no crash sees half of it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.{os.urandom(6).hex()}.tmp"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
    os.replace(draft, path)


def relative_to(path: str, root: str) -> str | None:
    """`path` from `root`, or None if it lies outside. The root itself is the empty string."""
    return "" if path == root else path[len(root) + 1 :] if path.startswith(f"{root}/") else None


def enclosing(path: str) -> Iterator[Checkout]:
    """The checkouts that hold a resolved path, innermost first: a submodule, then its superproject."""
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
    """The checkout that a command run here is about: a teammate's, even from inside its submodule."""
    around = list(enclosing(os.path.realpath(directory)))
    if len(around) > 1 and around[1].marker() and relative_to(around[0].git_dir, around[1].git_dir):
        return around[1]
    return around[0] if around else None


def linked_checkouts(common_dir: str) -> list[Checkout]:
    """Includes those whose folder is gone. `git worktree list` fails while another one is being added."""
    admin = f"{common_dir}/worktrees"
    found = []
    for name in sorted(os.listdir(admin)) if os.path.isdir(admin) else ():
        if pointer := read_text(f"{admin}/{name}/gitdir"):
            root = os.path.dirname(os.path.realpath(os.path.join(admin, name, pointer)))
            found.append(Checkout(root, f"{admin}/{name}"))
    return found


def teammate_checkouts(common_dir: str) -> dict[str, Checkout]:
    """By task id."""
    return {marker.task_id: checkout for checkout in linked_checkouts(common_dir) if (marker := checkout.marker())}
