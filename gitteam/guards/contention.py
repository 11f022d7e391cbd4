"""Find out cheaply whether anyone else has changed a file, and only then look for conflicts.

Each tool call that writes comes through here. For a file that nobody else has changed, it costs a `stat` in each other
worktree, and usually no git command.
"""

from __future__ import annotations

import os

from gitteam.errors import Finding, GitteamError
from gitteam.git.layout import Checkout, file_stamp, teammate_checkouts
from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.local import COMPARED, UNFINISHED, TaskFiles
from gitteam.model.names import RECORDS
from gitteam.narration import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gitteam.git.worktree import Worktree
    from gitteam.guards.caller import FileEdit
    from gitteam.guards.conflict_check import ConflictCheck
    from gitteam.rules.conflicts import Side

_MOST_REMEMBERED_CHARACTERS = 200_000


class Contention:
    """One teammate's files beside the other teammates' and the target's."""

    def __init__(
        self, repo: Repo, guard_cache: GuardCache, checkout: Checkout, task_id: str, as_name: str | None = None
    ) -> None:
        self.repo = repo
        self.guard_cache = guard_cache
        self.checkout = checkout
        self.task_id = task_id
        self.files = TaskFiles(repo, task_id)
        self.update_command = f"gitteam update --as {as_name}" if as_name else "gitteam update"
        self._compared = self.files.read(COMPARED) or ""
        self._stamps: dict[str, str] = {}
        # By task id, the worktrees of the teammates that were compared.
        self.checkouts: dict[str, Checkout] = {}

    def before_write(self, path: str, edit: FileEdit) -> list[Finding]:
        """Find why an edit that is yet to be made should be refused this once."""
        return self._check([path], lambda check, _: check.before_write(path, edit))

    def after_command(self, paths: Sequence[str], earlier_head: str | None) -> list[Finding]:
        """Report the conflicts that the teammate has not been told of. Commits since `earlier_head` count too."""
        if not self.guard_cache.policy.claims_merge:
            return []
        stamps = {path: f"own {file_stamp(f'{self.checkout.root}/{path}')} {path}" for path in paths}
        touched = [path for path in paths if not self._knows(stamps[path])]
        findings = self._check(touched, lambda check, contended: check.after_command(contended, earlier_head))
        self._remember([stamps[path] for path in touched])
        return findings

    def at_commit(self, worktree: Worktree, paths: Sequence[str]) -> list[Finding]:
        """Report the conflicts that the staged changes add."""
        return self._check(paths, lambda check, contended: check.at_commit(worktree, contended))

    def behind_target(self, paths: Sequence[str]) -> list[Finding]:
        """Warn once of each file that the target has changed since the branch last had it."""
        stamps = {path: f"behind {self.guard_cache.target} {path}" for path in paths}
        unknown = [path for path in paths if not self._knows(stamps[path])]
        if not unknown:
            return []
        from gitteam.rules.conflicts import update_first

        changed = self._changed_on_target(unknown)
        self._remember([stamps[path] for path in unknown])
        return [update_first(path, self.guard_cache.target_branch, self.update_command) for path in changed]

    def _changed_on_target(self, paths: Sequence[str]) -> list[str]:
        target = self.guard_cache.target
        if not paths or target == self.guard_cache.bases[self.task_id]:
            return []
        from gitteam.git.worktree import Worktree

        return Worktree(self.checkout).changed_on(target, paths)

    def note_uncontended(self, paths: Sequence[str]) -> None:
        """Remember that nobody else has changed these files, until the target or another copy of them changes."""
        self._remember([self._stamps[path] for path in paths])

    def _check(self, paths: Sequence[str], run: Callable[[ConflictCheck, list[str]], list[Finding]]) -> list[Finding]:
        if not (paths and self.guard_cache.policy.claims_merge):
            return []
        # The landing finds every conflict, so a failure to foresee one must not stop the work.
        try:
            paths = [path for path in paths if not path.startswith(f"{RECORDS}/") and not path.endswith("/")]
            sides = self._teammates(paths)
            if not (contended := self._contended(paths, sides)):
                return []
            from gitteam.guards.conflict_check import ConflictCheck

            with ConflictCheck(self, sides) as check:
                return run(check, contended)
        except (GitteamError, OSError) as error:
            cause = error.findings[0].message if isinstance(error, GitteamError) else error
            warn(f"could not look for conflicts with other teammates' work: {cause}")
            return []

    def _teammates(self, paths: Sequence[str]) -> list[Side]:
        """List the other live teammates. One with no worktree here counts by its branch, whose tip is its `ref`."""
        from gitteam.rules.conflicts import Side

        others = [row for row in self.guard_cache.live_tasks if row[1] != self.task_id]
        self.checkouts = teammate_checkouts(self.repo.common_dir) if others else {}
        here, elsewhere = [], []
        for name, task_id, intent, branch in others:
            checkout = self.checkouts.get(task_id)
            if checkout is None or not os.path.exists(f"{checkout.root}/.git"):
                elsewhere.append(Side(name, task_id, intent, branch))
            elif not os.path.exists(TaskFiles(self.repo, task_id).path(UNFINISHED)):
                here.append(Side(name, task_id, intent, f"refs/heads/{branch}", checkout.root))
        return here + (self._with_tips(elsewhere, paths) if elsewhere else [])

    def _with_tips(self, sides: list[Side], paths: Sequence[str]) -> list[Side]:
        remote = self.guard_cache.remote
        if remote and any(self._may_have_changed(path, sides) for path in paths):
            from gitteam.guards.conflict_check import fetch_branches

            fetch_branches(self.repo, remote, [side.ref for side in sides])
        places = ["refs/heads", *([f"refs/remotes/{remote}"] if remote else [])]
        tips = self.repo.refs(*(f"{place}/{side.ref}" for side in sides for place in places))
        for side in sides:
            side.ref = next(filter(None, (tips.get(f"{place}/{side.ref}") for place in places)), "")
        return [side for side in sides if side.ref]

    def _contended(self, paths: Sequence[str], sides: list[Side]) -> list[str]:
        """Keep the paths that someone else may have changed."""
        commits = " ".join([self.guard_cache.target[:12], *(side.ref[:12] for side in sides if not side.root)])
        roots = [side.root for side in sides if side.root]
        for path in paths:
            self._stamps[path] = f"{commits} {hash(tuple(file_stamp(f'{root}/{path}') for root in roots))} {path}"
        unknown = [path for path in paths if not self._knows(self._stamps[path])]
        contended = set(self._changed_on_target(unknown))
        contended.update(path for path in unknown if path not in contended and self._differs(path, sides))
        self.note_uncontended([path for path in unknown if path not in contended])
        return [path for path in unknown if path in contended]

    def _differs(self, path: str, sides: list[Side]) -> bool:
        """True unless each other copy of a file is the same as the teammate's own or as the target's."""
        copies = {read_file(f"{side.root}/{path}") for side in sides if side.root}
        # A teammate that has changed the file may have made the very same change.
        if not self._may_have_changed(path, sides):
            copies.discard(read_file(f"{self.checkout.root}/{path}"))
        tips = [side.ref for side in sides if not side.root]
        if not (copies or tips):
            return False
        if not path.isprintable():
            return True
        on_target, *pushed = self.repo.reader.info([f"{tip}:{path}" for tip in (self.guard_cache.target, *tips)])
        if any((one and one.oid) != (on_target and on_target.oid) for one in pushed):
            return True
        if copies and on_target and on_target.kind == "blob":
            return copies != {self.repo.reader.contents([on_target.oid])[0].data}
        return bool(copies - {None})

    def _may_have_changed(self, path: str, sides: list[Side]) -> bool:
        """True if one of those teammates has claimed the path, or if it is shared, so that none would."""
        policy, ids = self.guard_cache.policy, {side.task_id for side in sides}
        holders = (holder for holder in self.guard_cache.holders if holder.task_id in ids)
        return any(one.holds(policy.spelling.fold(path)) for one in holders) or bool(policy.ownership(path).shared)

    def _knows(self, stamp: str) -> bool:
        return f"\n{stamp!a};" in self._compared

    def _remember(self, stamps: Sequence[str]) -> None:
        if stamps:
            self._compared = self._compared[-_MOST_REMEMBERED_CHARACTERS:] + "".join(f"\n{one!a};" for one in stamps)
            self.files.write(COMPARED, self._compared)


def read_file(path: str) -> bytes | None:
    """Read a regular file, or a link's destination. None if the path is neither."""
    if os.path.islink(path):
        return os.fsencode(os.readlink(path))
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read()
