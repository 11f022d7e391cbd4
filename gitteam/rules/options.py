"""Split a program's arguments the way getopt does, knowing only which options take a value."""

from collections.abc import Sequence


class Arguments:
    """Parsed options and operands.

    `valued` lists the options that take a value, as in "-m --message". Those in `attached` take one only
    in the same word.
    """

    def __init__(self, args: Sequence[str], valued: str = "", attached: str = "") -> None:
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        self.has_separator = False
        self._valued, self._attached = valued.split(), attached.split()
        pending = list(reversed(args))
        while pending:
            word = pending.pop()
            if self.has_separator or word == "-" or not word.startswith("-"):
                self.operands.append(word)
            elif word == "--":
                self.has_separator = True
            elif word.startswith("--"):
                name, joined, value = word.partition("=")
                self.options[name] = pending.pop() if name in self._valued and not joined and pending else value
            else:
                self._read_cluster(word, pending)

    def has(self, names: str) -> bool:
        return any(name in self.options for name in names.split())

    def value(self, names: str) -> str | None:
        return next((self.options[name] for name in names.split() if name in self.options), None)

    def _read_cluster(self, word: str, pending: list[str]) -> None:
        for position in range(1, len(word)):
            name, rest = f"-{word[position]}", word[position + 1 :]
            if name in self._valued or name in self._attached:
                self.options[name] = rest or (pending.pop() if name in self._valued and pending else "")
                return
            self.options[name] = ""
