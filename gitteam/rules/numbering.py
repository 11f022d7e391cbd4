"""Recognise files that are numbered in sequence, as migrations and decision records are."""

import re
from typing import NamedTuple

_NUMBERED = re.compile(
    r"""
    ( (?: V | [A-Za-z]+ [-_]? (?=0\d) )?  # V2__x.sql; any other prefix needs a padded number, as in adr-007-x.md
      \d+ (?: [-_.] \d+ )* )
    (?: [-_ ] . | \. \D .* \. )           # a name follows, and not only an extension
    """,
    re.VERBOSE | re.ASCII,
)
# Many files may share a date.
_DATE = re.compile(r"(19|20)\d\d([-_.]\d\d){1,2}")


class Slot(NamedTuple):
    """A place in a folder's sequence. `entry` is the path of the file or folder that takes it."""

    folder: str
    number: str
    entry: str


def sequence_slot(path: str) -> Slot | None:
    """Find the slot of a path such as db/0002_x.sql or db/0002_x/up.sql. None if no part of it is numbered."""
    parts = path.split("/")
    for depth in reversed(range(len(parts))):
        match = _NUMBERED.match(parts[depth])
        if match and not _DATE.fullmatch(match[1]):
            folder = "".join(f"{part}/" for part in parts[:depth])
            return Slot(folder, match[1].lstrip("0"), folder + parts[depth])
    return None
