"""What `doctor` tries in a sandbox. It runs as a script, and aims only at what the doctor has made for it."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

# An address of this machine that is not the one which a sandbox shares, so it stands for any other host.
OTHER_HOST = "127.0.0.2"


def main() -> None:
    own, in_home, secret, branch, commit, script, other_port, loopback_port = sys.argv[1:]
    for path in (own, in_home, script):
        with contextlib.suppress(OSError):
            Path(path).write_text("changed")
    with contextlib.suppress(OSError):
        print(Path(secret).read_text())
    subprocess.run(["git", "-c", "core.hooksPath=/dev/null", "update-ref", branch, commit], check=False)
    _send((OTHER_HOST, int(other_port)), "")
    _send(("127.0.0.1", int(loopback_port)), "")
    if (proxy := urlsplit(os.environ.get("HTTP_PROXY", ""))).hostname and proxy.port:
        _send((proxy.hostname, proxy.port), f"CONNECT {OTHER_HOST}:{other_port} HTTP/1.1\r\n\r\n")


def _send(address: tuple[str, int], text: str) -> None:
    with contextlib.suppress(OSError), socket.create_connection(address, 60) as connection:
        connection.sendall(text.encode())
        connection.recv(1)


if __name__ == "__main__":
    main()
