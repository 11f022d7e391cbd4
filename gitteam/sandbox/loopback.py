"""Join a sandbox's loopback to the machine's. The sandbox has a network of its own, with no other interface."""

import contextlib
import ipaddress
import socket
import sys
import threading
from collections.abc import Callable, Container
from pathlib import Path

from gitteam.sandbox import inside

Address = tuple[str, int]
_LISTENING = "0A"
_ANSWER_SECONDS = 30
# The addresses at which a server can be reached, by the one that it listens on.
_REACHED_AT = {"0.0.0.0": ["127.0.0.1"], "127.0.0.1": ["127.0.0.1"], "::": ["127.0.0.1", "::1"], "::1": ["::1"]}


class Inside:
    """Gives orders to the sandbox's first program."""

    def __init__(self, control: socket.socket) -> None:
        self._control, self._one_at_a_time = control, threading.Lock()
        control.settimeout(_ANSWER_SECONDS)

    def is_ready(self) -> bool:
        """False if the sandbox could not be made."""
        self._control.settimeout(None)
        try:
            return bool(self._control.recv(200))
        finally:
            self._control.settimeout(_ANSWER_SECONDS)

    def tell(self, *words: object) -> None:
        with contextlib.suppress(OSError):
            self._control.send(" ".join(map(str, words)).encode())

    def listen(self, address: Address) -> socket.socket:
        return self._make(inside.LISTEN, address)

    def connect(self, address: Address) -> socket.socket:
        made = self._make(inside.SOCKET, address)
        made.connect(address)
        return made

    def _make(self, kind: str, address: Address) -> socket.socket:
        with self._one_at_a_time:
            self.tell(kind, *address)
            _, descriptors, _, _ = socket.recv_fds(self._control, 200, 1, socket.MSG_CMSG_CLOEXEC)
        if not descriptors:
            raise OSError(f"the sandbox made no socket for port {address[1]}")
        return socket.socket(fileno=descriptors[0])


class Bridges:
    """Makes the machine's loopback servers reachable inside, and those inside on the `published` ports outside.

    `pid` is that of a process in the sandbox. The ports in `closed` are not bridged either way.
    """

    def __init__(self, sandbox: Inside, pid: int, published: Container[int], closed: Container[int]) -> None:
        self._sandbox, self._pid, self._published, self._closed = sandbox, pid, published, closed
        self._inward: dict[Address, socket.socket] = {}
        self._outward: dict[Address, socket.socket] = {}
        self._one_at_a_time = threading.Lock()

    def update(self) -> None:
        with self._one_at_a_time:
            outer = listening("self") - self._outward.keys()
            inner = {one for one in listening(str(self._pid)) - self._inward.keys() if one[1] in self._published}
            self._keep(self._inward, outer, self._sandbox.listen, socket.create_connection)
            self._keep(self._outward, inner, _listen_here, self._sandbox.connect)

    def _keep(
        self,
        bridges: dict[Address, socket.socket],
        wanted: set[Address],
        listen: Callable[[Address], socket.socket],
        connect: Callable[[Address], socket.socket],
    ) -> None:
        for address in bridges.keys() - wanted:
            with contextlib.suppress(OSError), bridges.pop(address) as listener:
                listener.shutdown(socket.SHUT_RDWR)
        for address in wanted - bridges.keys():
            # A port that is taken on the other side stays with the server that has it.
            with contextlib.suppress(OSError):
                if address[1] not in self._closed:
                    bridges[address] = listen(address)
                    serve(bridges[address], _joining(connect, address))


def listening(process: str) -> set[Address]:
    """List the loopback addresses at which TCP servers can be reached, in the network that a process is in."""
    found: set[Address] = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            for row in map(str.split, Path(f"/proc/{process}/net/{table}").read_text().splitlines()[1:]):
                if row[3] == _LISTENING:
                    host, port = row[1].split(":")
                    found.update((reached, int(port, 16)) for reached in _REACHED_AT.get(_host(host), ()))
    return found


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    """Handle each connection in a thread of its own, until the listener is shut down."""

    def one(connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection:
            handle(connection)

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=one, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def join(one: socket.socket, other: socket.socket) -> None:
    """Copy both ways until both have ended."""
    for end in (one, other):
        end.settimeout(None)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    back = threading.Thread(target=_copy, args=[other, one], daemon=True)
    back.start()
    _copy(one, other)
    back.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    how = socket.SHUT_WR
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
    except OSError:
        how = socket.SHUT_RDWR
    with contextlib.suppress(OSError):
        sink.shutdown(how)


def _joining(connect: Callable[[Address], socket.socket], address: Address) -> Callable[[socket.socket], None]:
    def handle(connection: socket.socket) -> None:
        with connect(address) as server:
            join(connection, server)

    return handle


def _listen_here(address: Address) -> socket.socket:
    return socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)


def _host(in_hex: str) -> str:
    """The kernel prints an address as 32-bit words in the machine's byte order."""
    words = (int(in_hex[start : start + 8], 16).to_bytes(4, sys.byteorder) for start in range(0, len(in_hex), 8))
    address = ipaddress.ip_address(b"".join(words))
    return str(getattr(address, "ipv4_mapped", None) or address)
