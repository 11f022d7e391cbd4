"""A range of ports for each worktree, which it keeps for as long as it exists."""

import zlib

from gitteam.git.layout import Checkout, linked_checkouts, read_line, write_file
from gitteam.git.repo import Repo

PORTS_EACH = 10
# Below the ranges from which Linux and macOS hand out ports of their own.
_RANGES = range(20000, 32000, PORTS_EACH)
_FILE = "gitteam-port"


def first_port(repo: Repo, checkout: Checkout) -> int:
    if (given := _given(checkout)) is not None:
        return given
    from gitteam.git.lock import waiting_lock

    with waiting_lock(f"{repo.local_dir}/locks/ports", "another worktree's setup"):
        if (given := _given(checkout)) is not None:
            return given
        taken = {_given(other) for other in linked_checkouts(repo.common_dir)}
        # Starting from the path keeps two repositories on one machine apart, most of the time.
        start = zlib.crc32(ascii(checkout.root).encode()) % len(_RANGES)
        port = next((port for port in (*_RANGES[start:], *_RANGES[:start]) if port not in taken), _RANGES[start])
        write_file(f"{checkout.git_dir}/{_FILE}", f"{port}\n".encode())
        return port


def _given(checkout: Checkout) -> int | None:
    line = read_line(f"{checkout.git_dir}/{_FILE}") or ""
    return int(line) if line.isdecimal() else None
