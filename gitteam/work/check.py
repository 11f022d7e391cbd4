"""`gitteam check`: run the gates on a branch in any clone.

`Gatherer` finds the commits and the ledger, and fetches what the clone lacks. `check` applies the rules to them.
"""

from __future__ import annotations

import contextlib
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from gitteam.checks.ranges import ProposedChange, SegmentResult, check_proposal, run_all_commands
from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.forges.forge import Job
from gitteam.git import history
from gitteam.git.reader import is_object_id
from gitteam.git.remote import Remote, remote_names
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.teamfile import rules_at
from gitteam.git.worktree import Worktree
from gitteam.ledger import store
from gitteam.ledger.remote_refs import remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import LEDGER_BRANCH
from gitteam.model.rules import NO_LEDGER
from gitteam.narration import say
from gitteam.text import counted, listed, quoted

if TYPE_CHECKING:
    from gitteam.forges.client import Client
    from gitteam.model.pull_request import Approval
    from gitteam.model.task import Task
    from gitteam.team.model import Team


class Range(NamedTuple):
    """The commits to check: `head`, as it would be merged into `base`."""

    base_name: str
    base: str
    head: str
    branch: str | None
    queued: bool


class Gatherer:
    """Finds the commits and the ledger that a check needs, and fetches those that are missing.

    In a CI job it always fetches, as a runner may reuse an old clone.
    """

    def __init__(self, repo: Repo, job: Job | None, *, may_fetch: bool = True) -> None:
        self._repo = repo
        self._job = job
        self._may_fetch = may_fetch
        self._remote_name = remote_name(repo)
        self._forge: tuple[Remote, Client] | None = None

    @cached_property
    def _remote(self) -> Remote | None:
        return Remote(self._repo, self._remote_name) if self._may_fetch and self._remote_name else None

    def approvals(self, team: Team, task: Task) -> list[Approval]:
        # Few checks need one, and the forge's records take a while to load.
        from gitteam.work.review.approvals import approvals_on_forge, connect

        self._forge = self._forge or connect(self._remote, team)
        return approvals_on_forge(*self._forge, task)

    def range(self, base: str | None, head: str | None, branch: str | None) -> Range:
        """Resolve the arguments to commits. Those left out come from the CI job, or else from this clone."""
        job = self._job or Job()
        base_name = base or job.base or self._usual_base()
        from_job = self._job is not None and base is None
        # Git would take a tag of the same name, and with it that commit's rules.
        own_tip = None if from_job or is_object_id(base_name) else self._repo.branch_tip(base_name)
        base_commit = own_tip or self._commit(base_name, prefer_remote=from_job)
        head_commit = self._commit(head or job.head or "HEAD")
        if head in (None, "HEAD"):
            branch = branch or job.branch or Worktree(self._repo.here).branch()
        self._complete_history(base_commit, head_commit)
        return Range(base_name, base_commit, head_commit, branch or branch_named(self._repo, head), job.queued)

    def ledger(self) -> str | None:
        """The ledger's tip: this clone's own if it is set up, else the remote's, fetched unless a full clone has it."""
        repo = self._repo
        if self._job is None and ((own := store.tip(repo)) or (TARGET_KEY in repo.config and not self._copy())):
            return own
        follows_all = "*" in repo.config.get(f"remote.{self._remote_name}.fetch", "")
        if self._job is None and follows_all and not history.shallow_commits(repo) and (copy := self._copy()):
            return copy
        return self.remote_ledger() or store.tip(repo)

    def remote_ledger(self) -> str | None:
        tip = self._remote.fetch(LEDGER_BRANCH).get(LEDGER_BRANCH) if self._remote else self._copy()
        if tip:
            self._complete_history(tip)
        return tip

    def _copy(self) -> str | None:
        return self._repo.commit(f"refs/remotes/{self._remote_name}/{LEDGER_BRANCH}")

    def _usual_base(self) -> str:
        if TARGET_KEY in self._repo.config:
            return self._repo.target
        default = self._default_branch()
        commit = self._commit(default, prefer_remote=self._job is not None)
        # A team file that is missing or broken there is reported once the branch is checked.
        with contextlib.suppress(BadInput):
            if named := rules_at(self._repo, commit).team.target:
                return f"{self._remote_name}/{named}" if default.startswith(f"{self._remote_name}/") else named
        return default

    def _default_branch(self) -> str:
        repo, name = self._repo, self._remote_name
        if name and (default := repo.default_branch_of(name) or (self._remote and self._remote.default_branch())):
            return f"{name}/{default}"
        if usual := next((branch for branch in ("main", "master", "trunk") if repo.branch_tip(branch)), None):
            return usual
        raise BadInput("check", Finding("no-target", "nothing says which branch work lands on", "add --base BRANCH"))

    def _commit(self, revision: str, *, prefer_remote: bool = False) -> str:
        repo, remote = self._repo, self._remote_name
        is_oid = is_object_id(revision)
        if (is_oid or not prefer_remote) and (commit := repo.commit(revision)):
            return commit
        branch = branch_named(repo, revision) or revision
        if self._remote and is_oid:
            self._remote.fetch_commits([revision])
        elif self._remote and repo.is_branch_name(branch) and (tip := self._remote.fetch(branch).get(branch)):
            return tip
        if commit := (None if self._remote else repo.commit(f"refs/remotes/{remote}/{branch}")):
            return commit
        if not self._may_fetch and remote and not repo.commit(revision):
            raise _incomplete(f"this clone lacks {quoted(revision)}", "fetch it, or leave out --no-fetch")
        return repo.require_commit(revision)

    def _complete_history(self, *tips: str) -> None:
        """Fetch the history that a shallow clone lacks. Without it, git finds a wrong merge base or none."""
        repo = self._repo
        if not history.shallow_commits(repo):
            return
        is_own_clone = TARGET_KEY in repo.config and self._job is None
        if self._remote and not (is_own_clone and not history.is_cut_off(repo, *tips)):
            say("this clone is shallow; fetching the rest of its history")
            self._remote.fetch_commits(tips, unshallow=True)
        if history.is_cut_off(repo, *tips):
            hint = "run git fetch --unshallow; in CI, check out with fetch-depth: 0 or GIT_DEPTH: 0"
            raise _incomplete("this clone is shallow, and lacks history that the answer depends on", hint)


class Checked(NamedTuple):
    """The result of `check`. `gates_in_vain` means that gates were asked for, with no teammate's work to try."""

    range: Range
    proposal: ProposedChange
    gates_left_out: bool
    gates_in_vain: bool

    @property
    def notices(self) -> list[Finding]:
        """What does not refuse the change, but a reviewer should know."""
        result = self.proposal.result
        notices = [Finding("team-change", line) for line in self.proposal.team_changes]
        notices += [
            Finding(one.rule, f"overridden by a person: {one.message}", path=one.path) for one in result.overridden
        ]
        notices += [_unattributed_notice(part) for part in result.segments if part.is_persons and not part.findings]
        if self.gates_in_vain:
            notices.append(Finding("gates-not-run", "the gate commands were not run, as no teammate's work is in it"))
        if self.gates_left_out:
            notices.append(Finding("gates-not-run", "the gate commands were not run; --gates runs them"))
        return notices


def check(repo: Repo, gatherer: Gatherer, commits: Range, role: str | None, *, gates: bool) -> Checked:
    """Check the range. If a task is not in the ledger at hand, try again with the remote's."""

    def with_ledger(ledger: str | None) -> tuple[Snapshot, ProposedChange]:
        snapshot = Snapshot.at(repo, commits.base, ledger)
        snapshot.branch = commits.base_name
        snapshot.ask_for_approvals = lambda task: gatherer.approvals(snapshot.team, task)
        return snapshot, check_proposal(snapshot, commits.head, commits.branch, role, queued=commits.queued)

    snapshot, proposal = with_ledger(gatherer.ledger())
    lacks_a_task = any(finding.rule == NO_LEDGER for finding in proposal.findings)
    if lacks_a_task and (ledger := gatherer.remote_ledger()) not in (None, snapshot.state.oid):
        snapshot, proposal = with_ledger(ledger)
    has_work = any(part.report for part in proposal.result.segments)
    has_gates = has_work and bool(snapshot.team.gates)
    if gates and not proposal.findings:
        run_all_commands(snapshot, proposal.result)
    return Checked(commits, proposal, has_gates and not gates, gates and not has_work)


def describe_segment(part: SegmentResult) -> str:
    """Say whose work a segment is, and how large."""
    identity = part.identity
    if part.is_persons:
        who = "a person's change"
    elif part.task:
        who = f"teammate {quoted(part.task.name)} in role {quoted(part.task.role)}"
    else:
        who = f"task {quoted(identity.task_id)}" if identity.task_id else f"role {quoted(identity.role or '')}"
    where = "inside the merge commit" if part.segment.is_merge_edit else "at"
    return f"{who}, {counted(len(part.change.paths), 'file')} {where} {part.segment.head[:12]}"


def outcome_of(findings: list[Finding]) -> str:
    if not findings:
        return "passed"
    return "could not check" if all(one.unchecked for one in findings) else "refused"


def branch_named(repo: Repo, revision: str | None) -> str | None:
    """The branch in a revision such as origin/team/api."""
    if revision is None or revision == "HEAD":
        return None
    name = revision.removeprefix("refs/heads/").removeprefix("refs/remotes/")
    remote = next((remote for remote in remote_names(repo) if name.startswith(f"{remote}/")), None)
    return name.removeprefix(f"{remote}/") if remote else name


def _unattributed_notice(part: SegmentResult) -> Finding:
    what = f"the merge commit {part.segment.head[:12]} itself changes" if part.segment.is_merge_edit else "it changes"
    message = f"no teammate's rules apply to a change with no sign of a task or role; {what} "
    return Finding("unattributed", message + listed(part.change.paths))


def _incomplete(message: str, hint: str) -> CouldNotCheck:
    return CouldNotCheck("check", Finding("incomplete-clone", message, hint, unchecked=True))
