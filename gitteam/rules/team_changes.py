"""Say in plain words what a change to the team file does."""

from collections.abc import Iterable, Iterator
from typing import Any

from gitteam.rules.policy import Policy
from gitteam.team.model import Pattern, Sandbox, Team
from gitteam.text import counted, listed, one_line, quoted

_NOT_SETTINGS = ("file", "key_lines", "line", "name", "version", "newer_settings")


def changed_settings(old: Team, new: Team) -> list[str]:
    lines = []
    for kind, before, after in (("role", old.roles, new.roles), ("gate", old.gates, new.gates)):
        old_entries, new_entries = ({entry.name: entry for entry in entries} for entries in (before, after))
        lines += [f"{kind} {quoted(name)} is dropped" for name in old_entries if name not in new_entries]
        for name, entry in new_entries.items():
            blank = type(entry)(**{"name": name} | ({"run": ""} if kind == "gate" else {}))  # type: ignore[arg-type]
            lines += [f"{kind} {quoted(name)} is new"] if name not in old_entries else []
            lines += _differences(f"{kind} {quoted(name)}: ", old_entries.get(name, blank), entry)
    return [*lines, *_differences("", old, new, skip=("roles", "gates"))]


def changed_owners(old: Policy, new: Policy, paths: Iterable[str]) -> list[str]:
    """Describe which existing files change owner, which is hard to see from the patterns alone."""
    moved: dict[tuple[str, str], list[str]] = {}
    for path in paths:
        if (before := _label(old, path)) != (after := _label(new, path)):
            moved.setdefault((before, after), []).append(path)
    return [
        f"{counted(len(files), 'file')}, {before} so far, will be {after}: {listed(files)}"
        for (before, after), files in moved.items()
    ]


def _label(policy: Policy, path: str) -> str:
    ownership = policy.ownership(path)
    roles = " and ".join(sorted(quoted(match.group) for match in ownership.owners))
    if ownership.protected or ownership.shared or not roles:
        return "protected" if ownership.protected else "shared" if ownership.shared else "unowned"
    return f"contested by {roles}" if ownership.is_contested else f"owned by {roles}"


def _differences(subject: str, old: Any, new: Any, skip: tuple[str, ...] = ()) -> Iterator[str]:
    for key in (key for key in old._fields if key not in (*_NOT_SETTINGS, *skip)):
        before, after = getattr(old, key), getattr(new, key)
        if key == "unconfined" and before != after:
            yield f"{subject}sandbox: false is {'added' if after else 'dropped'}"
        elif key == "sandbox" and (before is None) != (after is None):
            yield f"{subject}sandbox is turned {'off' if after is None else 'on'}"
            yield from _differences(f"{subject}sandbox.", Sandbox(), after or Sandbox())
        elif hasattr(before, "_fields"):
            yield from _differences(f"{subject}{key}.", before, after)
        elif isinstance(before, tuple) and isinstance(after, tuple) and key != "command":
            yield from _list_differences(f"{subject}{key}", _texts(before), _texts(after))
        elif before != after:
            yield f"{subject}{key} goes from {_value(before)} to {_value(after)}"


def _list_differences(subject: str, before: list[str], after: list[str]) -> Iterator[str]:
    for verb, items, others in (("gains", after, set(before)), ("loses", before, set(after))):
        if only := [item for item in items if item not in others]:
            yield f"{subject} {verb} {listed(only, 20)}"
    if before != after and set(before) == set(after):
        yield f"{subject} is reordered"


def _texts(items: tuple[Any, ...]) -> list[str]:
    return [item.text if isinstance(item, Pattern) else item for item in items]


def _value(value: object) -> str:
    if isinstance(value, tuple):
        value = " ".join(value)
    if value is None or value == "":
        return "unset"
    if isinstance(value, str):
        return quoted(one_line(value, 200))
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
