"""Finds and loads gitteam's own modules, and gives them the names that they had in release 0.1.0.

A tool call loads thirty modules, and Python's general search for each would take longer than all its checks.
"""

from __future__ import annotations

import marshal
import os
import sys

# These are what `importlib.machinery` offers, without the time that importing it takes.
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, ModuleType
    from typing import Any

_ROOT = __file__.removesuffix("/gitteam/importer.py")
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


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("gitteam.") or name.startswith("gitteam.compat"):
            return None
        stem = f"{_ROOT}/{name.replace('.', '/')}"
        for file, folders in ((f"{stem}.py", None), (f"{stem}/__init__.py", [stem])):
            if os.access(file, os.F_OK):
                spec = ModuleSpec(name, (_Loader if folders else _LoaderWithOldNames)(name, file), origin=file)
                spec.submodule_search_locations, spec.has_location, spec.cached = folders, True, _compiled(file)
                return spec
        from gitteam.compat import old_module

        return old_module(name)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        """Take the compiled file if its header (PEP 552) names this very source. Python sees to all other cases."""
        source = os.stat(self.path)
        # No flags, and then the time and the size, in four bytes each.
        fields = (int(source.st_mtime) & 0xFFFFFFFF) << 32 | source.st_size << 64
        header = MAGIC_NUMBER + fields.to_bytes(12, "little")
        try:
            with FileIO(_compiled(self.path)) as file:
                data = file.read()
        except OSError:
            data = b""
        code: CodeType | None = marshal.loads(data[16:]) if data.startswith(header) else None
        return code if code and code.co_filename == self.path else super().get_code(fullname)


class _LoaderWithOldNames(_Loader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = self._old_name
        for owner, members in _RENAMED_MEMBERS.get(self.name, {}).items():
            for old, new in members.items():
                _add_alias(getattr(module, owner), old, new)

    def _old_name(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(f"module {self.name!r} has no attribute {attribute!r}")
        from gitteam.compat import old_name

        return old_name(self.name, attribute)


def _compiled(source: str) -> str:
    folder, _, name = source.rpartition("/")
    return f"{folder}/__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc"


def _add_alias(cls: type, old: str, new: str) -> None:
    attribute = property(lambda self: getattr(self, new), lambda self, value: setattr(self, new, value))
    setattr(cls, old, vars(cls)[new] if callable(vars(cls).get(new)) else attribute)
