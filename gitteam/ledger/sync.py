"""Keep this clone's ledger and the remote's in step. The remote's branch moves only by compare-and-swap."""

import random
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager

from gitteam.errors import BadInput, Finding
from gitteam.git import history
from gitteam.git.lock import team_lock, waiting_lock
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.events import JOIN
from gitteam.ledger.join import join
from gitteam.ledger.remote_refs import remote_name
from gitteam.ledger.state import BRANCH, REF
from gitteam.ledger.store import REMOTE_KEY
from gitteam.narration import say
from gitteam.rules.joining import clashes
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


def turn(remote: Remote) -> AbstractContextManager[None]:
    """One process of a clone at a time, so that they do not race each other. It is not the team lock."""
    path = f"{remote.repo.local_dir}/locks/remote"
    return waiting_lock(path, "a gitteam command that talks to the remote", round(remote.seconds_left))


def pull(remote: Remote) -> str | None:
    """Take in the remote's events. Returns its ledger's tip."""
    if theirs := remote.fetch(BRANCH).get(BRANCH):
        absorb(remote.repo, theirs)
    return theirs


def absorb(repo: Repo, theirs: str) -> None:
    """Make the local ledger hold the events of `theirs`, besides its own."""
    with team_lock(repo):
        while (ours := store.tip(repo)) != theirs and not (ours and repo.is_ancestor(theirs, ours)):
            both = join(repo, ours, theirs) if ours and not repo.is_ancestor(ours, theirs) else theirs
            # Reading it first keeps a damaged ledger, or one in a newer format, out of this clone.
            state = store.read(repo, both)
            if repo.swap_ref(REF, both, ours, "sync") and both != theirs:
                for clash in clashes(state.live(), repo.spelling):
                    say(f"warning: {clash.message}")


def push(remote: Remote, theirs: str | None, ours: str, branch: tuple[str, str | None, str] | None = None) -> bool:
    """Move the remote's ledger from `theirs` to `ours`. False if another machine got in first.

    `branch` is a name with its old and new commit. It moves in the same step, and meets the project's hooks.
    """
    moves = {BRANCH: (theirs, ours)} if ours != theirs else {}
    if moves:
        remote.upload_large_files(_reviewed_commits(remote.repo, ours, theirs))
    if branch:
        moves[branch[0]] = branch[1:]
    complaint = None
    # A rival's push that holds the ref's lock looks like a refusal until it is through.
    for _ in range(1 if branch else 2):
        if not moves or (complaint := remote.push(moves, run_hooks=branch is not None)) is None:
            return True
        if BRANCH in moves and (now := remote.fetch(BRANCH).get(BRANCH)) != theirs:
            # The push may have gone through although its answer was lost.
            return not branch and now is not None and remote.repo.is_ancestor(ours, now)
    message = f"the push of {' and '.join(moves)} to {quoted(remote.name)} was refused"
    hint = f"mend what git reports; every machine needs the right to push to {BRANCH}"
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


def _reviewed_commits(repo: Repo, ours: str, theirs: str | None) -> list[str]:
    merges = history.commits(repo, "--merges", ours, *([f"^{theirs}"] if theirs else []))
    return [event.parents[1] for event in merges if event.value("Event") not in ("", JOIN)]
