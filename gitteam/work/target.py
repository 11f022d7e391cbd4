"""Bring this clone's target up to what the remote has merged."""

from gitteam.errors import CouldNotCheck, Refusal
from gitteam.git.advance import advance
from gitteam.git.lock import team_lock
from gitteam.git.merges import changed_paths
from gitteam.git.remote import Remote, remote_names
from gitteam.git.worktree import worktree_to_follow
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import ANSWER_SECONDS, REMOTE_SECONDS
from gitteam.model.names import RECORDS, REMOTE_KEY
from gitteam.narration import say, warn
from gitteam.text import command, counted, quoted


def with_merges(snapshot: Snapshot) -> Snapshot:
    """Fast-forward the target if the remote has merged work, and return a snapshot that shows it.

    Under local landing, only a teammate's work is reason enough to move the person's branch.
    """
    repo = snapshot.repo
    if not (fetched := fetch_target(snapshot)):
        return snapshot
    remote, theirs = fetched
    by_forge = snapshot.has_rules and snapshot.team.landing == "pr"
    shared = repo.merge_base(snapshot.target, theirs)
    if shared is None or shared == theirs:
        return snapshot
    if not (by_forge or any(path.startswith(f"{RECORDS}/") for path in changed_paths(repo, shared, theirs))):
        return snapshot
    for note in follow_target(remote, theirs):
        warn(note)
    if (fresh := Snapshot.take(repo)).target != snapshot.target:
        say(f"fast-forwarded {repo.target} to what {remote.name} has merged")
    return fresh


def with_awaited_merges(snapshot: Snapshot) -> Snapshot:
    """Like `with_merges`, but it asks the remote only if some task's pull request is not on the target yet."""
    out = (task for task in snapshot.state.tasks.values() if task.pull_request)
    return snapshot if all(map(snapshot.holds_landing, out)) else with_merges(snapshot)


def fetch_target(snapshot: Snapshot) -> tuple[Remote, str] | None:
    """Fetch the remote's target, and the branches that are up for review. None if it is out of reach.

    A clone that keeps its ledger to itself asks nobody.
    """
    repo = snapshot.repo
    if (name := repo.config.get(REMOTE_KEY, "")) not in remote_names(repo):
        return None
    remote = Remote(repo, name, REMOTE_SECONDS, ANSWER_SECONDS)
    try:
        tips = remote.fetch(repo.target, *(task.branch for task in snapshot.state.live() if task.pull_request))
    except CouldNotCheck:
        return None
    return (remote, tips[repo.target]) if repo.target in tips else None


def follow_target(remote: Remote, theirs: str | None) -> list[str]:
    """Fast-forward the target to the remote's. Returns what keeps the two apart, if anything."""
    repo, target = remote.repo, remote.repo.target
    ours, push = repo.target_tip(), command("git", "push", remote.name, target)
    if theirs is None:
        return [f"{quoted(remote.name)} has no branch {quoted(target)}; run {push}"]
    ahead, behind = repo.ahead_behind(ours, theirs)
    if ahead and behind:
        pull = command("git", "pull", "--no-rebase", remote.name, target)
        return [f"{quoted(target)} here and on {quoted(remote.name)} have diverged; on that branch, run {pull}"]
    if ahead:
        return [f"{quoted(target)} has {counted(ahead, 'commit')} that other machines cannot see; run {push}"]
    if not behind:
        return []
    try:
        with team_lock(repo):
            worktree = worktree_to_follow(repo, target)
            moved = advance(repo, target, ours, theirs, worktree, "sync")
    except Refusal as refusal:
        obstacle = refusal.findings[0]
        return [f"{quoted(target)} stays behind {quoted(remote.name)}: {obstacle.message}; {obstacle.hint}"]
    if moved and worktree:
        worktree.run_hook_or_warn("post-merge", "0")
    return [] if moved else follow_target(remote, theirs)
