"""Name what a sandbox has denied, with the line of the team file that would allow it.

The proxy knows which hosts it refused. The kernel does not say which files, so those are read from error messages.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence

from gitteam.git.layout import relative_to
from gitteam.ledger.denied import DENIAL
from gitteam.sandbox.mounts import Mounts
from gitteam.sandbox.orders import Orders
from gitteam.text import listed

_MOST_OF_A_KIND = 5
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_MISSING = re.compile(r"(?i)no such file|ENOENT|not found|does not exist|cannot open|can't open|directory nonexistent")
_CREATING = re.compile(r"(?i)cannot (create|touch)")
_PATH = re.compile(r"""(?<![\w/.])(?:~|(?=/))(?:/[^\s'"`:,;()\[\]\\‘’]+)+""")  # noqa: RUF001
_VERBS = {"network": "reach", "read": "read", "write": "write"}


class Denials:
    """`closed` are the folders that no line should open, such as the git dir and other teammates' worktrees."""

    def __init__(self, orders: Orders, mounts: Mounts, home: str, closed: Sequence[str]) -> None:
        self._orders, self._mounts, self._home, self._closed = orders, mounts, home, closed
        self._found: dict[str, list[str]] = {key: [] for key in _VERBS}

    def note(self, key: str, subject: str) -> None:
        if subject not in self._found[key] and len(self._found[key]) < _MOST_OF_A_KIND:
            self._found[key].append(subject)

    def read_output(self, text: str) -> None:
        for key, path in self._denied_paths(text):
            inside = relative_to(path, self._home)
            self.note(key, f"~/{inside}" if inside else path)

    def sentence(self) -> str:
        """Empty if nothing was denied."""
        if not any(self._found.values()):
            return ""
        orders = self._orders
        tried = " or ".join(f"{_VERBS[key]} {listed(found, 5)}" for key, found in self._found.items() if found)
        wider = {key: [*getattr(orders, key), *found] for key, found in self._found.items()}
        line = ", ".join(f"{key}: [{', '.join(map(_as_yaml, all_))}]" for key, all_ in wider.items() if all_)
        return f"{DENIAL}{orders.role} did not let it {tried}; to allow that, give the role: sandbox: {{{line}}}"

    def _denied_paths(self, text: str) -> Iterator[tuple[str, str]]:
        # An agent's output may be JSON, with its commands' lines inside.
        for line in re.split(r"\n|\\n", text):
            is_read_only = _READ_ONLY.search(line)
            if DENIAL in line or not (is_read_only or _MISSING.search(line)):
                continue
            for written in _PATH.findall(line[:2000]):
                path = os.path.realpath(re.sub("^~", self._home, written.rstrip(".")))
                if self._mounts.can_write(path) or any(relative_to(path, one) is not None for one in self._closed):
                    continue
                above = os.path.dirname(path)
                if is_read_only or (_CREATING.search(line) and os.path.isdir(above) and not self._mounts.shows(above)):
                    yield "write", path if os.path.isdir(path) or above == "/" else above
                elif os.path.exists(path) and not self._mounts.shows(path) and not path.startswith(("/proc", "/dev/f")):
                    yield "read", path


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"(~/|[\w/.])[\w/.@+-]*", text, re.ASCII) else json.dumps(text)
