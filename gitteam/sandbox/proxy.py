"""A sandbox's only way to other hosts: an HTTP proxy that connects to those that the role may reach."""

import base64
import ipaddress
import socket
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from gitteam.sandbox.loopback import Inside, join

_MOST_HEAD_BYTES = 64 * 1024
_CONNECT_SECONDS = 30
# Servers print the last two as their address, and not every client heeds NO_PROXY.
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_OF_ONE_HOP = (b"proxy-", b"connection:", b"keep-alive:")


def is_listed(host: str, port: int, allowed: Sequence[str]) -> bool:
    """True if the host is allowed. An entry is a name or `*.DOMAIN`, for any port unless it ends in `:PORT`."""
    if not host.replace("-", "").replace(".", "").replace("_", "").replace(":", "").isalnum() or not host.isascii():
        return False
    entries = (urlsplit(f"//{entry}") for entry in allowed)
    return any(fnmatchcase(host.rstrip("."), one.hostname or "") and one.port in (None, port) for one in entries)


def variables(port: int) -> dict[str, str]:
    """Point the usual tools at the proxy, for all but loopback."""
    both_cases = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), f"http://127.0.0.1:{port}")
    both_cases["NO_PROXY"] = "localhost,127.0.0.1,::1"
    return both_cases | {name.lower(): value for name, value in both_cases.items()} | {"NODE_USE_ENV_PROXY": "1"}


class Proxy:
    """`env` is the user's own, which may name a proxy that this one must go through."""

    def __init__(self, allowed: Sequence[str], env: Mapping[str, str], on_denial: Callable[[str], str]) -> None:
        self._allowed, self._on_denial = allowed, on_denial
        self._next = {scheme: _named(env, f"{scheme}_proxy") for scheme in ("http", "https")}
        self._direct = [
            word.strip().lstrip("*.") for word in (env.get("no_proxy") or env.get("NO_PROXY", "")).split(",")
        ]

    @property
    def next_ports(self) -> set[int]:
        """The ports of the user's own proxies. On loopback, those would lead anywhere."""
        return {one.port or 80 for one in self._next.values() if one}

    def handle(self, sandbox: Inside, client: socket.socket) -> None:
        """Serve one request. One for loopback goes to the sandbox's own, so it reaches no more than a direct one."""
        client.settimeout(_CONNECT_SECONDS)
        head, body = _read_head(client)
        try:
            first, *headers = head.split(b"\r\n")
            method, target, version = first.decode("ascii").split(" ")
            is_tunnel = method == "CONNECT"
            url = urlsplit(f"//{target}" if is_tunnel else target)
            host, port = url.hostname or "", url.port or (443 if is_tunnel else 80)
        except ValueError:
            return _answer(client, "400 Bad Request", "this is the proxy of gitteam's sandbox")
        own = _LOOPBACK.get(host)
        if not own and not is_listed(host, port, self._allowed):
            return _answer(client, "403 Forbidden", self._on_denial(host))
        try:
            through = self._next["https" if is_tunnel else "http"]
            server = sandbox.connect((own, port)) if own else self._connect(host, port, through)
        except (OSError, UnicodeError) as error:
            return _answer(client, "502 Bad Gateway", f"{host} cannot be reached: {error}")
        with server:
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # The client's next request may be for another host, so each gets a connection of its own.
                path = url._replace(scheme="", netloc="").geturl() or "/"
                kept = [header for header in headers if not header.lower().startswith(_OF_ONE_HOP)]
                server.sendall(
                    b"\r\n".join([f"{method} {path} {version}".encode(), *kept, b"Connection: close\r\n\r\n"])
                )
            server.sendall(body)
            return join(client, server)

    def _connect(self, host: str, port: int, through: SplitResult | None) -> socket.socket:
        if through is None or any(name and f".{host}".endswith(f".{name}") for name in self._direct):
            return _connect_directly(host, port)
        server = socket.create_connection((through.hostname, through.port or 80), _CONNECT_SECONDS)
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        login = base64.b64encode(unquote(f"{through.username}:{through.password or ''}").encode()).decode()
        signed = f"Proxy-Authorization: Basic {login}\r\n" if through.username else ""
        server.sendall(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{signed}\r\n".encode())
        status = _read_head(server, at_once=1)[0].partition(b"\r\n")[0].decode(errors="replace")
        if status.split()[1:2] != ["200"]:
            server.close()
            raise OSError(f"your own proxy answered {status}")
        return server


def _connect_directly(host: str, port: int) -> socket.socket:
    """Connect to a host. A name never leads to a link-local address, where clouds hand out credentials."""
    failure = OSError("it has only link-local addresses")
    for *_, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        found = ipaddress.ip_address(address[0])
        if address[0] == host or not (getattr(found, "ipv4_mapped", None) or found).is_link_local:
            try:
                return socket.create_connection((str(address[0]), port), _CONNECT_SECONDS)
            except OSError as error:
                failure = error
    raise failure


def _named(env: Mapping[str, str], name: str) -> SplitResult | None:
    value = env.get(name) or env.get(name.upper())
    return urlsplit(value if "//" in value else f"//{value}") if value else None


def _read_head(peer: socket.socket, at_once: int = 4096) -> tuple[bytes, bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > _MOST_HEAD_BYTES or not (more := peer.recv(at_once)):
            raise OSError("the message has no end")
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head, rest


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    client.sendall(f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
