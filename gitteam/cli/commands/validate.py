"""Check the working copy's team file.

Lists every error with its line, and each pair of patterns that leaves a tracked file contested.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import Finding, require_none
from gitteam.git.repo import Repo
from gitteam.git.teamfile import working_copy_rules
from gitteam.git.worktree import Worktree
from gitteam.ledger import store
from gitteam.narration import warn
from gitteam.rules.completion import lost_role
from gitteam.rules.ownership import contested
from gitteam.text import counted

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    rules = working_copy_rules(repo)
    contests: dict[tuple[tuple[str, int], ...], Finding] = {}
    for path in Worktree(repo.here).tracked():
        ownership = rules.policy.ownership(path)
        if finding := contested(rules.policy, path, ownership):
            finding.hint = 'make one pattern more specific, or leave the path out of one role with "!"'
            contests.setdefault(tuple((match.text, match.line) for match in ownership.owners), finding)
    require_none("accept the team file", list(contests.values()))
    team, remarks = rules.team, rules.policy.codeowners_remarks
    if team.codeowners:
        for remark in ["codeowners is on, but there is no CODEOWNERS file"] if remarks is None else remarks:
            warn(f"{remark}")
    elif any(role.handles for role in team.roles):
        warn("handles has no effect without codeowners: true")
    for task in store.read(repo, store.tip(repo)).live():
        if team.role(task.role) is None:
            finding = lost_role(team, task)
            warn(f"{finding.message}; {finding.hint}")
    data = {"file": team.file, "roles": [role.name for role in team.roles], "gates": [gate.name for gate in team.gates]}
    return Answer(
        {**data}, f"{team.file} is valid: {counted(len(team.roles), 'role')}, {counted(len(team.gates), 'gate')}"
    )
