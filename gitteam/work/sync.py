"""Exchange the ledger with the remote, and bring in what has been merged there."""

from collections.abc import Callable
from dataclasses import dataclass

from gitteam.errors import Finding, Refusal
from gitteam.git.lock import team_lock
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger import sync as ledger_sync
from gitteam.ledger.events import events
from gitteam.ledger.landed import rejection_of_landing
from gitteam.ledger.pull_requests import note_obstacles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import VERSION
from gitteam.ledger.transaction import note_landings
from gitteam.model.actor import UPGRADE_LEDGER, Actor
from gitteam.model.names import REMOTE_KEY
from gitteam.model.rules import CONFLICT, DECLINED
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.rules.joining import clashes
from gitteam.rules.progress import merged_though_rejected
from gitteam.work.identity import require_permission
from gitteam.work.landing.follow import follow_all
from gitteam.work.people.attention import notify
from gitteam.work.review.reading import note_outage, read_pull_requests
from gitteam.work.target import follow_target


@dataclass(frozen=True)
class Synced:
    """`received` and `sent` count events. `notes` say what keeps the target or a branch behind the remote's."""

    remote: str
    received: int
    sent: int
    landed: list[str]
    target_moved: bool
    notes: list[str]
    conflicts: list[Finding]


def sync(repo: Repo, remote_name: str | None = None) -> Synced:
    """Exchange events with the remote, and keep sharing through it. The target is fast-forwarded, never pushed."""
    remote = ledger_sync.team_remote(repo, remote_name)
    start, target_before = store.tip(repo), repo.target_tip()
    unlanded = {task.id for task in store.read(repo, start).tasks.values() if not task.has_landed}
    try:
        their_target = remote.fetch(repo.target).get(repo.target)
        notes = follow_target(remote, their_target)
        theirs, ours = _exchange(remote, their_target)
    except RemoteFailed as error:
        note_outage(repo, error)
        raise
    is_behind = their_target is not None and not repo.is_ancestor(their_target, repo.target_tip())
    for_a_person = notes.copy() if is_behind else []
    notes += read_pull_requests(repo)
    for finding in follow_all(remote, their_target):
        note = f"{finding.message}; {finding.hint}"
        notes.append(note)
        # A conflict has gone to the teammate.
        if finding.rule != CONFLICT:
            for_a_person.append(note)
    note_obstacles(repo, for_a_person)
    snapshot = Snapshot.take(repo)
    for task in (task for task in snapshot.state.tasks.values() if task.id in unlanded):
        _report_if_rejected(snapshot, task)
    # Fetch other machines' branches: finished ones to be reviewed here, and all if writes are compared with them.
    wanted = (task for task in snapshot.state.live() if task.completion or snapshot.claims_merge)
    if missing := [task.branch for task in wanted if not repo.branch_tip(task.branch)]:
        remote.fetch(*missing)
    return Synced(
        remote.name,
        received=len(events(repo, theirs, start)) if theirs else 0,
        sent=len(events(repo, ours, theirs)) if ours else 0,
        landed=[task.name for task in snapshot.state.tasks.values() if task.id in unlanded and task.has_landed],
        target_moved=snapshot.target != target_before,
        notes=notes,
        conflicts=clashes(snapshot.state.live(), repo.spelling, share_files=snapshot.claims_merge),
    )


def _exchange(remote: Remote, their_target: str | None) -> tuple[str | None, str | None]:
    """Pull the ledger, note the landings and push it. Returns the remote's tip before and after."""
    repo, theirs, ours = remote.repo, None, None
    with ledger_sync.remote_lock(remote):
        for _ in ledger_sync.attempts(remote):
            theirs = ledger_sync.pull(remote)
            for target in dict.fromkeys(filter(None, [their_target, repo.target_tip()])):
                ours = note_landings(repo, target).state.oid
            ours = ours or ledger_sync.start(repo)
            if ledger_sync.push(remote, theirs, ours):
                break
    ledger_sync.share(remote)
    return theirs, ours


def _report_if_rejected(snapshot: Snapshot, task: Task) -> None:
    if rejection := rejection_of_landing(snapshot.repo, task):
        now = merged_though_rejected(task, rejection)
        warn(line := f"{task.name}: {now.detail}; to revert it, run {now.next_command}")
        notify(snapshot, line)


def confirm_upgrade(repo: Repo, actor: Actor, confirm: Callable[[str], bool]) -> None:
    """Say what an upgrade of the ledger would lock out, and refuse unless a person then says yes."""
    action = "upgrade the ledger"
    require_permission(actor, UPGRADE_LEDGER)
    if REMOTE_KEY in repo.config and store.read(repo, store.tip(repo)).version == VERSION:
        return
    warn(ledger_sync.upgrade_notice(repo, VERSION))
    if not confirm(f"Upgrade the shared ledger to format {VERSION}?"):
        hint = "when CI and the other machines are ready, answer yes at a terminal, or add --yes"
        raise Refusal(action, Finding(DECLINED, "the upgrade was not confirmed, so nothing was changed", hint))


def upgrade_ledger(repo: Repo) -> int:
    """Raise the shared ledger to the newest format, and return its number."""
    ledger_sync.upgrade(ledger_sync.team_remote(repo))
    return VERSION


def stop_sharing(repo: Repo) -> None:
    with team_lock(repo):
        repo.unset_config(REMOTE_KEY)
