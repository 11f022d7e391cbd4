"""Installed as sitecustomize for a worktree's commands: what would come from another checkout comes from this one.

An editable install points at the checkout that it was made in, so tests in a worktree would pass on that
checkout's code. This runs in the project's Python, which may be much older, and imports nothing of gitteam.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def redirect(here: str, others: "list[str]", git_dir: str) -> None:
    # An environment may lie inside another checkout, and is no part of its code.
    fixed = [here, git_dir, os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix)]
    # Under a stand-in, the environment that has the packages is not sys.prefix.
    tops = (os.path.realpath(entry + "/../../..") for entry in sys.path if entry.endswith("/site-packages"))
    fixed += [top for top in tops if os.path.isfile(top + "/pyvenv.cfg")]

    def moved(path: str) -> str:
        real = os.path.realpath(path)
        root = max((root for root in others + fixed if (real + "/").startswith(root + "/")), key=len, default=None)
        if root is None or root not in others or "/site-packages/" in real + "/":
            return path
        return here + real[len(root) :]

    entries = []
    for entry in sys.path:
        is_strict = os.path.basename(entry.rstrip("/")).startswith("__editable__.") and os.path.isdir(entry)
        entries += _sources_of(entry) if is_strict and moved(entry) != entry else [entry]
    sys.path[:] = [moved(entry) if os.path.isabs(entry) else entry for entry in entries]
    for position, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", "").lower():
            sys.meta_path[position] = _Redirected(finder, moved)


def _sources_of(links: str) -> "list[str]":
    """Find the source folders behind setuptools' strict editable install, which is a folder of links to their files."""
    sources = []
    for name in sorted(set(os.listdir(links)) - {"__pycache__"}):
        top = os.path.join(links, name)
        inside = (os.path.join(folder, file) for folder, _, files in os.walk(top) for file in files)
        link = next(filter(os.path.islink, inside), top)
        real, ending = os.path.realpath(link), link[len(links.rstrip("/")) :]
        if os.path.islink(link) and real.endswith(ending):
            sources.append(real[: -len(ending)])
        else:
            cause = "gitteam: " + name + " is missing here, as its strict editable install belongs to another checkout"
            sys.stderr.write(cause + "; have a person install it without editable_mode=strict, or in worktree.setup\n")
    return sorted(set(sources), key=sources.index)


class _Redirected:
    """Wraps the import hook of an editable install."""

    def __init__(self, finder: "Any", moved: "Callable[[str], str]") -> None:
        self._finder = finder
        self._moved = moved

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec = self._finder.find_spec(name, path, target)
        if spec is None or not spec.origin or not os.path.isabs(spec.origin):
            return spec
        origin = self._moved(spec.origin)
        if origin == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


def run_shadowed_module() -> None:
    """Run the project's or the system's sitecustomize, since Python imports only the first that it finds."""
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if not entry.endswith("/gitteam-python")])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])
