"""Disable each rule in turn, in a copy of the project, and see that some test fails: python tests/disable_rules.py

A rule is a function in gitteam/rules/ that returns findings, or a branch there or in the guards that makes one.
"""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
NOTHING = {"list[Finding]": "[]", "Finding | None": "None", "Iterator[Finding]": "iter(())"}
TESTS_FAILED = 1


def functions(path):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.FunctionDef)]


def called(node):
    calls = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
    return {getattr(func, "id", None) or getattr(func, "attr", None) for func in calls}


def rule_ids(node, makers, depth=3):
    """The strings in and below a node that look like rule ids; they say which tests to try first."""
    firsts = (call.args[0] for call in ast.walk(node) if isinstance(call, ast.Call) and call.args)
    texts = {first.value for first in firsts if isinstance(first, ast.Constant) and isinstance(first.value, str)}
    ids = {text for text in texts if re.fullmatch(r"[a-z]+(-[a-z]+)+|un[a-z]+ed", text)}
    return ids.union(*(rule_ids(makers[name], makers, depth - 1) for name in called(node) & makers.keys() if depth))


def mutants():
    """Each is a file, a line, the node to replace there, its replacement, and the rule ids at stake."""
    rules = sorted(ROOT.glob("gitteam/rules/*.py"))
    makers = {one.name: one for path in rules for one in functions(path) if "Finding" in ast.unparse(one.returns)}
    single = {"Finding"} | {name for name, one in makers.items() if ast.unparse(one.returns) == "Finding"}
    for path in [*rules, *sorted(ROOT.glob("gitteam/guards/**/*.py"))]:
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


def likely_tests(ids):
    """Unit files that name a rule id, then the scenario tests that do."""
    units = [
        path for path in sorted(ROOT.glob("tests/unit/test_*.py")) if any(rule in path.read_text() for rule in ids)
    ]
    others = [
        f"{path.relative_to(ROOT)}::{test.name}"
        for folder in ("scenarios", "claude")
        for path in sorted(ROOT.glob(f"tests/{folder}/test_*.py"))
        for test in functions(path)
        if test.name.startswith("test_") and any(rule in ast.unparse(test) for rule in ids)
    ]
    return [*(str(path.relative_to(ROOT)) for path in units), *others]


def copy_with_own_python(folder):
    """Hooks start Python isolated, so only an environment of its own makes them import the copy."""
    copy = shutil.copytree(ROOT, folder / "project", ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    venv.create(folder / "env", symlinks=True)
    python = folder / "env/bin/python"
    (next(folder.glob("env/lib/*/site-packages")) / "copy.pth").write_text(f"{copy}\n{sysconfig.get_path('purelib')}\n")
    for script in Path(sys.executable).parent.iterdir():
        if not (python.parent / script.name).exists() and script.read_bytes().startswith(b"#!"):
            (python.parent / script.name).write_bytes(
                b"#!%s\n%s" % (bytes(python), script.read_bytes().partition(b"\n")[2])
            )
            (python.parent / script.name).chmod(0o755)
    return copy, python


def main():
    every, survivors = [one for one in mutants() if all(word in str(one[0]) for word in sys.argv[1:])], []
    with tempfile.TemporaryDirectory() as folder:
        copy, python = copy_with_own_python(Path(folder))
        for path, node, prefix, bracketed, ids in every:
            place = f"{path.relative_to(ROOT)}:{node.lineno}"
            (copy / path.relative_to(ROOT)).write_bytes(mutated(path, node, prefix, bracketed))
            shutil.rmtree((copy / path.relative_to(ROOT)).parent / "__pycache__", ignore_errors=True)
            tests = likely_tests(ids) or ["tests/unit"]
            run = subprocess.run(
                [python, "-m", "pytest", "-xq", "-n0", "--tb=no", *tests], cwd=copy, capture_output=True, text=True
            )
            failed = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("FAILED")]
            caught = run.returncode == TESTS_FAILED and failed
            print(f"{place}: {f'caught by {failed[0]}' if caught else 'NOT CAUGHT'}", flush=True)
            survivors += [] if caught else [place]
            shutil.copy(path, copy / path.relative_to(ROOT))
    print(f"{len(every) - len(survivors)} of {len(every)} disabled rules made a test fail")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main())
