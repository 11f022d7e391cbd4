"""Find what would be lost if a worktree were deleted.

Caches, and files that setup made and nobody has changed since, do not count.
"""

import filecmp
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from gitteam.git.layout import Checkout, read_local, write_file
from gitteam.git.repo import Repo
from gitteam.git.runner import Git
from gitteam.git.snapshots import hidden_edits
from gitteam.git.worktree import Worktree, persons_checkout
from gitteam.git.worktree_admin import checked_out_submodules, is_filled
from gitteam.rules.reproducible import is_reproducible, is_usually_tool_folder, looks_built

_SETUP_FILES = "gitteam-furnished"
# A folder that contains one of these is a cache or an environment that a tool can rebuild.
_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


@dataclass
class Inventory:
    """What a worktree has beside its branch's commits.

    `tips` are the commits in its reflog and private refs. `repositories` are folders with nested repositories.
    `output` has the ignored files that a build has probably written, and `ignored` the others.
    """

    head: str | None = None
    branch: str | None = None
    operation: str | None = None
    tips: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)


def take_inventory(repo: Repo, checkout: Checkout) -> Inventory:
    """List everything that exists only in this worktree. It works even if the folder is gone."""
    admin = Worktree(Checkout(checkout.git_dir, checkout.git_dir))
    found = Inventory(admin.commit(), admin.branch(), admin.operation())
    private = admin.git("for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/rewritten").text.split()
    reflog = admin.git("rev-list", "--walk-reflogs", "HEAD", "--").text.split() if found.head else []
    found.tips = list(dict.fromkeys([*reflog, *private, *admin.merge_heads()]))
    if os.path.exists(f"{checkout.root}/.git"):
        worktree = Worktree(checkout)
        if is_filled(checkout):
            found.changed = [*worktree.status().changed, *hidden_edits(repo, worktree)]
        loose = [path for path in untracked_files(worktree) if path not in found.changed]
        found.repositories = [path.rstrip("/") for path in loose if path.endswith("/")]
        files = [path for path in loose if not path.endswith("/")]
        ignored, from_setup = set(worktree.ignored(files)), setup_files(checkout)
        found.untracked = [path for path in files if path not in ignored and path not in from_setup]
        source = persons_checkout(repo)
        own = [path for path in sorted(ignored - from_setup) if not _is_copy(source, checkout, path)]
        output = _build_output(worktree, checkout, own) if own else set()
        found.output, found.ignored = sorted(output), [path for path in own if path not in output]
        found.repositories += [path for path in checked_out_submodules(worktree) if _is_dirty(worktree, path)]
    found.submodules = [name for name, git_dir in submodule_git_dirs(checkout).items() if _has_own_commits(git_dir)]
    return found


def submodule_git_dirs(checkout: Checkout) -> dict[str, str]:
    """Map submodule names to git dirs. A linked worktree has its own clones, which are deleted with it."""
    top, found = f"{checkout.git_dir}/modules", {}
    for folder, below, files in os.walk(top):
        if "HEAD" in files and "objects" in below:
            found[os.path.relpath(folder, top)] = folder
            below[:] = [name for name in below if name == "modules"]
    return found


def commits_beyond(repo: Repo, tips: list[str], known: list[str], ignoring: str) -> list[str]:
    """List the commits reachable from `tips` but not from `known`, except those that change only `ignoring`."""
    if not tips:
        return []
    paths = ("--", ":/", f":(top,exclude,literal){ignoring}")
    stdin = "".join(f"{tip}\n" for tip in tips).encode()
    return repo.git("rev-list", "--full-history", "--stdin", "--not", *known, *paths, stdin=stdin).text.split()


def untracked_files(worktree: Worktree) -> list[str]:
    """List untracked files, ignored or not, without tools' caches, sockets and pipes. Links are not followed.

    A nested repository, or a folder that cannot be read, is one entry that ends in a slash.
    """
    return [path for entry in _untracked_entries(worktree) for path in _walk(worktree, entry)]


def matching_untracked(worktree: Worktree, *rules: str) -> list[str]:
    """List the untracked files that match `rules`, which are --exclude and --exclude-from options."""
    listed = worktree.git("ls-files", "-z", "--others", "--ignored", *rules).fields
    return [path for path in listed if not path.endswith("/")]


def setup_files(checkout: Checkout) -> set[str]:
    """List the files that setup copied or made, and that have not changed since."""
    return {path for path, stamp in _setup_stamps(checkout).items() if stamp == _stamp(checkout, path)}


@contextmanager
def noting_setup_files(checkout: Checkout) -> Iterator[None]:
    """Record the untracked files that appear during the block as made by setup."""
    worktree = Worktree(checkout)
    existing = set(untracked_files(worktree)) - setup_files(checkout)
    try:
        yield
    finally:
        made = [path for path in untracked_files(worktree) if path not in existing and not path.endswith("/")]
        stamps = {path: _stamp(checkout, path) for path in made}
        write_file(f"{checkout.git_dir}/{_SETUP_FILES}", json.dumps(stamps).encode())


def note_setup_file(checkout: Checkout, path: str) -> None:
    """Record one file, as it is now, as made by setup."""
    file = f"{checkout.git_dir}/{_SETUP_FILES}"
    write_file(file, json.dumps(_setup_stamps(checkout) | {path: _stamp(checkout, path)}).encode())


def _setup_stamps(checkout: Checkout) -> dict[str, object]:
    return read_local(f"{checkout.git_dir}/{_SETUP_FILES}", lambda text: dict(json.loads(text))) or {}


def _build_output(worktree: Worktree, checkout: Checkout, ignored: list[str]) -> set[str]:
    """Pick the ignored files that lie in a folder that setup made, or that are named as build output is."""
    entries = set(_untracked_entries(worktree))

    def entry_of(path: str) -> str:
        return next((folder for folder in map(str, PurePosixPath(path).parents) if folder in entries), path)

    from_setup = {entry_of(path) for path in _setup_stamps(checkout)}
    output = set()
    for path in ignored:
        entry = entry_of(path)
        # The names of tracked folders say nothing: lib/ and bin/ often hold source code.
        untracked_part = os.path.basename(entry) + path.removeprefix(entry)
        if (entry != path and entry in from_setup) or looks_built(untracked_part):
            output.add(path)
    return output


def _untracked_entries(worktree: Worktree) -> list[str]:
    """List what git does not track. A folder with no tracked file is one entry."""
    return [entry.rstrip("/") for entry in worktree.git("ls-files", "-z", "--others", "--directory").fields]


def _is_copy(source: Checkout | None, checkout: Checkout, path: str) -> bool:
    """True if the checkout `source` has a file of its own with the same path and content."""
    if source is None:
        return False
    ours, theirs = f"{checkout.root}/{path}", f"{source.root}/{path}"
    # The main checkout's file may be only a link to this one.
    leads_here = os.path.realpath(theirs).startswith(f"{checkout.root}/")
    return os.path.isfile(ours) and os.path.isfile(theirs) and not leads_here and filecmp.cmp(ours, theirs, False)


def _is_dirty(worktree: Worktree, submodule: str) -> bool:
    root = f"{worktree.root}/{submodule}"
    # With no .git file, it contains its own git dir, or files that git does not list.
    if not os.path.isfile(f"{root}/.git"):
        return True
    inner = Worktree(Checkout(root, f"{root}/.git"))
    nested = any(_is_dirty(inner, path) for path in checked_out_submodules(inner))
    return nested or bool(inner.status().changed or untracked_files(inner))


def is_published(submodule: str, commit: str) -> bool | None:
    """Whether a remote branch or a tag in the submodule's folder holds the commit. None if it has no such commit."""
    git = Git(submodule)
    if not os.path.exists(f"{submodule}/.git") or git("cat-file", "-e", f"{commit}^{{commit}}", ok=None).code:
        return None
    return not git("rev-list", "--max-count=1", commit, "--not", "--remotes", "--tags").out


def _has_own_commits(git_dir: str) -> bool:
    git = Git(git_dir, {"GIT_DIR": git_dir, "GIT_WORK_TREE": git_dir})
    return bool(git("rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags").out)


def _stamp(checkout: Checkout, path: str) -> list[int] | None:
    try:
        stat = os.lstat(f"{checkout.root}/{path}")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def _walk(worktree: Worktree, path: str) -> Iterator[str]:
    full = f"{worktree.root}/{path}"
    if _is_tool_folder(worktree, path):
        return
    if os.path.islink(full) or os.path.isfile(full):
        yield path
    elif os.path.isdir(full):
        names = sorted(os.listdir(full)) if os.access(full, os.R_OK | os.X_OK) else None
        if names is None or ".git" in names:
            yield f"{path}/"
        elif not any(mark in names for mark in _CACHE_MARKS):
            for name in names:
                yield from _walk(worktree, f"{path}/{name}")


def _is_tool_folder(worktree: Worktree, path: str) -> bool:
    """True if a tool made this folder or file.

    Only its own name counts: a parent with tracked files is not a cache, whatever it is called.
    """
    name = os.path.basename(path)
    if not os.path.isdir(f"{worktree.root}/{path}"):
        return is_reproducible(name)
    if is_usually_tool_folder(name):
        return is_reproducible(f"{path}/") or bool(worktree.ignored([path]))
    # A real virtual environment is recognised by `_CACHE_MARKS`. Any other "venv" may be source code.
    return name != "venv" and is_reproducible(f"{name}/")
