"""The hook managers that a project uses, and whether their hooks are in place for gitteam to chain to."""

import os
from pathlib import Path

from gitteam.errors import Finding
from gitteam.git.repo import Repo
from gitteam.install.git_hooks import project_hooks_folder, uses_lefthook

_INSTALL = {"husky": "npx husky", "lefthook": "lefthook install", "pre-commit": "pre-commit install"}


def configured_managers(repo: Repo) -> list[str]:
    root = (repo.main_checkout or repo.here).root
    present = {
        "husky": os.path.isdir(f"{root}/.husky"),
        "lefthook": uses_lefthook(root),
        "pre-commit": os.path.isfile(f"{root}/.pre-commit-config.yaml"),
    }
    return [name for name, found in present.items() if found]


def uninstalled_managers(repo: Repo) -> list[Finding]:
    if not (managers := configured_managers(repo)):
        return []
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
            f"the project is set up for {name}, whose hooks are not installed and so run in no worktree",
            f"to have them, run {_INSTALL[name]} in the main checkout",
        )
        for name in managers
        if not installed[name]
    ]
