"""Load the team file from a commit or a working copy."""

import contextlib
import os
from collections.abc import Callable
from typing import NamedTuple

from gitteam.errors import BadInput, Finding
from gitteam.git import objects
from gitteam.git.cache import Cache
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.rules.policy import Policy
from gitteam.team.model import Team, from_plain, to_plain
from gitteam.text import command, quoted

TEAM_FILES = (".gitteam/team.yaml", ".claude/team.json")
# In the order in which the forges look for them. Only GitHub reads the first, and only GitLab the last.
CODEOWNERS_FILES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_ACTION = "use the team file"


class Rules(NamedTuple):
    team: Team
    policy: Policy


def rules_at(repo: Repo, commit: str) -> Rules:
    """Load the rules of a commit, through the cache. Raises `BadInput` if its team file is missing or broken."""
    blobs = objects.find_blobs(repo, commit, *TEAM_FILES, *CODEOWNERS_FILES)
    if not (present := [file for file in TEAM_FILES if file in blobs]):
        raise BadInput(_ACTION, _not_committed(repo, commit))
    file = _only_one(present)
    owners_files = [file for file in CODEOWNERS_FILES if file in blobs]
    spelling = repo.spelling
    key = f"team-{blobs[file]}-{os.path.basename(file)}-{spelling.ignore_case:d}{spelling.normalize:d}"
    # A key is a file's name, so it must stay short.
    key += "".join(f"-{blobs[name][:20]}-{CODEOWNERS_FILES.index(name)}" for name in owners_files)
    cache = Cache(repo.local_dir)
    if cached := cache.get(key):
        # A damaged entry is compiled again.
        with contextlib.suppress(LookupError, TypeError):
            if isinstance(team := from_plain(cached[0]), Team):
                return Rules(team, Policy(cached[1], repo.is_submodule))
    rules = _compile(repo, lambda name: objects.read_blobs(repo, [blobs[name]])[0], file, owners_files)
    cache.put(key, (to_plain(rules.team), rules.policy.data))
    return rules


def working_copy_file(root: str) -> str | None:
    present = [file for file in TEAM_FILES if os.path.isfile(f"{root}/{file}")]
    return _only_one(present) if present else None


def working_copy_rules(repo: Repo) -> Rules:
    file = working_copy_file(repo.here.root)
    if file is None:
        widen = "if the sparse checkout leaves it out, run git sparse-checkout add .gitteam; otherwise "
        hint = (widen if repo.config_flag("core.sparsecheckout") else "") + "run gitteam init"
        raise BadInput(_ACTION, Finding("no-team-file", f"there is no {TEAM_FILES[0]} here", hint))

    def read(name: str) -> bytes:
        with open(f"{repo.here.root}/{name}", "rb") as stream:
            return stream.read()

    owners_files = [name for name in CODEOWNERS_FILES if os.path.isfile(f"{repo.here.root}/{name}")]
    return _compile(repo, read, file, owners_files)


def uncommitted_edits(repo: Repo) -> list[Finding]:
    """Warn if the team file was edited in this checkout of the target, since a new budget or gate would not hold."""
    from gitteam.git.worktree import Worktree

    target = repo.config.get(TARGET_KEY)
    tip = repo.branch_tip(target) if target and Worktree(repo.here).branch() == target else None
    for file, blob in objects.find_blobs(repo, tip, *TEAM_FILES).items() if tip else ():
        with contextlib.suppress(OSError), open(f"{repo.here.root}/{file}", "rb") as stream:
            # Git may have converted the line endings.
            if stream.read().splitlines() != objects.read_blobs(repo, [blob])[0].splitlines():
                message = f"your edits of {file} do not count until they are committed on {quoted(repo.target)}"
                commit = command("git", "commit", "-m", "Change the team", file)
                return [Finding("uncommitted-team-file", message, f"run {commit}", path=file)]
    return []


def _compile(repo: Repo, read: Callable[[str], bytes], file: str, owners_files: list[str]) -> Rules:
    # The hooks need these heavy imports (yaml, dataclasses) only when the cache is cold.
    from gitteam.team.parse import parse_team

    team = parse_team(read(file), file)
    if not (team.codeowners and owners_files):
        return Rules(team, Policy.compile(team, repo.spelling))
    from gitteam.team.codeowners import parse_codeowners

    is_only_githubs = team.forge == "gitlab" and owners_files[0] == CODEOWNERS_FILES[0] and len(owners_files) > 1
    chosen = owners_files[1 if is_only_githubs else 0]
    return Rules(team, Policy.compile(team, repo.spelling, parse_codeowners(read(chosen), chosen, team.forge)))


def _only_one(present: list[str]) -> str:
    if len(present) > 1:
        message = f"both {' and '.join(TEAM_FILES)} exist"
        raise BadInput(_ACTION, Finding("bad-team-file", message, "keep one of them", path=TEAM_FILES[1]))
    return present[0]


def _not_committed(repo: Repo, commit: str) -> Finding:
    target = repo.config.get(TARGET_KEY)
    # `check` may have been given another base.
    branch = quoted(target) if target and repo.branch_tip(target) == commit else f"the base branch (at {commit[:12]})"
    if file := working_copy_file(repo.here.root):
        steps = f"{command('git', 'add', '-f', file)} && {command('git', 'commit', '-m', 'Add the team', file)}"
        message = f"{file} is not committed on {branch}, and only that copy counts"
        return Finding("no-team-file", message, f"on {branch}, run {steps}", path=file)
    return Finding("no-team-file", f"{branch} has no {TEAM_FILES[0]}", "run gitteam init, and commit it")
