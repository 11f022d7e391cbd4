"""Read checkouts: one's HEAD, index and files, which has a branch checked out, and which is the person's."""

from __future__ import annotations

import os
import stat

from gitteam.errors import Finding, Refusal
from gitteam.git.layout import Checkout, linked_checkouts, read_text, write_file
from gitteam.git.reader import is_object_id
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.runner import NO_HOOKS, Git, GitFailed, inside_git_dir, nul_joined
from gitteam.narration import warn
from gitteam.text import command, listed, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


# The tag of a file that is merged, and marked neither assume-unchanged nor skip-worktree.
PLAINLY_TRACKED = "H"
_OPERATIONS = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge", "BISECT_LOG": "bisect"}
# Under reftable these two are refs, not files.
_PICKS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_INCOMING = "gitteam-incoming"
_LARGE_FILE = 1_000_000
_MOST_PATHSPECS = 50


class Status:
    """The result of `git status`. `changed` are tracked files that differ from HEAD, staged or not.

    `unedited` are those that git calls modified although they are just as it would check them out. That happens
    when a blob was committed without the line endings or the filter that .gitattributes asks for.
    """

    def __init__(self, changed: list[str], untracked: list[str], unedited: Sequence[str] = ()) -> None:
        self.changed = changed
        self.untracked = untracked
        self.unedited = unedited


class Worktree:
    def __init__(self, checkout: Checkout, index_file: str | None = None) -> None:
        self.checkout = checkout
        self.root = checkout.root
        env = {"GIT_INDEX_FILE": index_file} if index_file else {}
        if checkout.is_confined:
            from gitteam.git.confined import guarding_variables

            env |= guarding_variables(checkout.common_dir)
        is_only_git_dir = checkout.root == checkout.git_dir
        self.git = Git(checkout.root, env | (inside_git_dir(checkout.git_dir) if is_only_git_dir else {}))

    def commit(self, revision: str = "HEAD") -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}", ok=(0, 1)).text or None

    def branch(self) -> str | None:
        """Return the current branch, or None on a detached HEAD."""
        if (branch := _branch_in_files(self.checkout)) is not None:
            return branch or None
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
        """Return the target's tip, and the newest target commit in this branch, counting a merge under way.

        Before them comes the commit of `note_incoming`, if there is one.
        """
        base = self.merge_base(target, "HEAD", *self.merge_heads())
        noted = read_text(f"{self.checkout.git_dir}/{_INCOMING}")
        incoming = self.commit(noted) if noted and noted.isalnum() else None
        return list(dict.fromkeys(filter(None, [incoming, target, base])))

    def note_incoming(self, commit: str) -> None:
        """Note a commit from a pull request that gitteam brings in, so that no guard blames the teammate for it."""
        write_file(f"{self.checkout.git_dir}/{_INCOMING}", commit.encode())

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
        options = ("--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked")
        rows = self.git("status", *options).fields
        changed, blobs = [], {}
        for row in rows:
            if row[0] == "u":
                changed.append(row.split(" ", 10)[10])
            elif row[0] == "1":
                _, state, _, _, mode, mode_on_disk, _, blob, path = row.split(" ", 8)
                if state[0] == "." and is_placeholder(f"{self.root}/{path}", is_tracked=True):
                    continue
                changed.append(path)
                if state == ".M" and mode == mode_on_disk and mode.startswith("100"):
                    blobs[path] = blob
        unedited = self._as_checked_out(blobs)
        untracked = [row[2:] for row in rows if row[0] == "?"]
        untracked = [path for path in untracked if not is_placeholder(f"{self.root}/{path}", is_tracked=False)]
        return Status([path for path in changed if path not in unedited], untracked, sorted(unedited))

    def staged(self, against: str) -> list[str]:
        options = ("--cached", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return self.git("diff-index", *options, "--ita-invisible-in-index", against, "--").fields

    def unstage_if_all_on_disk(self) -> None:
        """Unstage everything, unless the index holds something that the files do not, or a merge is under way."""
        edited_since = self.git("diff", "-z", "--name-only", "--no-renames").fields
        if not self.operation() and set(self.staged("HEAD")).isdisjoint(edited_since):
            self.git("reset", "--quiet")

    def differing(self, against: str) -> list[str]:
        """Tracked files whose content on disk differs from a commit's."""
        options = ("-z", "--raw", "--no-abbrev", "--no-renames", "--no-ext-diff", "--ignore-submodules=untracked")
        fields = self.git("-c", "diff.autoRefreshIndex=true", "diff", *options, against, "--").fields
        blobs = {}
        for row, path in zip(fields[::2], fields[1::2], strict=True):
            mode, mode_on_disk, blob, blob_on_disk, _ = row[1:].split()
            # Git names the second blob only if the file is as it was staged.
            if mode == mode_on_disk and mode.startswith("100") and not blob_on_disk.strip("0"):
                blobs[path] = blob
        unedited = self._as_checked_out(blobs)
        return [path for path in fields[1::2] if path not in unedited]

    def _as_checked_out(self, blobs: dict[str, str]) -> set[str]:
        """Keep the paths whose file has exactly the bytes that git would write for the given blob."""
        paths = [path for path, blob in blobs.items() if "\n" not in path and self._is_worth_comparing(path, blob)]
        if not paths:
            return set()
        # With --filters, git 2.39 reports the size before filtering, so a random header separates the files.
        header = os.urandom(16).hex()
        asked = os.fsencode("".join(f"{blobs[path]} {path}\n" for path in paths))
        answer = self.git("cat-file", f"--batch={header}", "--filters", stdin=asked, ok=None)
        contents = answer.out.split(f"{header}\n".encode())[1:]
        if answer.code or len(contents) != len(paths):
            return set()
        return {path for path, content in zip(paths, contents, strict=True) if self._holds(path, content[:-1])}

    def _is_worth_comparing(self, path: str, blob: str) -> bool:
        """False for a large file whose size is not the blob's, or an edited LFS file would be loaded each time."""
        try:
            size = os.lstat(f"{self.root}/{path}").st_size
        except OSError:
            return False
        return size <= _LARGE_FILE or self.git("cat-file", "-s", blob, ok=None).text == str(size)

    def _holds(self, path: str, content: bytes) -> bool:
        try:
            with open(f"{self.root}/{path}", "rb") as file:
                return file.read(len(content) + 1) == content
        except OSError:
            return False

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

    def index_tags(self) -> dict[str, str]:
        """Map each tracked path to the letter that `git ls-files -v` gives it."""
        return {row[2:]: row[0] for row in self.git("ls-files", "-z", "-v").fields}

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
        return self.git("config", "-z", "--show-scope", key, ok=(0, 1), env={"GIT_CONFIG_PARAMETERS": None}).fields

    def stage_blob(self, path: str, blob: str) -> None:
        self.git(*NO_HOOKS, "update-index", "--add", "--replace", "--cacheinfo", f"100644,{blob},{path}")

    def run_hook(self, name: str, *arguments: str) -> str | None:
        """Run a hook that was put off while the lock was held. Returns its output if it fails."""
        result = self.git("hook", "run", "--ignore-missing", name, "--", *arguments, ok=None)
        return result.err if result.code else None

    def run_hook_or_warn(self, name: str, *arguments: str) -> None:
        if complaint := self.run_hook(name, *arguments):
            warn(f"the project's {name} hook failed:\n{complaint}")


def is_placeholder(path: str, *, is_tracked: bool) -> bool:
    """True for what a sandbox puts at a path that it guards: /dev/null from inside, which git cannot store.

    From outside, and after a kill, the mount point shows instead: an empty, read-only dotfile.
    """
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_mount_point = status.st_mode == stat.S_IFREG | 0o444 and status.st_size == 0
    is_dotfile = any(part.startswith(".") for part in path.split("/")[-2:])
    return stat.S_ISCHR(status.st_mode) or (is_mount_point and is_dotfile and not is_tracked)


def worktree_on(repo: Repo, branch: str) -> Worktree | None:
    """Find a checkout that is on `branch` or is rebasing it. Call it under the team lock."""
    return next((Worktree(one) for one in _checkouts_of(repo, branch) if one and _exists(one)), None)


def worktree_to_follow(repo: Repo, branch: str) -> Worktree | None:
    """Find the checkout whose files must be updated when `branch` moves. Call it under the team lock.

    It refuses if a checkout of the branch cannot be updated, since that one would show the reverse change as staged.
    """
    checkouts = _checkouts_of(repo, branch)
    if None in checkouts:
        problem, hint = "in a main checkout that cannot be found from here", "run the command there"
    elif lost := [checkout.root for checkout in checkouts if checkout and not _exists(checkout)]:
        problem = f"in {quoted(lost[0])}, which is not there"
        prune = command("git", "worktree", "remove", lost[0])
        hint = f"if it was moved, run git worktree repair in its new place; if it was deleted, run {prune}"
    elif len(checkouts) > 1:
        problem = f"in several places: {listed([checkout.root for checkout in checkouts if checkout])}"
        hint = "run git switch --detach in all but one"
    else:
        return next((Worktree(checkout) for checkout in checkouts if checkout), None)
    raise Refusal(f"move {quoted(branch)}", Finding("target-busy", f"{quoted(branch)} is checked out {problem}", hint))


def persons_checkout(repo: Repo) -> Checkout | None:
    """Find the main checkout. In a bare repository, use the worktree on the target, or else the caller's own."""
    if repo.main_checkout:
        return repo.main_checkout
    linked = [one for one in linked_checkouts(repo.common_dir) if _exists(one) and not one.marker()]
    target = repo.config.get(TARGET_KEY)
    on_target = (one for one in linked if target and Worktree(one).branch() == target)
    return next(on_target, None) or next((one for one in linked if one.root == repo.here.root), None)


def _checkouts_of(repo: Repo, branch: str) -> list[Checkout | None]:
    """List the checkouts of a branch. None stands for a main checkout that its separate git dir does not point to."""
    known = {checkout: _branch_in_files(checkout) for checkout in repo.checkouts()}
    if repo.main_checkout and None not in known.values():
        return [one for one, on in known.items() if branch in (on, Worktree(one).branch_being_rewritten())]
    rows = repo.git("worktree", "list", "--porcelain", "-z").text.split("\0\0")
    has_it = [f"branch refs/heads/{branch}" in row.split("\0") for row in rows]
    roots = {row.split("\0")[0].removeprefix("worktree ") for row, has in zip(rows, has_it, strict=True) if has}
    # The main checkout comes first. For a submodule, git lists the git dir in its place.
    checkouts: list[Checkout | None] = [None] if has_it[0] and repo.main_checkout is None else []
    for checkout in repo.checkouts():
        is_on_it = checkout.root in roots if checkout.is_linked else has_it[0]
        if is_on_it or Worktree(checkout).branch_being_rewritten() == branch:
            checkouts.append(checkout)
    return checkouts


def _branch_in_files(checkout: Checkout) -> str | None:
    """Read a checkout's branch, which is empty on a detached HEAD. None where only git can tell, as under reftable."""
    head = "" if os.path.islink(file := f"{checkout.git_dir}/HEAD") else read_text(file) or ""
    if is_object_id(head):
        return ""
    if not head.startswith("ref: refs/heads/") or os.path.isdir(f"{checkout.common_dir}/reftable"):
        return None
    own = f"{checkout.common_dir}/{head.removeprefix('ref: ')}"
    is_alias = os.path.islink(own) or (os.path.isfile(own) and not is_object_id(read_text(own) or ""))
    return None if is_alias else head.removeprefix("ref: refs/heads/")


def _exists(checkout: Checkout) -> bool:
    return os.path.exists(f"{checkout.root}/.git")
