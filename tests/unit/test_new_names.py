"""Tests use today's names. Only the files named test_old_* use those that gitteam/compat serves."""

import ast
import importlib
import re
from pathlib import Path

import pytest

from gitteam.importer import _RENAMED_MEMBERS

ROOT = Path(__file__).parents[2]


def is_module(name):
    path = ROOT / name.replace(".", "/")
    return path.with_suffix(".py").exists() or (path / "__init__.py").exists()


def is_current(name):
    """Whether the longest part that is a module's file itself holds what follows."""
    module, member = name, None
    while not is_module(module):
        module, _, member = module.rpartition(".")
    return member is None or member in vars(importlib.import_module(module))


def names_used(tree):
    """The dotted names that a module imports, reads from an imported module, or patches."""
    nodes = list(ast.walk(tree))
    imported = {
        alias.asname or alias.name: f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    yield from imported.values()
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(owner), member) if owner in imported:
                yield f"{imported[owner]}.{member}"
            case ast.Call(ast.Attribute(attr="setattr" | "object"), [ast.Name(owner), ast.Constant(member), *_]):
                yield f"{imported.get(owner)}.{member}"
            case ast.Constant(str(text)) if re.fullmatch(r"gitteam(\.\w+){2,}", text):
                yield text


def old_names(source):
    tree = ast.parse(source)
    renamed = {old for classes in _RENAMED_MEMBERS.values() for members in classes.values() for old in members}
    members = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)} & renamed
    return members | {name for name in names_used(tree) if name.startswith("gitteam.") and not is_current(name)}


def test_only_the_tests_of_old_names_use_them():
    modules = [path for path in ROOT.glob("tests/**/*.py") if not path.name.startswith("test_old_")]

    assert [(path.name, name) for path in modules for name in sorted(old_names(path.read_text()))] == []


@pytest.mark.parametrize(
    "source",
    [
        "from gitteam.rules.task import Task",
        "import gitteam.work.desk",
        "from gitteam.checks.pipeline import Report",
        "from gitteam.checks import pipeline; pipeline.Report",
        "from gitteam.checks import pipeline; monkeypatch.setattr(pipeline, 'Report', None)",
        "mock.patch('gitteam.work.views.board.board')",
        "task.hold",
    ],
)
def test_each_way_of_using_an_old_name_is_seen(source):
    assert len(old_names(source)) == 1
