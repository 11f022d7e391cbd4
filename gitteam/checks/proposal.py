"""What `check` and the pre-receive hook ask of a change that is proposed for the target."""

from dataclasses import dataclass, field

from gitteam.checks.branches import Judgement, judge_range, refuse_unattributed
from gitteam.errors import BadInput, Finding
from gitteam.git import objects
from gitteam.git.merges import Change
from gitteam.git.teamfile import CODEOWNERS_FILES, TEAM_FILES, rules_at
from gitteam.ledger.snapshot import Snapshot


@dataclass
class Proposal:
    """`team_changes` says in words what the change does to the rules, once it has landed."""

    judgement: Judgement
    team_changes: list[str] = field(default_factory=list)
    team_findings: list[Finding] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return [*self.judgement.findings, *self.team_findings]


def judge_proposal(
    snapshot: Snapshot, head: str, branch: str | None = None, role: str | None = None, *, queued: bool = False
) -> Proposal:
    """While the target's team file is missing or broken, only a person's change to that file can pass."""
    proposal = Proposal(judge_range(snapshot, head, branch, role, queued=queued))
    change = proposal.judgement.change
    touched = set(change.paths) - set(change.conflicts)
    if snapshot.has_rules or not touched.intersection(TEAM_FILES + CODEOWNERS_FILES):
        refuse_unattributed(snapshot, proposal.judgement)
    if touched.intersection(TEAM_FILES + CODEOWNERS_FILES) and not set(change.conflicts).intersection(TEAM_FILES):
        try:
            proposal.team_changes = _team_changes(snapshot, change)
        except BadInput as error:
            proposal.team_findings = error.findings
    return proposal


def _team_changes(snapshot: Snapshot, change: Change) -> list[str]:
    from gitteam.rules.team_changes import changed_owners, changed_settings

    repo = snapshot.repo
    if snapshot.has_rules and not objects.find_blobs(repo, change.tree, *TEAM_FILES):
        return ["the team file is deleted, so no teammate's work can land"]
    new = rules_at(repo, change.tree)
    if not snapshot.has_rules:
        return [f"the target has no team file that works, and gets {new.team.file}"]
    files = objects.list_files(repo, change.tree)
    return [*changed_settings(snapshot.team, new.team), *changed_owners(snapshot.policy, new.policy, files)]
