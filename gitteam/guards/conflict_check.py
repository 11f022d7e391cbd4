"""Find the conflicts that a change adds to a file that someone else has changed too, and tell both sides."""

from __future__ import annotations

import hashlib
import os
import time

from gitteam.errors import Finding, GitteamError
from gitteam.git.file_merge import Scratch, Version, uncommitted_files
from gitteam.git.layout import Checkout, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.guards.caller import FileEdit
from gitteam.guards.contention import Contention, read_file
from gitteam.ledger.local import CONFLICTS_SHOWN, TaskFiles
from gitteam.narration import warn
from gitteam.rules import conflicts
from gitteam.rules.conflicts import Conflict, Side
from gitteam.text import counted, listed, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_MOST_SECONDS = 10
_FETCH_SECONDS = 8
_SECONDS_BETWEEN_FETCHES = 30
_GONE_AHEAD = b"gone ahead"


class ConflictCheck:
    """Compares a teammate's change with the target's version and with those of `teammates`."""

    def __init__(self, contention: Contention, teammates: list[Side]) -> None:
        self._contention = contention
        self._own = Worktree(contention.checkout)
        self._target = Side(contention.guard_cache.target_branch, None, "", contention.guard_cache.target)
        self._teammates = teammates
        self._scratch = Scratch(contention.repo, self._target.ref)
        self._bases: dict[tuple[str, ...], str | None] = {}
        self._snapshots: dict[str, str] = {}
        self._renames: dict[tuple[str, str], dict[str, str]] = {}
        self._shown = set((contention.files.read(CONFLICTS_SHOWN) or "").split())

    def __enter__(self) -> ConflictCheck:
        self._scratch.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.__exit__()

    def before_write(self, path: str, edit: FileEdit) -> list[Finding]:
        """Refuse an edit the first time that it meets someone's lines. Another try at them is only warned."""
        content = read_file(f"{self._own.root}/{path}")
        if (result := edit.applied_to(content)) is None or result == content:
            return []
        found = self._conflicts(path, lambda: (self._on_disk(self._own.root, path), self._stored(path, result)))
        findings = []
        for conflict in found:
            this_write, gone_ahead = _key(conflict, result), _key(conflict, _GONE_AHEAD)
            if this_write not in self._shown and (new := self._unseen(conflict)):
                findings.append(conflicts.before_write(new, self._contention.update_command))
                self._note([new], this_write)
            elif gone_ahead not in self._shown:
                if this_write not in self._shown:
                    warn(f"this change to {quoted(path)} still conflicts with {quoted(conflict.side.name)}")
                self._note([], gone_ahead)
        return findings

    def after_command(self, paths: Sequence[str], earlier_head: str | None) -> list[Finding]:
        def on_disk(path: str) -> Version:
            return self._on_disk(self._own.root, path) or self._moved(path, self._snapshot(self._own.checkout))

        # Files in the middle of a merge hold markers, and git has said so.
        unmerged = self._own.unmerged() if self._own.operation() else []
        # If the branch has taken in the target since then, most of the difference is not the teammate's doing.
        if earlier_head and self._merge_base(self._target.ref, earlier_head) != self._base_with(self._target):
            earlier_head = None
        found = self._since(earlier_head, [path for path in paths if path not in unmerged], on_disk)
        new = list(filter(None, map(self._unseen, found)))
        self._note(new)
        return [conflicts.after_write(conflict, self._contention.update_command) for conflict in new]

    def at_commit(self, staged: Worktree, paths: Sequence[str]) -> list[Finding]:
        tree = self._scratch.tree_of_index(staged)
        found = self._since(None, paths, lambda path: self._scratch.version_in(tree, path) or self._moved(path, tree))
        new = list(filter(None, map(self._unseen, found)))
        # A side that met these lines first, and went ahead, must not get its own conflict back as news.
        known = [conflict for conflict in new if self._other_side_knows(conflict)]
        self._note([one for one in new if one not in known], *(key for one in known for key in _keys(one)))
        return [conflicts.after_write(conflict, self._contention.update_command) for conflict in found]

    def _since(self, commit: str | None, paths: Sequence[str], version_of: Callable[[str], Version]) -> list[Conflict]:
        """Find the conflicts that have been added since a commit, or else since HEAD."""
        head, end, found = commit or self._own.commit(), time.monotonic() + _MOST_SECONDS, []
        paths = [path for path in paths if not self._is_being_merged(path)]
        for number, path in enumerate(paths):
            if time.monotonic() > end:
                warn(f"{counted(len(paths) - number, 'file')} went unchecked for conflicts; gitteam status checks all")
                break

            def versions(path: str = path) -> tuple[Version, Version]:
                return self._scratch.version_in(head, path), version_of(path)

            found += self._conflicts(path, versions)
        return found

    def _is_being_merged(self, path: str) -> bool:
        """True if a merge under way brings changes to a file. Those may conflict with others, but are not new."""
        version_in = self._scratch.version_in
        return any(
            version_in(tip, path) != version_in(self._merge_base(tip, "HEAD"), path) for tip in self._own.merge_heads()
        )

    def _conflicts(self, path: str, versions: Callable[[], tuple[Version, Version]]) -> list[Conflict]:
        """Find the conflicts that a change adds. `versions` gives the file before and after it."""
        changed = self._changed_by_others(path)
        if not changed:
            self._contention.note_uncontended([path])
            return []
        before, after = versions()
        if after == self._scratch.version_in(self._base_with(self._target), path):
            return []
        found: list[Conflict] = []
        for side, base, theirs in changed:
            marked = self._scratch.merge(base, after, theirs)
            # The second merge leaves out a conflict that was there before this change.
            if marked is None or (before != base and self._scratch.merge(before, after, theirs) is None):
                continue
            conflict = _described(side, path, theirs, conflicts.their_hunks(*marked))
            # A teammate that is further ahead has the target's lines too, and they are not its doing.
            if found and found[0].side is self._target and conflict.hunks:
                conflict.hunks = [hunk for hunk in conflict.hunks if hunk not in found[0].hunks]
            if conflict.hunks or conflict.remark:
                found.append(conflict)
        # Each worktree has its own copy of an ignored file, and no merge ever sees them.
        if found and self._own.ignored([path]):
            self._contention.note_uncontended([path])
            return []
        return found

    def _changed_by_others(self, path: str) -> list[tuple[Side, Version, Version]]:
        """List who has changed a file, each with the version that it has in common with this branch, and its own."""
        version_in, target = self._scratch.version_in, self._target.ref
        on_target, common = version_in(target, path), version_in(self._base_with(self._target), path)
        changed = []
        if on_target != common:
            changed.append((self._target, common, on_target or self._moved(path, target, self._target)))
        for side in self._teammates:
            theirs, treeish = self._version_of(side, path, is_expected=bool(on_target or common))
            if theirs in (on_target, common):
                continue
            base = version_in(self._base_with(side), path)
            if theirs not in (base, version_in(self._merge_base(target, side.ref), path)):
                changed.append((side, base, theirs or (self._moved(path, treeish, side) if treeish else None)))
        return changed

    def _version_of(self, side: Side, path: str, *, is_expected: bool) -> tuple[Version, str | None]:
        """Find a teammate's version of a file. If that came from a whole tree, return the tree too."""
        checkout = self._contention.checkouts[side.task_id] if side.task_id and side.root else None
        # In the middle of a merge or a rebase, its files are not its work.
        if checkout is None or Worktree(checkout).operation():
            treeish = self._scratch.repo.commit(side.ref)
        elif (version := self._on_disk(checkout.root, path)) or not is_expected:
            return version, None
        else:
            treeish = self._snapshot(checkout)
        return self._scratch.version_in(treeish, path), treeish

    def _on_disk(self, root: str, path: str) -> Version:
        if os.path.islink(f"{root}/{path}"):
            return self._scratch.link_to(path, os.readlink(f"{root}/{path}"))
        content = read_file(f"{root}/{path}")
        return None if content is None else self._stored(path, content)

    def _stored(self, path: str, content: bytes) -> Version:
        committed = self._scratch.version_in(self._base_with(self._target), path)
        return self._scratch.version_of(self._own, path, content, committed)

    def _moved(self, path: str, treeish: str, side: Side | None = None) -> Version:
        """Find a file in a tree, following a rename. `side` is whose tree it is, if not the teammate's own."""
        base = self._base_with(side or self._target)
        if base and (base, treeish) not in self._renames:
            self._renames[base, treeish] = self._scratch.renames(base, treeish)
        return self._scratch.version_in(treeish, self._renames[base, treeish].get(path, path) if base else path)

    def _snapshot(self, checkout: Checkout) -> str:
        if checkout.root not in self._snapshots:
            head = Worktree(checkout).commit() or self._target.ref
            paths = uncommitted_files(checkout)
            self._snapshots[checkout.root] = self._scratch.commit_of(checkout, head, paths) if paths else head
        return self._snapshots[checkout.root]

    def _base_with(self, side: Side) -> str | None:
        """Find the newest commit that this branch shares with a side, counting a merge that is under way."""
        return self._merge_base(side.ref, "HEAD", *self._own.merge_heads())

    def _merge_base(self, *commits: str) -> str | None:
        if commits not in self._bases:
            self._bases[commits] = self._own.merge_base(*commits)
        return self._bases[commits]

    def _unseen(self, conflict: Conflict) -> Conflict | None:
        """Return the part of a conflict that the teammate has not been shown, if there is one."""
        if not conflict.hunks:
            return None if _keys(conflict)[0] in self._shown else conflict
        hunks = [hunk for hunk, key in zip(conflict.hunks, _keys(conflict), strict=True) if key not in self._shown]
        return Conflict(conflict.side, conflict.path, hunks) if hunks else None

    def _other_side_knows(self, conflict: Conflict) -> bool:
        """True if the other teammate has gone ahead with a write to this file that conflicts with this teammate's."""
        if conflict.side.task_id is None:
            return False
        mirrored = Conflict(Side("", self._contention.task_id, "", ""), conflict.path, [])
        shown = TaskFiles(self._contention.repo, conflict.side.task_id).read(CONFLICTS_SHOWN) or ""
        return _key(mirrored, _GONE_AHEAD) in shown.split()

    def _note(self, new: Sequence[Conflict], *more_keys: str) -> None:
        """Remember that the teammate has been shown these conflicts, and tell the teammates on their other side."""
        if not (new or more_keys):
            return
        contention = self._contention
        self._shown.update(more_keys, *map(_keys, new))
        contention.files.write(CONFLICTS_SHOWN, " ".join(self._shown))
        for side in self._teammates:
            paths = [conflict.path for conflict in new if conflict.side is side]
            if paths and side.task_id:
                from gitteam.work.teammate.claim import tell_of_conflict

                try:
                    tell_of_conflict(contention.repo, contention.task_id, side.task_id, paths)
                except GitteamError as error:
                    warn(f"could not tell {side.name} of the conflict in {listed(paths)}: {error.findings[0].message}")


def fetch_branches(repo: Repo, remote: str, branches: Sequence[str]) -> None:
    """Fetch what teammates on other machines have pushed, unless that was tried a moment ago."""
    stamp = f"{repo.local_dir}/branches-fetched"
    if os.path.exists(stamp) and 0 <= time.time() - os.path.getmtime(stamp) < _SECONDS_BETWEEN_FETCHES:
        return
    from gitteam.git.remote import Remote

    write_file(stamp, b"", durable=False)
    try:
        Remote(repo, remote, _FETCH_SECONDS).fetch(*branches)
    except GitteamError as error:
        warn(f"{error.findings[0].message}, so other machines' work is compared as it was last fetched")


def _described(side: Side, path: str, theirs: Version, hunks: list[str]) -> Conflict:
    if hunks:
        return Conflict(side, path, hunks)
    if theirs is None:
        return Conflict(side, path, [], "has deleted the file")
    return Conflict(
        side, path, [], "has changed the file" if theirs[0] == path else f"has moved it to {quoted(theirs[0])}"
    )


def _keys(conflict: Conflict) -> list[str]:
    return [_key(conflict, os.fsencode(text)) for text in conflict.hunks or [conflict.remark]]


def _key(conflict: Conflict, detail: bytes) -> str:
    return hashlib.sha256(os.fsencode(f"{conflict.side.task_id}\0{conflict.path}\0") + detail).hexdigest()[:16]
