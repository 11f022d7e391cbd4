"""Who may use the page: the codes and keys, and the checks that every request passes first."""

import hashlib
import secrets
import time
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

CODE_SECONDS = 300
MOST_BODY_BYTES = 2 * 1024 * 1024
SIGN_IN = "/api/key"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types view"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Keys:
    """One code at a time, and the keys that codes were traded for. They live in memory only, as digests."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._code, self._expires = b"", 0.0
        self._used: set[bytes] = set()
        self._keys: set[bytes] = set()

    def new_code(self) -> str:
        code = secrets.token_urlsafe(18)
        self._code, self._expires = _digest(code), self._clock() + CODE_SECONDS
        return code

    def trade(self, code: str) -> str | None:
        if _digest(code) != self._code or self._clock() > self._expires:
            return None
        self._used.add(self._code)
        self._code, key = b"", secrets.token_urlsafe(32)
        self._keys.add(_digest(key))
        return key

    def was_used(self, code: str) -> bool:
        return _digest(code) in self._used

    def admits(self, headers: Headers) -> bool:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return scheme == "Bearer" and _digest(key) in self._keys


class Guard:
    """Refuse a request before any route sees it. Outside /api/ there is only the empty page and its scripts."""

    def __init__(self, app: ASGIApp, host: str, keys: Keys) -> None:
        self._app, self._host, self._keys = app, host, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope["method"], scope["path"], Headers(scope=scope))
        await (PlainTextResponse(refusal[1], refusal[0]) if refusal else self._app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, path: str, headers: Headers) -> tuple[int, str] | None:
        origin, is_api = f"http://{self._host}", path.startswith("/api/")
        if headers.getlist("host") != [self._host]:
            return 421, f"this page answers only at {origin}/"
        # A browser leaves Origin out of a page's own GET. "same-site" would be another port of this host.
        origins = headers.getlist("origin") or ([origin] if method in ("GET", "HEAD") else [])
        if origins != [origin] or (is_api and headers.get("sec-fetch-site", "same-origin") != "same-origin"):
            return 403, "this request comes from another origin"
        if is_api and path != SIGN_IN and not self._keys.admits(headers):
            return 401, "this needs the page's key; open the address that gitteam ui prints"
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MOST_BODY_BYTES:
            return 413, f"a request states its length, and has at most {MOST_BODY_BYTES >> 20} MiB"
        return None


def _digest(secret: str) -> bytes:
    # Comparing digests tells an observer of timings nothing about the secret.
    return hashlib.sha256(secret.encode(errors="replace")).digest()
