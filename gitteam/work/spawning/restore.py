"""Give a live task a worktree again: its folder was deleted, or it began on another machine."""

from gitteam.errors import require_none
from gitteam.git.inventory import take_inventory
from gitteam.git.layout import teammate_checkouts
from gitteam.git.lock import team_lock
from gitteam.ledger.snapshot import Snapshot
from gitteam.narration import say
from gitteam.rules.task import Task
from gitteam.work import desk
from gitteam.work.removal.rescue import rescue_history
from gitteam.work.spawning.start import branch_to_adopt


def make_room(snapshot: Snapshot, task: Task) -> None:
    """Leave the task with a branch, and with nothing that only its old worktree's git dir holds."""
    repo = snapshot.repo
    if old := teammate_checkouts(repo.common_dir).get(task.id):
        require_none("spawn", desk.unlinked(snapshot, task, old))
        found, tip = take_inventory(repo, old), repo.branch_tip(task.branch)
        tips = [one for one in [found.head, *found.tips] if one and not (tip and repo.is_ancestor(one, tip))]
        for saved in rescue_history(repo, task, tips, snapshot.target):
            say(f"saved {saved.what} of its old worktree; to see them: {saved.command}")
    if repo.branch_tip(task.branch) is None:
        start = branch_to_adopt(repo, task.branch) or (task.completion.commit if task.completion else task.base)
        say(f"the branch {task.branch} starts again at {start[:12]}")
        with team_lock(repo):
            repo.swap_ref(f"refs/heads/{task.branch}", start, None, "spawn")
