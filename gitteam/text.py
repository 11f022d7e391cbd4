"""Format text from people and agents so that it cannot act as markup, a terminal code or a shell command."""

# Control characters, line separators, bidirectional overrides, and the bytes of a name that is not UTF-8.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Escape the characters that a terminal would act on. Newlines and tabs stay."""
    if text.replace("\n", "").isprintable():
        return text
    import re

    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """Put text on one line, so that it cannot start a trailer or a row of its own."""
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 3] + "..."


def shown(path: str) -> str:
    """Escape a file name so that it fits on one line, keeping its spaces."""
    return printable(path.replace("\r", "\\r").replace("\n", "\\n").replace("\t", "\\t"))


def quoted(path: str) -> str:
    return f"'{shown(path)}'"


def indented(text: str, prefix: str = "    ") -> str:
    return "\n".join(prefix + line for line in printable(text).splitlines())


def listed(items: list[str], limit: int = 5) -> str:
    head = ", ".join(shown(item) for item in items[:limit])
    return head if len(items) <= limit else f"{head} and {len(items) - limit} more"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def command(*argv: str) -> str:
    """Quote words as a one-line shell command that is safe to paste."""
    return " ".join(_shell_word(word) for word in argv)


def path_argument(path: str) -> str:
    """Write a path so that no command takes it for an option."""
    return f"./{path}" if path.startswith("-") else path


def _shell_word(word: str) -> str:
    import os
    import shlex

    if shown(word) == word:
        return shlex.quote(word)
    plain = range(0x20, 0x7F)
    spelt = (chr(b) if b in plain and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word))
    return f"$'{''.join(spelt)}'"
