"""Move a branch forward without harming a checkout of it.

`git merge --ff-only` writes the files first and locks the branch afterwards. A person's commit in between
either swallows the incoming changes or leaves them staged. This module reverses the order: `update-ref`
locks the branch, and its reference-transaction hook writes the files before the lock is released.
"""

import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from gitteam.errors import CouldNotCheck, Finding, Refusal
from gitteam.git.layout import find_checkout, flush, read_local, set_aside, write_file
from gitteam.git.lock import lock_if_free, locked_for_git, waiting_lock
from gitteam.git.merges import changed_paths
from gitteam.git.objects import list_tree
from gitteam.git.reader import is_object_id
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, GitFailed, Output, nul_joined
from gitteam.git.snapshots import hidden_edits, tree_with_files
from gitteam.git.worktree import PLAINLY_TRACKED, Status, Worktree
from gitteam.git.worktree_admin import making_way
from gitteam.narration import say, warn
from gitteam.text import command, listed, quoted

LOCK_PATIENCE_SECONDS = 10.0
# How often a caller runs the gates again, because the branch moved while they ran.
MOST_ATTEMPTS = 50
# A lock that made git fail is often gone before we look for it, so a failed move is tried again.
_TRIES = 8
# Whatever cuts a write short does so at a multiple of this many bytes.
_BLOCK = 512
_LONGEST_MOVE_SECONDS = 600
_FOLLOW = b"""#!/bin/sh
trap '' HUP INT TERM XFSZ
cat >/dev/null
[ "$1" = prepared ] || exit 0
# Under reftable, only git can tell where HEAD points.
read -r head <"$GITTEAM_HEAD"
[ "$head" = "ref: $GITTEAM_REF" ] || [ "$(git symbolic-ref --quiet HEAD)" = "$GITTEAM_REF" ] || exit
dry_run() { git -c core.hooksPath=/dev/null read-tree -n -m -u --no-recurse-submodules "$GITTEAM_OLD" "$GITTEAM_NEW"; }
if ! dry_run 2>/dev/null; then
    # Git also refuses a file that was only touched.
    git -c core.hooksPath=/dev/null update-index -q --refresh >/dev/null
    # If git would refuse before it writes a file, there is nothing to take back.
    dry_run || { rm -f "$GITTEAM_JOURNAL"; exit 1; }
fi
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
        status = worktree.status()
        in_the_way = edits_in_the_way(repo, worktree, dict.fromkeys(incoming, new), status)
        if repo.branch_tip(branch) != old or worktree.branch() != branch:
            return False
        if in_the_way:
            raise Refusal(action, dirty_target(worktree, in_the_way))
        with _signals_blocked():
            try:
                result = _move_with_files(repo, worktree, status, branch, old, new, reason)
            finally:
                _delete_unfinished_now(repo, worktree, incoming, new)
                undo_half_move(repo)
        if result.code == 0 or repo.is_ancestor(new, f"refs/heads/{branch}"):
            return True
        tries_left -= 1
        if not tries_left:
            raise GitFailed(("update-ref",), f"could not move {quoted(branch)}", result.err)


def edits_in_the_way(
    repo: Repo, worktree: Worktree, incoming: Mapping[str, str], status: Status | None = None
) -> list[str]:
    """List the incoming paths that would overwrite something uncommitted, ignored files included.

    `incoming` maps each path to the tree that it comes from.
    """
    changed, found = set((status or worktree.status()).changed), []
    occupied = {path: place for path in incoming if (place := _occupant(worktree.root, path))}
    tracked = worktree.index_tags() if occupied else {}
    if any(tracked[path] != PLAINLY_TRACKED for path in occupied if path in tracked):
        changed.update(hidden_edits(repo, worktree, among=incoming))
    for path, tree in incoming.items():
        place = occupied.get(path)
        if path in tracked and os.path.exists(f"{worktree.root}/{path}/.git"):
            # Git leaves a submodule's files alone, unless something else takes its place.
            is_replaced = not list_tree(repo, tree, path).get(path, "160000").startswith("160000")
            found += [path] if is_replaced or path in worktree.staged("HEAD") else []
        elif path in changed or (place and place not in tracked and _untracked_at(worktree, place)):
            found.append(path)
    return found


def dirty_target(worktree: Worktree, paths: list[str]) -> Finding:
    files = list(dict.fromkeys(file for path in paths for file in _files_in_the_way(worktree, path)))
    message = f"uncommitted files in {quoted(worktree.root)} would be overwritten: {listed(files)}"
    return Finding("target-dirty", message, "commit them or move them aside, then run this again", path=paths[0])


def kept_moving(branch: str) -> Finding:
    message = f"{quoted(branch)} moved during each of {MOST_ATTEMPTS} attempts"
    hint = "leave it alone for one run of the gates, and run this again"
    return Finding("target-busy", message, hint, unchecked=True)


def undo_half_move(repo: Repo) -> None:
    """Take back an interrupted move, or finish it if the branch has moved. Call it under the team lock."""
    journal = _journal(repo)
    if not os.path.exists(journal):
        return
    with waiting_lock(journal, "an earlier landing", 60):
        if (move := read_local(journal, _parse_journal)) is None:
            return
        root, branch, old, new = move
        if repo.commit(new) is None:
            set_aside(journal)
            return
        checkout = find_checkout(root)
        if checkout and checkout.root == root and (worktree := Worktree(checkout)).branch() == branch:
            try:
                _recover(repo, worktree, branch, old, new)
            except GitFailed:
                warn(f"a landing is half done in {quoted(root)}; the next gitteam land puts its files right")
                raise
        os.remove(journal)


def half_move(repo: Repo) -> list[Finding]:
    """Report a move that was interrupted, and has yet to be taken back or finished."""
    if not os.path.exists(_journal(repo)):
        return []
    with lock_if_free(repo.common_dir) as nobody_is_moving:
        move = read_local(_journal(repo), _parse_journal) if nobody_is_moving else None
    if move is None:
        return []
    message = f"a landing was interrupted, and may have left changed files in {quoted(move[0])}"
    return [Finding("target-dirty", message, "run gitteam land NAME again before you commit there")]


def _parse_journal(text: str) -> tuple[str, str, str, str]:
    root, branch, old, new = text.split("\0")
    if not (is_object_id(old) and len(new) == len(old)):
        raise ValueError(text)
    return root, branch, old, new


def _recover(repo: Repo, worktree: Worktree, branch: str, old: str, new: str) -> None:
    import psutil

    incoming, started = changed_paths(repo, old, new), os.path.getmtime(_journal(repo))
    # A person may have emptied a file since, unless the machine went down during the move.
    unattended_until = min(psutil.boot_time(), started + _LONGEST_MOVE_SECONDS)
    unfinished = _unfinished(worktree, incoming, new, started, unattended_until)
    if not repo.is_ancestor(new, f"refs/heads/{branch}"):
        _delete(worktree, unfinished)
        _take_back(repo, worktree, branch, incoming, new)
    elif unfinished := sorted(set(unfinished) - set(worktree.staged(new))):
        say(f"finishing a half-done landing in {worktree.root}")
        _delete(worktree, unfinished)
        worktree.git(*NO_HOOKS, "checkout-index", "--force", "-z", "--stdin", stdin=nul_joined(unfinished))


def _delete_unfinished_now(repo: Repo, worktree: Worktree, incoming: list[str], new: str) -> None:
    """Delete what a move that has just failed left half written. It needs no room on the disk, and frees some."""
    if os.path.exists(journal := _journal(repo)) and repo.branch_tip(worktree.branch() or "") != new:
        _delete(worktree, _unfinished(worktree, incoming, new, os.path.getmtime(journal), float("inf")))


def _unfinished(
    worktree: Worktree, incoming: list[str], new: str, started: float, unattended_until: float
) -> list[str]:
    """List the files that a move began to write, and that a full disk, a kill or a power cut left incomplete.

    Such a file has whole blocks of its new content, or of zeros. An edit does not, unless it empties the file,
    so an empty file counts only if it dates from before `unattended_until`.
    """
    found = []
    for path in _regular_files(worktree, incoming):
        file = Path(worktree.root, path)
        if (written := file.stat().st_mtime) < started:
            continue
        data = file.read_bytes()
        if (len(data) % _BLOCK and b"\0" not in data) or (not data and written > unattended_until):
            continue
        whole = worktree.git("cat-file", "--filters", f"{new}:{path}", ok=None)
        if whole.code == 0 and _is_part_of(data, whole.out):
            found.append(path)
    return found


def _is_part_of(data: bytes, whole: bytes) -> bool:
    if data == whole or len(data) > len(whole) or (len(data) < len(whole) and len(data) % _BLOCK):
        return False
    blocks = ((data[at : at + _BLOCK], whole[at : at + _BLOCK]) for at in range(0, len(data), _BLOCK))
    return all(block == wanted or not block.strip(b"\0") for block, wanted in blocks)


def _regular_files(worktree: Worktree, paths: list[str]) -> list[str]:
    """Keep the paths that are files, and are neither a link nor behind one."""
    root = worktree.root
    return [
        path
        for path in paths
        if os.path.isfile(f"{root}/{path}") and not os.path.islink(f"{root}/{path}") and _occupant(root, path) == path
    ]


def _delete(worktree: Worktree, paths: list[str]) -> None:
    for path in paths:
        os.remove(f"{worktree.root}/{path}")


def _journal(repo: Repo) -> str:
    return f"{repo.local_dir}/advance/under-way"


def _move_with_files(
    repo: Repo, worktree: Worktree, status: Status, branch: str, old: str, new: str, reason: str
) -> Output:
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
    env = {"GITTEAM_REF": ref, "GITTEAM_OLD": old, "GITTEAM_NEW": new, "GITTEAM_JOURNAL": _journal(repo)}
    env["GITTEAM_HEAD"] = f"{worktree.checkout.git_dir}/HEAD"
    arguments = ("-c", f"core.hooksPath={hooks}", "update-ref", "-m", f"gitteam: {reason}", "--stdin")
    incoming = changed_paths(repo, old, new)
    with making_way(worktree, status, incoming), locked_for_git(_journal(repo)):
        result = worktree.git(*repo.without_config_hooks(), *arguments, stdin=updates, env=env, ok=None)
    if result.code == 0:
        # Git does not wait for the disk, and until then only the journal explains a file that a power cut damages.
        for path in _regular_files(worktree, incoming):
            with suppress(FileNotFoundError, PermissionError):
                flush(f"{worktree.root}/{path}")
        os.remove(_journal(repo))
    return result


def _take_back(repo: Repo, worktree: Worktree, branch: str, incoming: list[str], new: str) -> None:
    """Restore the files that an interrupted move wrote, and keep later edits.

    All of `incoming` was clean before the move, so the move wrote whatever equals `new` or is missing.
    """
    status = worktree.status()
    ignored = worktree.ignored(_regular_files(worktree, incoming))
    if not (touched := sorted({*status.changed, *status.untracked, *ignored}.intersection(incoming))):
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


def _untracked_at(worktree: Worktree, place: str) -> list[str]:
    return worktree.git("--literal-pathspecs", "ls-files", "-z", "--others", "--", place).fields


def _files_in_the_way(worktree: Worktree, path: str) -> list[str]:
    """Name what a person must move for `path`: it may be a file in place of a folder, or lie in a folder that goes."""
    place = _occupant(worktree.root, path) or path
    return (_untracked_at(worktree, place) if os.path.isdir(f"{worktree.root}/{place}") else []) or [place]
