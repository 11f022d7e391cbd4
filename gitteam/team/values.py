"""Parse flags, numbers, durations and names. Each parser raises `ValueError(message, hint)`."""

import re
from collections.abc import Callable

from gitteam.text import quoted

_NUMBER = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)"
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = rf"({_NUMBER})\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def flag(value: str) -> bool:
    if value.lower() not in _FLAGS:
        raise ValueError(f"{quoted(value)} is neither true nor false", "write true or false")
    return _FLAGS[value.lower()]


def whole_number(least: int) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not re.fullmatch(r"\d{1,9}", value.strip()) or int(value) < least:
            raise ValueError(f"{quoted(value)} is not a whole number from {least} up", "write it in digits")
        return int(value)

    return parse


def score(value: str) -> float:
    number = value.strip().removesuffix("/10")
    if not re.fullmatch(_NUMBER, number) or float(number) > 10:
        raise ValueError(f"{quoted(value)} is not a score from 0 to 10", "write a number such as 7")
    return float(number)


def dollars(value: str) -> float:
    match = re.fullmatch(rf"(?:\$|USD)?\s*({_NUMBER})\s*(?:\$|USD)?", value.strip(), re.IGNORECASE)
    if not match or float(match[1]) == 0:
        raise ValueError(f"{quoted(value)} is not an amount above zero", "write US dollars, as in 5 or 2.50")
    return float(match[1])


def duration(value: str) -> float:
    """Parse a duration into seconds. A bare number is refused: people mean minutes as often as seconds."""
    spelt = value.strip().lower()
    parts = re.findall(_DURATION_PART, spelt) if re.fullmatch(f"(?:{_DURATION_PART})+", spelt) else []
    seconds = sum(float(number) * _SECONDS_IN[unit[0]] for number, unit in parts)
    if not seconds:
        raise ValueError(f"{quoted(value)} is not a duration", "give it a unit, as in 90s, 45m or 1h30m")
    return seconds


def name(value: str) -> str:
    """Check a role's or teammate's name, which becomes part of a branch name and a folder name."""
    allowed = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", value)
    if not allowed or ".." in value or value.endswith((".", ".lock")):
        raise ValueError(
            f"{quoted(value)} cannot be used in a branch name",
            "use up to 64 letters, digits, '-', '_' and single dots, starting with a letter or digit",
        )
    return value


def branch_template(value: str) -> str:
    """Check a template for branch names, in which {name} and {role} are filled in."""
    example = value.replace("{name}", "x").replace("{role}", "x")
    hint = 'write it as in "feature/{name}"; {role} may be used too'
    if "{name}" not in value:
        raise ValueError(f"{quoted(value)} lacks {{name}}, so every teammate would get the same branch", hint)
    if re.search(r"[{}]", example):
        raise ValueError(f"{quoted(value)} has a placeholder other than {{name}} and {{role}}", hint)
    if re.search(r"[\0- \x7f~^:?*\[\\]|\.\.|^-|(^|/)[./]|\.lock(/|$)|[./]$", example):
        raise ValueError(f"{quoted(value)} does not make a valid branch name", hint)
    if value.startswith(("gitteam/", "refs/")):
        raise ValueError(f"branch names that start with {value.partition('/')[0]}/ are reserved", hint)
    return value


def host(value: str) -> str:
    if value.lower() in _FLAGS:
        raise ValueError(f"{quoted(value)} is not a host", "list each host that the role may reach: [example.com]")
    match = re.fullmatch(r"(?:(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?", value.lower())
    if not match or int(match[1] or 0) > 65535:
        raise ValueError(f"{quoted(value)} is not a host", "write example.com, '*.example.com' or example.com:8443")
    return value.lower()


def path(value: str) -> str:
    if not value.strip() or re.search(r"[*\0$]", value):
        raise ValueError(f"{quoted(value)} is not a path", "name one file or folder, such as ~/data, with no * or $")
    return value
