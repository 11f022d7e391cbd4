"""`check` from end to end: gather, judge, and put the answer into words."""

from typing import NamedTuple

from gitteam.checks.branches import Judged, run_all_commands
from gitteam.checks.proposal import Proposal, judge_proposal
from gitteam.errors import Finding
from gitteam.forge.gather import Gatherer, Range
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.text import counted, listed, quoted


class Checked(NamedTuple):
    range: Range
    proposal: Proposal
    gates_left_out: bool
    gates_in_vain: bool

    @property
    def notices(self) -> list[Finding]:
        """What passes, but a reviewer should know."""
        judgement = self.proposal.judgement
        notices = [Finding("team-change", line) for line in self.proposal.team_changes]
        notices += [
            Finding(one.rule, f"overridden by a person: {one.message}", path=one.path) for one in judgement.overridden
        ]
        notices += [_persons(judged) for judged in judgement.units if judged.is_persons and not judged.findings]
        if self.gates_in_vain:
            notices.append(Finding("gates-not-run", "the gate commands were not run, as no teammate's work is in it"))
        if self.gates_left_out:
            notices.append(Finding("gates-not-run", "the gate commands were not run; --gates runs them"))
        return notices


def check(repo: Repo, gatherer: Gatherer, commits: Range, role: str | None, *, gates: bool) -> Checked:
    def judge(ledger: str | None) -> tuple[Snapshot, Proposal]:
        snapshot = Snapshot.at(repo, commits.base, ledger)
        return snapshot, judge_proposal(snapshot, commits.head, commits.branch, role, queued=commits.queued)

    snapshot, proposal = judge(gatherer.ledger())
    lacks_a_task = any(finding.rule == "no-ledger" for finding in proposal.findings)
    if lacks_a_task and (ledger := gatherer.remote_ledger()) not in (None, snapshot.state.oid):
        snapshot, proposal = judge(ledger)
    has_work = any(judged.report for judged in proposal.judgement.units)
    has_gates = has_work and bool(snapshot.team.gates)
    if gates and not proposal.findings:
        run_all_commands(snapshot, proposal.judgement)
    return Checked(commits, proposal, has_gates and not gates, gates and not has_work)


def describe_unit(judged: Judged) -> str:
    identity = judged.identity
    if judged.is_persons:
        who = "a person's change"
    elif judged.task:
        who = f"teammate {quoted(judged.task.name)} in role {quoted(judged.task.role)}"
    else:
        who = f"task {quoted(identity.task_id)}" if identity.task_id else f"role {quoted(identity.role or '')}"
    where = "inside the merge commit" if judged.unit.is_merge_edit else "at"
    return f"{who}, {counted(len(judged.change.paths), 'file')} {where} {judged.unit.head[:12]}"


def outcome_of(findings: list[Finding]) -> str:
    return "passed" if not findings else "could not check" if all(one.unchecked for one in findings) else "refused"


def _persons(judged: Judged) -> Finding:
    what = f"the merge commit {judged.unit.head[:12]} itself changes" if judged.unit.is_merge_edit else "it changes"
    message = f"no teammate's rules apply to a change with no sign of a task or role; {what} "
    return Finding("unattributed", message + listed(judged.change.paths))
