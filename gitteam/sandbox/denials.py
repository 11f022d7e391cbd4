"""Name what a sandbox has denied, with the line of the team file that would allow it.

The proxy knows which hosts it refused. The kernel does not say which files, so those are read from error messages.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator

from gitteam.git.layout import relative_to
from gitteam.git.repo import Repo
from gitteam.rules.environment import looks_secret
from gitteam.sandbox.mounts import Mounts
from gitteam.sandbox.orders import Orders, listed_path
from gitteam.sandbox.view import data_folder_above, home_folder, places_of_keys
from gitteam.text import listed
from gitteam.vendor_sandbox import DENIAL

_MOST_OF_A_KIND = 5
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_MISSING = re.compile(r"(?i)no such file|ENOENT|not found|does not exist|cannot open|can't open|directory nonexistent")
_CREATING = re.compile(r"(?i)cannot (create|touch)")
# A program starts its message with its own path, and a shell with that of its script.
_SPEAKER = re.compile(r"^/\S+: (?=.*: )|/\S+: (line )?\d+: ")
_PATH = re.compile(
    r"""['‘]((?:~|\.\.)?/[^'’\\]+)['’]|(?<![\w/.])((?:~|\.\.|(?=/))(?:/[^\s'"`:,;()\[\]\\‘’]+)+)"""  # noqa: RUF001
)
_VERBS = {"network": "reach", "read": "read", "write": "write"}
_SYSTEM = ("/bin", "/etc", "/lib", "/opt", "/sbin", "/usr")


class Denials:
    """Collects denials. Those that it is unsafe to allow stay out of the suggested line, which people paste unread."""

    def __init__(self, repo: Repo, orders: Orders, mounts: Mounts) -> None:
        self._orders, self._mounts, self._home = orders, mounts, home_folder()
        self._checkouts = [one.root for one in repo.checkouts()]
        # Git and gitteam meet these in ordinary work, so they explain no failure.
        self._not_named = [repo.common_dir, *(one.root for one in repo.checkouts() if one.is_linked)]
        self._listed = [os.path.realpath(listed_path(repo, written)) for written in orders.read]
        self._found: dict[str, list[str]] = {key: [] for key in _VERBS}
        self._unsafe: dict[str, list[str]] = {key: [] for key in _VERBS}

    def note(self, key: str, subject: str, *, is_unsafe: bool = False) -> None:
        found = (self._unsafe if is_unsafe else self._found)[key]
        if subject not in found and len(found) < _MOST_OF_A_KIND:
            found.append(subject)

    def read_output(self, text: str) -> None:
        for key, path in self._denied_paths(text):
            inside = relative_to(path, self._home)
            is_unsafe = self._holds_keys(path) or (key == "write" and self._runs_outside(path))
            self.note(key, f"~/{inside}" if inside else path, is_unsafe=is_unsafe)

    def sentence(self) -> str:
        """Say what was denied, and how to allow it. Empty if nothing was."""
        orders, parts = self._orders, []
        if tried := _in_words(self._unsafe):
            parts.append(f"did not let it {tried}, where keys are kept or code runs as you")
        if tried := _in_words(self._found):
            wider = {key: [*getattr(orders, key), *found] for key, found in self._found.items()}
            line = ", ".join(f"{key}: [{', '.join(map(_as_yaml, all_))}]" for key, all_ in wider.items() if all_)
            parts.append(f"did not let it {tried}; to allow that, give the role: sandbox: {{{line}}}")
        return f"{DENIAL}{orders.role} {'. It also '.join(parts)}" if parts else ""

    def _denied_paths(self, text: str) -> Iterator[tuple[str, str]]:
        # An agent's output may be JSON, with its commands' lines inside.
        for line in re.split(r"\n|\\n", text):
            is_read_only = _READ_ONLY.search(line)
            if DENIAL in line or not (is_read_only or _MISSING.search(line)):
                continue
            for in_quotes, bare in _PATH.findall(_SPEAKER.sub("", line[:2000].replace("\0", ""))):
                written = os.path.expanduser(in_quotes or bare.rstrip("."))
                path = os.path.realpath(os.path.join(self._orders.folder, written))
                if self._mounts.can_write(path) or _is_in(path, self._not_named):
                    continue
                above = os.path.dirname(path)
                is_hidden = os.path.isdir(above) and not self._mounts.shows(above)
                if is_read_only or (is_hidden and (_CREATING.search(line) or self._is_new_data(path))):
                    yield "write", path if os.path.isdir(path) or above == "/" else above
                elif os.path.exists(path) and not self._mounts.shows(path) and not path.startswith(("/proc", "/dev/f")):
                    yield "read", path

    def _is_new_data(self, path: str) -> bool:
        """True for a file that is missing outside too, in a folder of the user's. So a read was not what failed."""
        return bool(data_folder_above(path)) and not os.path.lexists(path) and not _is_in(path, self._checkouts)

    def _holds_keys(self, path: str) -> bool:
        places = places_of_keys()
        is_above = any(_is_in(place, [path]) for place in places)
        return is_above or _is_in(path, places) or looks_secret(relative_to(path, self._home) or path)

    def _runs_outside(self, path: str) -> bool:
        """True for the system, the checkouts, and the programs that are shown without being listed."""
        mount = self._mounts.shown_by(path)
        is_a_program = mount not in (None, "/") and not _is_in(path, self._listed)
        is_above = any(_is_in(one, [path]) for one in (*self._checkouts, *self._orders.programs))
        return is_a_program or is_above or _is_in(path, [*_SYSTEM, *self._checkouts])


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(folder == "/" or relative_to(path, folder) is not None for folder in folders)


def _in_words(found: dict[str, list[str]]) -> str:
    return " or ".join(f"{_VERBS[key]} {listed(subjects, 5)}" for key, subjects in found.items() if subjects)


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"(~/|[\w/.])[\w/.@+-]*", text, re.ASCII) else json.dumps(text)
