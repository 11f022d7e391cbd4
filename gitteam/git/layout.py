"""Read and write small files, and find a repository's checkouts from git's own files, without running git."""

from __future__ import annotations

import os

from gitteam.narration import warn
from gitteam.text import quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TypeVar

    Value = TypeVar("Value")


MARKER = "gitteam-teammate"
# In the git dir of a worktree whose files a confined process writes. githooks/teammate-hook reads it too.
CONFINED = "gitteam-confined"
DAMAGED_SUFFIX = ".damaged"
_EINVAL = 22


class Marker:
    """Names the teammate that a worktree belongs to. It is stored in the worktree's git dir, as three lines for sh."""

    def __init__(self, name: str, role: str, task_id: str) -> None:
        self.name = name
        self.role = role
        self.task_id = task_id


class Checkout:
    """A working tree and its git dirs. For a bare repository, `root` is the git dir."""

    def __init__(self, root: str, git_dir: str, common_dir: str | None = None) -> None:
        self.root = root
        self.git_dir = git_dir
        if common_dir is None:
            pointer = read_text(f"{git_dir}/commondir")
            common_dir = os.path.realpath(os.path.join(git_dir, pointer)) if pointer else git_dir
        self.common_dir = common_dir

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

    @property
    def is_confined(self) -> bool:
        return self.is_linked and os.path.exists(f"{self.git_dir}/{CONFINED}")

    def marker(self) -> Marker | None:
        """Name the teammate that this worktree belongs to. None if it has no marker, or a damaged one."""
        return _marker_in(self.git_dir)

    def has_damaged_marker(self) -> bool:
        return has_damaged_marker(self.git_dir)

    def mark(self, marker: Marker) -> None:
        write_file(f"{self.git_dir}/{MARKER}", f"{marker.name}\n{marker.role}\n{marker.task_id}\n".encode())


def _marker_in(git_dir: str) -> Marker | None:
    text = os.fsdecode(read_bytes(f"{git_dir}/{MARKER}") or b"")
    lines = text.split("\n")[:-1]
    return Marker(*lines[:3]) if len(lines) >= 3 and "\0" not in text else None


def has_damaged_marker(git_dir: str) -> bool:
    return _marker_in(git_dir) is None and os.path.exists(f"{git_dir}/{MARKER}")


def read_text(path: str) -> str | None:
    """Read a file without its final line breaks. None if it does not exist."""
    data = read_bytes(path)
    return None if data is None else os.fsdecode(data).rstrip("\r\n")


def read_bytes(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def delete_file(path: str) -> None:
    """Delete a file, if it is there."""
    try:
        os.remove(path)
    except (FileNotFoundError, NotADirectoryError):
        return


def write_file(path: str, data: bytes, mode: int = 0o666, *, durable: bool = True) -> None:
    """Replace a file atomically, so that neither a reader nor a crash sees half of it.

    A `durable` file also survives a power cut, at the cost of waiting for the disk.
    """
    folder, draft = os.path.dirname(path), f"{path}.{os.urandom(6).hex()}.tmp"
    os.makedirs(folder, exist_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException as error:
        if os.path.lexists(draft):
            os.remove(draft)
        if isinstance(error, OSError) and error.errno:
            # A full disk's error names no file.
            error.filename = path
        raise
    if durable:
        flush(folder)


def flush(path: str) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some shared folders and network file systems cannot do it for a folder.
        if error.errno != _EINVAL:
            raise
    finally:
        os.close(descriptor)


def read_local(path: str, parse: Callable[[str], Value]) -> Value | None:
    """Read and parse one of gitteam's own files. None if it is missing, or damaged and so set aside.

    `parse` gets the text as `read_text` gives it, and needs no checks beyond raising on what it cannot use.
    The caller must treat None in the safe way: never as a pass.
    """
    if (text := read_text(path)) is None:
        return None
    if (value := parsed(text, parse)) is None:
        set_aside(path)
    return value


def parsed(text: str, parse: Callable[[str], Value]) -> Value | None:
    """Parse stored text, or return None if it is damaged. A power cut leaves runs of NULs; single ones separate."""
    try:
        return None if text.startswith("\0") or "\0\0" in text else parse(text)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def set_aside(path: str) -> None:
    """Rename a damaged file to NAME.damaged, and say so."""
    try:
        os.replace(path, path + DAMAGED_SUFFIX)
    except FileNotFoundError:
        # Another process found it first.
        return
    except OSError as error:
        warn(f"{quoted(path)} is damaged, and is ignored; it cannot be set aside: {error.strerror}")
    else:
        warn(f"{quoted(path)} was damaged, and is set aside as {quoted(os.path.basename(path) + DAMAGED_SUFFIX)}")


def file_stamp(path: str) -> int:
    """Return a number that changes whenever the file does, or 0 if there is none."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return 0
    return hash((status.st_ino, status.st_size, status.st_ctime_ns))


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
    around = enclosing(os.path.realpath(directory))
    inner = next(around, None)
    # Git keeps a submodule's git dir in its superproject's, under modules.
    if inner and "/modules/" in inner.git_dir and (outer := next(around, None)):
        return outer if outer.marker() and relative_to(inner.git_dir, outer.git_dir) else inner
    return inner


def linked_checkouts(common_dir: str, only: Callable[[str], bool] | None = None) -> list[Checkout]:
    """List the linked worktrees, including those whose folder is gone. `only` picks among their git dirs.

    It reads git's files, because `git worktree list` fails while another worktree is being added.
    """
    admin = f"{common_dir}/worktrees"
    git_dirs = [f"{admin}/{name}" for name in sorted(os.listdir(admin))] if os.path.isdir(admin) else []
    return _checkouts_of(list(filter(only, git_dirs)), common_dir)


def _checkouts_of(git_dirs: list[str], common_dir: str) -> list[Checkout]:
    found = []
    parents: dict[str, str] = {}
    for git_dir in git_dirs:
        if not (pointer := read_text(f"{git_dir}/gitdir")):
            continue
        dot_git = os.path.join(git_dir, pointer)
        parent, _, name = dot_git.removesuffix("/.git").rpartition("/")
        # Hundreds of worktrees may share a folder, and resolving it for each would take most of the time.
        if parent not in parents:
            parents[parent] = os.path.realpath(parent or "/").rstrip("/")
        root = f"{parents[parent]}/{name}"
        if not name.strip(".") or not dot_git.endswith("/.git") or os.path.islink(root) or os.path.islink(dot_git):
            root = os.path.dirname(os.path.realpath(dot_git))
        found.append(Checkout(root, git_dir, common_dir))
    return found


def teammate_checkout(common_dir: str, task_id: str) -> Checkout | None:
    """Find one task's worktree. Its git dir usually has the teammate's name, which spares a look at all others."""

    def is_its(git_dir: str) -> bool:
        marker = _marker_in(git_dir)
        return marker is not None and marker.task_id == task_id

    usual = f"{common_dir}/worktrees/{task_id.rpartition('-')[0]}"
    found = _checkouts_of([usual], common_dir) if is_its(usual) else []
    return next(reversed(found or linked_checkouts(common_dir, is_its)), None)


def teammate_checkouts(common_dir: str) -> dict[str, Checkout]:
    """Map task ids to their worktrees."""
    return {marker.task_id: checkout for checkout in linked_checkouts(common_dir) if (marker := checkout.marker())}
