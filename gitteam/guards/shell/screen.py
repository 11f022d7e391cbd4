"""Tell, without a parser, that a command is of no interest: loading the parser costs three interpreter starts.

It may send a harmless command to the parser, but never skips one that the parser would object to.
"""

WRITERS = frozenset("chmod cp curl dd install ln mv perl rm sed sort tee touch truncate unlink wget".split())  # noqa: SIM905
READING_GIT_COMMANDS = frozenset(
    "blame cat-file check-ignore describe diff diff-tree for-each-ref grep help log ls-files ls-remote ls-tree"  # noqa: SIM905
    " merge-base merge-tree name-rev range-diff rev-list rev-parse shortlog show show-ref status version".split()
)
AGENT_PROGRAMS = ("claude", "codex", "gemini", "opencode")
FORGE_PROGRAMS = ("gh", "glab", "tea")
_OTHER_PROGRAMS = frozenset({"gitteam", "git-team", *AGENT_PROGRAMS, *FORGE_PROGRAMS, "-delete"})
_HARMLESS_REDIRECTS = ("2>&1", ">&2", ">/dev/null", "> /dev/null")
_UNQUOTE_AND_SPLIT = str.maketrans(";|&()`{}<=", " " * 10, "'\"\\")


def may_matter(command: str) -> bool:
    """True if the command may write a file, change something through git, or run gitteam, an agent or a forge's CLI."""
    command = command.replace("\\\n", "") + " "
    for redirect in _HARMLESS_REDIRECTS:
        for end in " ;)|\n":
            command = command.replace(redirect + end, " " + end)
    if ">" in command or "$'" in command:
        return True
    words = [word.rpartition("/")[2] for word in command.translate(_UNQUOTE_AND_SPLIT).split()]
    return any(
        word in WRITERS or word in _OTHER_PROGRAMS or (word == "git" and following not in READING_GIT_COMMANDS)
        for word, following in zip(words, [*words[1:], ""], strict=False)
    )
