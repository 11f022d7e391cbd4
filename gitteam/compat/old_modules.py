"""Stand in for modules that are gone, and for arguments that have been renamed."""

import functools
import inspect
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any


class Names:
    """The names of one old module. Those not in `changed` are in `home`, as they were."""

    def __init__(self, home: ModuleType | None = None, /, **changed: Any) -> None:
        self.home = home
        self.changed = changed


def old_keywords(function: Callable[..., Any], **renamed: str) -> Callable[..., Any]:
    """The function with its earlier signature. `renamed` gives the new keyword for each old one."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords_now(keywords))

    def keywords_now(keywords: dict[str, Any]) -> dict[str, Any]:
        # `dataclasses.replace` passes every field by its new name too, so the old name must win.
        old = {renamed[key]: value for key, value in keywords.items() if key in renamed}
        return {key: value for key, value in keywords.items() if key not in renamed} | old

    signature, old_names = inspect.signature(function), {new: old for old, new in renamed.items()}
    parameters = [one.replace(name=old_names.get(one.name, one.name)) for one in signature.parameters.values()]
    vars(call)["__signature__"] = signature.replace(parameters=parameters)
    return call


def old_fields(cls: Any, method: str = "__init__", /, **renamed: str) -> Any:
    """The class itself, whose constructor or named method from now on takes the old keywords too."""
    setattr(cls, method, old_keywords(getattr(cls, method), **renamed))
    return cls


def spec_of(name: str, table: Mapping[str, Names]) -> ModuleSpec | None:
    is_package = any(old.startswith(f"{name}.") for old in table)
    if name not in table and not is_package:
        return None
    loader: Any = _Loader(table.get(name, Names()))
    return ModuleSpec(name, loader, is_package=is_package)


class _Loader:
    def __init__(self, names: Names) -> None:
        self._names = names

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = _OldModule(spec.name)
        vars(module).update(self._names.changed, _home=self._names.home)
        vars(module)["__doc__"] = self._names.changed.get("__doc__") or (self._names.home and self._names.home.__doc__)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run."""

    def get_code(self, name: str) -> CodeType:
        """For `python -m`, with which a run that 0.1.0 began starts its workers."""
        assert self._names.home is not None
        return compile(
            f"import runpy; runpy.run_module({self._names.home.__name__!r}, run_name='__main__')", name, "exec"
        )


class _OldModule(ModuleType):
    """Reads and writes go to the module that took its place."""

    def __getattr__(self, name: str) -> Any:
        home = vars(self)["_home"]
        if name == "__all__":
            return [one for one in dir(self) if not one.startswith("_")]
        if home is None or name.startswith("__"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(home, name)

    def __setattr__(self, name: str, value: Any) -> None:
        home = vars(self)["_home"]
        if home and name in vars(home) and name not in vars(self) and not name.startswith("__"):
            setattr(home, name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        home = vars(self)["_home"]
        return sorted({*vars(self), *(vars(home) if home else ())})
