"""The git dir that a confined process sees in place of the real one.

It has the same path, and borrows the real objects read-only. Refs, config and hooks are copies. Git outside never
reads it, so nothing that is planted in it runs; `exchange.py` takes over the teammate's own work.
"""

import glob
import os
import re
import shutil

from gitteam.git.layout import MARKER, Checkout, write_file
from gitteam.git.runner import Git
from gitteam.git.worktree import Worktree
from gitteam.install.git_hooks import CHOSEN_HOOKS
from gitteam.sandbox.mounts import Kind, Mounts
from gitteam.sandbox.orders import PRIVATE
from gitteam.sandbox.untrusted import UntrustedFolder

_SHARED = "/run/gitteam/shared"
# These hold secrets, need the user's keys or services, or describe how the real repository is stored.
_LEFT_OUT = re.compile(
    r"(credential|http|url|include|includeif|sendemail|github|gitlab|gpg|maintenance|safe)\..*"
    r"|.*\.(gpgsign|signingkey|\w*token|\w*password|\w*secret)|core\.(bare|worktree|fsmonitor|splitindex|sshcommand)"
    r"|core\.repositoryformatversion|extensions\.(refstorage|worktreeconfig|relativeworktrees)"
)
_OUR_SETTINGS = (("core.repositoryformatversion", "1"), ("gc.auto", "0"), ("maintenance.auto", "false"))
_GITLINK = "160000"
_HOOKS_OF_SETUP = "hooks"


def show_git_dir(mounts: Mounts, checkout: Checkout, private: str, fresh: str) -> None:
    """Fill the private git dir and mount it. `fresh` is an empty folder for this sandbox alone."""
    common, own = checkout.common_dir, os.path.relpath(checkout.git_dir, checkout.common_dir)
    os.makedirs(f"{private}/git", exist_ok=True)
    folder, settings = UntrustedFolder(f"{private}/git"), _settings(Git(checkout.root))
    mounts.put(common, Kind.WRITE, folder.root)
    for name in ("objects", "lfs"):
        if os.path.isdir(f"{common}/{name}"):
            mounts.put(f"{_SHARED}/{name}", Kind.READ, f"{common}/{name}")
    for lender in alternates(common):
        mounts.show(lender)
    folder.make_folder("refs/heads")
    folder.make_folder("objects/pack")
    of_user = [(key, value) for scope, key, value in settings if scope == "global"]
    # `git config KEY VALUE` fails for a key that stands twice in one file, so the scopes stay apart.
    of_repository = [(key, value) for scope, key, value in settings if scope == "local" and not _is_ours(key, value)]
    of_worktree = [(key, value) for scope, key, value in settings if scope == "worktree" or _is_ours(key, value)]
    files = {
        "HEAD": b"ref: refs/heads/.invalid\n",
        # With a config of its own, the worktree keeps gitteam's hooks when a hook manager sets core.hooksPath.
        "config": _config_text([*of_repository, *_OUR_SETTINGS, ("extensions.worktreeconfig", "true")]),
        f"{own}/config.worktree": _config_text(of_worktree),
        f"{own}/commondir": b"../..\n",
        f"{own}/gitdir": os.fsencode(f"{checkout.root}/.git\n"),
        "objects/info/alternates": f"{_SHARED}/objects\n".encode(),
    }
    copied = [f"{common}/shallow", *glob.glob(f"{glob.escape(common)}/info/*")]
    copied += [f"{checkout.git_dir}/{name}" for name in (MARKER, CHOSEN_HOOKS, "info/sparse-checkout")]
    for path in filter(os.path.isfile, copied):
        with open(path, "rb") as file:
            files[os.path.relpath(path, common)] = file.read()
    for name, data in files.items():
        folder.write(name, data)
    UntrustedFolder(f"{private}/home").write(".gitconfig", _config_text(of_user))

    if os.path.isdir(f"{common}/hooks"):
        shutil.copytree(f"{common}/hooks", f"{fresh}/hooks", ignore_dangling_symlinks=True, ignore=_samples)
    os.makedirs(f"{fresh}/hooks", exist_ok=True)
    if os.path.isdir(of_setup := f"{private}/{_HOOKS_OF_SETUP}"):
        for name in set(os.listdir(of_setup)).difference(os.listdir(f"{fresh}/hooks")):
            shutil.copy(f"{of_setup}/{name}", f"{fresh}/hooks")
    mounts.put(f"{common}/hooks", Kind.WRITE, f"{fresh}/hooks")
    show_scripts(mounts, common)
    # What gitteam has prepared for the worktree's Python and tools.
    for path in filter(os.path.isdir, glob.glob(f"{glob.escape(checkout.git_dir)}/gitteam-*")):
        if os.path.basename(path) != PRIVATE:
            mounts.put(path, Kind.READ)


def keep_setups_hooks(checkout: Checkout, fresh: str) -> None:
    """Keep the hooks that a hook manager has installed during setup, for this worktree's later sandboxes alone."""
    private, git = f"{checkout.git_dir}/{PRIVATE}", Git(checkout.root)
    folder, hooks = UntrustedFolder(f"{private}/git"), UntrustedFolder(f"{fresh}/hooks")
    chosen = git("config", "--file", "-", "core.hooksPath", stdin=folder.read("config") or b"", ok=None).text
    if chosen and chosen not in git("config", "-z", "--get-all", "core.hooksPath", ok=(0, 1)).fields:
        own = os.path.relpath(checkout.git_dir, checkout.common_dir)
        folder.write(f"{own}/{CHOSEN_HOOKS}", os.fsencode(f"{chosen}\n"))
    for name in hooks.names("."):
        if not os.path.lexists(f"{checkout.common_dir}/hooks/{name}") and (script := hooks.read(name)):
            write_file(f"{private}/{_HOOKS_OF_SETUP}/{name}", script, 0o777)


def show_scripts(mounts: Mounts, common_dir: str) -> None:
    local = f"{common_dir}/gitteam"
    mounts.put(local, Kind.EMPTY)
    for path in (f"{local}/bin", f"{local}/hooks", *glob.glob(f"{glob.escape(local)}/*-hook")):
        mounts.show(path)


def show_worktree(mounts: Mounts, checkout: Checkout, private: str) -> None:
    """Open the worktree, but for the places through which git or gitteam outside could be misled."""
    root = checkout.root
    mounts.put(root, Kind.WRITE)
    mounts.put(f"{root}/.git", Kind.READ)
    # Git runs what a submodule's config names, so the outside must never find one that was made inside.
    for path in gitlinks(Worktree(checkout).git):
        _pin(mounts, root, path)
        if os.path.lexists(f"{root}/{path}/.git"):
            mounts.put(f"{root}/{path}", Kind.READ)
            if os.path.isdir(f"{checkout.git_dir}/modules"):
                mounts.put(f"{checkout.git_dir}/modules", Kind.READ)
        else:
            os.makedirs(stand_in := f"{private}/submodules/{os.fsencode(path).hex()[-200:]}", exist_ok=True)
            mounts.put(f"{root}/{path}", Kind.WRITE, stand_in)


def gitlinks(git: Git, *, index: str | None = None, commit: str | None = None) -> set[str]:
    """List the submodules of a commit, or else of an index."""
    command = ("ls-tree", "-r", "-z", commit) if commit else ("ls-files", "-z", "--stage")
    rows = git(*command, env={"GIT_INDEX_FILE": index} if index else None).fields
    return {row.partition("\t")[2] for row in rows if row.startswith(_GITLINK)}


def alternates(git_dir: str) -> list[str]:
    """List the object folders that a repository borrows from."""
    lines = (UntrustedFolder(git_dir).read("objects/info/alternates") or b"").splitlines()
    return [os.path.join(git_dir, "objects", os.fsdecode(line)) for line in lines if line and line[:1] != b"#"]


def _pin(mounts: Mounts, root: str, path: str) -> None:
    """Make a folder and those above it mount points, which cannot be renamed or replaced by a link."""
    UntrustedFolder(root).make_folder(path)
    while path:
        mounts.put(f"{root}/{path}", Kind.WRITE)
        path = os.path.dirname(path)


def _settings(git: Git) -> list[tuple[str, str, str]]:
    fields = git("config", "--list", "-z", "--show-scope").fields
    found = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if not _LEFT_OUT.fullmatch(key):
            found.append((scope, key, re.sub(r"(?<=://)[^/@\s]*@", "", value) if has_value else "true"))
    return found


def _is_ours(key: str, value: str) -> bool:
    return key == "core.hookspath" and value.endswith("/gitteam/hooks")


def _config_text(settings: list[tuple[str, str]]) -> bytes:
    def in_quotes(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        place, _, name = key.rpartition(".")
        section, has_part, part = place.partition(".")
        lines.append(f"[{section}{' ' + in_quotes(part) if has_part else ''}]\n\t{name} = {in_quotes(value)}\n")
    return os.fsencode("".join(lines))


def _samples(_: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".sample")]
