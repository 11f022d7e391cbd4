"""Put gitteam's git hooks beside a project's own.

A teammate's worktree gets a hooks folder of its own that chains to the project's hooks.
The main checkout gets only the merge guard.
"""

import os
import re

from gitteam.git.layout import Checkout, relative_to, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install.assets import install_script
from gitteam.install.excludes import exclude
from gitteam.text import quoted

GUARD_HOOK = "reference-transaction"
DISPLACED_SUFFIX = ".before-gitteam"
_GUARD_SIGNATURE = b"gitteam's merge guard"
_INCLUDED_CONFIG = "gitteam/teammate.config"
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


def teammate_hooks_folder(repo: Repo) -> str:
    return f"{repo.local_dir}/hooks"


def project_hooks_folder(repo: Repo) -> str:
    """Where git looks for hooks in the main checkout."""
    configured = os.path.expanduser(repo.config.get("core.hookspath", f"{repo.common_dir}/hooks"))
    return os.path.realpath(
        os.path.join(repo.main_checkout.root if repo.main_checkout else repo.common_dir, configured)
    )


def install_teammate_hooks(repo: Repo) -> None:
    folder, project = teammate_hooks_folder(repo), project_hooks_folder(repo)
    own = {name: f"{project}/{name}" for name in _CHAINED_IF_PRESENT}
    if is_merge_guard(own[GUARD_HOOK]):
        own[GUARD_HOOK] += DISPLACED_SUFFIX
    main_root = repo.main_checkout.root if repo.main_checkout else repo.common_dir
    for name in (*_ALWAYS_CHAINED, *(name for name, path in own.items() if os.path.exists(path))):
        install_script("githooks/teammate-hook", f"{folder}/{name}", main_root=main_root)
    escaped = folder.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    write_file(f"{repo.common_dir}/{_INCLUDED_CONFIG}", os.fsencode(f'[core]\n\thooksPath = "{escaped}"\n'))


def include_key(checkout: Checkout) -> str:
    """`extensions.worktreeConfig` would be simpler, but it breaks bare and submodule repositories."""
    admin_name = re.sub(r"([\\*?\[])", r"\\\1", os.path.basename(checkout.git_dir))
    return f"includeIf.gitdir:./worktrees/{admin_name}.path"


def activate(repo: Repo, checkout: Checkout) -> None:
    """Call it under the team lock, and after `worktree.setup`: hook managers refuse under a hooksPath."""
    repo.git("config", "--local", include_key(checkout), _INCLUDED_CONFIG)


def is_merge_guard(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as script:
        return _GUARD_SIGNATURE in script.read(400)


def install_merge_guard(repo: Repo) -> str | None:
    """Returns why it could not be installed, if so."""
    folder = project_hooks_folder(repo)
    hook = f"{folder}/{GUARD_HOOK}"
    if relative_to(folder, repo.common_dir) is None:
        main = repo.main_checkout
        in_tree = relative_to(hook, main.root) if main else None
        if main is None or in_tree is None:
            return f"its hooks folder {quoted(folder)} lies outside this repository"
        if os.path.lexists(hook) and not is_merge_guard(hook):
            return f"the project has its own {quoted(in_tree)}"
        if not Worktree(main).tracked(in_tree):
            exclude(repo, main, in_tree)
    elif os.path.lexists(hook) and not is_merge_guard(hook):
        if os.path.lexists(hook + DISPLACED_SUFFIX):
            return f"both {quoted(hook)} and {GUARD_HOOK}{DISPLACED_SUFFIX} beside it hold other hooks"
        os.rename(hook, hook + DISPLACED_SUFFIX)
    install_script("githooks/merge-guard", hook, common_dir=repo.common_dir)
    return None
