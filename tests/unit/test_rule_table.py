"""The table in gitteam/model/rules.py and the rest of the source agree on the rule ids."""

import ast
import re
from functools import cache
from pathlib import Path

from gitteam.model import rules
from gitteam.model.state import TaskState

PACKAGE = Path(rules.__file__).parents[1]
CONSTANTS = {name: value for name, value in vars(rules).items() if name.isupper() and isinstance(value, str)}
HOLDS_AN_ID = ("rule", "rule_id")


@cache
def modules():
    """By path, each module but the table and the compatibility package."""
    paths = {str(path.relative_to(PACKAGE)): path for path in sorted(PACKAGE.rglob("*.py"))}
    wanted = (name for name in paths if name != "model/rules.py" and not name.startswith("compat/"))
    return {name: ast.parse(paths[name].read_text()) for name in wanted}


def last_name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def strings(node, constants):
    """What an expression can be, as far as literals and constants tell."""
    match node:
        case ast.Constant(str(text)):
            return {text}
        case ast.IfExp(_, one, other):
            return strings(one, constants) | strings(other, constants)
        case ast.BoolOp(_, parts) | ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
            return {text for part in parts for text in strings(part, constants)}
    return {constants[last_name(node)]} if last_name(node) in constants else set()


@cache
def takers():
    """Each function or class that takes a rule id, with the argument's position."""
    found = {("Block", 0)}
    for node in (node for tree in modules().values() for node in nodes_of(tree)):
        for function in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
            if isinstance(function, ast.FunctionDef):
                names = [one.arg for one in function.args.args if one.arg not in ("self", "cls")]
                called_as = node.name if function.name == "__init__" else function.name
                found |= {(called_as, position) for position, name in enumerate(names) if name in HOLDS_AN_ID}
    return found


@cache
def nodes_of(tree):
    return list(ast.walk(tree))


def ids_passed_on(tree):
    """The strings that are given as a rule id, or head a row from which a function makes findings."""
    for node in nodes_of(tree):
        match node:
            case ast.Call(function, arguments):
                given = [one for position, one in enumerate(arguments) if (last_name(function), position) in takers()]
            case ast.keyword("rule" | "rule_id", value) | ast.Assign([ast.Name("rule" | "rule_id")], value):
                given = [value]
            case ast.Assign([ast.Tuple([ast.Name("rule"), *_])], ast.Tuple([value, *_])):
                given = [value]
            case ast.FunctionDef(returns=returns) if returns and "Finding" in ast.unparse(returns):
                heads = (row.elts[0] for row in ast.walk(node) if isinstance(row, ast.Tuple) and len(row.elts) > 1)
                given = [head for head in heads if re.fullmatch(r"'[a-z]+(-[a-z]+)+'", ast.unparse(head))]
            case _:
                given = []
        yield from (text for one in given for text in strings(one, CONSTANTS) if text)


def ids_mentioned(tree):
    """Some ids reach a finding through a table or a variable, so any use counts but a comparison."""
    compared = {part for node in nodes_of(tree) if isinstance(node, ast.Compare) for part in ast.walk(node)}
    return {text for node in nodes_of(tree) if node not in compared for text in strings(node, CONSTANTS)}


def test_every_rule_id_in_the_source_has_a_row():
    emitted = {(text, name) for name, tree in modules().items() for text in ids_passed_on(tree)}

    assert len({text for text, _ in emitted}) > 100
    assert sorted(one for one in emitted if one[0] not in rules.RULES) == []


def test_each_state_has_a_row_as_wait_and_run_report_it_as_a_rule():
    assert set(TaskState) - rules.RULES.keys() == set()


def test_every_row_is_used_in_the_source():
    assert rules.RULES.keys() - set().union(*map(ids_mentioned, modules().values())) == set()


def comparisons_with_literals(tree):
    for node in nodes_of(tree):
        match node:
            case ast.Compare(left, _, others):
                sides = [left, *others]
            case ast.Call(ast.Attribute(subject, "startswith" | "endswith"), arguments):
                sides = [subject, *arguments]
            case ast.Match(subject, cases):
                sides = [subject, *(part for case in cases for part in ast.walk(case.pattern))]
            case _:
                continue
        reads_a_rule = any(getattr(part, "attr", "") == "rule" for side in sides for part in ast.walk(side))
        if reads_a_rule and any(strings(side, {}) - {""} for side in sides):
            yield node.lineno


def test_only_the_model_compares_a_rule_id_with_a_literal():
    outside = {name: tree for name, tree in modules().items() if not name.startswith("model/")}

    assert [f"{name}:{line}" for name, tree in outside.items() for line in comparisons_with_literals(tree)] == []


def test_each_way_of_comparing_is_seen():
    source = "a.rule == 'x'\na.rule in (*B, 'x')\n[a.rule for a in b] != ['x']\na.rule.startswith('x')\na.rule == X"

    assert sorted(comparisons_with_literals(ast.parse(source))) == [1, 2, 3, 4]
