"""What a team may do, written down a second time. It imports nothing of gitteam's.

A tree is a dict from path to (mode, object id), without records.
"""

from dataclasses import dataclass, field

TEAM = """\
roles:
  - {name: api, owns_files: [/api/]}
  - {name: web, owns_files: [/web/]}
shared: [/shared/]
protected: [/locked/]
"""
ROLES = {"api-1": "api", "api-2": "api", "web-1": "web"}
FOLDERS = ("api", "web", "shared", "locked", "free")


def differences(old, new):
    return {path: new.get(path) for path in old.keys() | new.keys() if old.get(path) != new.get(path)}


@dataclass
class Member:
    role: str
    claims: set = field(default_factory=set)
    grants: set = field(default_factory=set)
    open_doubts: list = field(default_factory=list)
    # The change that last passed `done`, and whether its record has fallen behind since.
    completed: dict | None = None
    claimed_since: bool = False


class TeamModel:
    def __init__(self):
        self.members = {name: Member(role) for name, role in ROLES.items()}

    def offences(self, name, paths):
        return {(rule, path) for path in paths if (rule := self._objection(name, path))}

    def claim(self, name, paths):
        member = self.members[name]
        for path in paths:
            if not (self._objection(name, path) or path in member.claims | member.grants or path.startswith("shared/")):
                member.claims.add(path)
                member.claimed_since = True

    def grant(self, name, path):
        for other in (member for one, member in self.members.items() if one != name):
            other.claims.discard(path)
            other.grants.discard(path)
        self.members[name].grants.add(path)

    def land(self, name):
        self.members[name] = Member(ROLES[name])

    def _objection(self, name, path):
        member, folder = self.members[name], path.partition("/")[0]
        if path in member.grants or folder == "shared":
            return None
        if folder == "locked":
            return "protected-path"
        if folder not in ("free", member.role):
            return "foreign-path"
        others = (other for other in self.members.values() if other is not member)
        return "claimed-path" if any(path in other.claims | other.grants for other in others) else None
