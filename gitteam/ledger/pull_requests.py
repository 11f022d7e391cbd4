"""What the forge last said of each task's pull request. It is a local file, so that looking writes no event."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields

from gitteam.git.layout import read_local, write_file
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.local import PULL_REQUEST, PULL_REQUEST_LOCK, SYNC_OBSTACLES, TaskFiles
from gitteam.model.pull_request import Approval, Known, Reply, RequestState
from gitteam.model.task import Task


def known(repo: Repo, task: Task) -> Known | None:
    """Return what is known of the task's pull request. None if its branch was never put up for review."""
    if not task.pull_request:
        return None
    stored = TaskFiles(repo, task.id).read_as(PULL_REQUEST, _parse)
    if stored and task.pull_request in (stored.link, stored.url):
        return stored
    return Known(task.pull_request, url=task.pull_request if "://" in task.pull_request else None)


def known_approvals(repo: Repo, task: Task) -> list[Approval]:
    return facts.approvals if (facts := known(repo, task)) else []


@contextmanager
def editing(repo: Repo, task: Task) -> Iterator[Known]:
    """Change the facts, with no other process reading or answering this pull request. They are saved on errors too."""
    files = TaskFiles(repo, task.id)
    with waiting_lock(files.path(PULL_REQUEST_LOCK), f"another look at the pull request of {task.name}"):
        facts = known(repo, task) or Known(task.pull_request)
        try:
            yield facts
        finally:
            files.write(PULL_REQUEST, json.dumps(asdict(facts)))


def obstacles(repo: Repo) -> list[str]:
    """List what kept the target or a branch behind the remote's at the last `sync`, and needs a person."""
    return (read_local(f"{repo.local_dir}/{SYNC_OBSTACLES}", str) or "").splitlines()


def note_obstacles(repo: Repo, found: Sequence[str]) -> None:
    if (lines := [" ".join(one.splitlines()) for one in found]) != obstacles(repo):
        write_file(f"{repo.local_dir}/{SYNC_OBSTACLES}", os.fsencode("\n".join(lines)))


def _parse(text: str) -> Known:
    stored = dict(json.loads(text))
    facts = Known(**{one.name: stored[one.name] for one in fields(Known) if one.name in stored})
    facts.state, facts.reply = RequestState(facts.state), Reply(facts.reply)
    facts.approvals = [Approval(*one) for one in facts.approvals]
    return facts
