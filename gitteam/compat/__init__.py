"""Keeps every public name of release 0.1.0 importable. New programs use `gitteam.api`.

The package's root installs the finder below, and nothing else imports from here. Each module beside this one
has the table for one package of 0.1.0, and is loaded only when one of its old names is asked for.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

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
# By module and class, each member's old name and its new one. A program can come by an instance with no old
# import, so these aliases are added as the module loads.
_RENAMED_MEMBERS = {
    "gitteam.checks.attribution": {"Attribution": {"is_signed": "is_attributed", "signed": "attributed"}},
    "gitteam.checks.pipeline": {"GateReport": {"holds": "still_valid"}},
    "gitteam.checks.ranges": {
        "ProposedChange": {"judgement": "result"},
        "RangeResult": {"units": "segments"},
        "SegmentResult": {"unit": "segment"},
    },
    "gitteam.checks.segments": {"Splitter": {"units": "segments"}},
    "gitteam.ledger.guard_cache": {"GuardCache": {"latest_news": "latest_message", "seat": "write_context"}},
    "gitteam.ledger.snapshot": {"Snapshot": {"seat": "write_context"}},
    "gitteam.model.task": {"Task": {"hold": "block"}},
    "gitteam.rules.path_matching": {"PatternIndex": {"drawers": "buckets"}},
    "gitteam.model.state": {"Progress": {"is_held_up": "stopped_at_failure", "must_listen_first": "must_read_first"}},
}


def serve_old_names() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("gitteam.") or name.startswith(__name__):
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        # With no origin it is a folder that an upgrade in place has left behind, holding only __pycache__.
        if spec is None or spec.origin is None:
            from gitteam.compat.old_modules import spec_of

            return spec_of(name, _table(name))
        if spec.submodule_search_locations is None:
            _add_old_names_after_loading(name, spec.loader)
        return spec


def _add_old_names_after_loading(name: str, loader: Any) -> None:
    load = loader.exec_module

    def old_name(attribute: str) -> Any:
        names = None if attribute.startswith("_") else _table(name).get(name)
        if names is None or attribute not in names.changed:
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return names.changed[attribute]

    def load_and_add(module: ModuleType) -> None:
        load(module)
        if module.__name__ == name:
            vars(module)["__getattr__"] = old_name
            for owner, members in _RENAMED_MEMBERS.get(name, {}).items():
                for old, new in members.items():
                    _add_alias(getattr(module, owner), old, new)

    loader.exec_module = load_and_add


def _add_alias(cls: type, old: str, new: str) -> None:
    attribute = property(lambda self: getattr(self, new), lambda self, value: setattr(self, new, value))
    setattr(cls, old, vars(cls)[new] if callable(vars(cls).get(new)) else attribute)


def _table(module: str) -> dict[str, Any]:
    if (package := module.split(".")[1]) not in _PACKAGES:
        return {}
    return dict(__import__(f"{__name__}.{package}", fromlist=["MODULES"]).MODULES)
