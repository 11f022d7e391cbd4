"""Disable each rule in turn, in a copy of the project, and see that some test fails: python tests/disable_rules.py

A rule is a function in gitteam/rules/ or model/actor.py that returns findings, or a branch that makes one, there or in
the guards.
"""

import ast
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import yaml

from gitteam.model import rules as table

ROOT = Path(__file__).parents[1]
DEPENDENCIES = Path(yaml.__file__).parents[1]
NOTHING = {"list[Finding]": "[]", "Finding | None": "None", "Iterator[Finding]": "iter(())"}
TESTS_FAILED = 1
# Tried when no test that names the rule has failed.
GUARD_TESTS = ["tests/unit", "tests/scenarios/test_tool_guard.py"]


def functions(path):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.FunctionDef)]


def called(node):
    calls = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
    return {getattr(func, "id", None) or getattr(func, "attr", None) for func in calls}


def rule_id(node):
    """The id that a literal, or a constant of the table, stands for."""
    name = getattr(node, "id", None) or getattr(node, "attr", None)
    value = node.value if isinstance(node, ast.Constant) else vars(table).get(name)
    return value if isinstance(value, str) and value in table.RULES else None


def rule_ids(node, makers, depth=3):
    """The rule ids in and below a node; they say which tests to try first."""
    firsts = (call.args[0] for call in ast.walk(node) if isinstance(call, ast.Call) and call.args)
    ids = {rule_id(first) for first in firsts} - {None}
    return ids.union(*(rule_ids(makers[name], makers, depth - 1) for name in called(node) & makers.keys() if depth))


def mutants(root):
    """Each is a file, a line, the node to replace there, its replacement, and the rule ids at stake."""
    rules = [*sorted(root.glob("gitteam/rules/*.py")), root / "gitteam/model/actor.py"]
    makers = {one.name: one for path in rules for one in functions(path) if "Finding" in ast.unparse(one.returns)}
    single = {"Finding"} | {name for name, one in makers.items() if ast.unparse(one.returns) == "Finding"}
    for path in [*rules, *sorted(root.glob("gitteam/guards/**/*.py"))]:
        for function in functions(path):
            if path in rules and (nothing := NOTHING.get(ast.unparse(function.returns))):
                first = function.body[0]
                yield path, first, f"return {nothing}\n{' ' * first.col_offset}", False, rule_ids(function, makers)
            for branch in (node for node in ast.walk(function) if isinstance(node, ast.If)):
                direct = ast.Module([line for line in branch.body if not isinstance(line, ast.If | ast.For)], [])
                if called(direct) & (single | makers.keys() if path in rules else single):
                    yield path, branch.test, "False and ", True, rule_ids(direct, makers)


def mutated(path, node, prefix, bracketed):
    lines = path.read_bytes().splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
    source = b"".join(lines)
    middle = b"(" + source[start:end] + b")" if bracketed else source[start:end]
    return source[:start] + prefix.encode() + middle + source[end:]


def likely_tests(root, ids):
    """Unit files that name a rule id, then the scenario tests that do."""
    units = [
        path for path in sorted(root.glob("tests/unit/test_*.py")) if any(rule in path.read_text() for rule in ids)
    ]
    others = [
        f"{path.relative_to(root)}::{test.name}"
        for folder in ("scenarios", "claude")
        for path in sorted(root.glob(f"tests/{folder}/test_*.py"))
        for test in functions(path)
        if test.name.startswith("test_") and any(rule in ast.unparse(test) for rule in ids)
    ]
    return [*(str(path.relative_to(root)) for path in units), *others]


def copy_with_own_python(folder):
    """Hooks start Python isolated, so only an environment of its own makes them import the copy."""
    copy = shutil.copytree(ROOT, folder / "project", ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    venv.create(folder / "env", symlinks=True)
    python = folder / "env/bin/python"
    (next(folder.glob("env/lib/*/site-packages")) / "copy.pth").write_text(f"{copy}\n{DEPENDENCIES}\n")
    for script in Path(sys.executable).parent.iterdir():
        if not (python.parent / script.name).exists() and script.read_bytes().startswith(b"#!"):
            (python.parent / script.name).write_bytes(
                b"#!%s\n%s" % (bytes(python), script.read_bytes().partition(b"\n")[2])
            )
            (python.parent / script.name).chmod(0o755)
    return copy, python


def first_failure(copy, python, tests):
    run = subprocess.run([python, "-m", "pytest", "-xq", "-n0", *tests], cwd=copy, capture_output=True, text=True)
    if run.returncode not in (0, TESTS_FAILED):
        raise SystemExit(run.stdout + run.stderr)
    return next((line.split()[1] for line in run.stdout.splitlines() if line.startswith("FAILED")), None)


def main():
    """Arguments narrow it down to the files whose path holds one of them."""
    with tempfile.TemporaryDirectory() as folder:
        copy, python = copy_with_own_python(Path(folder))
        chosen = [one for one in mutants(copy) if any(word in str(one[0]) for word in sys.argv[1:] or [""])]
        caught = 0
        for path, node, prefix, bracketed, ids in chosen:
            original, tests = path.read_bytes(), likely_tests(copy, ids)
            path.write_bytes(mutated(path, node, prefix, bracketed))
            failure = (tests and first_failure(copy, python, tests)) or first_failure(copy, python, GUARD_TESTS)
            path.write_bytes(original)
            caught += failure is not None
            print(f"{path.relative_to(copy)}:{node.lineno}: {failure or 'NOT CAUGHT'}", flush=True)
    print(f"{caught} of {len(chosen)} disabled rules made a test fail")
    return caught < len(chosen)


if __name__ == "__main__":
    sys.exit(main())
