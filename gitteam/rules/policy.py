"""The team file's rules about paths, compiled to data that the tool-call guard can load from a cache."""

from __future__ import annotations

from gitteam.rules.matching import Match, PatternIndex, Spelling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gitteam.team.model import Team

# A role's name never starts with a colon, so these cannot be taken for one.
SHARED = ":shared"
PROTECTED = ":protected"
LEAD_MAY_WRITE = ":may_write"


class Ownership:
    """What the team file says about one path. Two or more `owners` mean that it is contested."""

    def __init__(self, matches: dict[str, Match], path: str) -> None:
        self.protected = matches.pop(PROTECTED, None)
        self.lead_may_write = matches.pop(LEAD_MAY_WRITE, None) is not None
        rivals = list(matches.values())
        unbeaten = [one for one in rivals if not any(two.beats(one, path) for two in rivals if two is not one)]
        roles = [match for match in unbeaten if match.group != SHARED]
        self.owners = sorted(roles, key=lambda match: (match.line, match.group))
        self.shared = unbeaten[0] if unbeaten and not roles else None


class Policy:
    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.spelling = Spelling(*data["spelling"])
        self.file: str = data["file"]
        self.read_only_lines: dict[str, int] = data["read_only_lines"]
        self.refuse_unowned_line: int | None = data["refuse_unowned_line"]
        self.claims_only_warn: bool = data["claims_only_warn"]
        self._index = PatternIndex(data["index"], self.spelling)

    @classmethod
    def compile(cls, team: Team, spelling: Spelling | None = None) -> Policy:
        from gitteam.team.patterns import PROTECTED_BY_DEFAULT, parse_pattern

        spelling = spelling or Spelling()
        groups = {role.name: role.owns_files for role in team.roles} | {
            SHARED: team.shared,
            PROTECTED: (*map(parse_pattern, PROTECTED_BY_DEFAULT), *team.protected),
            LEAD_MAY_WRITE: team.lead.may_write,
        }
        return cls(
            {
                "spelling": (spelling.ignore_case, spelling.normalize),
                "file": team.file,
                "read_only_lines": {role.name: role.line for role in team.roles if role.read_only},
                "refuse_unowned_line": team.key_lines["unowned"] if team.unowned == "refuse" else None,
                "claims_only_warn": team.claims == "warn",
                "index": PatternIndex.build(groups, spelling).files,
            }
        )

    def ownership(self, path: str) -> Ownership:
        return Ownership(self._index.matches(path), self.spelling.fold(path))

    def source(self, match: Match) -> str:
        """Where a pattern comes from, for messages."""
        return f"{match.text} at {self.file}:{match.line}" if match.line else f"{match.text}, built in"
