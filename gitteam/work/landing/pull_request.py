"""Check a teammate's branch against the remote's target, push it with the ledger, and open its pull request."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from gitteam.checks.branch import target_ahead
from gitteam.checks.pipeline import GateReport, evaluate, note_failed_gates, run_commands
from gitteam.checks.stack import base_of
from gitteam.errors import BadInput, CouldNotCheck, Finding, GitteamError, Refusal, failure, require_none
from gitteam.forges import description
from gitteam.forges.client import ForgeDown, ForgeFailed, Proposal
from gitteam.forges.publishing import publish
from gitteam.forges.template import in_template
from gitteam.git import objects
from gitteam.git.lock import waiting_lock
from gitteam.git.merges import trial_merge
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import Repo
from gitteam.git.teamfile import TEAM_FILES
from gitteam.install.git_hooks import project_hooks_folder
from gitteam.ledger import store
from gitteam.ledger import sync as ledger_sync
from gitteam.ledger.landed import changed_since_landing, ledger_before_landing
from gitteam.ledger.local import AWAITS_GATES, PUSHING, STACKED_ON, TaskFiles
from gitteam.ledger.pull_requests import known
from gitteam.ledger.pushed import last_pushed, note_pushed
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.pull_request import Known
from gitteam.model.rules import PUSH_REFUSED, UNAPPROVED, rule
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.review import counts_forge_approvals, current_decision
from gitteam.text import command, quoted
from gitteam.work.commit_message import Wording
from gitteam.work.landing.follow import follow
from gitteam.work.landing.rebased import note_rebase
from gitteam.work.people.attention import note_refusal
from gitteam.work.progress import awaits_only_gates
from gitteam.work.review.reading import after_push, before_push
from gitteam.work.sync import sync
from gitteam.work.target import follow_target
from gitteam.work.teammate.done import done
from gitteam.work.worktrees import head_of

_MOST_FRESH_STARTS = 10


class _Overtaken(CouldNotCheck):
    """The remote's branch moved while the gates ran, as when a reviewer applies a suggestion or merges its base."""


@dataclass(frozen=True)
class PullRequest:
    """`outcome` is opened, updated, merged, or pushed: then a person opens it, at `url` if that is known."""

    task: Task
    outcome: str
    url: str | None
    title: str = ""
    body: str = ""


def pull_request(repo: Repo, name: str, *, may_await_review: bool = True) -> PullRequest:
    """Run the gates, push the branch, and open or update its pull request.

    With `may_await_review`, the verdict and the approval may come later; `check` fails until they do.
    """
    for _ in range(_MOST_FRESH_STARTS):
        try:
            return _attempt(repo, name, may_await_review)
        except _Overtaken as error:
            say(f"{error.findings[0].message}, so it starts again")
    return _attempt(repo, name, may_await_review)


def _attempt(repo: Repo, name: str, may_await_review: bool) -> PullRequest:
    was_open = before_push(repo, name)
    try:
        return _under_lock(repo, name, may_await_review, was_open)
    except GitteamError as error:
        # A merge often follows an approval within seconds, and may delete the branch that is being pushed.
        if not was_open or isinstance(error, ForgeDown | _Overtaken) or _is_still_open(repo, name):
            raise
    return _under_lock(repo, name, may_await_review, is_open=False)


def _is_still_open(repo: Repo, name: str) -> bool:
    """True if the pull request is open, or the forge fails: that failure must not hide an earlier one."""
    try:
        return before_push(repo, name)
    except ForgeFailed:
        return True


def _under_lock(repo: Repo, name: str, may_await_review: bool, is_open: bool) -> PullRequest:
    state = Snapshot.take(repo).state
    task, in_review = state.named(name), [one.branch for one in state.live() if one.pull_request]
    with waiting_lock(TaskFiles(repo, task.id).path(PUSHING), f"another push of {task.branch}"):
        return _pull_request(repo, name, task.branch, in_review, may_await_review, is_open)


def _pull_request(
    repo: Repo, name: str, branch: str, in_review: list[str], may_await_review: bool, is_open: bool
) -> PullRequest:
    remote = ledger_sync.team_remote(repo)
    with ledger_sync.remote_lock(remote):
        tips = remote.fetch(repo.target, branch, *in_review)
        ledger_sync.pull(remote)
    if repo.target not in tips:
        message = f"{quoted(remote.name)} has no branch {quoted(repo.target)}"
        hint = f"run {command('git', 'push', remote.name, repo.target)}"
        raise BadInput("open the pull request", Finding("no-target", message, hint))
    snapshot = Snapshot.at(repo, tips[repo.target], store.tip(repo))
    task = snapshot.state.named(name)
    if snapshot.holds_landing(task) and not changed_since_landing(repo, task, snapshot.target):
        sync(repo)
        return PullRequest(snapshot.task(task.id), "merged", task.pull_request or None)
    try:
        snapshot = _before_local_landing(_followed(remote, snapshot, task, tips.get(branch)), task)
        task = snapshot.task(task.id)
        report = _gated(snapshot, task, may_await_review)
        note_rebase(snapshot, task, report)
        with _unless_moved(remote, branch, tips.get(branch)):
            _push(ledger_sync.team_remote(repo), snapshot, task, tips.get(branch), report.change.head)
    except Refusal:
        # `update` and `done` use this clone's target, so it must catch up before the teammate can fix anything.
        for note in follow_target(remote, tips[repo.target]):
            warn(note)
        raise
    base, snapshot = base_of(snapshot, task, report.change.head)
    title = description.safe_title(snapshot, task, Wording(snapshot, task, report.change.head).conventional_title)
    text = in_template(remote, snapshot, description.body(snapshot, task, report, base))
    with _unless_moved(remote, base, snapshot.target) if base != repo.target else nullcontext():
        outcome, link, _ = publish(remote, snapshot.team, Proposal(base, branch, title, text), may_open=not is_open)
    if outcome == "pushed" and is_open:
        # The sign-in has run out. The push has updated it all the same, and its link must not be forgotten.
        outcome, link = "updated", (known(repo, task) or Known("")).url
    if base != repo.target:
        TaskFiles(repo, task.id).write(STACKED_ON, base)
    _record_link(repo, task, link or f"{remote.name}/{branch}")
    after_push(repo, task.id, report.change.head, awaits_review=bool(report.findings))
    return PullRequest(task, outcome, link, title, text)


@contextmanager
def _unless_moved(remote: Remote, branch: str, fetched: str | None) -> Iterator[None]:
    """Turn a failure into `_Overtaken`, if the remote's branch is no longer where it was fetched."""
    try:
        yield
    except CouldNotCheck as error:
        if isinstance(error, ForgeDown) or ledger_sync.team_remote(remote.repo).tips(branch).get(branch) == fetched:
            raise
        message = f"{quoted(branch)} changed on {quoted(remote.name)} in the meantime"
        finding = Finding("remote-busy", message, "try again", unchecked=True)
        raise _Overtaken("open the pull request", finding) from error


def _followed(remote: Remote, snapshot: Snapshot, task: Task, theirs: str | None) -> Snapshot:
    """Take in what has happened on the forge, and run `done` again if that has changed finished work."""
    repo = snapshot.repo
    has_news = follow(snapshot, task.id, theirs)
    needs_gates = bool(task.pull_request) and awaits_only_gates(repo, task)
    if not (has_news or needs_gates):
        return snapshot
    for note in follow_target(remote, snapshot.target):
        warn(note)
    if needs_gates:
        done(repo, task.id)
        TaskFiles(repo, task.id).delete(AWAITS_GATES)
    return Snapshot.at(repo, snapshot.target, store.tip(repo))


def _before_local_landing(snapshot: Snapshot, task: Task) -> Snapshot:
    """The snapshot with the ledger as it was before the task landed in this clone, if it did.

    That happens when the remote turns out to take only pull requests.
    """
    repo = snapshot.repo
    change = trial_merge(repo, snapshot.target, head_of(repo, task))
    if not (earlier := ledger_before_landing(repo, snapshot.state, task, change)):
        return snapshot
    _require_pushed_team_file(snapshot)
    return snapshot.moved_to(snapshot.target, earlier)


def _gated(snapshot: Snapshot, task: Task, may_await_review: bool) -> GateReport:
    """Run every gate, and raise what refuses. The report keeps the findings that only await a review."""
    action, head = f"open a pull request for {quoted(task.name)}", head_of(snapshot.repo, task)
    require_none(action, target_ahead(snapshot, task, head))
    _require_pushed_team_file(snapshot)
    report = evaluate(snapshot, task, head)
    decision = current_decision(task, report.still_valid)
    # An approval on the forge can only come once the pull request is open.
    later = (UNAPPROVED,) if counts_forge_approvals(snapshot.team) else ()
    awaited = [] if decision and decision.kind == "reject" else report.findings
    waiting = [one for one in awaited if rule(one.rule).awaits_review and (may_await_review or one.rule in later)]
    report.findings = [finding for finding in report.findings if finding not in waiting]
    run_commands(snapshot, report)
    if report.findings:
        note_failed_gates(snapshot.repo, report, report.gates)
        note_refusal(snapshot.repo, task.id, "pr", report.findings)
        raise failure(action, report.findings)
    report.findings = waiting
    report.warn_of_waived_gates()
    for finding in [*report.warnings, *waiting]:
        warn(finding.message)
    return report


def _require_pushed_team_file(remotes: Snapshot) -> None:
    """Raise if the team file is committed only here. The rules come from the remote's target."""
    repo = remotes.repo
    if objects.find_blobs(repo, remotes.target, *TEAM_FILES):
        return
    for file in objects.find_blobs(repo, repo.target_tip(), *TEAM_FILES):
        remote = ledger_sync.team_remote(repo).name
        message = f"{file} is not on {quoted(f'{remote}/{repo.target}')} yet, and only that copy counts"
        hint = f"a person runs {command('git', 'push', remote, repo.target)} first"
        raise BadInput("use the team file", Finding("no-team-file", message, hint, path=file))


def _push(remote: Remote, snapshot: Snapshot, task: Task, old: str | None, head: str) -> None:
    repo = remote.repo
    pushed, pusher_id = last_pushed(repo, task.branch)
    pusher = snapshot.any_task(pusher_id) if pusher_id else task
    # A rebase rewrites what the task pushed before. Anyone else's commits there must not be lost.
    is_known = old == task.base or (old == pushed and pusher and (pusher.id == task.id or pusher.has_landed))
    if old and not (is_known or repo.is_ancestor(old, head) or _adds_nothing(snapshot, old)):
        theirs = f"{remote.name}/{task.branch}"
        message = f"{quoted(theirs)} has commits that the branch of {quoted(task.name)} lacks"
        hint = f"if they belong to this task, run {command('git', 'merge', theirs)} in its worktree, then gitteam done"
        hint += f"; if nobody needs them, a person runs {command('git', 'push', '--delete', remote.name, task.branch)}"
        raise Refusal("push the branch", Finding("remote-ahead", message, hint))
    # In a confined worktree, a pre-push hook would run the teammate's code outside its sandbox.
    if (checkout := repo.worktree_of(task.id)) and not checkout.is_confined:
        remote.run_hooks_in(checkout.root, project_hooks_folder(repo))
    for _ in ledger_sync.attempts(remote):
        with ledger_sync.remote_lock(remote):
            their_ledger = ledger_sync.pull(remote)
        try:
            if ledger_sync.push(remote, their_ledger, store.tip(repo) or "", (task.branch, old, head)):
                break
        except RemoteFailed as error:
            if (cause := error.findings[0]).rule == PUSH_REFUSED:
                cause.message += ", by the remote or by the project's pre-push hook"
                cause.hint = f"if the work is at fault, run gitteam tell {task.name} TEXT; otherwise {cause.hint}"
            raise
    note_pushed(repo, task, head)
    ledger_sync.share(remote)


def _adds_nothing(snapshot: Snapshot, commit: str) -> bool:
    return not trial_merge(snapshot.repo, snapshot.target, commit).paths


def _record_link(repo: Repo, task: Task, where: str) -> None:
    def edit(snapshot: Snapshot) -> Event | None:
        fresh = snapshot.task(task.id)
        is_new, fresh.pull_request = fresh.pull_request != where, where
        return Event(EventKind.PULL_REQUEST, fresh, f"is up for review at {where}") if is_new else None

    if task.pull_request != where:
        transact(repo, edit)
