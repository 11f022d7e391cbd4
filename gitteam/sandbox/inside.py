"""The first program in a sandbox. It starts the command, and makes sockets on the sandbox's loopback for the keeper.

It runs as a script, with the standard library alone. Nothing that it says is trusted outside.
"""

import contextlib
import errno
import json
import os
import signal
import socket
import sys
import threading
import time

LISTEN, SOCKET, START, SIGNAL = "listen", "socket", "start", "signal"
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


def main() -> None:
    control, report, orders = (int(word) for word in sys.argv[1:])
    for descriptor in (control, report):
        os.set_inheritable(descriptor, False)
    with open(orders, "rb") as file:
        argv, env, leaves_services = json.load(file)
    # A command that signals its whole group, as `kill 0` does, must not end this too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    keeper = socket.socket(fileno=control)
    keeper.send(b"ready")
    _obey(keeper, None)
    os.environ["PATH"] = env.get("PATH", os.defpath)
    try:
        command = os.posix_spawnp(argv[0], argv, env, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(_NOT_FOUND if error.errno == errno.ENOENT else _NOT_RUNNABLE)
    threading.Thread(target=_obey, args=[keeper, command], daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    code = code if code >= 0 else 128 - code
    os.write(report, bytes([code]))
    # The other two are the sandbox's init and this process. When this one ends, the kernel ends all the rest.
    while leaves_services and code == 0 and sum(map(str.isdigit, os.listdir("/proc"))) > 2:
        time.sleep(0.2)
    os._exit(code)


def _obey(keeper: socket.socket, command: int | None) -> None:
    """Carry out the keeper's orders, up to the one to start."""
    while order := keeper.recv(200).decode().split():
        match order:
            case [word] if word == START:
                return
            case [word, number] if word == SIGNAL and command:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(command, int(number))
            case [word, host, port] if word in (LISTEN, SOCKET):
                try:
                    with _socket(host, int(port), listens=word == LISTEN) as made:
                        socket.send_fds(keeper, [b"made"], [made.fileno()])
                except OSError:
                    keeper.send(b"failed")
    os._exit(_NOT_RUNNABLE)


def _socket(host: str, port: int, *, listens: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family) if listens else socket.socket(family)


if __name__ == "__main__":
    main()
