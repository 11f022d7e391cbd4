"""Give a worktree what git does not bring: copies of ignored files, and links to dependencies at ../NAME."""

import hashlib
import os
import shutil
from pathlib import Path, PurePosixPath

from gitteam.git import worktree_admin
from gitteam.git.inventory import matching_untracked, setup_files
from gitteam.git.layout import Checkout, relative_to
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree, persons_checkout
from gitteam.narration import say, warn
from gitteam.rules.environment import is_withheld
from gitteam.rules.manifests import dependency_lists, neighbours_named
from gitteam.rules.reproducible import DEPENDENCY_FOLDERS
from gitteam.team.model import Role, Team
from gitteam.text import counted, listed

INCLUDE_FILE = ".worktreeinclude"
# A person's own instructions, which Claude Code does not look for in the main checkout.
_LOCAL_INSTRUCTIONS = "CLAUDE.local.md"


def copy_files(repo: Repo, team: Team, role: Role | None, checkout: Checkout, *, quiet: bool) -> None:
    """Copy the files that the role may see. One that someone has edited in the worktree stays as it is."""
    source = persons_checkout(repo)
    if source is None or source.root == checkout.root:
        return
    listed_files = _listed_files(team, source)
    if checkout.marker() and _LOCAL_INSTRUCTIONS not in listed_files and _has_local_instructions(source):
        listed_files.append(_LOCAL_INSTRUCTIONS)
    # Only ignored files: any other would count as the teammate's work, or affect a gate without being committed.
    wanted = Worktree(checkout).ignored(listed_files)
    withheld = {path for path in wanted if is_withheld(role, path)}
    if not quiet and (unignored := sorted(set(listed_files) - set(wanted))):
        warn(f"not copied, as git does not ignore them: {listed(unignored)}")
    if not quiet and role and withheld:
        say(f"not copied, as role {role.name} has a filtered environment: {listed(sorted(withheld))}")
    if not quiet and (given := [path for path in wanted if path not in withheld]):
        say(f"copying {counted(len(given), 'file')}: {listed(given, 3)}")
    untouched = setup_files(checkout)
    for path in wanted:
        destination = f"{checkout.root}/{path}"
        if path in untouched:
            os.remove(destination)
        # A link on the way would lead the copy out of the worktree.
        inside = relative_to(os.path.realpath(os.path.dirname(destination)), checkout.root) is not None
        if inside and path not in withheld and not os.path.lexists(destination):
            _copy(f"{source.root}/{path}", destination, source.root)


def copied_contents(repo: Repo, team: Team, role: Role | None) -> dict[str, str]:
    """Map each file that the role's gates may get a copy of to a digest of it."""
    if (source := persons_checkout(repo)) is None:
        return {}
    paths = [path for path in _listed_files(team, source) if not is_withheld(role, path)]
    return {path: _digest(f"{source.root}/{path}") for path in paths}


def _digest(path: str) -> str:
    """Digest a file's real path, mode and content. Links are followed."""
    real = os.path.realpath(path)
    if not (os.path.isfile(real) and os.access(real, os.R_OK)):
        return real
    with open(real, "rb") as file:
        return f"{real} {os.fstat(file.fileno()).st_mode} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _has_local_instructions(source: Checkout) -> bool:
    return os.path.isfile(f"{source.root}/{_LOCAL_INSTRUCTIONS}") and not Worktree(source).tracked(_LOCAL_INSTRUCTIONS)


def link_neighbours(repo: Repo, team: Team, checkout: Checkout) -> None:
    """Link the folders beside the main checkout that the worktree's manifests or commands name as ../NAME."""
    if (source := persons_checkout(repo)) is None:
        return
    commands = "\n".join([team.worktree.setup or "", *(gate.run for gate in team.gates)])
    names = neighbours_named(commands)
    for path in dependency_lists(Worktree(checkout).tracked(), commands):
        if os.path.isfile(file := f"{checkout.root}/{path}"):
            names |= neighbours_named(Path(file).read_text(errors="replace"), os.path.dirname(path))
    for name in sorted(names):
        folder, link = f"{os.path.dirname(source.root)}/{name}", f"{os.path.dirname(checkout.root)}/{name}"
        real = os.path.realpath(folder)
        if not os.path.isdir(folder) or os.path.realpath(link) == real:
            continue
        # Through such a link, a gate would test another checkout's code.
        if any(relative_to(one.root, real) is not None or relative_to(real, one.root) for one in repo.checkouts()):
            continue
        if os.path.lexists(link):
            warn(f"from a worktree, ../{name} is {link}, not {folder}; rename that, or set worktree.root to ..")
        else:
            say(f"linking {link} to {folder}, as the project needs ../{name}")
            worktree_admin.link_beside(checkout, folder)


def _listed_files(team: Team, source: Checkout) -> list[str]:
    worktree, found = Worktree(source), []
    patterns = [pattern.text for pattern in team.worktree.copy]
    if patterns:
        found += matching_untracked(worktree, *(f"--exclude={pattern}" for pattern in patterns))
    if os.path.isfile(include_file := f"{source.root}/{INCLUDE_FILE}"):
        found += matching_untracked(worktree, f"--exclude-from={include_file}")
        with open(include_file, errors="replace") as lines:
            patterns += lines
    # ".env" is not meant for the ones that packages bring along.
    unnamed = {folder for folder in DEPENDENCY_FOLDERS if not any(folder in pattern for pattern in patterns)}
    # A copied environment's scripts would still install into the person's own.
    folders = {folder for path in found for folder in (PurePosixPath(path), *PurePosixPath(path).parents[:-1])}
    environments = {folder for folder in folders if os.path.isfile(f"{source.root}/{folder}/pyvenv.cfg")}
    return [
        path
        for path in dict.fromkeys(found)
        if unnamed.isdisjoint(path.split("/")[:-1])
        and environments.isdisjoint([PurePosixPath(path), *PurePosixPath(path).parents])
    ]


def _copy(source: str, destination: str, source_root: str) -> None:
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    if os.path.islink(source) and relative_to(os.path.realpath(source), source_root) is None:
        os.symlink(os.path.realpath(source), destination)
    else:
        # Half a copy would pass for someone's edit, and stay. The file may be too large for `write_file`.
        draft = Path(f"{destination}.gitteam-copy")
        draft.unlink(missing_ok=True)
        try:
            shutil.copy2(source, draft, follow_symlinks=False)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
