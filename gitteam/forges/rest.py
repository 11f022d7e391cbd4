"""What the REST APIs of all forges share: JSON, pages, and the kinds of failure."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import urlencode

from gitteam.forges.client import TRY_LATER, ForgeDown, ForgeFailed, NotFound, NotSignedIn, RateLimited
from gitteam.narration import warn
from gitteam.text import one_line

Item = TypeVar("Item")

MOST_PAGES = 100
MOST_LOG_CHARACTERS = 8000
# A longer pause is the caller's to take, where the user can see it.
_MOST_SECONDS_TO_SLEEP = 5


class Reply(NamedTuple):
    """The names of the headers are in lower case."""

    status: int
    headers: Mapping[str, str]
    text: str


class Transport(Protocol):
    # The forge, for messages, and what a person does to sign in to it.
    name: str
    sign_in: str

    def send(self, method: str, path: str, body: str | None) -> Reply: ...


class Rest:
    def __init__(self, transport: Transport, page_size: Mapping[str, int]) -> None:
        self._transport = transport
        self._page_size = page_size

    def get(self, path: str, parse: Callable[[Any], Item]) -> Item:
        return self.ask("GET", path, None, parse)

    def ask(self, method: str, path: str, body: object, parse: Callable[[Any], Item]) -> Item:
        reply = self.send(method, path, body)
        with self._reading(path):
            return parse(json.loads(reply.text))

    def each(self, path: str, parse: Callable[[Any], Item], under: str = "", **query: str) -> Iterator[Item]:
        """The items of a list, page by page. `under` names the list in a reply that is an object."""
        seen = 0
        for page in range(1, MOST_PAGES + 1):
            reply = self.send("GET", f"{path}?{urlencode({**query, **self._page_size, 'page': page})}")
            with self._reading(path):
                document: Any = [] if reply.status == 204 else json.loads(reply.text)
                # Go writes an empty list as null.
                rows = document[under] if under else document
                if not isinstance(rows, list | None):
                    raise TypeError
                items = [parse(row) for row in rows or ()]
                seen += len(items)
                has_more = _has_next(reply.headers) or (items and seen < int(reply.headers.get("x-total-count", 0)))
            yield from items
            if not has_more:
                return
        raise ForgeFailed(f"{self._transport.name} has more than {MOST_PAGES} pages of {path}", "use the forge's site")

    def send(self, method: str, path: str, body: object = None) -> Reply:
        """Send a request, and raise unless the forge did what was asked. A short rate limit is waited out."""
        text = None if body is None else json.dumps(body)
        reply = self._transport.send(method, path, text)
        if (seconds := _pause(reply)) is not None and seconds <= _MOST_SECONDS_TO_SLEEP:
            time.sleep(seconds)
            reply = self._transport.send(method, path, text)
        if 200 <= reply.status < 300:
            return reply
        raise self._failure(f"{method} {path.partition('?')[0]}", reply)

    def _failure(self, request: str, reply: Reply) -> ForgeFailed:
        name, status = self._transport.name, reply.status
        if (seconds := _pause(reply)) is not None:
            message = f"{name} limits requests, and takes no more for {seconds:.0f} seconds"
            return RateLimited(message, "run the command again after that", seconds)
        message, reason = f"{name} answered {status} to {request}", _reason(reply.text)
        if status == 401:
            return NotSignedIn(f"{name} does not accept the sign-in", self._transport.sign_in, reason, status=status)
        if status >= 500 or status == 408:
            return ForgeDown(message, TRY_LATER, reason, status=status)
        if status in (404, 410):
            return NotFound(message, "check that it exists, and that your account may see it", reason, status=status)
        hint = "check what your account and its token may do" if status == 403 else "fix what the forge reports"
        return ForgeFailed(message, f"{hint}, then run the command again", reason, status=status)

    @contextlib.contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        """Raise `ForgeDown` for a reply that cannot be parsed, so that it never reads as "there are no reviews"."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"the answer of {self._transport.name} about {path.partition('?')[0]} is empty or not its API's"
            raise ForgeDown(message, f"{TRY_LATER}; if it stays so, check the team file's forge key") from None


@contextlib.contextmanager
def as_warning(what: str) -> Iterator[None]:
    """Turn the failure of an optional step into a warning, so that it does not hide an open pull request."""
    try:
        yield
    except ForgeFailed as error:
        warn(f"could not {what}: {error.findings[0].output or error.findings[0].message}")


def moment(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0


def with_log(summary: str, read_log: Callable[[], str]) -> str:
    """A check's summary and the end of its log, without colours or time stamps. A log may have expired."""
    try:
        log = read_log()[-20 * MOST_LOG_CHARACTERS :]
    except ForgeDown:
        raise
    except ForgeFailed:
        return summary
    log = re.sub(r"\x1b\[[\d;?]*[A-Za-z]|section_(?:start|end):\d+:\S+\r", "", log).replace("\r\n", "\n")
    log = re.sub(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", "", log)
    # Actions goes on to print its cleaning up, which would crowd out the failure.
    if last_error := [*re.finditer(r"(?m)^##\[error\].*", log)]:
        log = log[: last_error[-1].end()]
    return f"{summary}\n\n{log[-MOST_LOG_CHARACTERS:].strip()}".strip()


def _has_next(headers: Mapping[str, str]) -> bool:
    return 'rel="next"' in headers.get("link", "") or bool(headers.get("x-next-page"))


def _pause(reply: Reply) -> float | None:
    """How many seconds the forge wants to be left alone, if this reply is about a rate limit."""
    headers = reply.headers
    is_spent = headers.get("x-ratelimit-remaining") == "0"
    says_so = is_spent or "retry-after" in headers or "rate limit" in reply.text[:1000].lower()
    if reply.status != 429 and not (reply.status == 403 and says_so):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return int(after)
    reset = headers.get("x-ratelimit-reset", "") if is_spent else headers.get("ratelimit-reset", "")
    return max(1, int(reset) - time.time()) if reset.isdecimal() else 60


def _reason(text: str) -> str:
    try:
        document = json.loads(text)
        parts = [document.get(key) for key in ("message", "error", "errors")]
    except (ValueError, AttributeError):
        return ""
    return one_line("; ".join(str(part) for part in parts if part), 300)
