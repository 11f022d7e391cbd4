"""Keep a sandbox's private git dir and the real one in step.

Inward go all refs. Outward go only objects, the teammate's own branch, and its worktree's HEAD, index and merge.
For each of those, the side that has changed since the last exchange wins.
"""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import threading
import time
from pathlib import Path

from gitteam.errors import Finding, Refusal
from gitteam.git.layout import Checkout, read_local, write_file
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, GitFailed
from gitteam.git.worktree import Worktree
from gitteam.sandbox.mounts import Kind, Mounts
from gitteam.sandbox.objects import take_objects
from gitteam.sandbox.private_git import gitlinks
from gitteam.sandbox.untrusted import UntrustedFolder
from gitteam.text import quoted

# A confined teammate's stash and other branches are kept here, among the real worktree's own refs.
KEPT = "refs/worktree/sandbox"
_FILES = ("index", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG")
_TRAILERS = "gitteam-trailers"
_OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SPARE = re.compile(r"refs/(stash|heads(/\w[^/\s\0]*)+)(?<!\.lock)")
_MOST_FIXED_BRANCHES = 100
_MOST_STASHES = 100
_ACTION = "take over the work from the sandbox"


class Exchange:
    """`branch` is the ref that the process may move. Without one, nothing goes outward."""

    def __init__(self, checkout: Checkout, private: str, branch: str | None) -> None:
        self._repo, self._checkout, self._branch = Repo(checkout), checkout, branch
        self._worktree, self._private = Worktree(checkout), private
        self._inside, self._outside = UntrustedFolder(f"{private}/git"), UntrustedFolder(checkout.git_dir)
        self._own = os.path.relpath(checkout.git_dir, checkout.common_dir)
        self._one_at_a_time = threading.Lock()
        self._taken: set[str] = set()
        self._fixed: dict[str, int] = {}
        self._shown: dict[str, str] = {}
        # For the branch, HEAD and each file: what both sides had at the last exchange.
        self._agreed: dict[str, str | None] = {}

    def fix_branches(self, mounts: Mounts, fresh: str, first: list[str]) -> None:
        """Mount a read-only file on each other branch, so that git says no at once. Moving a copy would do nothing."""
        others = [ref for ref in self._real_refs() if ref.startswith("refs/heads/") and ref != self._branch]
        beside = os.path.dirname(self._branch or "")
        others.sort(key=lambda ref: (ref not in first, os.path.dirname(ref) != beside))
        for number, ref in enumerate(others[:_MOST_FIXED_BRANCHES]):
            self._fixed[ref] = os.open(f"{fresh}/ref-{number}", os.O_WRONLY | os.O_CREAT, 0o644)
            mounts.put(f"{self._checkout.common_dir}/{ref}", Kind.READ, f"{fresh}/ref-{number}")

    def stamp(self) -> object:
        """Return something that changes when the confined process moves its branch, its HEAD or its stash."""
        found = map(self._inside.status, (self._branch or "HEAD", f"{self._own}/HEAD", "refs/stash"))
        return [status and (status.st_ino, status.st_ctime_ns) for status in found]

    def exchange(self) -> None:
        saved = f"{self._private}/agreed.json"
        with self._one_at_a_time, waiting_lock(f"{self._private}/exchanging", "another exchange with the sandbox"):
            before = read_local(saved, lambda text: dict(json.loads(text))) or {}
            self._agreed = dict(before) if self._branch else {}
            try:
                self._exchange()
            finally:
                if self._agreed != before:
                    write_file(saved, json.dumps(self._agreed).encode(), durable=False)

    def check_index(self, path: str) -> None:
        git = self._worktree.git
        for name in git("ls-files", "-z", env={"GIT_INDEX_FILE": path}).fields:
            if {"", ".", "..", ".git"} & set(name.rstrip("/").lower().split("/")):
                raise Refusal(_ACTION, Finding("sandbox-denied", f"its index names {quoted(name)}", "run git reset"))
        self._refuse_new_submodules(gitlinks(git, index=path))

    def _exchange(self) -> None:
        real, packed = self._real_refs(), self._packed_refs()
        self._show_refs(real, packed)
        # Read before the objects are, so that all that they name is there.
        tip = self._ref_inside(self._branch, packed) if self._branch else None
        head = self._head_inside(packed)
        files = {name: self._file(self._inside, f"{self._own}/{name}") for name in _FILES}
        if self._branch:
            spare = self._spare_refs(real, packed)
            take_objects(self._repo, self._inside, self._taken)
            self._keep(spare)
            self._exchange_branch(self._branch, tip, real.get(self._branch))
        self._exchange_head(head)
        for name, inside in files.items():
            self._exchange_file(name, inside)
        # pre-commit leaves these for the next hook, which runs inside.
        if trailers := self._outside.read(_TRAILERS):
            self._inside.write(f"{self._own}/{_TRAILERS}", trailers)
            self._outside.delete(_TRAILERS)

    def _exchange_branch(self, branch: str, inside: str | None, outside: str | None) -> None:
        agreed = self._agreed.get(branch)
        if inside and inside not in (agreed, outside):
            self._require_whole(inside)
            if not (outside and outside != agreed and self._repo.is_ancestor(inside, outside)):
                if outside and outside != agreed and not self._repo.is_ancestor(outside, inside):
                    # Both have committed. The files have the changes of both, and this keeps the other commit.
                    self._keep({f"displaced/{outside[:12]}": outside})
                self._git("update-ref", "-m", "sandbox", branch, inside, outside or "")
                outside = inside
        if outside and outside != inside and not self._write_inside(branch, f"{outside}\n".encode()):
            return
        self._agreed[branch] = outside

    def _exchange_head(self, inside: str | None) -> None:
        outside = os.fsdecode(self._outside.read("HEAD") or b"").strip()
        if "refs/heads/.invalid" in outside:
            # Under reftable, the file is a placeholder.
            name = self._worktree.branch()
            outside = f"ref: refs/heads/{name}" if name else self._worktree.commit() or ""
        if inside and "HEAD" in self._agreed and inside not in (self._agreed["HEAD"], outside):
            if _OID.fullmatch(inside):
                self._require_whole(inside)
                self._git("update-ref", "--no-deref", "-m", "sandbox", "HEAD", inside)
            else:
                self._git("symbolic-ref", "HEAD", inside.removeprefix("ref: "))
            outside = inside
        if inside == outside or self._write_inside(f"{self._own}/HEAD", f"{outside}\n".encode()):
            self._agreed["HEAD"] = outside

    def _exchange_file(self, name: str, inside: tuple[bytes, int] | None) -> None:
        outside = self._file(self._outside, name)
        ours, theirs = (one and hashlib.sha1(one[0]).hexdigest() for one in (outside, inside))
        is_new_inside = name in self._agreed and theirs != self._agreed[name] and (inside or name != "index")
        if ours != theirs and is_new_inside:
            if inside is None:
                self._outside.delete(name)
            elif not self._take_file(name, *inside):
                return
            ours = theirs
        elif ours != theirs:
            if outside is None:
                self._inside.delete(f"{self._own}/{name}")
            elif not self._write_inside(f"{self._own}/{name}", *outside):
                return
            for part in (one for one in self._outside.names(".") if one.startswith("sharedindex.")):
                self._inside.write(f"{self._own}/{part}", self._outside.read(part) or b"")
        self._agreed[name] = ours or None

    def _take_file(self, name: str, data: bytes, modified_ns: int) -> bool:
        if name == "index":
            with tempfile.TemporaryDirectory(dir=self._private) as folder:
                Path(folder, name).write_bytes(data)
                self.check_index(f"{folder}/{name}")
        elif name == "MERGE_HEAD" and not all(map(_OID.fullmatch, os.fsdecode(data).split())):
            return False
        return _write(self._outside, name, data, modified_ns)

    def _require_objects(self, commit: str) -> None:
        self._git("rev-list", "--quiet", "--objects", f"{commit}^{{commit}}", "--not", "--branches")

    def _require_whole(self, commit: str) -> None:
        self._require_objects(commit)
        if self._git("cat-file", "-t", commit) != "commit":
            raise GitFailed(("cat-file",), f"says that {commit} is no commit")
        self._refuse_new_submodules(gitlinks(self._worktree.git, commit=commit))

    def _refuse_new_submodules(self, paths: set[str]) -> None:
        """Refuse a submodule that the real index lacks. Git outside would enter it, and run what its config names."""
        if paths and (new := sorted(paths - gitlinks(self._worktree.git))):
            message = f"{quoted(new[0])} is a new submodule or nested repository, which only a person can add"
            hint = "take it out of the index and of your commits with git rm --cached, or ask: gitteam ask TEXT"
            raise Refusal(_ACTION, Finding("sandbox-denied", message, hint, path=new[0]))

    def _show_refs(self, real: dict[str, str], packed: dict[str, str]) -> None:
        if real == self._shown:
            return
        for ref in self._fixed.keys() & real.keys():
            os.pwrite(self._fixed[ref], f"{real[ref]}\n".encode(), 0)
        loose = set(self._inside.files_under("refs"))
        for ref in loose - self._fixed.keys() - {self._branch}:
            # An empty one is the mount point of an earlier sandbox.
            if not ref.endswith(".lock") and (ref in real or self._inside.read(ref) == b""):
                self._inside.delete(ref)
        known = (self._agreed.get("refs") or "").split()
        kept = {ref: oid for ref, oid in packed.items() if ref not in known or ref == self._branch}
        others = {ref: oid for ref, oid in real.items() if ref != self._branch}
        lines = [f"{oid} {ref}\n" for ref, oid in sorted((kept | others).items())]
        if self._write_inside("packed-refs", os.fsencode("".join(lines))):
            self._shown, self._agreed["refs"] = real, " ".join(others)

    def _spare_refs(self, real: dict[str, str], packed: dict[str, str]) -> dict[str, str]:
        """Find the stash and the branches that exist only inside."""
        names = {"refs/stash", *packed, *self._inside.files_under("refs/heads")} - real.keys() - self._fixed.keys()
        wanted = (ref for ref in names if _SPARE.fullmatch(ref) and ref != self._branch)
        spare = {ref.removeprefix("refs/"): oid for ref in wanted if (oid := self._ref_inside(ref, packed))}
        # Only the stash's log names its older entries.
        log = os.fsdecode(self._inside.read("logs/refs/stash") or b"")
        older = re.findall(rf"(?m)^\w+ ({_OID.pattern}) ", log)[-_MOST_STASHES:-1]
        return spare | {f"stashes/{oid[:12]}": oid for oid in older}

    def _keep(self, refs: dict[str, str]) -> None:
        """Keep commits under refs of the real worktree, which `remove` saves."""
        for name, oid in refs.items():
            if self._agreed.get(f"{KEPT}/{name}") != oid:
                with contextlib.suppress(GitFailed):
                    self._require_objects(oid)
                    self._git("update-ref", f"{KEPT}/{name}", oid)
                    self._agreed[f"{KEPT}/{name}"] = oid

    def _real_refs(self) -> dict[str, str]:
        wanted = ("refs/heads", "refs/tags", "refs/remotes")
        rows = self._repo.git("for-each-ref", "--format=%(refname) %(objectname)", *wanted).text.splitlines()
        return dict(row.split(" ") for row in rows)

    def _packed_refs(self) -> dict[str, str]:
        rows = (row.split(" ") for row in os.fsdecode(self._inside.read("packed-refs") or b"").split("\n"))
        return {row[1]: row[0] for row in rows if len(row) == 2 and _OID.fullmatch(row[0])}

    def _ref_inside(self, ref: str, packed: dict[str, str]) -> str | None:
        text = os.fsdecode(self._inside.read(ref) or b"").strip()
        return text if _OID.fullmatch(text) else packed.get(ref)

    def _head_inside(self, packed: dict[str, str]) -> str | None:
        """Read the sandbox's HEAD. On another branch it counts as detached, or gitteam would commit to that one."""
        text = os.fsdecode(self._inside.read(f"{self._own}/HEAD") or b"").strip()
        if _OID.fullmatch(text) or text == f"ref: {self._branch}":
            return text
        return self._ref_inside(text.removeprefix("ref: "), packed) if text.startswith("ref: refs/") else None

    def _file(self, folder: UntrustedFolder, path: str) -> tuple[bytes, int] | None:
        """Read a file and its time, by which git tells whether it can trust an index."""
        status, data = folder.status(path), folder.read(path)
        return (data, status.st_mtime_ns) if status and data is not None else None

    def _write_inside(self, path: str, data: bytes, modified_ns: int | None = None) -> bool:
        return _write(self._inside, path, data, modified_ns)

    def _git(self, *args: str) -> str:
        return self._worktree.git(*NO_HOOKS, *args).text


def _write(folder: UntrustedFolder, path: str, data: bytes, modified_ns: int | None) -> bool:
    """Write under git's own lock. False if git holds it, as during `commit -a`; the next exchange tries again."""
    for pause in (0.01, 0.05, 0):
        with contextlib.suppress(FileExistsError):
            folder.write(path, data, modified_ns=modified_ns, as_git=True)
            return True
        time.sleep(pause)
    return False
