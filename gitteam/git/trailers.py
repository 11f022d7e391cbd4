"""Write commit messages with gitteam's trailers. A first write loads this, so it imports little."""

from __future__ import annotations

from gitteam.model.names import MOST_CLAIM_TRAILERS
from gitteam.text import indented, one_line, shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

PREFIX = "Gitteam-"


def compose(subject: str, trailers: Iterable[tuple[str, str]], body: str = "") -> str:
    """Build a commit message. The body is indented, so that no text in it can pass for a trailer."""
    paragraphs = [one_line(subject), indented(body), "\n".join(trailer(key, value) for key, value in trailers)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def trailer(key: str, value: str) -> str:
    return f"{PREFIX}{key}: {shown(value)}"


def event_message(
    kind: str, name: str, task_id: str, summary: str, trailers: Iterable[tuple[str, str]], body: str = ""
) -> str:
    return compose(f"{name}: {summary}", [("Event", kind), ("Teammate", name), ("Task", task_id), *trailers], body)


def claim_trailers(paths: Sequence[str]) -> list[tuple[str, str]]:
    return [("Claim", path) for path in paths[:MOST_CLAIM_TRAILERS]]
