"""A branch keeps the commits that a reset, an amend or a rebase has since taken off the target."""

from gitteam.errors import Finding
from gitteam.git import history
from gitteam.git.merges import Change, trial_merge
from gitteam.git.repo import Repo
from gitteam.ledger.local import CHOSEN_START, TaskFiles
from gitteam.rules.task import Task
from gitteam.text import command, counted, quoted


def stale_base(repo: Repo, task: Task, change: Change) -> list[Finding]:
    """Only this clone's reflog knows them. They matter if merging would bring their work back, or conflict."""
    fork = repo.git("merge-base", "--fork-point", f"refs/heads/{repo.target}", change.head, ok=(0, 1)).text
    if fork in ("", change.target):
        return []
    on_purpose = [task.base] if TaskFiles(repo, task.id).read(CHOSEN_START) is not None else []
    former = history.commits(repo, "--first-parent", fork, "--not", change.target, repo.target_tip(), *on_purpose)
    dropped = [commit for commit in former if task.id not in commit.values("Task")]
    if not (dropped and (change.conflicts or trial_merge(repo, change.target, fork).paths)):
        return []
    message = f"{quoted(task.branch)} holds {counted(len(dropped), 'commit')} that {quoted(repo.target)} no longer has"
    rebase = command("git", "rebase", "--onto", repo.target, fork[:12])
    return [Finding("stale-base", message, f"in its worktree, run {rebase}, then gitteam done")]
