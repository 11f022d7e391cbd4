"""Decide whether a review of one commit still covers a change, as after a rebase or a merge of the target."""

from collections.abc import Sequence
from functools import cache

from gitteam.checks.branch import rests_on_unpushed
from gitteam.checks.stack import replaced_commits
from gitteam.git import history, objects
from gitteam.git.merges import Change, as_if_holding, changed_paths, merged_tree, replayed
from gitteam.git.reader import is_object_id
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.rules.review import StillValid


def validity(snapshot: Snapshot, change: Change, task: Task, parents: Sequence[str]) -> StillValid:
    """`parents` are those of the change's head."""
    repo = snapshot.repo

    @cache
    def still_valid(reviewed: str) -> bool:
        if reviewed == change.head:
            return True
        # As `done` leaves a branch: the record's commit on top of the one that passed.
        # The work is the same even if it conflicts with the target, which has a finding of its own.
        if list(parents) == [reviewed] and changed_paths(repo, reviewed, change.head) == [task.record_path]:
            return True
        if repo.commit(reviewed) != reviewed:
            return is_object_id(reviewed) and has_fingerprint_of(snapshot, change, task, reviewed)
        if rests_on_unpushed(repo, reviewed, change.head):
            return False
        if _merges_alike(repo, change, task, reviewed):
            return True
        beneath = _replaced_base(snapshot, task, reviewed) if task.pull_request else []
        return bool(beneath) and _merges_alike(repo, change, task, reviewed, beneath)

    return still_valid


def has_fingerprint_of(snapshot: Snapshot, change: Change, task: Task, reviewed: str) -> bool:
    """True if the ledger alone shows that the change is that of `reviewed`, which another clone may lack."""
    # Most checks have the commit, and these take a while to load.
    from gitteam.ledger.reviewed import digest_of, recorded_fingerprints
    from gitteam.ledger.signatures import signed_fingerprints

    repo, approvers = snapshot.repo, snapshot.team.approvers
    if decisions := [one for one in task.decisions if approvers and one.counts and one.subject == reviewed]:
        # Whoever can write the ledger could otherwise move a signed approval to other work.
        fingerprints = signed_fingerprints(repo, task.id, decisions, approvers)
    else:
        fingerprints = recorded_fingerprints(repo, snapshot.state.oid, task, reviewed)
    for base, digest in fingerprints:
        if digest_of(repo, task, change.target, change.tree) == digest:
            return True
        if base == change.target or not repo.commit(base):
            continue
        # The target has changed the same files since. Taking the change back to its base gives the reviewed tree again.
        tree, _ = replayed(repo, objects.tree_of(repo, change.target), change.tree, base)
        is_same = digest_of(repo, task, base, tree) == digest
        # That alone would also pass a head that undoes the target's newer commits.
        if is_same and _merges_alike(repo, change, task, objects.write_commit(repo, tree, [base], "As reviewed\n")):
            return True
    return False


def _replaced_base(snapshot: Snapshot, task: Task, reviewed: str) -> list[str]:
    """List the commits of another task that `reviewed` was stacked on, and that have been squashed or rebased since."""
    repo = snapshot.repo
    chain = history.commits(repo, "--first-parent", reviewed, f"^{snapshot.target}")
    if (base := next((one.oid for one in chain if one.value("Task") not in ("", None, task.id)), None)) is None:
        return []
    if merged_tree(repo, snapshot.target, base) == (objects.tree_of(repo, snapshot.target), []):
        return [base]
    # It was revised since, and only the ledger says which commits were its. That must not stretch a signed decision.
    return [] if snapshot.team.approvers else replaced_commits(snapshot, task, reviewed)


def _merges_alike(repo: Repo, change: Change, task: Task, reviewed: str, shared: Sequence[str] = ()) -> bool:
    """True if merging the reviewed commit and merging the head give the same tree, apart from the record.

    The target counts as holding the commits `shared`.
    """
    tree, conflicts = merged_tree(repo, as_if_holding(repo, change.target, shared), reviewed)
    return {*conflicts, *changed_paths(repo, tree, change.tree)} <= {task.record_path}
