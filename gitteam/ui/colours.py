"""Syntax colours. A line becomes pieces of text, each with a class, that add up to exactly that line."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType

Pieces = list[tuple[str, str]]
_CLASSES = {
    Comment.Preproc: "k",
    Comment: "c",
    Keyword.Constant: "v",
    Keyword.Type: "t",
    Keyword: "k",
    Operator.Word: "k",
    String: "s",
    Number: "v",
    Name.Function: "f",
    Name.Decorator: "f",
    Name.Class: "t",
    Name.Tag: "t",
    Name.Builtin: "v",
    Name.Attribute: "v",
}
# In characters. The first answer colours only so much, and the browser then asks for the rest.
_AT_FIRST, _LATER = 15_000, 600_000
# Some lexers take minutes over one long line, as in a minified file.
_LONGEST_LINE = 1000
_MOST_KEPT = 4_000_000


class Colours:
    """Remembers what it has coloured, by blob."""

    def __init__(self) -> None:
        self.kept: dict[tuple[str, str], list[Pieces] | None] = {}
        self.size = 0

    def palette(self, *, is_first: bool) -> "Palette":
        if self.size > _MOST_KEPT:
            self.kept, self.size = {}, 0
        return Palette(self, _AT_FIRST if is_first else _LATER)


class Palette:
    """The colouring for one answer. `ran_out` says that a later answer would have more."""

    def __init__(self, colours: Colours, room: int) -> None:
        self._colours, self._room, self._may_ask_again = colours, room, room == _AT_FIRST
        self.ran_out = False

    def lines(self, path: str, blob: str, lines: Sequence[str]) -> list[Pieces] | None:
        """Colour a whole file, as a string or a comment may begin far above the lines that are shown."""
        name = os.path.basename(path)
        if (name, blob) in (kept := self._colours.kept):
            return kept[name, blob]
        size = sum(map(len, lines))
        if size > self._room:
            self.ran_out |= self._may_ask_again and size <= _LATER
            return None
        lexer = _lexer(re.sub(r"^(?!CMakeLists\.txt)[^.]+(?=\.)", "x", name)) if lines else None
        if lexer is None or max(map(len, lines)) > _LONGEST_LINE:
            kept[name, blob] = None
            return None
        self._room -= size
        self._colours.size += size
        coloured = kept[name, blob] = _coloured(lexer, lines)
        return coloured


def _coloured(lexer: Lexer, lines: Sequence[str]) -> list[Pieces]:
    found: list[Pieces] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        style = _class_of(kind)
        for position, part in enumerate(text.split("\n")):
            if position:
                found.append([])
            if found[-1] and found[-1][-1][0] == style:
                found[-1][-1] = (style, found[-1][-1][1] + part)
            elif part:
                found[-1].append((style, part))
    found += [[]] * (len(lines) - len(found))
    # A lexer that drops or adds a character must not change what the reviewer reads.
    return [
        pieces if "".join(text for _, text in pieces) == line else [("", line)]
        for line, pieces in zip(lines, found, strict=False)
    ]


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@lru_cache(maxsize=512)
def _class_of(kind: _TokenType) -> str:
    return next((style for parent, style in _CLASSES.items() if parent in kind.split()), "")
