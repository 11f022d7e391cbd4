"""The target here and the remote's may differ. Commits of the one are no teammate's work on the other."""

from gitteam.errors import Finding
from gitteam.git import history
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.ledger.remote_refs import as_fetched, remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.store import REMOTE_KEY
from gitteam.rules.task import Task
from gitteam.text import command, counted, quoted


def target_behind(snapshot: Snapshot, task: Task, head: str) -> list[Finding]:
    """The branch has merged the remote's target, which this clone's has not caught up with."""
    repo = snapshot.repo
    if not (count := _brought_along(snapshot, task, head, as_fetched(repo, repo.target))):
        return []
    remote = remote_name(repo) or ""
    message = f"{quoted(task.branch)} holds {counted(count, 'commit')} of {remote}/{repo.target}"
    pull = f"on {repo.target}, a person runs {command('git', 'pull', '--no-rebase', remote, repo.target)}"
    hint = ("run gitteam sync" if REMOTE_KEY in repo.config else pull) + "; change nothing on the branch for this"
    return [Finding("target-behind", f"{message} that {quoted(repo.target)} here lacks", hint, unchecked=True)]


def target_ahead(remotes: Snapshot, task: Task, head: str) -> list[Finding]:
    """A pull request would publish commits that are only on this clone's target. `remotes` is at the remote's."""
    repo = remotes.repo
    if not (count := _brought_along(remotes, task, head, repo.target_tip())):
        return []
    remote, target = remote_name(repo) or "", repo.target
    message = f"{quoted(task.branch)} holds {counted(count, 'commit')} of {quoted(target)} that {quoted(remote)} lacks"
    rebase = command("git", "rebase", "--onto", f"{remote}/{target}", target)
    hint = f"a person gets them onto {remote}/{target} first; or leave them out: in its worktree, run {rebase}"
    return [Finding("target-ahead", message, hint, unchecked=True)]


def rests_on_unpushed(repo: Repo, reviewed: str, head: str) -> bool:
    """Whether `head` has left behind unpushed commits of the target that `reviewed` holds.

    Here the two merge alike, but not on the remote. A review must not hold here that CI would ask for again.
    """
    if TARGET_KEY not in repo.config or not (theirs := as_fetched(repo, repo.target)):
        return False
    base = repo.merge_base(repo.target_tip(), reviewed)
    return bool(base and history.commits(repo, "-1", base, "--not", theirs, head))


def _brought_along(snapshot: Snapshot, task: Task, head: str, other: str | None) -> int:
    """How many commits of the other version of the target `head` holds, and the snapshot's does not."""
    repo = snapshot.repo
    if other is None or other == snapshot.target:
        return 0
    theirs = history.commits(repo, "--first-parent", other, f"^{snapshot.target}")
    held = {commit.oid for commit in history.commits(repo, head, f"^{snapshot.target}")} if theirs else set()
    # After a fast-forward, the task's own commits are that target's too.
    return sum(commit.oid in held and task.id not in commit.values("Task") for commit in theirs)
