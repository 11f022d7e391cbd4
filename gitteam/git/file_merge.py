"""Merge versions of one file that no commit holds yet, by git's own rules and the project's merge drivers."""

from __future__ import annotations

import os

from gitteam.git import loose, objects
from gitteam.git.layout import Checkout
from gitteam.git.merge_tree import merge_tree
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, GitFailed
from gitteam.git.worktree import Worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# A file's path, mode and object id. None stands for no file.
Version = tuple[str, str, str] | None

PLAIN_FILE, LINK = "100644", "120000"
_LARGEST_NEW_FILE = 5_000_000
# Git takes a file for binary if it finds a NUL this early.
_BINARY_PROBE = 8000


class Scratch:
    """A temporary object store on top of the repository's, so that unfinished work leaves nothing in that.

    `repo` reads both, and writes to the temporary one.
    """

    def __init__(self, repo: Repo, target: str) -> None:
        self._target = target
        self._real_objects = f"{repo.common_dir}/objects"
        self._folder = f"{repo.local_dir}/scratch-objects/{os.urandom(8).hex()}"
        self._env = {"GIT_OBJECT_DIRECTORY": self._folder}
        self._cleaned: dict[tuple[str, bytes], str] = {}
        self._is_filtered: dict[str, bool] = {}
        self.repo = Repo(repo.here, repo.git.env | self._env)

    def __enter__(self) -> Scratch:
        os.makedirs(f"{self._folder}/info")
        with open(f"{self._folder}/info/alternates", "wb") as file:
            file.write(os.fsencode(self._real_objects))
        return self

    def __exit__(self, *_: object) -> None:
        self.repo.close()
        for folder, _folders, names in os.walk(self._folder, topdown=False):
            for name in names:
                os.remove(f"{folder}/{name}")
            os.rmdir(folder)

    def version_in(self, treeish: str | None, path: str) -> Version:
        entry = objects.list_tree(self.repo, treeish, path).get(path) if treeish else None
        if entry is None or " tree " in entry:
            return None
        # Whether a file is executable never conflicts.
        return path, entry.split()[0].replace("100755", PLAIN_FILE), objects.entry_oid(entry)

    def version_of(self, worktree: Worktree, path: str, content: bytes, like: Version) -> Version:
        """Store content as `git add` would, with line endings and filters. `like` is the file as committed."""
        if (path, content) not in self._cleaned:
            stored = objects.read_blobs(self.repo, [like[2]])[0] if like and like[1] == PLAIN_FILE else None
            # Git leaves the line endings alone in a text file that was committed with CRLF.
            keeps_endings = b"\r" not in content or (stored and b"\r\n" in stored and b"\0" not in stored)
            if content == stored or (keeps_endings and not self._has_filter(worktree, path)):
                self._cleaned[path, content] = self._write("blob", content)
            else:
                command = ("-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", f"--path={path}")
                self._cleaned[path, content] = worktree.git(*command, stdin=content, env=self._env).text
        return path, PLAIN_FILE, self._cleaned[path, content]

    def link_to(self, path: str, destination: str) -> Version:
        return path, LINK, self._write("blob", os.fsencode(destination))

    def commit_of(self, checkout: Checkout, head: str, paths: Sequence[str]) -> str:
        """Commit `paths` as they are in a worktree, on top of `head`."""
        from gitteam.git.snapshots import tree_with_files

        return self._commit(tree_with_files(Worktree(checkout), head, paths, self._env), head)

    def tree_of_index(self, worktree: Worktree) -> str:
        """Write what is staged as a tree. It works on a copy of the index, as git would note the tree in that."""
        index = worktree.git.env.get("GIT_INDEX_FILE") or f"{worktree.checkout.git_dir}/index"
        with open(index, "rb") as original, open(f"{self._folder}/index", "wb") as copy:
            copy.write(original.read())
        env = self._env | {"GIT_INDEX_FILE": f"{self._folder}/index"}
        return worktree.git(*NO_HOOKS, "-c", "core.splitIndex=false", "write-tree", "--missing-ok", env=env).text

    def renames(self, old: str, new: str) -> dict[str, str]:
        options = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
        fields = self.repo.git("diff-tree", *options, old, new, "--").fields
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def merge(self, base: Version, ours: Version, theirs: Version) -> tuple[str, str] | None:
        """Merge three ways. Returns None if that is clean, or else the marked text and the label of `theirs` in it."""
        if ours == theirs or base in (ours, theirs):
            return None
        start = self._commit(self._tree(base))
        sides = [self._commit(self._tree(version), start) for version in (ours, theirs)]
        result = merge_tree(self.repo, self._target, "--write-tree", *sides, ok=(0, 1))
        if not result.fields:
            raise GitFailed(("merge-tree",), "gave no result", result.err)
        if result.code == 0:
            return None
        tree, *paths = result.fields
        marked = objects.read_file(self.repo, tree, paths[0]) if paths and paths[0] else None
        return (marked or b"").decode(errors="replace"), sides[1]

    def _has_filter(self, worktree: Worktree, path: str) -> bool:
        """True if `git add` may change more of a file than its line endings."""
        if path not in self._is_filtered:
            command = ("check-attr", "-z", "filter", "ident", "working-tree-encoding", "--", f"./{path}")
            values = worktree.git(*command, env={"GIT_INDEX_FILE": f"{self._folder}/no-index"}).fields[2::3]
            self._is_filtered[path] = bool(set(values) - {"unspecified", "unset"})
        return self._is_filtered[path]

    def _tree(self, version: Version) -> str:
        if version is None:
            return self._write("tree", b"")
        path, mode, oid = version
        for name in reversed(path.split("/")):
            mode, oid = "40000", self._write("tree", os.fsencode(f"{mode} {name}\0") + bytes.fromhex(oid))
        return oid

    def _commit(self, tree: str, parent: str | None = None) -> str:
        lineage = f"parent {parent}\n" if parent else ""
        # Dated far ahead, as git's search for a merge base expects no commit to be older than its parent.
        who = "gitteam <gitteam@localhost> 4000000000 +0000"
        return self._write("commit", f"tree {tree}\n{lineage}author {who}\ncommitter {who}\n\nTrial\n".encode())

    def _write(self, kind: str, data: bytes) -> str:
        return loose.write(self._folder, "sha1" if len(self._target) == 40 else "sha256", kind, data)


def uncommitted_files(checkout: Checkout) -> list[str]:
    """List a worktree's changed and new files, without inner repositories, tools' caches and very large new files."""
    from gitteam.rules.reproducible import is_reproducible

    def is_small_file(path: str) -> bool:
        try:
            return not path.endswith("/") and os.lstat(f"{checkout.root}/{path}").st_size <= _LARGEST_NEW_FILE
        except FileNotFoundError:
            return False

    status = Worktree(checkout).status()
    return [*status.changed, *(path for path in status.untracked if not is_reproducible(path) and is_small_file(path))]


def cannot_merge(repo: Repo, target: str, path: str, holder_id: str, holder_head: str | None) -> bool:
    """True if git cannot merge two changes to a file, going by the target's version and that of a task that has it."""
    fields = repo.git("-c", f"attr.tree={target}", "check-attr", "-z", "merge", "filter", "--", f"./{path}").fields
    driver, content_filter = fields[2], fields[5]
    if f"merge.{driver}.driver" in repo.config:
        return False
    if driver in ("unset", "binary") or content_filter == "lfs":
        return True
    for commit in filter(None, (target, holder_head)):
        entry = objects.list_tree(repo, commit, path).get(path)
        if entry and " tree " not in entry:
            is_plain = entry.startswith("100")
            if not is_plain or b"\0" in objects.read_blobs(repo, [objects.entry_oid(entry)])[0][:_BINARY_PROBE]:
                return True
    checkout = repo.worktree_of(holder_id)
    # A filter or an encoding may make text of what looks binary on disk, so only a new file is judged by that.
    if checkout is None or objects.find_blobs(repo, target, path) or not os.path.isfile(f"{checkout.root}/{path}"):
        return False
    with open(f"{checkout.root}/{path}", "rb") as file:
        return b"\0" in file.read(_BINARY_PROBE)
