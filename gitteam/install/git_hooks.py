"""Install gitteam's git hooks so that the project's own hooks keep running.

A teammate's worktree uses a separate hooks folder, whose scripts call the project's hooks.
The main checkout gets only the merge guard. The project's hooks often come from a hook manager,
so this module also reports a manager that is configured but not installed.
"""

import os
import re
from collections.abc import Sequence

from gitteam.errors import Finding
from gitteam.git import config
from gitteam.git.layout import (
    Checkout,
    delete_file,
    linked_checkouts,
    read_bytes,
    relative_to,
    teammate_checkouts,
    write_file,
)
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import originals
from gitteam.install.assets import install_script, is_damaged
from gitteam.model.names import INCLUDED_CONFIG
from gitteam.text import quoted

GUARD_HOOK = "reference-transaction"
DISPLACED_SUFFIX = ".before-gitteam"
# In a worktree's git dir: names the hooks folder that its setup chose. githooks/teammate-hook reads it.
CHOSEN_HOOKS = "gitteam-project-hooks"
_GUARD_SIGNATURE = b"gitteam's merge guard"
_HOOK_SIGNATURE = b"gitteam's hook for a teammate's worktree"
_GUARDING = ("pre-commit", "prepare-commit-msg", "pre-push")
_ALWAYS_CHAINED = (
    "applypatch-msg",
    "commit-msg",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
    "sendemail-validate",
)
# Git calls these many times a command, so they are chained only if the project has them.
_CHAINED_IF_PRESENT = (GUARD_HOOK, "post-index-change")

_INSTALL_COMMANDS = {"husky": "npx husky", "lefthook": "lefthook install", "pre-commit": "pre-commit install"}


def teammate_hooks_folder(repo: Repo) -> str:
    return f"{repo.local_dir}/hooks"


def project_hooks_folder(repo: Repo) -> str:
    """Where git looks for hooks in the main checkout."""
    configured = os.path.expanduser(repo.config.get("core.hookspath", f"{repo.common_dir}/hooks"))
    return os.path.realpath(os.path.join(_main_root(repo), configured))


def merge_guard_path(repo: Repo) -> str:
    return f"{project_hooks_folder(repo)}/{GUARD_HOOK}"


def _main_root(repo: Repo) -> str:
    return repo.main_checkout.root if repo.main_checkout else repo.common_dir


def install_teammate_hooks(repo: Repo) -> None:
    """Write the teammates' hooks, and turn them on in every existing worktree. Call it under the team lock."""
    write_teammate_hooks(repo)
    for checkout in teammate_checkouts(repo.common_dir).values():
        activate(repo, checkout)


def write_teammate_hooks(repo: Repo) -> None:
    folder, project = teammate_hooks_folder(repo), project_hooks_folder(repo)
    own = {name: f"{project}/{name}" for name in _CHAINED_IF_PRESENT}
    if is_merge_guard(own[GUARD_HOOK]):
        own[GUARD_HOOK] += DISPLACED_SUFFIX
    main_root = _main_root(repo)
    names = [*_ALWAYS_CHAINED, *(name for name, path in own.items() if os.path.exists(path))]
    # post-index-change runs before pre-commit, in time to put back a hook that lefthook has replaced.
    if uses_lefthook(main_root):
        names.append("post-index-change")
    for name in names:
        install_script("githooks/teammate-hook", f"{folder}/{name}", main_root=main_root)


def replaced_teammate_hooks(repo: Repo) -> list[str]:
    """List the guarding hooks that are missing, not executable, or overwritten by another tool."""
    paths = {name: f"{teammate_hooks_folder(repo)}/{name}" for name in _GUARDING}
    return [name for name, path in paths.items() if not (_has(path, _HOOK_SIGNATURE) and os.access(path, os.X_OK))]


def damaged_files(repo: Repo) -> list[str]:
    """List the installed hooks that are empty, cut short or zeroed, and the config file that turns them on if it is."""
    hooks = (f"{teammate_hooks_folder(repo)}/{name}" for name in (*_ALWAYS_CHAINED, *_CHAINED_IF_PRESENT))
    found = [path for path in hooks if is_damaged("githooks/teammate-hook", path)]
    found += [path for path in _merge_guard_places(repo) if is_damaged("githooks/merge-guard", path)]
    data = read_bytes(included := f"{repo.common_dir}/{INCLUDED_CONFIG}")
    if data is not None and (b"\0" in data or not data.endswith(b'"\n')):
        found.append(included)
    return found


def rewrite(repo: Repo, damaged: Sequence[str]) -> None:
    """Write the teammates' hooks again, and the config file and the merge guard if they are among `damaged`."""
    if (included := f"{repo.common_dir}/{INCLUDED_CONFIG}") in damaged:
        write_file(included, _included_config(repo))
    for path in set(damaged).intersection(_merge_guard_places(repo)):
        install_script("githooks/merge-guard", path)
    write_teammate_hooks(repo)


def _merge_guard_places(repo: Repo) -> list[str]:
    return [path for path in originals.remembered_paths(repo) if path.endswith(f"/{GUARD_HOOK}")]


def include_key(checkout: Checkout) -> str:
    """Return the config key that turns the hooks on for a worktree that cannot have a config file of its own."""
    admin_name = re.sub(r"([\\*?\[])", r"\\\1", os.path.basename(checkout.git_dir))
    return f"includeIf.gitdir:./worktrees/{admin_name}.path"


def activate(repo: Repo, checkout: Checkout) -> None:
    """Turn the hooks on in a worktree. Call it under the team lock.

    Call it after `worktree.setup`, because hook managers refuse to install while core.hooksPath is set.
    An includeIf is the last resort, since Claude Code makes no worktree in a repository that has one.
    """
    folder = teammate_hooks_folder(repo)
    if config.can_configure_worktrees(repo):
        _unset_hooks_path(repo, checkout)
        config.add_for_worktree(repo, checkout, "core.hooksPath", folder)
        return
    write_file(f"{repo.common_dir}/{INCLUDED_CONFIG}", _included_config(repo))
    # Removing and adding the key puts it last in the file, where it overrides any other hooksPath.
    config.unset(repo, include_key(checkout))
    config.change(repo, include_key(checkout), INCLUDED_CONFIG)


def _included_config(repo: Repo) -> bytes:
    escaped = teammate_hooks_folder(repo).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return os.fsencode(f'[core]\n\thooksPath = "{escaped}"\n')


def deactivate(repo: Repo, checkout: Checkout) -> None:
    _unset_hooks_path(repo, checkout)
    if os.path.exists(f"{repo.common_dir}/{INCLUDED_CONFIG}"):
        config.unset(repo, include_key(checkout))


def deactivate_gone(repo: Repo) -> None:
    """Remove the config that no teammate needs. Git reuses a deleted worktree's name, perhaps for a person's."""
    deactivate_all(repo, but=[include_key(checkout) for checkout in teammate_checkouts(repo.common_dir).values()])


def deactivate_all(repo: Repo, but: Sequence[str] = ()) -> None:
    """Turn the hooks off in every worktree whose `include_key` is not in `but`."""
    # Not only the teammates': `git worktree add` copies the config of the worktree that it runs in.
    for checkout in linked_checkouts(repo.common_dir):
        if include_key(checkout) not in but:
            _unset_hooks_path(repo, checkout)
    for key in _include_keys(repo):
        if key not in but:
            config.unset(repo, key)
    config.release_worktree_config(repo)


def replace_includes(repo: Repo) -> None:
    """Give each worktree that has an includeIf a config of its own instead. Call it under the team lock."""
    keys = _include_keys(repo)
    for checkout in teammate_checkouts(repo.common_dir).values():
        if include_key(checkout) in keys:
            activate(repo, checkout)
    for key in keys:
        config.unset(repo, key)
    delete_file(f"{repo.common_dir}/{INCLUDED_CONFIG}")


def _include_keys(repo: Repo) -> list[str]:
    entries = config.local_entries(repo)
    return [key.replace("includeif.", "includeIf.", 1) for key, value in entries if value == INCLUDED_CONFIG]


def _unset_hooks_path(repo: Repo, checkout: Checkout) -> None:
    # Matched by its end, as the repository may have been moved.
    config.unset_for_worktree(repo, checkout, "core.hooksPath", "/gitteam/hooks")


def is_merge_guard(path: str) -> bool:
    return _has(path, _GUARD_SIGNATURE)


def merge_guard_obstacle(repo: Repo) -> str | None:
    """Say why the merge guard cannot be installed, or return None if it can."""
    folder, main = project_hooks_folder(repo), repo.main_checkout
    hook = f"{folder}/{GUARD_HOOK}"
    taken = os.path.lexists(hook) and not is_merge_guard(hook)
    if relative_to(folder, repo.common_dir) is not None:
        both = f"both {quoted(hook)} and {GUARD_HOOK}{DISPLACED_SUFFIX} beside it hold other hooks"
        return both if taken and os.path.lexists(hook + DISPLACED_SUFFIX) else None
    in_tree = relative_to(hook, main.root) if main else None
    if in_tree is None:
        return f"its hooks folder {quoted(folder)} lies outside this repository"
    return f"the project has its own {quoted(in_tree)}" if taken else None


def install_merge_guard(repo: Repo) -> str | None:
    """Install the merge guard. Returns the reason if it cannot be installed."""
    if obstacle := merge_guard_obstacle(repo):
        return obstacle
    hook, main = merge_guard_path(repo), repo.main_checkout
    originals.remember(repo, hook)
    if os.path.lexists(hook) and not is_merge_guard(hook):
        os.rename(hook, hook + DISPLACED_SUFFIX)
    in_tree = relative_to(hook, main.root) if main and relative_to(hook, repo.common_dir) is None else None
    if main and in_tree and not Worktree(main).tracked(in_tree):
        originals.exclude(repo, main, in_tree)
    install_script("githooks/merge-guard", hook)
    return None


def remove_merge_guard(repo: Repo) -> None:
    """Remove the merge guard from every folder that it was installed in. A hook that has replaced it stays."""
    for hook in {merge_guard_path(repo), f"{repo.common_dir}/hooks/{GUARD_HOOK}", *_merge_guard_places(repo)}:
        # Hook managers rename an existing hook to one of these names.
        for place in filter(is_merge_guard, (hook, f"{hook}.old", f"{hook}.legacy")):
            if os.path.lexists(hook + DISPLACED_SUFFIX):
                os.replace(hook + DISPLACED_SUFFIX, place)
            else:
                originals.delete(repo, place)


def uses_lefthook(root: str) -> bool:
    import glob

    return any(glob.glob(pattern, root_dir=root) for pattern in ("lefthook.*", ".lefthook.*", ".config/lefthook.*"))


def configured_managers(repo: Repo) -> list[str]:
    root = (repo.main_checkout or repo.here).root
    present = {
        "husky": os.path.isdir(f"{root}/.husky"),
        "lefthook": uses_lefthook(root),
        "pre-commit": os.path.isfile(f"{root}/.pre-commit-config.yaml"),
    }
    return [name for name, found in present.items() if found]


def uninstalled_managers(repo: Repo) -> list[Finding]:
    """Report the hook managers that the project is configured for, but whose hooks are not installed."""
    if not (managers := configured_managers(repo)):
        return []
    from pathlib import Path

    folder = Path(project_hooks_folder(repo))
    hooks = [hook for hook in folder.glob("*") if hook.is_file() and not hook.suffix and os.access(hook, os.X_OK)]
    scripts = b"".join(hook.read_bytes() for hook in hooks)
    installed = {
        "husky": ".husky" in folder.parts,
        "lefthook": b"lefthook" in scripts,
        # prek reads the same file.
        "pre-commit": b"hook-impl" in scripts,
    }
    return [
        Finding(
            "hook-manager",
            f"the project is set up for {name}, whose hooks are not installed in the main checkout",
            f"to have them, run {_INSTALL_COMMANDS[name]} there",
        )
        for name in managers
        if not installed[name]
    ]


def _has(path: str, signature: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as script:
        return signature in script.read(400)
