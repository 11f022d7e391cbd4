"""A view of the file system, as a table of mounts over a read-only root, and its arguments for bubblewrap."""

import os
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from gitteam.git.layout import relative_to
from gitteam.sandbox.untrusted import UntrustedFolder

_MOST_LINKS = 40


class Kind(Enum):
    READ = "--ro-bind"
    WRITE = "--bind"
    EMPTY = "--tmpfs"
    LINK = "--symlink"
    DEVICES = "--dev"
    PROCESSES = "--proc"


class Mount(NamedTuple):
    kind: Kind
    source: str = ""


class Mounts:
    """The deepest mount that covers a path decides. Paths have no links in them, unless a method says so."""

    def __init__(self) -> None:
        self._table = {"/": Mount(Kind.READ, "/"), "/dev": Mount(Kind.DEVICES), "/proc": Mount(Kind.PROCESSES)}

    def put(self, place: str, kind: Kind, source: str = "") -> None:
        self._table[place] = Mount(kind, source or place)

    def hide(self, path: str) -> None:
        """Hide a file or folder, if it can be seen. The path may have links in it."""
        real = os.path.realpath(path)
        if real != "/" and os.path.exists(real) and self.shows(real):
            self._table[real] = Mount(Kind.EMPTY) if os.path.isdir(real) else Mount(Kind.READ, os.devnull)

    def show(self, path: str, kind: Kind = Kind.READ) -> None:
        """Let a file or folder be seen under this name, if it exists. The path may have links in it."""
        if not os.path.exists(path):
            return
        real = os.path.realpath(path)
        if not (self.can_write(real) if kind is Kind.WRITE else self.shows(real)):
            self.put(real, kind)
        self.show_links(path)

    def show_links(self, path: str) -> None:
        for link in _links_on_the_way(path):
            if not self.shows(link):
                self._table[link] = Mount(Kind.LINK, os.readlink(link))

    def shows(self, path: str) -> bool:
        """True if the sandbox sees the machine's own file there."""
        place = self._covering(path)
        return self._table[place].source == place and self._table[place].kind in (Kind.READ, Kind.WRITE)

    def can_write(self, path: str) -> bool:
        return self.shows(path) and self._table[self._covering(path)].kind is Kind.WRITE

    def shown_by(self, path: str) -> str | None:
        """Return the mount through which the sandbox sees the machine's own file there, if it does."""
        return self._covering(path) if self.shows(path) else None

    def is_stand_in(self, path: str) -> bool:
        """True if the sandbox has a writable folder of its own there, in place of the machine's."""
        return self._table[self._covering(path)].kind in (Kind.WRITE, Kind.DEVICES) and not self.shows(path)

    def arguments(self) -> list[str]:
        """Make the mount points, and return the arguments."""
        words, sealed, made = [], [], Mounts()
        for place in sorted(self._table, key=lambda one: one.rstrip("/").count("/")):
            kind, source = mount = self._table[place]
            # A link that a folder which is shown has already.
            if kind is Kind.LINK and made.shows(place):
                continue
            made._make_mount_point(place, mount)
            made._table[place] = mount
            words += [kind.value, *([source] if kind in (Kind.READ, Kind.WRITE, Kind.LINK) else []), place]
            if kind is Kind.EMPTY:
                sealed += ["--remount-ro", place]
        return [*words, *sealed]

    def _make_mount_point(self, place: str, mount: Mount) -> None:
        """Make a mount point in a writable folder. Bubblewrap would follow a link that was left on the way."""
        above = self._covering(place)
        if above == place or self._table[above].kind is not Kind.WRITE:
            return
        folder, path = UntrustedFolder(self._table[above].source), relative_to(place, above) or ""
        if mount.kind is Kind.LINK:
            folder.make_folder(os.path.dirname(path) or ".")
            folder.delete(path)
        elif mount.kind is Kind.EMPTY or os.path.isdir(mount.source):
            folder.make_folder(path)
        else:
            folder.make_file(path)

    def _covering(self, path: str) -> str:
        while path not in self._table:
            path = os.path.dirname(path)
        return path


def _links_on_the_way(path: str) -> Iterator[str]:
    """Yield each link that resolving the path passes."""
    reached, left, count = "/", os.path.abspath(path).split("/")[::-1], 0
    while left and count < _MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, left.pop()))
        if os.path.islink(step):
            yield step
            target, count = os.readlink(step), count + 1
            reached = "/" if target.startswith("/") else reached
            left += target.split("/")[::-1]
        else:
            reached = step
