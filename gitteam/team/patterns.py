"""Turn what people write as a path pattern into a checked `Pattern`."""

import re
import warnings

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from gitteam.team.model import Pattern
from gitteam.text import quoted

MOST_WILDCARDS = 8

PROTECTED_BY_DEFAULT = (
    "/.gitteam/",
    "/.claude/team.json",
    "/.claude/settings*.json",
    "/.claude/agents/",
    "/.github/workflows/",
    "/.gitlab-ci.yml",
    "/.circleci/",
    "/CODEOWNERS",
    "/.github/CODEOWNERS",
    "/.gitlab/CODEOWNERS",
    "/docs/CODEOWNERS",
)


def parse_pattern(written: str, line: int = 0) -> Pattern:
    """Raises `ValueError(message, hint)`."""
    negation = "!" if written.startswith("!") else ""
    body = written.removeprefix("!")
    body = "/**" if body in (".", "./") else re.sub(r"^\./", "/", body)
    _refuse_lookalikes(written, body)
    return Pattern(negation + body, _regex(written, body), line)


def literal_pattern(path: str) -> str:
    """The pattern that matches exactly this path."""
    return "/" + re.sub(r"([\\*?\[]| $)", r"\\\1", path)


def _refuse_lookalikes(written: str, body: str) -> None:
    if "\\" in re.sub(r"\\[\\*?\[\]!# ]", "", body):
        forward = written.replace("\\", "/")
        raise ValueError(f"{quoted(written)} has a backslash", f"use forward slashes: {forward}")
    if "//" in body or {".", ".."} & set(body.split("/")):
        raise ValueError(f"{quoted(written)} can match nothing", "write it from the repository's top, as /src/")
    if "[:" in body and ":]" in body:
        raise ValueError(f"{quoted(written)} uses a character class", "write a range such as [a-z]")
    if len(re.findall(r"(?<!\\)\*+", body)) > MOST_WILDCARDS:
        raise ValueError(f"{quoted(written)} has more than {MOST_WILDCARDS} wildcards", "split it up")


def _regex(written: str, body: str) -> str:
    # pathspec reads "a/**/" as "a/"; git wants a folder below "a".
    body = re.sub(r"\*{2,}", lambda run: "**" if _is_whole_segment(run) else "*", body)
    body = re.sub(r"(?<=.)/\*\*/$", "/*/", body)
    try:
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(body)
        if regex and "[" in body:
            with warnings.catch_warnings(action="ignore"):
                re.compile(regex)
    except (ValueError, re.error):
        regex = None
    if not regex or body.startswith("!"):
        raise ValueError(f"{quoted(written)} is not a gitignore pattern", "write it as in /src/ or *.md")
    # Git lets no bracket match a slash, and a file's name may end in a newline.
    return re.sub(r"\[\^(?!/\])", "(?!/)[^", regex).replace("|$)", r"|\Z)")


def _is_whole_segment(run: re.Match[str]) -> bool:
    before, after = run.string[: run.start()], run.string[run.end() :]
    return before[-1:] in ("", "/") and after[:1] in ("", "/")
