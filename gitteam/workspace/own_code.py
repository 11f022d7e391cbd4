"""Make a worktree's commands use its own code and its own virtual environment, not the person's."""

import os
import re
import shutil
from pathlib import Path

from gitteam.git.layout import Checkout, relative_to, write_file
from gitteam.git.repo import Repo

_INSTALLERS = re.compile(r"(python|pypy|pip|easy_install|activate|Activate).*")


def preferring_own_code(repo: Repo, checkout: Checkout, env: dict[str, str]) -> dict[str, str]:
    """Point PATH, PYTHONPATH and VIRTUAL_ENV at the worktree."""
    main, root = repo.main_checkout, checkout.root
    path = [f"{root}/.venv/bin"] if os.path.isdir(f"{root}/.venv/bin") else []
    for folder in env.get("PATH", os.defpath).split(os.pathsep):
        inside = relative_to(os.path.realpath(folder), main.root) if main and os.path.isabs(folder) else None
        path += [f"{root}/{inside}", folder] if inside and os.path.isdir(f"{root}/{inside}") else [folder]
    python_path = filter(None, [_import_redirect(repo, checkout), env.get("PYTHONPATH")])
    changed = env | {"PATH": os.pathsep.join(dict.fromkeys(path)), "PYTHONPATH": os.pathsep.join(python_path)}
    if os.path.isdir(f"{root}/.venv"):
        changed["VIRTUAL_ENV"] = f"{root}/.venv"
    # `uv run` installs the project into the environment that this names.
    changed.pop("UV_PROJECT_ENVIRONMENT", None)
    return changed


def without_persons_environment(checkout: Checkout, env: dict[str, str]) -> dict[str, str]:
    """Hide the person's virtual environment from setup, or `pip install -e .` would point it at this worktree."""
    named = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "PIP_PYTHON")
    path = [f"{checkout.root}/.venv/bin"]
    for folder in env.get("PATH", os.defpath).split(os.pathsep):
        settings = Path(folder).parent / "pyvenv.cfg"
        if os.path.isdir(folder) and settings.is_file() and relative_to(folder, checkout.root) is None:
            path.append(_tools_only(folder, f"{checkout.git_dir}/gitteam-tools/{len(path)}"))
            # The Python that the environment was made from takes its place.
            path += re.findall(r"^home *= *(.+)$", settings.read_text(errors="replace"), re.MULTILINE)
        else:
            path.append(folder)
    kept = {name: value for name, value in env.items() if name not in named}
    return kept | {"PATH": os.pathsep.join(path), "PIP_REQUIRE_VIRTUALENV": "1"}


def _tools_only(folder: str, links: str) -> str:
    """Fill `links` with links to the tools in `folder`, such as uv, but not to its Python or pip."""
    shutil.rmtree(links, ignore_errors=True)
    os.makedirs(links)
    for name in os.listdir(folder):
        if not _INSTALLERS.fullmatch(name):
            os.symlink(os.path.abspath(f"{folder}/{name}"), f"{links}/{name}")
    return links


def _import_redirect(repo: Repo, checkout: Checkout) -> str:
    """Write the sitecustomize that redirects imports, and return its folder for PYTHONPATH."""
    folder = f"{checkout.git_dir}/gitteam-python"
    others = [other.root for other in repo.checkouts() if other.root != checkout.root]
    source = Path(__file__).with_name("redirect_imports.py").read_text()
    call = f"\nredirect({checkout.root!a}, {others!a}, {repo.common_dir!a})\nrun_shadowed_module()\n"
    write_file(f"{folder}/sitecustomize.py", (source + call).encode())
    return folder
