"""Read a project's commit conventions from its messages: conventional titles, and the footers that a squash keeps."""

import re
from collections.abc import Iterable, Sequence

from gitteam.text import one_line

_TYPES = ("feat", "fix", "perf", "revert", "refactor", "build", "ci", "docs", "style", "test", "chore")
_TITLE = re.compile(r"(?P<type>[A-Za-z]+)(?P<scope>\([^()]+\))?(?P<breaks>!)?: (?P<text>\S.*)")
_FOOTER = re.compile(r"(BREAKING CHANGE|[A-Za-z][A-Za-z0-9-]*)(: +(?=\S)| #(?=\d))|BREAKING[ -]CHANGE:")
_BREAKING = re.compile(r"BREAKING[ -]CHANGE:")
# These count wherever they stand, as later text often pushes them out of the last paragraph.
_CREDITS = ("co-authored-by:", "signed-off-by:")
# gitteam writes its own trailers from the ledger, and a Change-Id names one commit.
_NEVER_KEPT = ("gitteam", "change-id:")
SIGN_OFF = "Signed-off-by: "


def is_conventional(title: str) -> bool:
    """True for a title such as "feat(api): add paging". An unusual type needs a scope or a !, unlike "api: add it"."""
    match = _TITLE.fullmatch(title)
    return bool(match and (match["type"].lower() in _TYPES or match["scope"] or match["breaks"]))


def subject_of(message: str) -> str:
    return one_line(message.partition("\n\n")[0])


def conventional_title(title: str, messages: Sequence[str]) -> str | None:
    """Choose the conventional title for squashing `messages`, oldest first. Returns None if the work has none.

    It is the task's own title, or else that of the commit which matters most to a release. It breaks if any one does.
    """
    titles = [_TITLE.fullmatch(one) for one in [title, *map(subject_of, messages)] if is_conventional(one)]
    matches = [match for match in titles if match]
    if not matches:
        return None
    best = matches[0] if is_conventional(title) else min(matches, key=_rank)
    breaks = "!" if any(match["breaks"] for match in matches) else ""
    return f"{best['type']}{best['scope'] or ''}{breaks}: {best['text']}"


def commit_options(subject: str, history: Sequence[str]) -> list[str]:
    """Word a chore as options of git commit, in the style of most messages in `history`."""
    conventional = sum(is_conventional(subject_of(message)) for message in history)
    signed = sum(f"\n{SIGN_OFF}" in message for message in history)
    options = ["-m", f"chore: {subject.lower()}" if 2 * conventional > len(history) else subject]
    return ["--signoff", *options] if 2 * signed > len(history) else options


def shortened(title: str, limit: int) -> str:
    """Cut a title at a word. It gets no dots, since commit linters refuse a full stop at the end."""
    if len(title) <= limit:
        return title
    head = title[: limit + 1].rpartition(" ")[0]
    return (head if len(head) > limit // 2 else title[:limit]).rstrip(" .,;:")


def footers(messages: Iterable[str]) -> list[str]:
    """Collect the footers of messages, each once. A footer's later lines are indented, so none can be a trailer."""
    found = [footer for message in messages for footer in _footers(message)]
    return list(dict.fromkeys(footer for footer in found if not footer.lower().startswith(_NEVER_KEPT)))


def is_trailer(footer: str) -> bool:
    """True if git reads the line as a trailer. It does not "BREAKING CHANGE: ..." or "Closes #7"."""
    return bool(re.match(r"[A-Za-z0-9-]+: ", footer))


def _rank(title: re.Match[str]) -> tuple[bool, int]:
    kind = title["type"].lower()
    return not title["breaks"], _TYPES.index(kind) if kind in _TYPES else len(_TYPES)


def _footers(message: str) -> list[str]:
    paragraphs = [paragraph.split("\n") for paragraph in re.split(r"\n\s*\n", message.strip())[1:]]
    first_of_footers = len(paragraphs)
    while first_of_footers and _FOOTER.match(paragraphs[first_of_footers - 1][0]):
        first_of_footers -= 1
    found: list[str] = []
    for position, lines in enumerate(paragraphs):
        in_footer = False
        for line in lines:
            counts = position >= first_of_footers and _FOOTER.match(line)
            if counts or _BREAKING.match(line) or line.lower().startswith(_CREDITS):
                found.append(one_line(line))
                in_footer = True
            elif in_footer and (line[0].isspace() or _BREAKING.match(found[-1])):
                found[-1] += f"\n {one_line(line)}"
            else:
                in_footer = False
    return found
