"""Exchange the ledger with the remote: pull, join and push. The remote's branch moves only by compare-and-swap."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from gitteam.errors import BadInput, Finding
from gitteam.git import history, objects
from gitteam.git.layout import write_file
from gitteam.git.lock import team_lock, waiting_lock
from gitteam.git.remote import Remote, RemoteFailed
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.trailers import compose
from gitteam.ledger import store
from gitteam.ledger.remote_refs import remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import VERSION, from_json, to_json
from gitteam.ledger.unloading import drop_project_commits
from gitteam.model.events import EventKind
from gitteam.model.names import LEDGER_BRANCH, REMOTE_KEY
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.rules.joining import clashes, merged, merged_task, new_ids, renumbered
from gitteam.text import command, listed, quoted

_LONGEST_PAUSE_SECONDS = 2
_OVERDUE = "push-overdue"
# Where CI is configured: YAML anywhere, Jenkinsfiles, and whatever is hidden at the top, such as .github.
_CI_FILE = re.compile(r"^\.|\.ya?ml$|Jenkinsfile")
_PIN = re.compile(rb"GITTEAM_SOURCE[\"']?\s*[:=]")


def team_remote(repo: Repo, name: str | None = None) -> Remote:
    """Return the named remote, or else the one that the ledger is or would be shared through."""
    if chosen := name or remote_name(repo):
        return Remote(repo, chosen)
    hint = "add one with git remote add origin URL, or choose one with gitteam sync --remote NAME"
    raise BadInput("use the remote", Finding("no-remote", "this clone has no remote named origin", hint))


def share(remote: Remote) -> None:
    """Send every later change to the ledger through `remote`."""
    if remote.repo.config.get(REMOTE_KEY) != remote.name:
        with team_lock(remote.repo):
            remote.repo.set_config(REMOTE_KEY, remote.name)


def start(repo: Repo) -> str:
    """Return the ledger's tip. If there is none, make an empty ledger, by which later clones know to share theirs."""
    with team_lock(repo):
        while (tip := store.tip(repo)) is None:
            state = store.read(repo, None)
            store.write(repo, state, "Start the team's ledger\n")
            assert state.oid is not None
            store.move(repo, state.oid, None, "start")
        return tip


def remote_lock(remote: Remote) -> AbstractContextManager[None]:
    """Let one process of this clone talk to the remote at a time. This is not the team lock."""
    path = f"{remote.repo.local_dir}/locks/remote"
    return waiting_lock(path, "a gitteam command that talks to the remote", round(remote.seconds_left))


def pull(remote: Remote) -> str | None:
    """Fetch the remote's events into the local ledger, make that fit to push, and return the tip of the remote's."""
    theirs = remote.fetch(LEDGER_BRANCH).get(LEDGER_BRANCH)
    drop_project_commits(remote.repo, theirs)
    if theirs:
        absorb(remote.repo, theirs)
    return theirs


def absorb(repo: Repo, theirs: str) -> None:
    """Add the events of `theirs` to the local ledger, by a fast-forward or a join."""
    with team_lock(repo):
        while (ours := store.tip(repo)) != theirs and not (ours and repo.is_ancestor(theirs, ours)):
            both = join_ledgers(repo, ours, theirs) if ours and not repo.is_ancestor(ours, theirs) else theirs
            # Reading it first keeps a damaged ledger, or one in a newer format, out of this clone.
            state = store.read(repo, both)
            if store.move(repo, both, ours, "sync") and both != theirs:
                target = repo.branch_tip(repo.target) if TARGET_KEY in repo.config else None
                share_files = target is not None and Snapshot(repo, target, state).claims_merge
                for clash in clashes(state.live(), repo.spelling, share_files=share_files):
                    warn(clash.message)


def push(remote: Remote, theirs: str | None, ours: str, branch: tuple[str, str | None, str] | None = None) -> bool:
    """Move the remote's ledger from `theirs` to `ours`. False if another machine got in first.

    `branch` is a name with its old and new commit. It moves in the same step, and the project's hooks run.
    """
    repo = remote.repo
    if theirs is None and not branch:
        _require_a_branch(remote)
    pushed = _push(remote, theirs, ours, branch)
    if pushed:
        Path(repo.local_dir, _OVERDUE).unlink(missing_ok=True)
    if pushed and ours and repo.config.get(REMOTE_KEY) != remote.name:
        version = store.read(repo, ours).version
        if version > store.read(repo, theirs).version:
            warn(upgrade_notice(repo, version))
    return pushed


def note_overdue(repo: Repo) -> None:
    """Have the next change of any kind push the ledger, since an urgent event could not go out."""
    write_file(f"{repo.local_dir}/{_OVERDUE}", b"")


def is_overdue(repo: Repo) -> bool:
    return Path(repo.local_dir, _OVERDUE).exists()


def _require_a_branch(remote: Remote) -> None:
    """Refuse to push the ledger to an empty remote, since a forge makes the first branch that it gets its default."""
    target = remote.repo.target
    if not (remote.tips(target) or remote.default_branch()):
        message = f"{quoted(remote.name)} has no branch {quoted(target)} yet, and the ledger must not be its first"
        hint = f"run {command('git', 'push', remote.name, target)}, then gitteam sync"
        raise RemoteFailed("no-target", message, hint)


def _push(remote: Remote, theirs: str | None, ours: str, branch: tuple[str, str | None, str] | None) -> bool:
    moves = {LEDGER_BRANCH: (theirs, ours)} if ours != theirs else {}
    if branch:
        moves[branch[0]] = branch[1:]
    complaint = None
    # Try twice: while another push holds the ref's lock, ours fails as if it were refused.
    for _ in range(1 if branch else 2):
        if not moves or (complaint := remote.push(moves, run_hooks=branch is not None)) is None:
            return True
        if LEDGER_BRANCH in moves and (now := remote.fetch(LEDGER_BRANCH).get(LEDGER_BRANCH)) != theirs:
            # The push may have gone through although its answer was lost.
            return not branch and now is not None and remote.repo.is_ancestor(ours, now)
    message = f"the push of {' and '.join(moves)} to {quoted(remote.name)} was refused"
    hint = f"fix what git reports; every machine needs the right to push to {LEDGER_BRANCH}"
    if not branch:
        hint += ", and gitteam sync --off makes one work on its own"
    raise RemoteFailed("push-refused", message, hint, complaint or "")


def attempts(remote: Remote) -> Iterator[None]:
    """Yield once for each try, with a random and growing pause between them, until the remote's time is up."""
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


def upgrade(remote: Remote) -> None:
    """Raise the shared ledger to the newest format. This clone's follows only once the remote has accepted it."""
    repo = remote.repo
    with remote_lock(remote):
        for _ in attempts(remote):
            theirs = pull(remote)
            state = store.read(repo, store.tip(repo))
            if state.version < VERSION:
                state.raise_version(VERSION)
                summary = f"upgraded the ledger to format {VERSION}"
                store.write(repo, state, compose(summary, [("Event", EventKind.UPGRADE)]))
            assert state.oid is not None
            if push(remote, theirs, state.oid):
                absorb(repo, state.oid)
                return


def upgrade_notice(repo: Repo, version: int) -> str:
    """Say what must be upgraded before it can read a ledger of this format."""
    steps = "upgrade gitteam on the other machines, and wherever CI or a server runs it"
    if pins := [quoted(path) for path in _files_that_pin_gitteam(repo)]:
        steps = f"raise GITTEAM_SOURCE in {listed(pins, len(pins))}, and upgrade gitteam on the other machines"
    return f"gitteam 0.1.0 cannot read ledger format {version}; first {steps}"


def _files_that_pin_gitteam(repo: Repo) -> list[str]:
    entries = objects.file_entries(repo, repo.target_tip())
    blobs = {
        path: objects.entry_oid(entry) for path, entry in entries.items() if " blob " in entry and _CI_FILE.search(path)
    }
    contents = objects.read_blobs(repo, list(blobs.values()))
    return [path for path, data in zip(blobs, contents, strict=True) if _PIN.search(data)]


def join_ledgers(repo: Repo, ours: str, theirs: str) -> str:
    """Write a commit that merges two ledgers, in the later of their formats, and return it. No ref moves."""
    base, own, joined = (store.read(repo, oid) for oid in (_last_common_event(repo, ours, theirs), ours, theirs))
    for task_id in list(joined.tasks | own.tasks):
        versions = [
            state.tasks.get(task_id) or store.read_closed(repo, state, task_id) for state in (base, own, joined)
        ]
        joined.tasks[task_id] = _merged_task(*versions)
    unknown = _merged_entries(repo, *(state.unknown_task_entries() for state in (base, own, joined)))
    joined.task_entries = {name: joined.task_entries[name] for name in joined.task_files} | unknown
    # The write below brings these two up to date.
    rewritten = {name: joined.root_entries[name] for name in ("version", "tasks") if name in joined.root_entries}
    others = (
        {name: entry for name, entry in state.root_entries.items() if name not in ("version", "tasks")}
        for state in (base, own, joined)
    )
    joined.root_entries = _merged_entries(repo, *others) | rewritten
    joined.raise_version(own.version)
    store.write(repo, joined, compose("joined the events of another machine", [("Event", EventKind.JOIN)]), [ours])
    assert joined.oid is not None
    return joined.oid


def _last_common_event(repo: Repo, ours: str, theirs: str) -> str | None:
    """Find the newest event in both ledgers. A merge base may be a project commit that an earlier release kept."""
    bases = repo.merge_bases(ours, theirs)
    common = history.commits(repo, "--no-walk", *bases) if bases else []
    return next((commit.oid for commit in common if commit.value("Event")), None)


def _merged_task(base: Task | None, ours: Task | None, theirs: Task | None) -> Task:
    """Merge the base, our and their version of a task."""
    if ours is None or theirs is None:
        only = ours or theirs
        assert only is not None
        return only
    ids = new_ids(ours, theirs)
    if moved := [f"{old} is now {new}" for old, new in ids.items() if old != new]:
        warn(f"another machine added doubts or questions to {quoted(ours.name)} first, so {', '.join(moved)}")
    # With its defaults, since a key that one side left out would count as deleted.
    old = to_json(renumbered(base, ids), with_defaults=True) if base else None
    own, other = (to_json(one, with_defaults=True) for one in (renumbered(ours, ids), theirs))
    task = from_json(Task, merged_task(old, own, other))
    task.claims = merged(base and base.claims, ours.claims, theirs.claims)
    return task


def _merged_entries(
    repo: Repo, base: objects.TreeEntries, ours: objects.TreeEntries, theirs: objects.TreeEntries
) -> objects.TreeEntries:
    """Merge a folder three ways, by whole files. Of a file that both sides changed, theirs wins."""
    entries = {}
    for name in theirs | ours:
        old, own, other = (side.get(name, "") for side in (base, ours, theirs))
        if own in (old, other):
            entries[name] = other
        elif other == old:
            entries[name] = own
        elif " tree " in own and " tree " in other:
            inside = (
                store.folder(repo, side, name) if " tree " in side.get(name, "") else {}
                for side in (base, ours, theirs)
            )
            entries[name] = objects.folder_entry(objects.write_tree(repo, _merged_entries(repo, *inside)))
        else:
            entries[name] = other or own
    return {name: entry for name, entry in entries.items() if entry}
