"""Every name that 0.1.0 offered (see tests/fixtures/make_names.py) can be imported, and takes its old arguments."""

import ast
import importlib
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

OFFERED = (Path(__file__).parents[1] / "fixtures/names-0.1.0.txt").read_text().splitlines()


def has_member(cls, name):
    """An attribute that only instances have shows in the class's source."""
    if hasattr(cls, name) or name in getattr(cls, "__annotations__", ()):
        return True
    sources = (inspect.getsource(one) for one in cls.__mro__ if one.__module__.startswith("gitteam"))
    return any(re.search(rf"self\.{name}\b[^=\n(]*= ", source) for source in sources)


def wrong_signature(function, parameters, skip_first):
    old = inspect.signature(eval(f"lambda {parameters}: None")).parameters.values()
    new = list(inspect.signature(function).parameters.values())[skip_first:]
    by_name = {one.name: one for one in new}
    positional = [one.name for one in old if one.kind is not one.KEYWORD_ONLY]
    kept = all(
        one.name in by_name and (one.default is one.empty or by_name[one.name].default is not one.empty) for one in old
    )
    added = [one for one in new if one.name not in {earlier.name for earlier in old}]
    in_order = [one.name for one in new[: len(positional)]] == positional
    if not (kept and in_order and all(one.default is not one.empty for one in added)):
        return f"now takes ({', '.join(map(str, by_name))})"
    return None


def problem_with(line):
    module, _, name = line.partition(":")
    path, is_called, parameters = name.removesuffix(")").partition("(")
    owner, _, member = path.partition(".")
    found = importlib.import_module(module)
    found = getattr(found, owner) if owner else found
    if member and not has_member(found, member):
        return "is missing"
    if not is_called:
        return None
    is_method = bool(member) and inspect.isfunction(inspect.getattr_static(found, member))
    return wrong_signature(getattr(found, member) if member else found, parameters, is_method)


def problems():
    for line in OFFERED:
        try:
            problem = problem_with(line)
        except (ImportError, AttributeError) as error:
            problem = str(error)
        if problem:
            yield f"{line}: {problem}"


def python(code):
    """In a process of its own: old names change classes, which other tests must see as they are."""
    return subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=False)


def test_every_old_name_resolves_with_its_arguments():
    done = python(f"import json, runpy; print(json.dumps(list(runpy.run_path({__file__!r})['problems']())))")

    assert json.loads(done.stdout or "null") == [], done.stderr


def test_old_names_are_the_new_objects_under_their_old_keywords():
    done = python("""if True:
        import dataclasses
        from gitteam.rules.task import Hold, Task
        from gitteam.model import task as new
        made = Task("a-1", "a", "r", "", "team/a", "", "", hold=Hold("stuck", "why"))
        assert type(made) is new.Task and made.block is made.hold
        assert dataclasses.replace(made, hold=None).block is None
    """)

    assert done.returncode == 0, done.stderr


def test_a_name_that_never_existed_is_still_an_error():
    assert "ModuleNotFoundError" in python("import gitteam.agents.nothing").stderr
    assert "ImportError" in python("from gitteam.work.desk import nothing").stderr
    assert "ImportError" in python("from gitteam.git.layout import nothing").stderr


def test_only_the_importer_imports_the_compatibility_package():
    package = Path(importlib.import_module("gitteam").__file__).parent
    importers = {
        str(path.relative_to(package))
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom) and "compat" in ast.unparse(node)
    }

    assert {path for path in importers if not path.startswith("compat/")} == {"importer.py"}
