"""Bubblewrap: find it, check that it works here, and give the options that every sandbox gets."""

import functools
import shutil
import subprocess
import sys

from gitteam.errors import Finding
from gitteam.text import quoted

# A user namespace with no capabilities confines root too. A session of its own keeps it from typing in the terminal.
OPTIONS = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--cap-drop", "ALL", "--new-session", "--die-with-parent"),
)
_OR_ELSE = "or take sandbox off the role"


def program() -> str | None:
    return shutil.which("bwrap") if sys.platform == "linux" else None


def unavailable(role: str) -> Finding | None:
    """Say why a role with a sandbox cannot start on this machine, or return None if it can."""
    found, output = program(), ""
    if sys.platform != "linux":
        cause, hint = "the sandbox works only on Linux", f"run gitteam in a Linux VM or container, {_OR_ELSE}"
    elif found is None:
        cause, hint = "bubblewrap is not installed", f"install it (apt install bubblewrap), {_OR_ELSE}"
    elif output := _complaint(found):
        cause = "bubblewrap cannot make a sandbox here"
        hint = f"allow it user namespaces (AppArmor on Ubuntu 24.04 and a container's defaults do not), {_OR_ELSE}"
    else:
        return None
    return Finding("no-sandbox", f"role {quoted(role)} has a sandbox, but {cause}", hint, output=output, unchecked=True)


@functools.cache
def _complaint(found: str) -> str:
    argv = [found, *OPTIONS, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"]
    try:
        ran = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (ran.stderr.decode(errors="replace").strip() or f"it exited with {ran.returncode}") if ran.returncode else ""
