"""What `check` and the pre-receive hook ask of a change that is proposed for the target."""

from dataclasses import dataclass, field

from gitteam.checks.branches import Judgement, distinct, judge_range, refuse_unattributed
from gitteam.checks.team_file import broken_by, changes_rules, deletes_team_file
from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.git.merges import Change
from gitteam.git.teamfile import rules_at
from gitteam.ledger.snapshot import Snapshot


@dataclass
class Proposal:
    """`team_changes` says in words what the change does to the rules, once it has landed."""

    judgement: Judgement
    team_changes: list[str] = field(default_factory=list)
    team_findings: list[Finding] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return distinct([*self.judgement.findings, *self.team_findings])


def judge_proposal(
    snapshot: Snapshot, head: str, branch: str | None = None, role: str | None = None, *, queued: bool = False
) -> Proposal:
    """While the target's team file is missing or broken, only a person's change to that file can pass."""
    proposal = Proposal(judge_range(snapshot, head, branch, role, queued=queued))
    change = proposal.judgement.change
    if snapshot.has_rules or not changes_rules(change):
        refuse_unattributed(snapshot, proposal.judgement)
    proposal.team_findings = broken_by(snapshot, change)
    if changes_rules(change) and not proposal.team_findings:
        proposal.team_changes = _team_changes(snapshot, change)
    return proposal


def _team_changes(snapshot: Snapshot, change: Change) -> list[str]:
    from gitteam.rules.team_changes import changed_owners, changed_settings

    repo = snapshot.repo
    if deletes_team_file(snapshot, change):
        return ["the team file is deleted, so no teammate's work can land"]
    new = rules_at(repo, change.tree)
    if not snapshot.has_rules:
        return [f"the target has no team file that works, and gets {new.team.file}"]
    files = objects.list_files(repo, change.tree)
    return [*changed_settings(snapshot.team, new.team), *changed_owners(snapshot.policy, new.policy, files)]
