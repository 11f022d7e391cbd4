"""Move a branch forward without harming a checkout of it.

`git merge --ff-only` writes the files first and locks the branch afterwards. A person's commit in between
either swallows the incoming changes or leaves them staged. This module reverses the order: `update-ref`
locks the branch, and its reference-transaction hook writes the files before the lock is released.
"""

import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gitteam.errors import CouldNotCheck, Finding, Refusal
from gitteam.git.layout import find_checkout, read_text, write_file
from gitteam.git.lock import locked_for_git, waiting_lock
from gitteam.git.merges import changed_paths
from gitteam.git.objects import list_tree
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, GitFailed, Output, nul_joined
from gitteam.git.snapshots import hidden_edits, tree_with_files
from gitteam.git.worktree import Worktree
from gitteam.narration import say
from gitteam.text import command, listed, quoted

LOCK_PATIENCE_SECONDS = 10.0
# A lock that made git fail is often gone before we look for it, so a failed move is tried again.
_TRIES = 8
_FOLLOW = b"""#!/bin/sh
trap '' HUP INT TERM
cat >/dev/null
[ "$1" = prepared ] || exit 0
[ "$(git symbolic-ref --quiet HEAD)" = "$GITTEAM_REF" ] || exit
git -c core.hooksPath=/dev/null update-index -q --refresh >/dev/null
exec git -c core.hooksPath=/dev/null read-tree -m -u --no-recurse-submodules "$GITTEAM_OLD" "$GITTEAM_NEW"
"""


def advance(repo: Repo, branch: str, old: str, new: str, worktree: Worktree | None, reason: str) -> bool:
    """Fast-forward a branch, running none of the project's hooks. Returns False if it is no longer at `old`.

    Call it under the team lock. If the branch is checked out, its files are updated and uncommitted edits stay.
    It refuses if those edits are in the way.
    """
    if worktree is None:
        return repo.swap_ref(f"refs/heads/{branch}", new, old, reason)
    action, incoming = f"move {quoted(branch)}", changed_paths(repo, old, new)
    deadline, tries_left = time.monotonic() + LOCK_PATIENCE_SECONDS, _TRIES
    while True:
        _wait_for_locks(worktree, branch, deadline)
        if operation := worktree.operation():
            message = f"a {operation} is under way in {quoted(worktree.root)}"
            raise Refusal(action, Finding("target-busy", message, "finish or abort it, then run this again"))
        in_the_way = edits_in_the_way(repo, worktree, dict.fromkeys(incoming, new))
        if repo.branch_tip(branch) != old or worktree.branch() != branch:
            return False
        if in_the_way:
            raise Refusal(action, dirty_target(worktree, in_the_way))
        with _signals_blocked():
            try:
                result = _move_with_files(repo, worktree, branch, old, new, reason)
            finally:
                undo_half_move(repo)
        if result.code == 0 or repo.is_ancestor(new, f"refs/heads/{branch}"):
            return True
        if not (tries_left := tries_left - 1):
            raise GitFailed(("update-ref",), f"could not move {quoted(branch)}", result.err)


def edits_in_the_way(repo: Repo, worktree: Worktree, incoming: Mapping[str, str]) -> list[str]:
    """List the incoming paths that would overwrite something uncommitted, ignored files included.

    `incoming` maps each path to the tree that it comes from.
    """
    changed, found = {*worktree.status().changed, *hidden_edits(repo, worktree, among=incoming)}, []
    occupied = {path: place for path in incoming if (place := _occupant(worktree.root, path))}
    tracked = set(worktree.tracked()) if occupied else set()
    for path, tree in incoming.items():
        place = occupied.get(path)
        if path in tracked and os.path.exists(f"{worktree.root}/{path}/.git"):
            # Git leaves a submodule's files alone, unless something else takes its place.
            is_replaced = not list_tree(repo, tree, path).get(path, "160000").startswith("160000")
            found += [path] if is_replaced or path in worktree.staged("HEAD") else []
        elif path in changed or (place and place not in tracked and _has_untracked(worktree, place)):
            found.append(path)
    return found


def dirty_target(worktree: Worktree, paths: list[str]) -> Finding:
    message = f"uncommitted files in {quoted(worktree.root)} would be overwritten: {listed(paths)}"
    return Finding("target-dirty", message, "commit them or move them aside, then run this again", path=paths[0])


def undo_half_move(repo: Repo) -> None:
    """Restore the files of an interrupted move whose branch was never updated. Call it under the team lock."""
    journal = _journal(repo)
    if not os.path.exists(journal):
        return
    with waiting_lock(journal, "an earlier landing", 60):
        root, branch, old, new = (read_text(journal) or "").split("\0")
        checkout = find_checkout(root)
        if checkout and checkout.root == root and not repo.is_ancestor(new, f"refs/heads/{branch}"):
            worktree = Worktree(checkout)
            if worktree.branch() == branch:
                _take_back(repo, worktree, branch, changed_paths(repo, old, new), new)
        os.remove(journal)


def _journal(repo: Repo) -> str:
    return f"{repo.local_dir}/advance/under-way"


def _move_with_files(repo: Repo, worktree: Worktree, branch: str, old: str, new: str, reason: str) -> Output:
    hooks, ref = f"{repo.local_dir}/advance", f"refs/heads/{branch}"
    hook = f"{hooks}/reference-transaction"
    write_file(hook, _FOLLOW, 0o777)
    # Git skips a hook that it cannot run, and the branch would move without its files.
    if not os.access(hook, os.X_OK):
        message = f"scripts in {quoted(hooks)} cannot be run"
        hint = f"mount it without noexec, or switch {quoted(worktree.root)} to another branch"
        raise CouldNotCheck(f"move {quoted(branch)}", Finding("system-error", message, hint, unchecked=True))
    write_file(_journal(repo), os.fsencode("\0".join([worktree.root, branch, old, new])))
    # post-merge hooks compare with ORIG_HEAD.
    updates = os.fsencode(f"update {ref} {new} {old}\nupdate ORIG_HEAD {old}\n")
    env = {"GITTEAM_REF": ref, "GITTEAM_OLD": old, "GITTEAM_NEW": new}
    arguments = ("-c", f"core.hooksPath={hooks}", "update-ref", "-m", f"gitteam: {reason}", "--stdin")
    with locked_for_git(_journal(repo)):
        result = worktree.git(*repo.without_config_hooks(), *arguments, stdin=updates, env=env, ok=None)
    if result.code == 0:
        os.remove(_journal(repo))
    return result


def _take_back(repo: Repo, worktree: Worktree, branch: str, incoming: list[str], new: str) -> None:
    """Restore the files that an interrupted move wrote, and keep later edits.

    All of `incoming` was clean before the move, so the move wrote whatever equals `new` or is missing.
    """
    status = worktree.status()
    if not (touched := sorted({*status.changed, *status.untracked}.intersection(incoming))):
        return
    differing = set(changed_paths(repo, new, tree_with_files(worktree, new, touched)))
    unedited = [path for path in touched if path not in differing or not os.path.lexists(f"{worktree.root}/{path}")]
    if not (ours := sorted({*unedited, *(set(touched) - set(worktree.staged(new)))})):
        return
    _wait_for_locks(worktree, branch, time.monotonic() + LOCK_PATIENCE_SECONDS)
    say(f"taking back a half-done landing in {worktree.root}")
    literal, from_stdin = (*NO_HOOKS, "--literal-pathspecs"), ("--pathspec-from-file=-", "--pathspec-file-nul")
    if unedited:
        # Git removes only files that its index knows.
        worktree.git(*literal, "reset", "--quiet", new, *from_stdin, stdin=nul_joined(unedited))
        restore = ("restore", "--source=HEAD", "--staged", "--worktree", "--ignore-skip-worktree-bits")
        worktree.git(*literal, *restore, *from_stdin, stdin=nul_joined(unedited))
    worktree.git(*literal, "reset", "--quiet", "HEAD", *from_stdin, stdin=nul_joined(ours))


def _wait_for_locks(worktree: Worktree, branch: str, deadline: float) -> None:
    git_dir, common_dir = worktree.checkout.git_dir, worktree.checkout.common_dir
    own = [f"{git_dir}/{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD", "reftable/tables.list")]
    shared = [f"{common_dir}/{name}.lock" for name in (f"refs/heads/{branch}", "reftable/tables.list")]
    while held := [lock for lock in dict.fromkeys([*own, *shared]) if os.path.exists(lock)]:
        if time.monotonic() > deadline:
            message = f"another git command holds {', '.join(map(quoted, held))}"
            hint = f"let it finish, then run this again; if no git command is running, run {command('rm', *held)}"
            raise CouldNotCheck(f"move {quoted(branch)}", Finding("target-busy", message, hint, unchecked=True))
        time.sleep(0.02)


@contextmanager
def _signals_blocked() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _occupant(root: str, path: str) -> str | None:
    """Find what is on disk in the way of `path`: the path itself, or a file or link in place of one of its folders."""
    parts = path.split("/")
    for depth in range(1, len(parts) + 1):
        place = "/".join(parts[:depth])
        if not os.path.lexists(f"{root}/{place}"):
            return None
        if os.path.islink(f"{root}/{place}") or not os.path.isdir(f"{root}/{place}"):
            return place
    return path


def _has_untracked(worktree: Worktree, place: str) -> bool:
    return bool(worktree.git("--literal-pathspecs", "ls-files", "-z", "--others", "--", place).out)
