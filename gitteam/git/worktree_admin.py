"""Create, reset and delete the checkouts that gitteam owns: linked worktrees, and throwaway copies of a commit."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from gitteam.git.confined import guarding_variables
from gitteam.git.layout import Checkout, find_checkout, linked_checkouts, write_file
from gitteam.git.lock import locked_for_git, waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, Git, GitFailed, nul_joined
from gitteam.git.worktree import Status, Worktree

# Under submodule.recurse, git dies at a submodule that this worktree has not cloned.
_CHECKOUT = ("checkout", "--quiet", "--no-recurse-submodules")
_LONGEST_CHECKOUT_SECONDS = 600
# This spelling of the last slash tells our links from a person's.
_OUR_LINK = "/./"
_CRYPT_KEYS = "git-crypt/keys"


def registered_at(repo: Repo, path: str) -> Checkout | None:
    return next((checkout for checkout in linked_checkouts(repo.common_dir) if checkout.root == path), None)


def add_empty(repo: Repo, path: str, *, branch: str | None = None, detached_at: str | None = None) -> Checkout:
    """Add a worktree with no files. Call it under the team lock.

    A checkout runs filters and hooks, which must not run under the lock, so `fill` does that afterwards.
    """
    where = [path, branch] if branch else ["--detach", path, detached_at or "HEAD"]
    repo.git(*NO_HOOKS, "worktree", "add", "--quiet", "--no-checkout", *where)
    checkout = find_checkout(path)
    if checkout is None or checkout.root != path or checkout.common_dir != repo.common_dir:
        raise GitFailed(("worktree",), f"made no worktree at {path}")
    _link_crypt_keys(checkout)
    return checkout


def is_filled(checkout: Checkout) -> bool:
    return os.path.exists(f"{checkout.git_dir}/index")


def fill(worktree: Worktree) -> None:
    """Check out the files of a worktree that `add_empty` made."""
    _link_crypt_keys(worktree.checkout)
    with _as_only_writer(worktree.checkout):
        worktree.git(*NO_HOOKS, "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")


def restart_branch(worktree: Worktree, branch: str, commit: str) -> None:
    """Point a clean worktree's branch at `commit`. Git refuses if a file would be overwritten."""
    with making_way(worktree, worktree.status(), worktree.changed_between("HEAD", commit)):
        worktree.git(*NO_HOOKS, *_CHECKOUT, "--no-overwrite-ignore", "-B", branch, commit)


@contextlib.contextmanager
def making_way(worktree: Worktree, status: Status, incoming: Sequence[str]) -> Iterator[None]:
    """Let git replace those of the incoming files that it calls modified although nobody has edited them.

    Git refuses to overwrite such a file, but not to write one that is missing.
    """
    unedited = set(status.unedited).intersection(incoming)
    if unedited:
        # A person may have edited one since `status` was read.
        unedited.intersection_update(worktree.status().unedited)
    try:
        for path in unedited:
            os.remove(f"{worktree.root}/{path}")
        yield
    finally:
        for path in unedited:
            if not os.path.lexists(f"{worktree.root}/{path}"):
                # This fails, rightly, if git has deleted the file.
                worktree.git(*NO_HOOKS, "checkout-index", "--quiet", "--", path, ok=None)


def hold_exactly(worktree: Worktree, commit: str, keep: tuple[str, ...] = ()) -> None:
    """Reset a scratch worktree to `commit`, and delete everything else except the folders named in `keep`."""
    everything = ("-c", "core.sparseCheckout=false")
    # Before the checkout too, as a submodule may become a plain folder.
    if os.path.isdir(f"{worktree.checkout.git_dir}/modules"):
        _empty_submodules(worktree)
    with _as_only_writer(worktree.checkout):
        # After an unlock or a lock the same blobs give other files. With no index, git writes them all again.
        if _link_crypt_keys(worktree.checkout):
            Path(worktree.checkout.git_dir, "index").unlink(missing_ok=True)
        worktree.git(*NO_HOOKS, *everything, *_CHECKOUT, "--force", "--detach", commit)
    worktree.git("clean", "-ffdxq", *(f"--exclude={name}/" for name in keep))
    _empty_submodules(worktree)


def _empty_submodules(worktree: Worktree) -> None:
    """Empty the submodules' folders, as in a fresh clone. Their objects stay, so filling them again is quick."""
    for path in checked_out_submodules(worktree):
        folder = f"{worktree.root}/{path}"
        # A link on the way would lead out of the worktree.
        if os.path.realpath(folder) == folder:
            shutil.rmtree(folder)
            os.mkdir(folder)


def restore(worktree: Worktree, commit: str, paths: list[str]) -> None:
    """Restore some files of a scratch worktree from a commit."""
    options = ("--quiet", "--staged", "--worktree", "--no-recurse-submodules", f"--source={commit}")
    from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
    worktree.git(*NO_HOOKS, "--literal-pathspecs", "restore", *options, *from_stdin, stdin=nul_joined(paths))


def checked_out_submodules(worktree: Worktree) -> list[str]:
    rows = worktree.git("ls-files", "-z", "--stage").fields
    paths = dict.fromkeys(row.partition("\t")[2] for row in rows if row.startswith("160000"))
    return [
        path for path in paths if os.path.isdir(f"{worktree.root}/{path}") and os.listdir(f"{worktree.root}/{path}")
    ]


def export(
    repo: Repo, commit: str, folder: str, replaced: Sequence[tuple[str, str, str]] = (), *, confined: bool = False
) -> None:
    """Check a commit out into `folder`, as a separate repository that borrows this one's objects.

    `replaced` lists the mode, object id and path of files to use instead; mode 000000 leaves a file out.
    With `confined`, the commit is the work of a role that has a sandbox.
    """
    copy = Git(folder)
    copy("init", "--quiet", "--template=", f"--object-format={repo.config.get('extensions.objectformat', 'sha1')}")
    write_file(f"{folder}/.git/objects/info/alternates", os.fsencode(f"{repo.common_dir}/objects\n"))
    if os.path.exists(f"{repo.common_dir}/shallow"):
        shutil.copy(f"{repo.common_dir}/shallow", f"{folder}/.git/shallow")
    copy(*NO_HOOKS, "update-ref", "--no-deref", "HEAD", commit)
    # Our own repository writes the files: only it has the filters, and a partial clone's remote.
    ours = Git(folder, {"GIT_DIR": repo.common_dir, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": f"{folder}/.git/index"})
    ours.env |= guarding_variables(repo.common_dir) if confined else {}
    off = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "index.sparse")
    plain = (*NO_HOOKS, *(word for key in off for word in ("-c", f"{key}=false")))
    ours(*plain, "read-tree", commit)
    if replaced:
        entries = nul_joined([f"{mode} {oid}\t{path}" for mode, oid, path in replaced])
        ours(*plain, "update-index", "-z", "--index-info", stdin=entries)
    ours(*plain, "checkout-index", "--all", "--index")


def discard(repo: Repo, path: str) -> None:
    """Delete a worktree, even if it is locked or has changes. Call it under the team lock."""
    repo.git(*NO_HOOKS, "worktree", "remove", "--force", "--force", path)


def remove(repo: Repo, path: str) -> None:
    """Delete a worktree, unless it is locked. Save its files first, and call it under the team lock."""
    repo.git(*NO_HOOKS, "worktree", "remove", "--force", path)


def is_locked(checkout: Checkout) -> bool:
    return os.path.exists(f"{checkout.git_dir}/locked")


def link_beside(checkout: Checkout, folder: str) -> None:
    """Make `../NAME` lead from the worktree to `folder`, whose name that is."""
    above, name = os.path.split(folder)
    with contextlib.suppress(FileExistsError):
        os.symlink(f"{above}{_OUR_LINK}{name}", f"{os.path.dirname(checkout.root)}/{name}")


def remove_parent_if_empty(path: str) -> None:
    """Delete the folder above `path` if it holds only links of `link_beside`.

    Call it under the team lock, or a spawn may be using it.
    """
    with contextlib.suppress(OSError):
        entries = list(Path(path).parent.iterdir())
        if all(entry.is_symlink() and os.readlink(entry).endswith(_OUR_LINK + entry.name) for entry in entries):
            for entry in entries:
                entry.unlink()
            os.rmdir(os.path.dirname(path))


def _link_crypt_keys(checkout: Checkout) -> bool:
    """Link git-crypt's keys, which it looks for in each worktree's own git dir. Returns True if that changed anything.

    With a link for each key, `git-crypt lock` leaves no copy behind, and in a worktree cannot delete the original.
    """
    own = Path(checkout.git_dir, _CRYPT_KEYS)
    dead = [link for link in own.glob("*") if not link.exists()]
    for link in dead:
        link.unlink()
    git_dirs = [checkout.common_dir, *(other.git_dir for other in linked_checkouts(checkout.common_dir))]
    changed = bool(dead)
    for key in (key for git_dir in git_dirs for key in Path(git_dir, _CRYPT_KEYS).glob("*")):
        if not key.is_symlink() and not os.path.lexists(own / key.name):
            own.mkdir(parents=True, exist_ok=True)
            (own / key.name).symlink_to(os.path.relpath(key, own))
            changed = True
    return changed


@contextlib.contextmanager
def _as_only_writer(checkout: Checkout) -> Iterator[None]:
    """Wait for any earlier checkout to end, and delete the lock files that a killed one left.

    This is safe only in a worktree that nobody else uses.
    """
    under_way = f"{checkout.git_dir}/gitteam-checkout"
    with waiting_lock(under_way, "an earlier checkout", _LONGEST_CHECKOUT_SECONDS):
        for name in ("index", "HEAD"):
            Path(checkout.git_dir, f"{name}.lock").unlink(missing_ok=True)
    with locked_for_git(under_way):
        yield
