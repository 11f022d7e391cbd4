"""Read one checkout's HEAD, index and files."""

from __future__ import annotations

import os

from gitteam.git.layout import Checkout, read_text
from gitteam.git.runner import NO_HOOKS, Git, GitFailed, inside_git_dir, nul_joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


_OPERATIONS = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge", "BISECT_LOG": "bisect"}
# Under reftable these two are refs, not files.
_PICKS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_MOST_PATHSPECS = 50


class Status:
    """The result of `git status`. `changed` are tracked files that differ from HEAD, staged or not."""

    def __init__(self, changed: list[str], untracked: list[str]) -> None:
        self.changed = changed
        self.untracked = untracked


class Worktree:
    def __init__(self, checkout: Checkout, index_file: str | None = None) -> None:
        self.checkout = checkout
        self.root = checkout.root
        env = {"GIT_INDEX_FILE": index_file} if index_file else {}
        is_only_git_dir = checkout.root == checkout.git_dir
        self.git = Git(checkout.root, env | (inside_git_dir(checkout.git_dir) if is_only_git_dir else {}))

    def commit(self, revision: str = "HEAD") -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}", ok=(0, 1)).text or None

    def branch(self) -> str | None:
        """Return the current branch, or None on a detached HEAD."""
        return self.git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).text.removeprefix("refs/heads/") or None

    def operation(self) -> str | None:
        """The git command that is under way here, such as "rebase"."""
        git_dir = self.checkout.git_dir
        for name, operation in (_OPERATIONS | _PICKS).items():
            if os.path.exists(f"{git_dir}/{name}"):
                return operation
        if os.path.isdir(f"{git_dir}/reftable"):
            return next((operation for name, operation in _PICKS.items() if self.commit(name)), None)
        return None

    def branch_being_rewritten(self) -> str | None:
        """The branch that a rebase or bisect here will go back to."""
        names = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
        found = (read_text(f"{self.checkout.git_dir}/{name}") for name in names)
        return next((name.removeprefix("refs/heads/") for name in found if name), None)

    def merge_heads(self) -> list[str]:
        return (read_text(f"{self.checkout.git_dir}/MERGE_HEAD") or "").split()

    def versions_of_target(self, target: str) -> list[str]:
        """Return the target's tip, and the newest target commit in this branch, counting a merge under way."""
        base = self.merge_base(target, "HEAD", *self.merge_heads())
        return list(dict.fromkeys(filter(None, [target, base])))

    def merge_base(self, commit: str, *others: str) -> str | None:
        """Find the best common ancestor of a commit and a merge of the others."""
        return self.git("merge-base", commit, *others, ok=(0, 1)).text or None

    def changed_on(self, target: str, paths: Sequence[str]) -> list[str]:
        """Keep those of `paths` that the target has changed since this branch last had it."""
        if not paths or (base := self.versions_of_target(target)[-1]) == target:
            return []
        # diff-tree loads the index, which it has no use for here.
        no_index = {"GIT_INDEX_FILE": f"{self.checkout.git_dir}/no-index"}
        command = ("--literal-pathspecs", "diff-tree", "-r", "-z", "--name-only", "--no-renames", base, target, "--")
        changed = set(self.git(*command, *(paths if len(paths) <= _MOST_PATHSPECS else ()), env=no_index).fields)
        return [path for path in paths if path in changed]

    def status(self) -> Status:
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked")
        rows = self.git("status", *options).fields
        return Status([row[3:] for row in rows if row[0] != "?"], [row[3:] for row in rows if row[0] == "?"])

    def staged(self, against: str) -> list[str]:
        options = ("--cached", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return self.git("diff-index", *options, "--ita-invisible-in-index", against, "--").fields

    def differing(self, against: str) -> list[str]:
        """Tracked files whose content on disk differs from a commit's."""
        options = ("-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=untracked")
        return self.git("-c", "diff.autoRefreshIndex=true", "diff", *options, against, "--").fields

    def changed_between(self, old: str, new: str) -> list[str]:
        """Files that differ between two commits. None do if git has pruned the old one."""
        return self.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new, "--", ok=(0, 128)).fields

    def first_head(self) -> str | None:
        """The commit that this checkout started from, as far as its reflog goes back."""
        return next(reversed(self.git("rev-list", "--walk-reflogs", "HEAD", "--", ok=(0, 128)).text.split()), None)

    def unmerged(self) -> list[str]:
        return list(dict.fromkeys(row.partition("\t")[2] for row in self.git("ls-files", "-z", "-u").fields))

    def tracked(self, folder: str = "") -> list[str]:
        return self.git("--literal-pathspecs", "ls-files", "-z", "--", folder or ".").fields

    def ignored(self, paths: Sequence[str]) -> list[str]:
        """Keep those of `paths` that are untracked and ignored."""
        if not paths:
            return []
        # "./" keeps a leading colon from being read as pathspec magic.
        asked = nul_joined([f"./{path}" for path in paths])
        answer = self.git("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1, 128))
        # Git stops at a path in a submodule or behind a symlink, so ask about each path separately.
        if answer.code == 128 and len(paths) > 1:
            return [found for path in paths for found in self.ignored([path])]
        if answer.code == 128 and not self._is_behind_a_link_or_in_a_submodule(paths[0]):
            raise GitFailed(("check-ignore",), "failed with exit code 128", answer.err)
        return [path.removeprefix("./") for path in answer.fields]

    def _is_behind_a_link_or_in_a_submodule(self, path: str) -> bool:
        parts = path.split("/")
        above = {"/".join(parts[:depth]) for depth in range(1, len(parts))}
        is_behind_a_link = any(os.path.islink(f"{self.root}/{folder}") for folder in above)
        return is_behind_a_link or not above.isdisjoint(self.tracked(parts[0]))

    def config_with_scope(self, key: str) -> list[str]:
        """Return the scope and the value of a config key as this checkout sees it, or [] if it is unset."""
        return self.git("config", "-z", "--show-scope", key, ok=(0, 1)).fields

    def stage_blob(self, path: str, blob: str) -> None:
        self.git(*NO_HOOKS, "update-index", "--add", "--replace", "--cacheinfo", f"100644,{blob},{path}")

    def run_hook(self, name: str, *arguments: str) -> str | None:
        """Run a hook that was put off while the lock was held. Returns its output if it fails."""
        result = self.git("hook", "run", "--ignore-missing", name, "--", *arguments, ok=None)
        return result.err if result.code else None
