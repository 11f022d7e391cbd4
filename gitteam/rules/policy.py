"""The team file's rules about paths, compiled to data that the tool-call guard can load from a cache."""

from __future__ import annotations

from gitteam.rules.path_matching import Match, PathFolding, PatternIndex

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from gitteam.team.codeowners import CodeOwners
    from gitteam.team.model import Pattern, Team


# A role's name never starts with a colon, so these cannot be taken for one.
SHARED = ":shared"
PROTECTED = ":protected"
LEAD_MAY_WRITE = ":may_write"
# Followed by the name of a section, if the file has any.
CODEOWNERS = ":codeowners"


class Ownership:
    """What the team file says about one path. With two or more `owners` it is contested, unless they are `joint`."""

    def __init__(self, matches: dict[str, Match]) -> None:
        self.protected = matches.pop(PROTECTED, None)
        listed = [matches.pop(group) for group in [*matches] if group.startswith(CODEOWNERS)]
        self.lead_may_write = matches.pop(LEAD_MAY_WRITE, None) is not None
        rivals = list(matches.values())
        unbeaten = [one for one in rivals if not any(two.beats(one) for two in rivals if two is not one)]
        roles = [match for match in unbeaten if match.group != SHARED]
        self.owners = sorted(roles, key=lambda match: (match.line, match.group))
        self.shared = unbeaten[0] if unbeaten and not roles else None
        # The winning line of each section of CODEOWNERS, where the team file's own patterns say nothing.
        self.codeowners_lines = [] if rivals else sorted(listed, key=lambda match: match.line)
        self.codeowners_line = self.codeowners_lines[-1] if self.codeowners_lines else None
        self.joint = False

    @property
    def is_contested(self) -> bool:
        return len(self.owners) > 1 and not self.joint


class Policy:
    def __init__(self, data: dict[str, Any], is_submodule: Callable[[str], bool] = lambda _: False) -> None:
        self.data = data
        self.spelling = PathFolding(data["spelling"][0], data["spelling"][1], is_submodule)
        self.file: str = data["file"]
        self.read_only_lines: dict[str, int] = data["read_only_lines"]
        self.refuse_unowned_line: int | None = data["refuse_unowned_line"]
        self.claims_only_warn: bool = data["claims_only_warn"]
        self.claims_merge: bool = data["claims_merge"]
        self._index = PatternIndex(data["index"], self.spelling)

    @classmethod
    def compile(cls, team: Team, spelling: PathFolding | None = None, codeowners: CodeOwners | None = None) -> Policy:
        from gitteam.team.patterns import PROTECTED_BY_DEFAULT, parse_pattern

        spelling = spelling or PathFolding()
        groups = {role.name: role.owns_files for role in team.roles} | {
            SHARED: team.shared,
            PROTECTED: (*map(parse_pattern, PROTECTED_BY_DEFAULT), *team.protected),
            LEAD_MAY_WRITE: team.lead.may_write,
        }
        sections: dict[str, list[Pattern]] = {}
        if codeowners:
            for pattern, _ in codeowners.entries:
                sections.setdefault(CODEOWNERS + codeowners.sections.get(pattern.line, ""), []).append(pattern)
        return cls(
            {
                "spelling": (spelling.ignore_case, spelling.normalize),
                "file": team.file,
                "read_only_lines": {role.name: role.line for role in team.roles if role.read_only},
                "refuse_unowned_line": team.key_lines["unowned"] if team.unowned == "refuse" else None,
                "claims_only_warn": team.claims == "warn",
                "claims_merge": team.claims == "merge",
                "codeowners": _compile_codeowners(team, codeowners) if codeowners else None,
                "index": PatternIndex.build({**groups, **sections}, spelling).buckets,
            },
            spelling.is_submodule,
        )

    def ownership(self, path: str) -> Ownership:
        ownership = Ownership(self._index.matches(path))
        if ownership.codeowners_lines:
            codeowners, owners = self.data["codeowners"], {}
            for listed in ownership.codeowners_lines:
                listed.file = codeowners["file"]
                for role in codeowners["roles_by_line"].get(listed.line, ()):
                    owners[role] = Match(role, listed.text, listed.line, listed.file)
            ownership.owners, ownership.joint = list(owners.values()), len(owners) > 1
        return ownership

    @property
    def codeowners_remarks(self) -> list[str] | None:
        """Notes on CODEOWNERS lines and role handles that have no effect. None if CODEOWNERS is not in use."""
        return self.data["codeowners"]["remarks"] if self.data["codeowners"] else None

    def source(self, match: Match) -> str:
        """Say where a pattern comes from, for messages."""
        return f"{match.text} at {match.file or self.file}:{match.line}" if match.line else f"{match.text}, built in"


def _compile_codeowners(team: Team, codeowners: CodeOwners) -> dict[str, Any]:
    roles_of: dict[str, list[str]] = {}
    for role in team.roles:
        for handle in role.handles:
            roles_of.setdefault(handle.lower(), []).append(role.name)
    roles_by_line = {
        pattern.line: sorted({role for owner in owners for role in roles_of.get(owner, ())})
        for pattern, owners in codeowners.entries
    }
    unused = sorted(roles_of.keys() - {owner for _, owners in codeowners.entries for owner in owners})
    return {
        "file": codeowners.file,
        "roles_by_line": {line: roles for line, roles in roles_by_line.items() if roles},
        "remarks": [*codeowners.skipped[:20], *(f"no line of {codeowners.file} names {handle}" for handle in unused)],
    }
