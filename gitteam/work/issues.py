"""Take a task from an issue on the forge."""

import re
from collections.abc import Callable

from gitteam.errors import BadInput, Finding, Refusal
from gitteam.forges import client_of
from gitteam.forges.client import Issue
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.sync import team_remote
from gitteam.model.actor import Actor
from gitteam.model.rules import DECLINED
from gitteam.narration import say, warn
from gitteam.text import counted, indented, one_line, printable, quoted
from gitteam.work.inputs import MOST_TASK_CHARACTERS, checked_text

# Selectors of a glyph's variant take no room on the screen, and a run of them can spell out a text.
_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def task_from_issue(snapshot: Snapshot, number: int, actor: Actor, confirm: Callable[[str], bool] | None) -> str:
    """Return the issue as a task's text. Unless its author may write to the repository, a person reads it first.

    The issue is read once, so an edit on the forge cannot change what the person agreed to. Comments are left out.
    """
    action = f"take the task from issue #{number}"
    if (client := client_of(team_remote(snapshot.repo), snapshot.team)) is None:
        hint = f"set forge: github, gitlab or gitea in {snapshot.team.file}, and commit that"
        raise BadInput(action, Finding("bad-usage", "the remote's address does not tell which forge it is", hint))
    issue = client.issue(number)
    text = checked_text(printable(f"{one_line(issue.title)}\n\n{issue.body}"), "the issue", MOST_TASK_CHARACTERS)
    if not issue.is_open:
        warn(f"issue #{number} is closed")
    # A bot may have write access, and pass on what anyone has sent it.
    if issue.author.is_bot or not client.can_write(issue.author):
        text = _with_nothing_hidden(text)
        _require_consent(action, issue, text, confirm if actor.is_human else None)
    return f"{text}\n\nThis is issue #{number}: {one_line(issue.url)}"


def _with_nothing_hidden(text: str) -> str:
    """Spell out each character that an agent would read and a terminal would not show."""
    shown = (one if one in "\n\t" or one.isprintable() else ascii(one)[1:-1] for one in text)
    return _SELECTORS.sub("", "".join(shown))


def _require_consent(action: str, issue: Issue, text: str, confirm: Callable[[str], bool] | None) -> None:
    author = quoted(issue.author.login) if issue.author.login else "a deleted account"
    origin = f"issue #{issue.number} is by {author}, " + ("a bot" if issue.author.is_bot else "who has no write access")
    if confirm is None:
        # The text stays out of the refusal, which an agent may be reading.
        hint = "a person runs this command in a terminal of their own, and reads the issue there first"
        raise Refusal(action, Finding("untrusted-issue", origin, hint))
    say(f"{origin}:\n\n{indented(text, '  | ')}\n")
    if not confirm(f"Give the {counted(len(text.splitlines()), 'line')} above to an agent as its task?"):
        raise Refusal(action, Finding(DECLINED, "the answer was not yes", "to put it in your own words, give a TASK"))
