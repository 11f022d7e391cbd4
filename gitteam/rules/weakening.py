"""Detect changes that weaken the tests or checks. These are warnings for a reviewer, never refusals."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gitteam.errors import Finding
from gitteam.model.rules import WEAKENED_CHECKS
from gitteam.text import counted, listed, one_line, quoted

RULE = WEAKENED_CHECKS
_HINT = "make sure that the task called for this"

_TEST_FILE = (
    r"(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)(test_[^/]*|tests?\.\w+)$|[._-](tests?|spec)\.\w+$|[a-z]Tests?\.\w+$"
)
# Files that are about nothing but how the checks run.
_CHECK_SETTINGS = (
    r"(^|/)(pytest\.ini|\.?pytest\.toml|tox\.ini|noxfile\.py|\.coveragerc|\.mocharc\.\w+|\.rspec|phpunit\.xml(\.dist)?"
    r"|(jest|vitest|playwright|cypress|karma)\.conf(ig)?\.\w+|\.pre-commit-config\.yaml|\.gitlab-ci\.yml|\.?mypy\.ini)$"
    r"|^\.(github|gitea|forgejo)/workflows/|^\.ci/|^\.circleci/"
)
# Files in which only some parts are about the checks.
_MIXED_SETTINGS = (
    r"(^|/)((GNU)?[Mm]akefile|[Jj]ustfile|pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|pom\.xml"
    r"|build\.gradle(\.kts)?|CMakeLists\.txt|Rakefile|Taskfile\.ya?ml)$|\.mk$"
)
_ABOUT_CHECKS = r"(?i)test|jest|mocha|\bcheck|lint|coverage|mypy|\btox\b|\bci\b"
_DEPENDENCY = r"""^\s*["'][\w@/.\[\]-]+(["']: *["'][\^~<>=]*\d|\s*[<>=~!]=?\s*\d|["'],?\s*$)"""
_SECTION = r"^(\[.+\]\s*$|[\w.%/ -]+:(?!=))"
_TEST_CASE = (
    r"^\s*(?:async\s+)?(?:def|func|fn|function|(?:public\s+)?void)\s+([Tt]est\w*)"
    r"""|^\s*(?:it|test|specify)(?:\.\w+)?[( ]\s*["'`](.+?)["'`]|^\s*(#\[(?:\w+::)?test\]|@Test\b)"""
)
_ASSERTION = r"^\s*(self\.|await )?(assert|expect\s*\(|require\.|t\.(Error|Fatal)|with pytest\.raises)"
_SKIP = (
    r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail|importorskip)\(|\bunittest\.(skip|expectedFailure)|@skip"
    r"|\b[sS]kipTest\b|\b(it|test|describe)\.(skip|only|todo)\b|\b(xit|xdescribe|xtest|fdescribe)[( ]"
    r"|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|\bcollect_ignore|\bpytest_(ignore_collect|collection_modifyitems)\b"
    r"|\b__test__\s*=\s*False"
)
_NARROWING = (
    r"--(ignore|deselect|exclude|skip|passWithNoTests|collect-only)|(^|[\s\"'=])-k[\s\"']|-m\s+[\"']?not\b"
    r"|\|\|\s*(true|:|exit 0)|^\s*exit 0|\b(testpaths|norecursedirs|python_(files|functions|classes)|omit|testMatch)\b"
    r"|IgnorePatterns|continue-on-error|allow_failure|^\s*if:\s*false|^\.IGNORE|\bexclude\b"
)


class Edit(NamedTuple):
    """One file's lines before and after, and the numbers (from 1) of those removed and added."""

    path: str
    old: Sequence[str]
    new: Sequence[str] | None
    removed: Sequence[int]
    added: Sequence[int]


def concerns_checks(path: str, gate_words: Sequence[str]) -> bool:
    """True if the file is a test, configures tests, or is among `gate_words`, the words of the gate commands."""
    return path in gate_words or steers_tests(path) or re.search(_TEST_FILE, path) is not None


def steers_tests(path: str) -> bool:
    """True if merely adding this file can weaken the checks."""
    return any(re.search(pattern, path) for pattern in (_CHECK_SETTINGS, _MIXED_SETTINGS, r"(^|/)conftest\.py$"))


def weakened(edits: Sequence[Edit], gate_words: Sequence[str] = ()) -> list[Finding]:
    # A test that only moved, within a file or to another, is still there.
    gained: Counter[str] = Counter()
    for edit in edits:
        gained += _cases(edit.new or ()) - _cases(edit.old)
    arrived = {tuple(edit.new) for edit in edits if edit.new and not edit.old}
    findings = []
    for edit in edits:
        if edit.new is None and tuple(edit.old) in arrived:
            continue
        is_settings = edit.path in gate_words or re.search(f"{_CHECK_SETTINGS}|{_MIXED_SETTINGS}", edit.path)
        is_tests = not is_settings or _cases(edit.old)
        if problem := _in_tests(edit, gained) if is_tests else _in_settings(edit):
            message = f"the checks changed: {quoted(edit.path)} {problem[0]}"
            findings.append(Finding(RULE, message, _HINT, path=edit.path, line=problem[1]))
    return findings


def _in_tests(edit: Edit, gained: Counter[str]) -> tuple[str, int | None] | None:
    old, new = _cases(edit.old), _cases(edit.new or ())
    lost = sorted(old - new - gained)
    if edit.new is None:
        return ("is deleted", None) if lost or not old else None
    if lost:
        return f"loses {counted(len(lost), 'test')}: {listed([one_line(name, 60) for name in lost], 3)}", None
    # A new file can switch off only its own tests, unless the test runner reads it for all of them.
    if edit.old or edit.path.endswith("conftest.py"):
        skips = [number for number in edit.added if re.search(_SKIP, edit.new[number - 1])]
        before = {edit.old[number - 1].strip() for number in edit.removed}
        if fresh := [number for number in skips if edit.new[number - 1].strip() not in before]:
            return f"now skips tests: {one_line(edit.new[fresh[0] - 1], 80)}", fresh[0]
    fewer = _count(_ASSERTION, edit.old) - _count(_ASSERTION, edit.new)
    return (f"loses {counted(fewer, 'assertion')}", None) if fewer > 0 and not old - new else None


def _in_settings(edit: Edit) -> tuple[str, int | None] | None:
    removed = _about_checks(edit.path, edit.old, edit.removed)
    if edit.new is None:
        return ("is deleted", None) if removed else None
    added = _about_checks(edit.path, edit.new, edit.added)
    for number in added:
        if re.search(_NARROWING, edit.new[number - 1]):
            return f"narrows what runs: {one_line(edit.new[number - 1], 80)}", number
    kept = {edit.new[number - 1].strip().rstrip(",") for number in edit.added}
    for number in removed:
        if edit.old[number - 1].strip().rstrip(",") not in kept:
            return f"changes how they run; it had: {one_line(edit.old[number - 1], 80)}", next(iter(added), None)
    return None


def _about_checks(path: str, lines: Sequence[str], numbers: Sequence[int]) -> list[int]:
    """Keep the line numbers that are about checks.

    In a file with other jobs too, the line or its section or target must mention checks.
    """
    wanted, found, section = set(numbers), [], ""
    whole_file = not re.search(_MIXED_SETTINGS, path)
    for number, line in enumerate(lines, 1):
        if re.match(_SECTION, line):
            section = line
        if number in wanted and line.strip() and not line.lstrip().startswith(("#", ".PHONY")):
            in_section = re.search(_ABOUT_CHECKS, section)
            if whole_file or in_section or (re.search(_ABOUT_CHECKS, line) and not re.match(_DEPENDENCY, line)):
                found.append(number)
    return found


def _cases(lines: Sequence[str]) -> Counter[str]:
    matches = (re.match(_TEST_CASE, line) for line in lines)
    return Counter(match[match.lastindex or 0] for match in matches if match)


def _count(pattern: str, lines: Sequence[str]) -> int:
    return sum(1 for line in lines if re.match(pattern, line))
