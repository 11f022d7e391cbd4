"""Turn the command that the API names as the next step into a button or a link, where the page has one."""

import re
from dataclasses import dataclass, field

from gitteam.text import listed

_NAME = r"\w[\w.-]*"
_RUN = re.compile(rf"gitteam run((?: {_NAME})*)( --land)?( --budget USD)?")
_ON_ONE = re.compile(rf"gitteam (\w+|done --as) ({_NAME})( --output| TEXT)?")
_LABELS = {"land": "Land", "judge": "Judge", "pr": "Push for review", "done --as": "Run the gates"}
_PLAIN = {"gitteam run --restart": ("Restart the supervisor", "restart"), "gitteam sync": ("Sync", "sync")}


@dataclass(frozen=True)
class Offer:
    """A link if it has an `address`, and else a form for `action`."""

    label: str
    action: str = ""
    fields: list[tuple[str, str]] = field(default_factory=list)
    asks_budget: bool = False
    address: str = ""


def offer(command: str) -> Offer | None:
    """Find the control for a command, or for a hint that says only to run one."""
    command = command.removeprefix("run ")
    if command in _PLAIN:
        return Offer(*_PLAIN[command])
    if run := _RUN.fullmatch(command):
        names = run[1].split()
        fields = [*(("name", name) for name in names), *([("land", "1")] if run[2] else [])]
        label = "Resume" if len(names) == 1 else f"Resume {listed(names, 2) or 'all'}"
        return Offer(label, "resume", fields, asks_budget=bool(run[3]))
    if not (found := _ON_ONE.fullmatch(command)):
        return None
    verb, name = found[1], found[2]
    if verb in _LABELS:
        return Offer(_LABELS[verb], verb.split()[0], [("name", name)])
    if verb == "review":
        return Offer("Read it as it is now", address=f"/review/{name}")
    is_on_its_page = verb in ("show", "tell", "undo", "approve", "extend", "log")
    return Offer(f"Open {name}", address=f"/teammates/{name}") if is_on_its_page else None
