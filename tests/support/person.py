"""Act as a person: at a real terminal, or with an SSH key."""

import contextlib
import os
import shutil
import subprocess
from unittest import mock

import pytest


@contextlib.contextmanager
def typing(keys):
    """Standard input is a terminal on which `keys` have been typed, and then Ctrl-D."""
    keyboard, terminal = os.openpty()
    os.write(keyboard, keys.encode() + b"\x04" * 20)
    with open(keyboard, "wb"), open(terminal) as stdin, mock.patch("sys.stdin", stdin):
        yield


def decide(place, *args, **options):
    """Run approve, reject, answer, grant or extend, and say yes. It must pass."""
    with typing("y\n"):
        return place.gitteam(*args, **options).passes()


def ssh_key(folder, principal):
    """A new private key's path, and its line for `approvers`."""
    if not shutil.which("ssh-keygen"):
        pytest.skip("ssh-keygen is not installed")
    path = folder / principal
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path, f"{principal} {(folder / f'{principal}.pub').read_text().strip()}"
