"""Before a branch is pushed, make sure that `check` can tell that its reviews still hold."""

from gitteam.checks.pipeline import GateReport
from gitteam.checks.validity import has_fingerprint_of
from gitteam.ledger.reviewed import Fingerprint, digest_of, reviewed_trailer
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.rules import review
from gitteam.text import listed, quoted


def note_rebase(snapshot: Snapshot, task: Task, report: GateReport) -> None:
    """Record the change's present fingerprint for each reviewed commit that stays behind, if its own no longer fits.

    That happens when the target has since made part of the same change. A signed decision must be given again.
    """
    repo, change = snapshot.repo, report.change
    completion = review.current_completion(task, report.still_valid)
    verdict = review.current_verdict(snapshot.role(task.role), task, report.still_valid)
    decisions = [review.current_decision(task, report.still_valid), *review.current_overrides(task, report.still_valid)]
    decided = [decision.subject for decision in decisions if decision]
    unproven = [
        commit
        for commit in dict.fromkeys([*(one.commit for one in (completion, verdict) if one), *decided])
        if repo.commit(commit)
        and not repo.is_ancestor(commit, change.head)
        and not has_fingerprint_of(snapshot, change, task, commit)
    ]
    if snapshot.team.approvers and (signed := [commit[:12] for commit in unproven if commit in decided]):
        warn(
            f"the signed decision on {listed(signed)} cannot be verified from the rebased {quoted(task.branch)},"
            f" so check will ask for it again: gitteam approve {task.name}"
        )
    if unproven:
        now = Fingerprint(change.target, digest_of(repo, task, change.target, change.tree))
        summary = f"is the same change at {change.head[:12]} as was reviewed"
        trailers = [reviewed_trailer(commit, now) for commit in unproven]
        transact(repo, lambda fresh: Event(EventKind.REBASED, fresh.task(task.id), summary, trailers=trailers))
