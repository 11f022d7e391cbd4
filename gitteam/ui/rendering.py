"""Templates, and how figures are written in them. Every value is escaped, and its control characters are spelt out."""

import json
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gitteam.api import Document
from gitteam.rules.allowance import at_time, in_dollars, in_tokens
from gitteam.text import counted, printable, shown
from gitteam.ui.offers import offer

_HUES = 8


class Renderer:
    def __init__(self, viewer: Document) -> None:
        self._hues = {role: position % _HUES for position, role in enumerate(viewer["roles"])}
        self._environment = Environment(
            loader=FileSystemLoader(Path(__file__).parent / "templates"),
            autoescape=True,
            finalize=_as_text,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.globals |= {"viewer": viewer, "offer": offer, "address": address}
        self._environment.filters |= {"counted": counted, "path": shown, "dollars": in_dollars, "json": json.dumps}
        self._environment.filters |= {"spend": spend, "duration": duration, "hue": self._hue, "number": "{:g}".format}
        self._environment.filters["clock"] = lambda moment: at_time(moment, time.time())
        self._environment.filters["sentence"] = sentence
        self._environment.tests["starting_with"] = str.startswith
        self._environment.tests["web_address"] = lambda text: bool(re.match(r"https?://", text or ""))

    def view(self, template: str, /, **values: Any) -> str:
        return self._environment.get_template(f"{template}.html").render(values)

    def part(self, template: str, macro: str, *arguments: Any) -> str:
        return str(getattr(self._environment.get_template(f"{template}.html").module, macro)(*arguments))

    def _hue(self, owner: str) -> str:
        """Name the class that colours a role. The kinds of path that no role owns are written in brackets."""
        if owner.startswith("("):
            return f"hue-{owner.strip('()')}"
        return f"hue-{self._hues.setdefault(owner, len(self._hues) % _HUES)}"


def address(page: str, /, **query: str | list[str] | None) -> str:
    """Build a view's address. A file's name survives in it, even one that is not UTF-8."""
    given = urlencode({name: value for name, value in query.items() if value}, True, "/", errors="surrogateescape")
    return f"{page}?{given}" if given else page


def spend(amount: Document | None) -> str:
    if amount is None:
        return ""
    if amount["usd"] is not None:
        return in_dollars(amount["usd"])
    if tokens := amount.get("tokens"):
        return (f"{in_dollars(amount['at_least_usd'])} + " if amount["at_least_usd"] else "") + in_tokens(tokens)
    return f"≥ {in_dollars(amount['at_least_usd'])}" if amount["at_least_usd"] else "unknown"


def sentence(text: str) -> str:
    """Give one of gitteam's own messages a capital, unless it may start with a name."""
    return text[0].upper() + text[1:] if re.match(r"(its?|the|this|no|a|gate|judge) ", text) else text


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    if minutes >= 10:
        return f"{minutes}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
