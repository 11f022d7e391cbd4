"""The `land` command: choose the tasks, warn of what is left open, and land them or open their pull requests."""

from collections.abc import Sequence

from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.text import one_line
from gitteam.work.landing.delivered import Delivered, catch_up
from gitteam.work.landing.land import land_all, ready_names
from gitteam.work.people.questions import open_questions


def deliver_all(repo: Repo, names: Sequence[str] | None) -> dict[str, Delivered | GitteamError]:
    """The outcome for each name. None stands for every teammate that is ready."""
    catch_up(repo)
    names = ready_names(repo) if names is None else list(dict.fromkeys(names))
    if not names:
        return {}
    snapshot = Snapshot.take(repo)
    for task in map(snapshot.state.named, names):
        _warn_of_loose_ends(snapshot, task)
    if snapshot.team.landing != "pr":
        landed = land_all(repo, names).items()
        return {name: one if isinstance(one, GitteamError) else Delivered.of(one) for name, one in landed}

    from gitteam.work.landing.deliver import deliver

    outcomes: dict[str, Delivered | GitteamError] = {}
    for name in names:
        try:
            outcomes[name] = deliver(repo, name)
        except GitteamError as error:
            outcomes[name] = error
    return outcomes


def _warn_of_loose_ends(snapshot: Snapshot, task: Task) -> None:
    if task.completion is None and TaskFiles(snapshot.repo, task.id).live_process():
        warn(f"the agent of {task.name} is still at work; gitteam wait {task.name} returns when it is through")
    elif task.live and (asked := [one for one in open_questions(snapshot, task) if not one.paths]):
        warn(f"nobody has answered {asked[0].id} of {task.name}: {one_line(asked[0].text, 200)}")
    elif task.live and has_unread_message(snapshot.repo, task.id, snapshot.state.oid):
        warn(f"{task.name} has not read a message that was sent to it; gitteam log {task.name} shows it")
