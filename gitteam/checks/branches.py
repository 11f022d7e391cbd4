"""Judge any range of commits: work out whose each part is, and put that part through the pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gitteam.checks.pipeline import Report, evaluate, evaluate_role, run_commands
from gitteam.checks.signs import Identity, Signs, records_brought, role_of_branch
from gitteam.checks.units import Splitter, Unit, first_parents, merged_branch
from gitteam.errors import BadInput, Finding
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import Change, trial_merge
from gitteam.ledger import landed
from gitteam.ledger.snapshot import Snapshot, removed_task
from gitteam.ledger.state import BRANCH
from gitteam.rules.ownership import record_path
from gitteam.rules.task import Task
from gitteam.text import listed, quoted

PATH_RULES = ("read-only", "protected-path", "foreign-path", "contested-path", "claimed-path", "unowned-path")


@dataclass
class Judged:
    """One unit and its answer. It is a person's if it has neither a task id nor a role."""

    unit: Unit
    change: Change
    identity: Identity
    task: Task | None = None
    report: Report | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_persons(self) -> bool:
        return self.identity.task_id is None and self.identity.role is None


@dataclass
class Judgement:
    change: Change
    units: list[Judged]

    @property
    def findings(self) -> list[Finding]:
        return distinct(finding for judged in self.units for finding in judged.findings)

    @property
    def warnings(self) -> list[Finding]:
        return distinct(finding for judged in self.units if judged.report for finding in judged.report.warnings)

    @property
    def overridden(self) -> list[Finding]:
        return distinct(finding for judged in self.units if judged.report for finding in judged.report.overridden)


def judge_range(
    snapshot: Snapshot, head: str, branch: str | None = None, role: str | None = None, *, queued: bool = False
) -> Judgement:
    """Every gate but the commands. The rules are those of the snapshot's target throughout."""
    repo = snapshot.repo
    if role:
        snapshot.role(role)
    change = trial_merge(repo, snapshot.target, head)
    if not change.paths:
        return Judgement(change, [])
    commits = {commit.oid: commit for commit in history.commits(repo, head, f"^{snapshot.target}")}
    signs, chain = Signs(snapshot), first_parents(commits, head)
    is_named = role or signs.tasks_on(branch) or _role_of(snapshot, branch)
    if is_named and len(chain) == 1 and len(chain[0].parents) == 2:
        # A forge's trial merge: the branch's own commits are on its second parent.
        chain += first_parents(commits, chain[0].parents[1])
    if is_named or _is_one_change(snapshot, signs, change, commits, chain, queued):
        units: Iterable[Unit] = [Unit(snapshot.target, head, chain, branch)]
    else:
        units = Splitter(snapshot, signs, commits, head, queued).units(head)
    judged = []
    for unit in units:
        is_whole = (unit.onto, unit.head) == (change.target, head)
        own_change = change if is_whole else trial_merge(repo, unit.onto, unit.head)
        if own_change.paths:
            judged.append(_judge(snapshot, signs, unit, own_change, role, merges_cleanly=not change.conflicts))
    return Judgement(change, judged)


def run_all_commands(snapshot: Snapshot, judgement: Judgement) -> None:
    """Each teammate's gate commands, on the tree that merging the whole range gives."""
    change, commit = judgement.change, None
    for judged in judgement.units:
        if judged.report and snapshot.team.gates and not judgement.findings:
            if change.conflicts:
                hint = "merge the target into the branch, and settle the conflict"
                judged.findings.append(
                    Finding("conflict", f"{listed(change.conflicts)} conflict with the target", hint)
                )
                return
            parents = [change.target, change.head]
            commit = commit or objects.write_commit(snapshot.repo, change.tree, parents, "Trial merge\n")
            run_commands(snapshot, judged.report, commit)
            judged.findings += judged.report.findings


def refuse_unattributed(snapshot: Snapshot, judgement: Judgement) -> None:
    team = snapshot.team
    if team.ci.unattributed != "refuse":
        return
    allowed = {author.lower() for author in team.ci.allow}
    for judged in (judged for judged in judgement.units if judged.is_persons):
        commits = judged.unit.commits
        strangers = [one for one in commits if not allowed & {one.author.lower(), one.email.lower()}]
        if authors := list(dict.fromkeys(f"{commit.author} <{commit.email}>" for commit in strangers)):
            source = team.at(team.key_lines["ci"])
            message = f"{listed(judged.change.paths)}: changed by {listed(authors)}, in no task or role ({source})"
            hint = "give the branch a task with gitteam spawn ROLE TASK --branch BRANCH, or list the author in ci.allow"
            judged.findings.append(Finding("unattributed", message, hint))


def _is_one_change(
    snapshot: Snapshot, signs: Signs, change: Change, commits: dict[str, Commit], chain: list[Commit], queued: bool
) -> bool:
    """The common cases, told without another look at the history."""
    records = records_brought(snapshot, change)
    signed = signs.signed(commits.values())
    is_plain_chain = len(chain) == len(commits)
    if not (records or signed):
        merges = [commit for commit in commits.values() if len(commit.parents) > 1]
        has_role = any(_role_of(snapshot, merged_branch(commit)) for commit in merges)
        return is_plain_chain or not (has_role or _refuses_unattributed(snapshot))
    task_ids = {*records, *filter(None, map(signs.task_of, signed))}
    if queued or not is_plain_chain or len(task_ids) != 1:
        return False
    task = snapshot.state.tasks.get(task_ids.pop())
    return task is not None and not any(completion.landed for completion in task.completions)


def _role_of(snapshot: Snapshot, branch: str | None) -> str | None:
    return role_of_branch(snapshot.team, branch) if branch and snapshot.has_rules else None


def _refuses_unattributed(snapshot: Snapshot) -> bool:
    return snapshot.has_rules and snapshot.team.ci.unattributed == "refuse"


def _judge(
    base: Snapshot, signs: Signs, unit: Unit, change: Change, role: str | None, *, merges_cleanly: bool
) -> Judged:
    """`merges_cleanly` is about the whole range, in which a later commit may settle this unit's conflict."""
    if not base.has_rules and not (records_brought(base, change) or any(map(signs.is_signed, unit.commits))):
        return Judged(unit, change, Identity())
    identity = signs.identify(change, unit.commits, unit.branch, role)
    judged = Judged(unit, change, identity, findings=list(identity.disagreements))
    if judged.is_persons:
        return judged
    snapshot = base if unit.onto == base.target else base.moved_to(unit.onto)
    name = unit.branch or "BRANCH"
    if identity.task_id is None:
        judged.report = evaluate_role(snapshot, identity.role or "", unit.head, name)
        judged.findings += judged.report.findings
        return judged
    judged.task = task = snapshot.any_task(identity.task_id)
    if task is None:
        judged.findings += _without_ledger(snapshot, identity, unit.head, name)
        return judged
    if earlier := landed.ledger_before_landing(snapshot.repo, snapshot.state, task, change):
        # It landed in some clone, which freed its claims, and is now on its way here: judge it as `land` did.
        is_settled = change.conflicts and merges_cleanly
        onto = base.repo.git("merge-base", unit.onto, unit.head).text if is_settled else unit.onto
        snapshot = base.moved_to(onto, earlier)
        task = snapshot.task(task.id)
    if task.removed:
        judged.findings.append(removed_task(task.id))
        return judged
    try:
        judged.report = evaluate(snapshot, task, unit.head, identified=unit.commits)
    except BadInput as error:
        if error.findings[0].rule != "unknown-role":
            raise
        judged.findings += error.findings
    else:
        judged.findings += judged.report.findings
    return judged


def _without_ledger(snapshot: Snapshot, identity: Identity, head: str, branch: str) -> list[Finding]:
    """What the team file alone refuses, and the rest as unanswered."""
    task_id = identity.task_id or ""
    findings = evaluate_role(snapshot, identity.role, head, branch).findings if identity.role else []
    certain = [one for one in findings if one.rule in (*PATH_RULES, "conflict") and one.path != record_path(task_id)]
    message = f"task {quoted(task_id)} is in no ledger that this clone can reach"
    hint = f"push {BRANCH} with gitteam sync on the machine that has the task, then check again"
    return [*certain, Finding("no-ledger", message, hint, unchecked=True)]


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({(finding.rule, finding.message): finding for finding in findings}.values())
