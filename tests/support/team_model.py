"""What a team may do, written down a second time. It imports nothing of gitteam's.

A tree is a dict from path to (mode, object id), without records.
"""

from dataclasses import dataclass, field

TEAM = """\
roles:
  - {name: api, owns_files: [/api/]}
  - {name: web, owns_files: [/web/, /lib/]}
shared: [/shared/]
protected: [/locked/]
"""
ROLES = {"api-1": "api", "api-2": "api", "web-1": "web"}
FOLDERS = ("api", "web", "shared", "locked", "free")
SUBMODULE = "lib"
GATE_FAILED, TARGET_BROKEN = ("gate-failed", None), ("target-broken", None)


def findings(document):
    """The findings of a JSON answer as the model writes them: pairs of a rule and a path."""
    return {(finding["rule"], finding["path"]) for finding in document.get("findings", ())}


def differences(old, new):
    return {path: new.get(path) for path in old.keys() | new.keys() if old.get(path) != new.get(path)}


@dataclass
class Member:
    role: str
    claims: set = field(default_factory=set)
    grants: set = field(default_factory=set)
    open_doubts: list = field(default_factory=list)
    # The commits at which its latest change passed `done`, and whether its record may have fallen behind since.
    passed: list = field(default_factory=list)
    record_is_behind: bool = False
    has_landed: bool = False
    # Each commit at which a person accepted failing gates, with the names that they were shown.
    overridden: list = field(default_factory=list)


class TeamModel:
    def __init__(self, claims):
        self.claims_are_exclusive = claims == "exclusive"
        self.members = {}

    def offences(self, name, paths):
        return {(rule, path) for path in paths if (rule := self._objection(name, path))}

    def objections(self, name, paths):
        """All that stops a change of these paths before any gate runs."""
        doubts = {("open-uncertainty", None)} if self.members[name].open_doubts else set()
        return self.offences(name, paths) | doubts

    def claim(self, name, paths):
        member = self.members[name]
        for path in paths:
            if not (self._objection(name, path) or path in member.claims | member.grants or path.startswith("shared/")):
                member.claims.add(path)
                member.record_is_behind = True

    def grant(self, name, path):
        for other in (member for one, member in self.members.items() if one != name and self.claims_are_exclusive):
            other.record_is_behind |= path in other.claims | other.grants
            other.claims.discard(path)
            other.grants.discard(path)
        self.members[name].grants.add(path)
        self.members[name].record_is_behind = True

    def doubt(self, name, doubt):
        self.members[name].open_doubts.append(doubt)
        self.members[name].record_is_behind = True

    def hire(self, name):
        self.members[name] = Member(ROLES[name])

    def land(self, name):
        self.members[name] = Member(ROLES[name], overridden=self.members[name].overridden, has_landed=True)

    def _objection(self, name, path):
        member, folder = self.members[name], "web" if path == SUBMODULE else path.partition("/")[0]
        if path in member.grants or folder == "shared":
            return None
        if folder == "locked":
            return "protected-path"
        if folder not in ("free", member.role):
            return "foreign-path"
        if not self.claims_are_exclusive:
            return None
        others = (other for other in self.members.values() if other is not member)
        return "claimed-path" if any(path in other.claims | other.grants for other in others) else None
