"""Check the working copy's team file against the files and the tasks that it would apply to."""

from gitteam.errors import Finding, require_none
from gitteam.git.repo import Repo
from gitteam.git.teamfile import working_copy_rules
from gitteam.git.worktree import Worktree
from gitteam.ledger import store
from gitteam.narration import warn
from gitteam.rules.completion import lost_role
from gitteam.rules.ownership import contested
from gitteam.rules.path_matching import matching
from gitteam.team.model import Team
from gitteam.text import listed, quoted
from gitteam.workspace.confinement import opens_too_much


def validate(repo: Repo) -> Team:
    """Raises `BadInput` for an error in the file, and `Refusal` for each pair of patterns that contests a file."""
    team, policy = working_copy_rules(repo)
    hint = 'make one pattern more specific, or leave the path out of one role with "!"'
    contests: dict[tuple[tuple[str, int], ...], Finding] = {}
    tracked = Worktree(repo.here).tracked()
    for path in tracked:
        ownership = policy.ownership(path)
        if finding := contested(policy, path, ownership):
            patterns = tuple((match.text, match.line) for match in ownership.owners)
            contests.setdefault(patterns, Finding(finding.rule, finding.message, hint, path=path))
    require_none("accept the team file", list(contests.values()))

    too_wide = filter(None, (opens_too_much(repo, role) for role in team.roles))
    for advice in [*version_advice(team), *idle_gates(repo, team, tracked), *too_wide]:
        warn(f"{advice.message}; {advice.hint}")
    if team.codeowners and policy.codeowners_remarks is None:
        warn("codeowners is on, but there is no CODEOWNERS file")
    elif not team.codeowners and any(role.handles for role in team.roles):
        warn("handles has no effect without codeowners: true")
    for remark in policy.codeowners_remarks or ():
        warn(remark)
    for task in store.read(repo, store.tip(repo)).live():
        if team.role(task.role) is None:
            finding = lost_role(team, task)
            warn(f"{finding.message}; {finding.hint}")
    return team


def idle_gates(repo: Repo, team: Team, tracked: list[str]) -> list[Finding]:
    """Warn of each gate whose `paths` match none of these files, as after a typo or a rename."""
    hint = "correct them, or work lands without this gate"
    return [
        Finding(
            "idle-gate", f"the paths of gate {quoted(gate.name)} ({team.at(gate.line)}) match no tracked file", hint
        )
        for gate in team.gates
        if gate.paths and not matching(gate.paths, tracked, repo.spelling)
    ]


def version_advice(team: Team) -> list[Finding]:
    """Advise a higher `version` for a file with newer settings, which an older gitteam would call mistakes."""
    if not team.newer_settings:
        return []
    version = max(since for _, _, since in team.newer_settings)
    settings = listed([f"{setting} (line {line})" for line, setting, _ in team.newer_settings])
    message = f"{team.file} is version {team.version}, and uses settings of version {version}: {settings}"
    return [
        Finding("old-team-version", message, f"write version: {version}, so that an older gitteam asks for an upgrade")
    ]
