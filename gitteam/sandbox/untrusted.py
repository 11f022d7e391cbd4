"""Read and write in a folder that a confined process can change at any moment.

No link is ever followed, and only regular files are opened, so nothing leads out of the folder or blocks.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from typing import IO

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MOST_BYTES = 1 << 30


class UntrustedFolder:
    """`root` itself must be out of the confined process's reach, as a mount point is. Paths are relative to it."""

    def __init__(self, root: str) -> None:
        self.root = root

    def open(self, path: str, flags: int = os.O_RDONLY) -> IO[bytes]:
        with self._parent(path) as (folder, name):
            descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        status = os.fstat(descriptor)
        # A second name could be that of a file which the confined process may not write.
        if not stat.S_ISREG(status.st_mode) or (flags & os.O_WRONLY and status.st_nlink > 1):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "it is no plain file", path)
        return open(descriptor, "wb" if flags & os.O_WRONLY else "rb")

    def read(self, path: str) -> bytes | None:
        """None if there is no such regular file."""
        try:
            with self.open(path) as file:
                size = os.fstat(file.fileno()).st_size
                return file.read(size) if size <= _MOST_BYTES else None
        except OSError:
            return None

    def status(self, path: str) -> os.stat_result | None:
        try:
            with self._parent(path) as (folder, name):
                return os.lstat(name, dir_fd=folder)
        except OSError:
            return None

    def names(self, path: str) -> list[str]:
        try:
            with self._parent(f"{path}/.") as (folder, _):
                return os.listdir(folder)
        except OSError:
            return []

    def files_under(self, path: str, depth: int = 20) -> Iterator[str]:
        for name in self.names(path) if depth else ():
            status = self.status(f"{path}/{name}")
            if status and stat.S_ISDIR(status.st_mode):
                yield from self.files_under(f"{path}/{name}", depth - 1)
            else:
                yield f"{path}/{name}"

    def write(self, path: str, data: bytes, *, modified_ns: int | None = None, as_git: bool = False) -> None:
        """Replace a file atomically. With `as_git` it takes git's lock, or raises `FileExistsError`."""
        with self._parent(path, make=True) as (folder, name):
            draft = f"{name}.lock" if as_git else f"{name}.{os.urandom(6).hex()}.lock"
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                file.write(data)
                file.flush()
                if modified_ns is not None:
                    os.utime(file.fileno(), ns=(modified_ns, modified_ns))
            if (status := self.status(path)) and stat.S_ISDIR(status.st_mode):
                _delete(folder, name)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)

    def delete(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), self._parent(path) as (folder, name):
            _delete(folder, name)

    def clear(self, path: str = ".", but: Sequence[str] = ()) -> None:
        """Delete all in a folder but some paths."""
        for inner in (os.path.normpath(f"{path}/{name}") for name in self.names(path)):
            status = self.status(inner)
            if not (status and stat.S_ISDIR(status.st_mode) and any(f"{one}/".startswith(f"{inner}/") for one in but)):
                self.delete(inner)
            elif inner not in but:
                self.clear(inner, but)

    def make_folder(self, path: str) -> None:
        """Make a folder and those above it, in place of any link or file that is in the way."""
        with self._parent(f"{path}/.", make=True):
            pass

    def make_file(self, path: str) -> None:
        status = self.status(path)
        if not (status and stat.S_ISREG(status.st_mode)):
            self.write(path, b"")

    @contextlib.contextmanager
    def _parent(self, path: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
        *above, name = path.split("/")
        if ".." in (*above, name):
            raise OSError(errno.EINVAL, "it leads out of the folder", path)
        folder = os.open(self.root, _FOLDER)
        try:
            for part in above:
                if make:
                    _make(folder, part)
                inner = os.open(part, _FOLDER, dir_fd=folder)
                os.close(folder)
                folder = inner
            yield folder, name
        finally:
            os.close(folder)


def _make(folder: int, name: str) -> None:
    try:
        os.mkdir(name, dir_fd=folder)
    except FileExistsError:
        if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            os.remove(name, dir_fd=folder)
            os.mkdir(name, dir_fd=folder)


def _delete(folder: int, name: str) -> None:
    if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
        # Some tools take the right to write off their caches.
        for *_, descriptor in os.fwalk(name, dir_fd=folder):
            os.fchmod(descriptor, 0o700)
        shutil.rmtree(name, dir_fd=folder)
    else:
        os.remove(name, dir_fd=folder)
