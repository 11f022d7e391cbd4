"""Choose a new teammate's role, name and branch, and say why one cannot be used."""

import difflib
import itertools
import os
import re
import unicodedata

from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot, unknown_role
from gitteam.model.names import LEDGER_BRANCH
from gitteam.team import values
from gitteam.team.model import Team
from gitteam.text import command, listed, quoted
from gitteam.workspace.preparation import worktrees_root

_MOST_WORDS, _MOST_CHARACTERS = 4, 32
_FILLERS = {"a", "an", "the", "to", "of", "for", "in", "on", "at", "by", "and", "with", "that", "is", "please"}


def role_and_task(team: Team, first: str | None, task: str, *, has_issue: bool = False) -> tuple[str, str, bool]:
    """Read the arguments of `spawn [ROLE] [TASK]`. Returns the role, the task, and whether the role was left out."""
    if first is None and not (task.strip() or has_issue):
        raise BadInput("spawn", Finding("bad-usage", "there is no task", "say what to do: gitteam spawn 'TASK'"))
    if first is None or (not task and _is_task(team, first)):
        return _only_writing_role(team), first or task, True
    if team.role(first) is None:
        error = unknown_role(team, first, f"the committed {team.file}")
        error.findings[0].hint += " (a task goes in quotes, and a task of one word needs its role before it)"
        raise error
    return first, task, False


def _is_task(team: Team, argument: str) -> bool:
    """True if the only argument of `spawn` is a task. Whatever could be a role's name, even mistyped, is not."""
    words = argument.split()
    if len(words) != 1:
        return len(words) > 1
    # Some languages are written without spaces.
    resembles_a_role = difflib.get_close_matches(words[0].lower(), [role.name.lower() for role in team.roles])
    return not words[0].isascii() and not resembles_a_role


def _only_writing_role(team: Team) -> str:
    writers = [role.name for role in team.roles if not role.read_only]
    if len(writers) == 1:
        return writers[0]
    message = f"it is not clear which role takes the task: {listed(writers or [role.name for role in team.roles], 20)}"
    raise BadInput("spawn", Finding("bad-usage", message, "name one first: gitteam spawn ROLE 'TASK'"))


def name_for_task(text: str) -> str:
    """Make a name from the first words of a task. It is empty if they have no Latin letter or digit."""
    first_line = unicodedata.normalize("NFKD", text.strip().partition("\n")[0].casefold())
    words = re.findall("[a-z0-9]+", re.sub("['\u2019\u0300-\u036f]", "", first_line))
    words = [word for word in words if word not in _FILLERS][:_MOST_WORDS]
    while len(words) > 1 and len("-".join(words)) > _MOST_CHARACTERS:
        words.pop()
    return "-".join(words)[:_MOST_CHARACTERS]


def free_name(snapshot: Snapshot, stem: str, role: str, chosen_branch: str | None) -> str:
    candidates = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
    return next(name for name in candidates if not name_taken(snapshot, name, role, chosen_branch))


def name_taken(snapshot: Snapshot, name: str, role: str, chosen_branch: str | None) -> str | None:
    """Say why the name cannot be used, or return None if it is free."""
    repo, branch = snapshot.repo, snapshot.team.branch_for(name, role)
    if any(task.name.lower() == name.lower() for task in snapshot.state.tasks.values()):
        return f"a teammate is already named {quoted(name)}"
    if chosen_branch is None and (repo.refs(f"refs/heads/{branch}") or is_gitteams(branch)):
        return f"the branch {quoted(branch)} exists"
    if os.path.lexists(path := f"{worktrees_root(repo, snapshot.team)}/{name}"):
        return f"{quoted(path)} exists"
    return None


def require_valid_name(name: str) -> None:
    try:
        values.name(name)
    except ValueError as error:
        raise BadInput("spawn", Finding("bad-name", *error.args)) from None


def is_gitteams(branch: str) -> bool:
    return branch.partition("/")[0] == LEDGER_BRANCH.partition("/")[0]


def branches_in_the_way(repo: Repo, branch: str) -> list[Finding]:
    """Find a branch that keeps git from making this one. Git cannot have both `a` and `a/b`."""
    if repo.branch_tip(branch):
        return []
    above = list(itertools.accumulate(branch.split("/"), lambda left, right: f"{left}/{right}"))[:-1]
    others = [name for name in above if repo.branch_tip(name)]
    others += [ref.removeprefix("refs/heads/") for ref in repo.refs(f"refs/heads/{branch}/")]
    return [
        Finding(
            "name-taken",
            f"git cannot make the branch {quoted(branch)} while there is a branch {quoted(other)}",
            f"rename it: {command('git', 'branch', '-m', other)} NEW_NAME",
        )
        for other in others[:1]
    ]


def require_room_for(repo: Repo, branch: str, action: str) -> None:
    if findings := branches_in_the_way(repo, branch):
        raise BadInput(action, *findings)
