"""Keep this clone's ledger and the remote's in step. The remote's branch moves only by compare-and-swap."""

import json
import os
import random
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager

from gitteam.errors import BadInput, Finding
from gitteam.git import history, objects
from gitteam.git.lock import team_lock, waiting_lock
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.remote_refs import remote_name
from gitteam.ledger.state import State, decode, encode
from gitteam.model.events import EventKind
from gitteam.model.names import LEDGER_BRANCH, LEDGER_REF, REMOTE_KEY
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.rules.joining import clashes, merged
from gitteam.text import quoted

_LONGEST_PAUSE_SECONDS = 2


def team_remote(repo: Repo, name: str | None = None) -> Remote:
    """The remote that holds the ledger, or would."""
    if chosen := name or remote_name(repo):
        return Remote(repo, chosen)
    hint = "add one with git remote add origin URL, or choose one with gitteam sync --remote NAME"
    raise BadInput("use the remote", Finding("no-remote", "this clone has no remote named origin", hint))


def share(remote: Remote) -> None:
    """From now on, every change to the ledger goes through `remote`."""
    if remote.repo.config.get(REMOTE_KEY) != remote.name:
        with team_lock(remote.repo):
            remote.repo.set_config(REMOTE_KEY, remote.name)


def remote_lock(remote: Remote) -> AbstractContextManager[None]:
    """One process of a clone at a time, so that they do not race each other. It is not the team lock."""
    path = f"{remote.repo.local_dir}/locks/remote"
    return waiting_lock(path, "a gitteam command that talks to the remote", round(remote.seconds_left))


def pull(remote: Remote) -> str | None:
    """Take in the remote's events. Returns its ledger's tip."""
    if theirs := remote.fetch(LEDGER_BRANCH).get(LEDGER_BRANCH):
        absorb(remote.repo, theirs)
    return theirs


def absorb(repo: Repo, theirs: str) -> None:
    """Make the local ledger hold the events of `theirs`, besides its own."""
    with team_lock(repo):
        while (ours := store.tip(repo)) != theirs and not (ours and repo.is_ancestor(theirs, ours)):
            both = join_ledgers(repo, ours, theirs) if ours and not repo.is_ancestor(ours, theirs) else theirs
            # Reading it first keeps a damaged ledger, or one in a newer format, out of this clone.
            state = store.read(repo, both)
            if repo.swap_ref(LEDGER_REF, both, ours, "sync") and both != theirs:
                for clash in clashes(state.live(), repo.spelling):
                    warn(f"{clash.message}")


def push(remote: Remote, theirs: str | None, ours: str, branch: tuple[str, str | None, str] | None = None) -> bool:
    """Move the remote's ledger from `theirs` to `ours`. False if another machine got in first.

    `branch` is a name with its old and new commit. It moves in the same step, and meets the project's hooks.
    """
    moves = {LEDGER_BRANCH: (theirs, ours)} if ours != theirs else {}
    if moves:
        remote.upload_large_files(_reviewed_commits(remote.repo, ours, theirs))
    if branch:
        moves[branch[0]] = branch[1:]
    complaint = None
    # A rival's push that holds the ref's lock looks like a refusal until it is through.
    for _ in range(1 if branch else 2):
        if not moves or (complaint := remote.push(moves, run_hooks=branch is not None)) is None:
            return True
        if LEDGER_BRANCH in moves and (now := remote.fetch(LEDGER_BRANCH).get(LEDGER_BRANCH)) != theirs:
            # The push may have gone through although its answer was lost.
            return not branch and now is not None and remote.repo.is_ancestor(ours, now)
    message = f"the push of {' and '.join(moves)} to {quoted(remote.name)} was refused"
    hint = f"mend what git reports; every machine needs the right to push to {LEDGER_BRANCH}"
    hint += "" if branch else ", and gitteam sync --off makes one work on its own"
    raise RemoteFailed("push-refused", message, hint, complaint or "")


def attempts(remote: Remote) -> Iterator[None]:
    """Once for each try, with a random and growing pause between them, until the remote's time is up."""
    longest = 0.1
    while True:
        started = time.monotonic()
        yield
        pause = random.uniform(0, longest)
        if remote.seconds_left < pause + time.monotonic() - started:
            message = f"other machines kept changing the ledger on {quoted(remote.name)}"
            raise RemoteFailed("remote-busy", message, "try again")
        time.sleep(pause)
        longest = min(longest * 2, _LONGEST_PAUSE_SECONDS)


def join_ledgers(repo: Repo, ours: str, theirs: str) -> str:
    """The commit that joins them. No ref moves."""
    base, own, joined = (store.read(repo, oid) for oid in (_last_common_event(repo, ours, theirs), ours, theirs))
    for task_id in list(joined.tasks | own.tasks):
        versions = [
            state.tasks.get(task_id) or store.read_closed(repo, state, task_id) for state in (base, own, joined)
        ]
        joined.tasks[task_id] = _merged_task(task_id, versions)
    if closed := _closed(repo, own) | _closed(repo, joined):
        joined.root_entries["closed"] = objects.folder_entry(objects.write_tree(repo, closed))
    store.write(
        repo, joined, history.compose("joined the events of another machine", [("Event", EventKind.JOIN)]), [ours]
    )
    assert joined.oid is not None
    return joined.oid


def _reviewed_commits(repo: Repo, ours: str, theirs: str | None) -> list[str]:
    merges = history.commits(repo, "--merges", ours, *([f"^{theirs}"] if theirs else []))
    return [event.parents[1] for event in merges if event.value("Event") not in ("", EventKind.JOIN)]


def _last_common_event(repo: Repo, ours: str, theirs: str) -> str | None:
    """Ledgers with no event in common can still share the project's commits, which they keep reachable."""
    bases = repo.merge_bases(ours, theirs)
    common = history.commits(repo, "--no-walk", *bases) if bases else []
    return next((commit.oid for commit in common if commit.value("Event")), None)


def _merged_task(task_id: str, versions: list[Task | None]) -> Task:
    name = f"{task_id}.json"
    fields = merged(*(task and json.loads(encode(task)[name]) | {"claims": task.claims} for task in versions))
    claims = "".join(f"{path}\0" for path in fields.pop("claims"))
    return decode(name, json.dumps(fields).encode(), os.fsencode(claims))


def _closed(repo: Repo, state: State) -> objects.TreeEntries:
    entry = state.root_entries.get("closed")
    return objects.list_tree(repo, objects.entry_oid(entry)) if entry else {}
