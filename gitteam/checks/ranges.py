"""Check any range of commits: work out whose each segment is, and put that segment through the pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from gitteam.checks.attribution import Attribution, Identity, records_brought, role_of_branch, task_of_record
from gitteam.checks.branch import broken_by, changes_rules, deletes_team_file
from gitteam.checks.pipeline import GateReport, evaluate, evaluate_role, run_commands, settle_by_hand
from gitteam.checks.pushed import as_pushed, with_push_hints
from gitteam.checks.segments import Segment, Splitter, first_parents, merged_branch
from gitteam.errors import BadInput, Finding
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import Change, merged_tree, trial_merge
from gitteam.git.repo import Repo
from gitteam.git.teamfile import rules_at
from gitteam.ledger import landed
from gitteam.ledger.landings import landing_of, without_landing
from gitteam.ledger.snapshot import Snapshot, removed_task
from gitteam.model.names import LEDGER_BRANCH, record_path
from gitteam.model.rules import CONFLICT, UNKNOWN_ROLE, rule
from gitteam.model.task import UNDONE_BY, Task
from gitteam.rules.team_changes import changed_owners, changed_settings
from gitteam.text import listed, quoted


@dataclass
class SegmentResult:
    """What the check of one segment found. The segment is a person's if it has neither a task id nor a role."""

    segment: Segment
    change: Change
    identity: Identity
    task: Task | None = None
    report: GateReport | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_persons(self) -> bool:
        return self.identity.task_id is None and self.identity.role is None


@dataclass
class RangeResult:
    change: Change
    segments: list[SegmentResult]

    @property
    def findings(self) -> list[Finding]:
        return distinct(finding for part in self.segments for finding in part.findings)

    @property
    def warnings(self) -> list[Finding]:
        return distinct(finding for part in self.segments if part.report for finding in part.report.warnings)

    @property
    def overridden(self) -> list[Finding]:
        return distinct(finding for part in self.segments if part.report for finding in part.report.overridden)


@dataclass
class ProposedChange:
    """A checked range that is proposed for the target. `team_changes` describes what it does to the team's rules."""

    result: RangeResult
    team_changes: list[str] = field(default_factory=list)
    team_findings: list[Finding] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return distinct([*self.result.findings, *self.team_findings])


def check_proposal(
    snapshot: Snapshot, head: str, branch: str | None = None, role: str | None = None, *, queued: bool = False
) -> ProposedChange:
    """Check a range as CI does: its segments, its authors, and what it does to the team's rules.

    While the target's team file is missing or broken, only a person's change to that file can pass.
    """
    proposal = ProposedChange(check_range(snapshot, head, branch, role, queued=queued))
    change = proposal.result.change
    if snapshot.has_rules or not changes_rules(change):
        refuse_unattributed(snapshot, proposal.result)
    proposal.team_findings = broken_by(snapshot, change)
    if changes_rules(change) and not proposal.team_findings:
        proposal.team_changes = _team_changes(snapshot, change)
    return proposal


def check_range(
    snapshot: Snapshot, head: str, branch: str | None = None, role: str | None = None, *, queued: bool = False
) -> RangeResult:
    """Check every gate but the commands on each segment, by the rules of the snapshot's target."""
    repo = snapshot.repo
    if role:
        snapshot.role(role)
    change = trial_merge(repo, snapshot.target, head)
    if not change.paths:
        return RangeResult(change, [])
    commits = {commit.oid: commit for commit in history.commits(repo, head, f"^{snapshot.target}")}
    attribution, chain = Attribution(snapshot), first_parents(commits, head)
    is_named = role or attribution.tasks_on(branch) or _role_of(snapshot, branch)
    if is_named and len(chain) == 1 and len(chain[0].parents) == 2:
        # A forge's trial merge: the branch's own commits are on its second parent.
        chain += first_parents(commits, chain[0].parents[1])
    if is_named or _is_one_change(snapshot, attribution, change, commits, chain, queued):
        segments: Iterable[Segment] = [Segment(snapshot.target, head, chain, branch)]
    else:
        segments = Splitter(snapshot, attribution, commits, head, queued).segments(head)
    results = []
    for segment in segments:
        is_whole = (segment.onto, segment.head) == (change.target, head)
        own_change = change if is_whole else trial_merge(repo, segment.onto, segment.head)
        if own_change.paths:
            results.append(
                _check_segment(snapshot, attribution, segment, own_change, role, merges_cleanly=not change.conflicts)
            )
    return RangeResult(change, results)


def run_all_commands(snapshot: Snapshot, result: RangeResult) -> None:
    """Run each teammate's gate commands on the tree that merging the whole range gives."""
    change, commit = result.change, None
    for part in result.segments:
        if part.report and snapshot.team.gates and not result.findings:
            if change.conflicts:
                message = f"{listed(change.conflicts)} conflict with {quoted(snapshot.target_name)}"
                part.findings.append(Finding("conflict", message, settle_by_hand(snapshot)))
                return
            parents = [change.target, change.head]
            commit = commit or objects.write_commit(snapshot.repo, change.tree, parents, "Trial merge\n")
            run_commands(snapshot, part.report, commit)
            part.findings += part.report.findings


def refuse_unattributed(snapshot: Snapshot, result: RangeResult) -> None:
    """Under `ci.unattributed: refuse`, add a finding to each person's segment whose authors are not allowed."""
    team = snapshot.team
    if team.ci.unattributed != "refuse":
        return
    allowed = {author.lower() for author in team.ci.allow}
    for part in (part for part in result.segments if part.is_persons and not _is_undo(snapshot, part)):
        strangers = [
            one
            for one in part.segment.commits
            if not allowed & {one.author.lower(), one.email.lower()} and not _only_updates(snapshot.repo, one, part)
        ]
        if authors := list(dict.fromkeys(f"{commit.author} <{commit.email}>" for commit in strangers)):
            source = team.at(team.key_lines["ci"])
            message = f"{listed(part.change.paths)}: changed by {listed(authors)}, in no task or role ({source})"
            hint = "give the branch a task with gitteam spawn ROLE TASK --branch BRANCH, or list the author in ci.allow"
            part.findings.append(Finding("unattributed", message, hint))


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({(finding.rule, finding.message): finding for finding in findings}.values())


def _is_one_change(
    snapshot: Snapshot,
    attribution: Attribution,
    change: Change,
    commits: dict[str, Commit],
    chain: list[Commit],
    queued: bool,
) -> bool:
    """True if the range needs no splitting. It covers the common cases without reading more history."""
    records = records_brought(snapshot, change)
    attributed = attribution.attributed(commits.values())
    is_plain_chain = len(chain) == len(commits)
    if not (records or attributed):
        merges = [commit for commit in commits.values() if len(commit.parents) > 1]
        has_role = any(_role_of(snapshot, merged_branch(commit)) for commit in merges)
        return is_plain_chain or not (has_role or _refuses_unattributed(snapshot))
    task_ids = {*records, *filter(None, map(attribution.task_of, attributed))}
    if queued or not is_plain_chain or len(task_ids) != 1:
        return False
    task = snapshot.state.tasks.get(task_ids.pop())
    return task is not None and not any(completion.landed for completion in task.completions)


def _only_updates(repo: Repo, commit: Commit, part: SegmentResult) -> bool:
    """True for a merge of the target into a branch that adds nothing of its own, as a forge's update button makes."""
    if len(commit.parents) != 2 or not repo.is_ancestor(commit.parents[1], part.segment.onto):
        return False
    return merged_tree(repo, *commit.parents) == (objects.tree_of(repo, commit.oid), [])


def _is_undo(snapshot: Snapshot, part: SegmentResult) -> bool:
    """True if a change is exactly the revert of a landing that the ledger knows a person to have undone."""
    repo, change = snapshot.repo, part.change
    named = [record_path(task_id) for commit in part.segment.commits for task_id in commit.values("Undoes")]
    task_ids = dict.fromkeys(filter(None, map(task_of_record, [*named, *change.paths])))
    for task in filter(None, map(snapshot.any_task, task_ids)):
        undone = [one for one, later in pairwise(task.completions) if later.returned.startswith(UNDONE_BY)]
        for completion in [*undone, *(task.completions[-1:] if landed.is_being_undone(task) else [])]:
            landing = landing_of(repo, task, completion.commit, change.target)
            if landing and without_landing(repo, task, landing, change.target) == (change.tree, []):
                return True
    return False


def _role_of(snapshot: Snapshot, branch: str | None) -> str | None:
    return role_of_branch(snapshot.team, branch) if branch and snapshot.has_rules else None


def _refuses_unattributed(snapshot: Snapshot) -> bool:
    return snapshot.has_rules and snapshot.team.ci.unattributed == "refuse"


def _check_segment(
    base: Snapshot,
    attribution: Attribution,
    segment: Segment,
    change: Change,
    role: str | None,
    *,
    merges_cleanly: bool,
) -> SegmentResult:
    """Find whose a segment is, and check it.

    `merges_cleanly` is about the whole range, in which a later commit may settle this segment's conflict.
    """
    if not base.has_rules and not (
        records_brought(base, change) or any(map(attribution.is_attributed, segment.commits))
    ):
        return SegmentResult(segment, change, Identity())
    identity = attribution.identify(change, segment.commits, segment.branch, role)
    part = SegmentResult(segment, change, identity, findings=list(identity.disagreements))
    if part.is_persons:
        return part
    snapshot = base if segment.onto == base.target else base.moved_to(segment.onto)
    name = segment.branch or "BRANCH"
    if identity.task_id is None:
        part.report = evaluate_role(snapshot, identity.role or "", segment.head, name)
        part.findings += part.report.findings
        return part
    part.task = task = snapshot.any_task(identity.task_id)
    if task is None:
        part.findings += _without_ledger(snapshot, identity, segment.head, name)
        return part
    if earlier := landed.ledger_before_landing(snapshot.repo, snapshot.state, task, change):
        # It landed in some clone, which freed its claims, and is now on its way here: check it as `land` did.
        is_settled = change.conflicts and merges_cleanly
        onto = base.repo.require_merge_base(segment.onto, segment.head) if is_settled else segment.onto
        snapshot = base.moved_to(onto, earlier)
        task = snapshot.task(task.id)
    if task.removed:
        part.findings.append(removed_task(task.id))
        return part
    try:
        part.report = evaluate(snapshot, as_pushed(snapshot, task, change), segment.head, identified=segment.commits)
    except BadInput as error:
        if error.findings[0].rule != UNKNOWN_ROLE:
            raise
        part.findings += error.findings
    else:
        part.findings += with_push_hints(snapshot, task, change, part.report.findings)
    return part


def _without_ledger(snapshot: Snapshot, identity: Identity, head: str, branch: str) -> list[Finding]:
    """Report what the team file alone refuses, and that the rest could not be checked."""
    task_id = identity.task_id or ""
    findings = evaluate_role(snapshot, identity.role, head, branch).findings if identity.role else []
    certain = [one for one in findings if rule(one.rule).ownership or one.rule == CONFLICT]
    certain = [one for one in certain if one.path != record_path(task_id)]
    message = f"task {quoted(task_id)} is in no ledger that this clone can reach"
    hint = f"push {LEDGER_BRANCH} with gitteam sync on the machine that has the task, then check again"
    return [*certain, Finding("no-ledger", message, hint, unchecked=True)]


def _team_changes(snapshot: Snapshot, change: Change) -> list[str]:
    repo = snapshot.repo
    if deletes_team_file(snapshot, change):
        return ["the team file is deleted, so no teammate's work can land"]
    new = rules_at(repo, change.tree)
    if not snapshot.has_rules:
        return [f"{quoted(snapshot.target_name)} has no team file that works, and gets {new.team.file}"]
    files = objects.list_files(repo, change.tree)
    return [*changed_settings(snapshot.team, new.team), *changed_owners(snapshot.policy, new.policy, files)]
