"""Keeps every public name of release 0.1.0 importable. New programs use `gitteam.api`.

Only `gitteam/importer.py` imports from here. Each module beside this one has the table for one package of 0.1.0, and
is loaded only when one of its old names is asked for.
"""

from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

from gitteam.compat.old_modules import Names, spec_of

_PACKAGES = (
    "agents",
    "checks",
    "cli",
    "forge",
    "git",
    "guards",
    "install",
    "ledger",
    "rules",
    "team",
    "work",
    "workspace",
)


def old_module(name: str) -> ModuleSpec | None:
    """Stand in for a module that is gone. None if there never was one of that name."""
    return spec_of(name, _table(name))


def old_name(module: str, attribute: str) -> Any:
    """Find what a module of today has lost. Raises `AttributeError` if it never had that name."""
    names = _table(module).get(module)
    if names is None or attribute not in names.changed:
        raise AttributeError(f"module {module!r} has no attribute {attribute!r}")
    return names.changed[attribute]


def _table(module: str) -> dict[str, Names]:
    package = module.split(".")[1]
    return dict(import_module(f"{__name__}.{package}").MODULES) if package in _PACKAGES else {}
