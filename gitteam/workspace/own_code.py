"""Make a worktree's commands use its own code and its own virtual environment, not the person's."""

import os
import re
import shutil
import tomllib
from pathlib import Path

from gitteam.git.layout import Checkout, relative_to, write_file
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree

_INSTALLERS = re.compile(r"(python|pypy|pip|easy_install|activate|Activate).*")

# The folder in a scratch worktree's git dir that takes the place of shared build folders.
BUILDS = "gitteam-builds"
# The folder in a worktree's git dir that has the sitecustomize which redirects imports.
REDIRECT = "gitteam-python"
_BUILD_FOLDERS = (
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"),
    *("BUILD_DIR", "BUILDDIR", "BUILD_PATH", "OUT_DIR", "OBJDIR", "MAKEOBJDIR", "MAKEOBJDIRPREFIX", "KBUILD_OUTPUT"),
    *("MIX_BUILD_PATH", "MIX_BUILD_ROOT", "DUNE_BUILD_DIR", "SWIFTPM_BUILD_DIR", "TOX_WORK_DIR", "PYTHONPYCACHEPREFIX"),
    *("ArtifactsPath", "BaseOutputPath", "BaseIntermediateOutputPath"),
)
# The start of a value or of a list's entry, a flag such as -I, or a URL with no host.
_BEFORE_A_PATH = r"""^|(?<=[\s=:,;"'@])|(?<=-[A-Za-z])|(?<=file://)|(?<=:///)"""
_AFTER_A_PATH = r"""\s:,;"'"""
_HOLD_NO_CODE = ("TMPDIR", "TMP", "TEMP", "SSH_AUTH_SOCK")
_SET_BY_TOOLS = re.compile(r"PWD|OLDPWD|_|(GITTEAM|CLAUDE|DIRENV)_.*")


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


def kept_to_checkout(repo: Repo, checkout: Checkout, env: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Redirect paths into other checkouts to this one, and give it build folders of its own.

    Returns the new environment, and the names of the changed variables that a person may want to know of.
    """
    new = with_paths_into(repo, checkout.root, env)
    new |= _own_build_folders(checkout, new)
    return new, sorted(name for name in new if new[name] != env.get(name) and not _SET_BY_TOOLS.fullmatch(name))


def with_paths_into(repo: Repo, own_root: str, env: dict[str, str]) -> dict[str, str]:
    """Move the paths that lead into another checkout to the same place under `own_root`."""
    # If the home folder is a checkout, nearly every path lies in it, and few are its code.
    home = os.path.realpath(os.path.expanduser("~"))
    others = {one.root: one for one in repo.checkouts() if relative_to(home, one.root) is None}
    roots = sorted({*others, own_root, repo.common_dir}, key=len, reverse=True)

    def redirect(match: re.Match[str]) -> str:
        real = os.path.realpath(match[0])
        root = next((root for root in roots if relative_to(real, root) is not None), None)
        if root is None or root in (own_root, repo.common_dir):
            return match[0]
        # The person's Python environment stays, as its imports are redirected. What a teammate installed does not.
        if _is_in_python_environment(real, root) and not others[root].marker():
            return match[0]
        return own_root + real[len(root) :] + ("/" if match[0].endswith("/") else "")

    # A root with a space or the like is spelt out, or the path would end there.
    starts = [*(re.escape(root) for root in roots if re.search(f"[{_AFTER_A_PATH}]", root)), "/(?!/)"]
    paths = re.compile(f"(?:{_BEFORE_A_PATH})(?:{'|'.join(starts)})[^{_AFTER_A_PATH}]*")
    return {name: value if name in _HOLD_NO_CODE else paths.sub(redirect, value) for name, value in env.items()}


def without_teammates_additions(own_root: str, env: dict[str, str]) -> dict[str, str]:
    """Take out what `preferring_own_code` gave a teammate, so that its gates get a person's search paths."""
    path = [one for one in env.get("PATH", os.defpath).split(os.pathsep) if one != f"{own_root}/.venv/bin"]
    python_path = [one for one in env.get("PYTHONPATH", "").split(os.pathsep) if not one.endswith(f"/{REDIRECT}")]
    return env | {"PATH": os.pathsep.join(dict.fromkeys(path)), "PYTHONPATH": os.pathsep.join(python_path)}


def relink_workspace_packages(repo: Repo, checkout: Checkout) -> list[str]:
    """Make a node_modules that is a link into another checkout serve this one's workspace packages.

    Such a link becomes a folder of links. Returns the folders that were changed.
    """
    manifests = (path for path in Worktree(checkout).tracked() if os.path.basename(path) == "package.json")
    folders = {"node_modules", *(os.path.join(os.path.dirname(path), "node_modules") for path in manifests)}
    roots, changed = sorted((one.root for one in repo.checkouts()), key=len, reverse=True), []
    for folder in sorted(folders):
        link = Path(checkout.root, folder)
        # A link on the way would lead out of the worktree.
        if not (link.is_symlink() and link.is_dir() and link.parent.resolve() == link.parent):
            continue
        theirs = _packages_in(link.resolve())
        ours = {name: _in_own_checkout(path, checkout, roots) for name, path in theirs.items()}
        if ours != theirs:
            link.unlink()
            for name, path in ours.items():
                (link / name).parent.mkdir(parents=True, exist_ok=True)
                (link / name).symlink_to(path)
            changed.append(folder)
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


def _packages_in(node_modules: Path) -> dict[str, str]:
    """Map each package and program, by its path in the folder, to where it really is."""
    found = {}
    for entry in node_modules.iterdir():
        is_group = (entry.name.startswith("@") or entry.name == ".bin") and entry.is_dir()
        for one in entry.iterdir() if is_group else [entry]:
            found[str(one.relative_to(node_modules))] = os.path.realpath(one)
    return found


def _in_own_checkout(path: str, checkout: Checkout, roots: list[str]) -> str:
    """Move a path of another checkout's code to this one. An installed package stays where it is."""
    inside = next((inside for root in roots if (inside := relative_to(path, root)) is not None), None)
    return path if inside is None or "node_modules" in inside.split("/") else os.path.join(checkout.root, inside)


def _is_in_python_environment(path: str, root: str) -> bool:
    folders = (folder for folder in (Path(path), *Path(path).parents) if relative_to(str(folder), root))
    return any(os.path.exists(folder / sign) for folder in folders for sign in ("pyvenv.cfg", "conda-meta"))


def _own_build_folders(checkout: Checkout, env: dict[str, str]) -> dict[str, str]:
    """Replace the build folders that lie outside the checkout. A tool that goes by file times would trust them."""
    wanted = _cargo_folders(checkout, env) | {name: env[name] for name in _BUILD_FOLDERS if env.get(name)}
    return {
        name: f"{checkout.root}/target" if name.startswith("CARGO_") else f"{checkout.git_dir}/{BUILDS}/{name}/"
        for name, folder in wanted.items()
        if relative_to(os.path.realpath(os.path.join(checkout.root, folder)), checkout.root) is None
    }


def _cargo_folders(checkout: Checkout, env: dict[str, str]) -> dict[str, str]:
    """Read the build folders from Cargo's configuration, by the names of the variables that override them."""
    top = Path(checkout.root)
    user = Path(env.get("CARGO_HOME") or f"{env.get('HOME') or os.path.expanduser('~')}/.cargo")
    found = {}
    # The nearest file wins, so it is read last.
    for folder in (user, *(above / ".cargo" for above in (*reversed(top.parents), top))):
        for file in (folder / "config.toml", folder / "config"):
            try:
                build = tomllib.loads(file.read_text("utf-8-sig", errors="replace")).get("build")
            except (OSError, tomllib.TOMLDecodeError):
                # Cargo itself reports a file that it cannot read.
                continue
            for key, name in (("target-dir", "CARGO_BUILD_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")):
                if isinstance(build, dict) and isinstance(value := build.get(key), str):
                    spelt = value.replace("{workspace-root}", checkout.root).replace("{cargo-cache-home}", str(user))
                    found[name] = str(folder.parent / spelt)
    return found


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
    folder = f"{checkout.git_dir}/{REDIRECT}"
    others = [other.root for other in repo.checkouts() if other.root != checkout.root]
    source = Path(__file__).with_name("redirect_imports.py").read_text()
    call = f"\nredirect({checkout.root!a}, {others!a}, {repo.common_dir!a})\nrun_shadowed_module()\n"
    write_file(f"{folder}/sitecustomize.py", (source + call).encode())
    return folder
